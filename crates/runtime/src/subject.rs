//! The writer that a command is about, with its table and its Secrets.

use std::path::Path;

use tributary_api::{HudiTableSpec, SECRETS_DIR, StreamWriter, StreamWriterSpec};
use tributary_base::Result;

use crate::config::{Name, invalid};
use crate::manifests::Manifests;
use crate::pod::{Inputs, mounted_secrets};
use crate::security::Secrets;
use crate::stores::Stores;
use crate::writers::Writer;

/// A writer, with all that is needed to reach its table and its source.
pub struct Subject {
    name: Name,
    spec: StreamWriterSpec,
    table: HudiTableSpec,
    stores: Stores,
    secrets: Secrets,
}

impl Subject {
    /// Takes the writer from some files. Without a namespace, only one of their writers may have that name.
    pub fn in_files(manifests: &Manifests, namespace: Option<&str>, writer: &str) -> Result<Self> {
        let name = manifests.find_writer(namespace, writer)?;
        let spec = &manifests.writers[name];
        let table_name = name.sibling(&spec.table_ref.name);
        let table =
            manifests.tables.get(&table_name).ok_or_else(|| invalid(format!("there is no HudiTable {table_name}")))?;
        let (stores, secrets) = (manifests.stores(&table_name, table)?, manifests.secrets_of(name, spec));
        Ok(Self { name: name.clone(), spec: spec.clone(), table: table.clone(), stores, secrets })
    }

    /// Takes the table and the Secrets from the pod that this command runs in, which must be one of that table's.
    pub fn in_pod(writer: StreamWriter) -> Result<Self> {
        let Inputs { config, stores, .. } = Inputs::of_this_pod()?;
        let name = Name { namespace: config.namespace, name: writer.metadata.name.unwrap_or_default() };
        let secrets = mounted_secrets(&writer.spec, Path::new(SECRETS_DIR));
        Ok(Self { name, spec: writer.spec, table: config.table, stores, secrets })
    }

    /// Tells whether the writer's source is a folder of files.
    pub fn reads_files(&self) -> bool {
        self.spec.source.files.is_some()
    }

    pub(crate) fn writer(&self) -> Writer<'_> {
        let Self { name, spec, table, stores, secrets } = self;
        Writer { name, spec, table, stores, secrets }
    }
}
