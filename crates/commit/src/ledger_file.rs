//! Reads the ledger, and replaces it only if it has not changed since.

use object_store::{Error, ObjectStoreExt, PutMode, UpdateVersion};
use serde::de::IgnoredAny;
use tributary_hudi::Storage;

use crate::ledger::to_json;
use crate::{FORMAT_VERSION, LEDGER_PATH, Ledger, Reason, Result, from_versioned_json, storage_problem};

/// Each with the version to replace it under.
pub(crate) enum Stored {
    Missing,
    CutShort(UpdateVersion),
    Whole(Box<Ledger>, UpdateVersion),
}

pub(crate) async fn find(storage: &Storage) -> Result<Stored> {
    let object = match storage.store().get(&storage.path(LEDGER_PATH)?).await {
        Ok(object) => object,
        Err(error @ Error::NotFound { .. }) if !is_missing_bucket(&error) => return Ok(Stored::Missing),
        Err(error) => return Err(error.into()),
    };
    let version = UpdateVersion { e_tag: object.meta.e_tag.clone(), version: object.meta.version.clone() };
    let json = object.bytes().await?;
    match from_versioned_json(LEDGER_PATH, &json, FORMAT_VERSION) {
        Ok(ledger) => Ok(Stored::Whole(ledger, version)),
        Err(_) if serde_json::from_slice::<IgnoredAny>(&json).is_err_and(|error| error.is_eof()) => {
            Ok(Stored::CutShort(version))
        }
        Err(problem) => Err(problem),
    }
}

/// The ledger as stored, and the version to replace it under. One that is cut short is as good as none.
pub(crate) async fn read(storage: &Storage) -> Result<Option<(Ledger, UpdateVersion)>> {
    Ok(if let Stored::Whole(ledger, version) = find(storage).await? { Some((*ledger, version)) } else { None })
}

/// `None` if the condition failed. The caller then reads the ledger again before it concludes anything; after an
/// error too.
pub(crate) async fn write(storage: &Storage, ledger: &Ledger, condition: PutMode) -> Result<Option<UpdateVersion>> {
    Ok(storage.put_if(LEDGER_PATH, to_json(ledger)?, condition).await?)
}

fn is_missing_bucket(not_found: &Error) -> bool {
    storage_problem::classify(not_found).reason == Reason::StorageDenied
}
