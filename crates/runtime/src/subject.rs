//! The writer that a command is about, with its table and its Secrets.

use std::path::Path;

use tributary_api::{HudiTableSpec, SECRETS_DIR, StreamWriter, StreamWriterSpec};
use tributary_commit::Result;

use crate::config::{Name, Stores, invalid};
use crate::manifests::Manifests;
use crate::pod::{Inputs, mounted_secrets};
use crate::security::Secrets;
use crate::writers::Writer;

pub struct Subject {
    name: Name,
    spec: StreamWriterSpec,
    table: HudiTableSpec,
    stores: Stores,
    secrets: Secrets,
}

impl Subject {
    pub fn in_files(manifests: &Manifests, writer: &str) -> Result<Self> {
        Self::in_namespace(manifests, None, writer)
    }

    /// The namespace matters only if several writers of the files have that name.
    pub fn in_namespace(manifests: &Manifests, namespace: Option<&str>, writer: &str) -> Result<Self> {
        let namespace = namespace.filter(|_| manifests.writers.iter().filter(|(it, _)| it.name == writer).count() > 1);
        let is_meant = |name: &Name| name.name == writer && namespace.is_none_or(|it| it == name.namespace);
        let (name, spec) = match manifests.writers.iter().filter(|(name, _)| is_meant(name)).collect::<Vec<_>>()[..] {
            [only] => only,
            [] => return Err(invalid(format!("StreamWriter {writer} is in none of the files"))),
            _ => {
                return Err(invalid(format!(
                    "several namespaces have a StreamWriter {writer}: choose with --namespace"
                )));
            }
        };
        let table_name = name.sibling(&spec.table_ref.name);
        let table =
            manifests.tables.get(&table_name).ok_or_else(|| invalid(format!("there is no HudiTable {table_name}")))?;
        let (stores, secrets) = (manifests.stores(&table_name, table)?, manifests.secrets_of(name, spec));
        Ok(Self { name: name.clone(), spec: spec.clone(), table: table.clone(), stores, secrets })
    }

    /// For a command that runs in a pod of the writer's table.
    pub fn in_pod(writer: StreamWriter) -> Result<Self> {
        let Inputs { config, stores, .. } = Inputs::of_this_pod()?;
        let name = Name { namespace: config.namespace, name: writer.metadata.name.unwrap_or_default() };
        let secrets = mounted_secrets(&writer.spec, Path::new(SECRETS_DIR));
        Ok(Self { name, spec: writer.spec, table: config.table, stores, secrets })
    }

    pub(crate) fn writer(&self) -> Writer<'_> {
        let Self { name, spec, table, stores, secrets } = self;
        Writer { name, spec, table, stores, secrets }
    }
}
