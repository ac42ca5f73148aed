//! Reads the ledger, and replaces it only if it has not changed since.

use object_store::{Error, ObjectStoreExt, PutMode, UpdateVersion};
use tributary_hudi::Storage;

use crate::ledger::{from_versioned_json, to_json};
use crate::{LEDGER_PATH, Ledger, Reason, Result, storage_problem};

/// The ledger as stored, and the version to replace it under.
pub(crate) async fn read(storage: &Storage) -> Result<Option<(Ledger, UpdateVersion)>> {
    let object = match storage.store().get(&storage.path(LEDGER_PATH)?).await {
        Ok(object) => object,
        Err(error @ Error::NotFound { .. }) if !is_missing_bucket(&error) => return Ok(None),
        Err(error) => return Err(error.into()),
    };
    let version = UpdateVersion { e_tag: object.meta.e_tag.clone(), version: object.meta.version.clone() };
    Ok(Some((from_versioned_json(LEDGER_PATH, &object.bytes().await?)?, version)))
}

/// `None` if the condition failed. The caller then reads the ledger again before it concludes anything; after an
/// error too.
pub(crate) async fn write(storage: &Storage, ledger: &Ledger, condition: PutMode) -> Result<Option<UpdateVersion>> {
    Ok(storage.put_if(LEDGER_PATH, to_json(ledger)?, condition).await?)
}

fn is_missing_bucket(not_found: &Error) -> bool {
    storage_problem::classify(not_found).reason == Reason::StorageDenied
}

#[cfg(test)]
mod tests {
    use tributary_hudi::metadata::CommitMetadata;

    use super::*;
    use crate::carried::{self, Carried};

    /// As a release wrote it. It is never edited: a new format gets a file of its own.
    const FORMAT_1: &[u8] = include_bytes!("stored/ledger-1.json");

    #[test]
    fn format_1_opens_whole() {
        use base64::Engine;
        let stored: serde_json::Value = serde_json::from_slice(FORMAT_1).unwrap();
        let ledger: Ledger = from_versioned_json(LEDGER_PATH, FORMAT_1).unwrap();
        assert_eq!(serde_json::to_value(&ledger).unwrap(), stored);

        let commit = stored["publications"][0]["content"]["base64"].as_str().unwrap();
        let commit = CommitMetadata::decode("", &base64::prelude::BASE64_STANDARD.decode(commit).unwrap()).unwrap();
        assert_eq!(Carried::of("", &commit).unwrap().unwrap().writers, ledger.checkpoints);
        assert_eq!(carried::definition("", &commit).unwrap(), ledger.definition);
    }
}
