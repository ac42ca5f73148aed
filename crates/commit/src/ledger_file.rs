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

/// `None` if the condition failed. That may still be this very write, landed once and retried by the client, so the
/// caller reads the ledger again before it concludes anything; after an error too.
pub(crate) async fn write(storage: &Storage, ledger: &Ledger, condition: PutMode) -> Result<Option<UpdateVersion>> {
    put_if(storage, LEDGER_PATH, to_json(ledger)?, condition).await
}

pub(crate) async fn put_if(
    storage: &Storage,
    path: &str,
    text: String,
    condition: PutMode,
) -> Result<Option<UpdateVersion>> {
    match storage.store().put_opts(&storage.path(path)?, text.into(), condition.into()).await {
        Ok(written) => Ok(Some(written.into())),
        Err(Error::Precondition { .. } | Error::AlreadyExists { .. }) => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn is_missing_bucket(not_found: &Error) -> bool {
    storage_problem::classify(not_found).reason == Reason::StorageDenied
}
