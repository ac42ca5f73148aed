//! The writer that a command is about, with its table and its Secrets.

use std::path::Path;

use tributary_api::{HudiTableSpec, SECRETS_DIR, StreamWriter, StreamWriterSpec};
use tributary_base::Result;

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
    /// Without a namespace, only one writer of the files may have that name.
    pub fn in_files(manifests: &Manifests, namespace: Option<&str>, writer: &str) -> Result<Self> {
        let name = manifests.find_writer(namespace, writer)?;
        let spec = &manifests.writers[name];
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

    pub fn reads_files(&self) -> bool {
        self.spec.source.files.is_some()
    }

    pub(crate) fn writer(&self) -> Writer<'_> {
        let Self { name, spec, table, stores, secrets } = self;
        Writer { name, spec, table, stores, secrets }
    }
}
