//! All that a keeper or a worker is started from: its configuration, and the Secrets that this names.

use std::path::Path;

use tributary_api::{self as api, PodConfig};
use tributary_base::Result;
use tributary_storage::config::SecretKeys;

use crate::config::{Name, invalid};
use crate::security::Secrets;
use crate::stores::Stores;
use crate::writers::Writer;

/// A change restarts the keeper or worker, unless it is only of an atomic run's Secrets.
#[derive(Clone, PartialEq)]
pub(super) struct Inputs {
    pub(super) config: PodConfig,
    pub(super) stores: Stores,
    secrets: Secrets,
    pub(super) may_rest: bool,
}

/// Reads a Secret that is mounted under its name in `folder`.
pub(super) fn mounted_secret(folder: &Path, name: &str) -> Result<SecretKeys> {
    SecretKeys::read_folder(name, &folder.join(name))
}

impl Inputs {
    /// Reads those of a pod that runs only this keeper or worker.
    pub(super) fn of_files(config_file: &Path, storage_secret: &Path, secrets: &Path) -> Result<Self> {
        let unreadable = |error: &dyn std::fmt::Display| invalid(format!("{}: {error}", config_file.display()));
        let bytes = std::fs::read(config_file).map_err(|error| unreadable(&error))?;
        let config: PodConfig = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
        let stores = Stores::of(&config.table, |name| SecretKeys::read_folder(name, storage_secret))?;
        Ok(Self::new(config, stores, secrets))
    }

    /// Reads those of one unit of a shared pod.
    pub(super) fn of_unit(unit: &api::Unit, secrets: &Path) -> Result<Self> {
        let config = serde_json::from_str::<PodConfig>(&unit.config);
        let config = config.map_err(|error| invalid(format!("the pod cannot read its configuration: {error}")))?;
        let stores = Stores::of(&config.table, |name| mounted_secret(secrets, name))?;
        Ok(Self { may_rest: unit.may_rest, ..Self::new(config, stores, secrets) })
    }

    fn new(config: PodConfig, stores: Stores, folder: &Path) -> Self {
        let secrets = config.worker.as_ref().map(|it| Secrets::of(&it.writer, |name| mounted_secret(folder, name)));
        Self { config, stores, secrets: secrets.unwrap_or_default(), may_rest: false }
    }

    /// Returns a worker's writer.
    pub(super) fn writer(&self) -> Result<Writer> {
        let part = self.worker_config()?;
        Ok(self.join(&part.writer_name, part.writer.clone(), self.secrets.clone()))
    }

    pub(super) fn worker_config(&self) -> Result<&api::WorkerConfig> {
        self.config.worker.as_ref().ok_or_else(|| invalid("the configuration is a keeper's"))
    }

    /// Joins a writer with the table.
    pub(super) fn join(&self, name: &str, spec: api::StreamWriterSpec, secrets: Secrets) -> Writer {
        let name = Name { namespace: self.config.namespace.clone(), name: name.into() };
        Writer { name, spec, table: self.config.table.clone(), stores: self.stores.clone(), secrets, commons: None }
    }
}
