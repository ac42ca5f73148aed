//! Reads and writes the ledger's file.

use object_store::{PutMode, UpdateVersion};
use serde::de::IgnoredAny;
use tributary_base::{Reason, Result};
use tributary_hudi::properties;
use tributary_ledger::{LEDGER_PATH, Ledger, decode_ledger, encode_ledger};
use tributary_storage::{Storage, Versioned};

/// A ledger, with the version to replace it under.
pub(crate) struct StoredLedger {
    pub(crate) ledger: Ledger,
    pub(crate) version: UpdateVersion,
}

pub(crate) enum LedgerFile {
    Missing,
    CutShort(UpdateVersion),
    Whole(Box<StoredLedger>),
}

pub(crate) async fn find(storage: &Storage) -> Result<LedgerFile> {
    let Some(Versioned { bytes, version }) = storage.get_versioned(LEDGER_PATH).await? else {
        return Ok(LedgerFile::Missing);
    };
    match decode_ledger(&bytes) {
        Ok(ledger) => Ok(LedgerFile::Whole(Box::new(StoredLedger { ledger, version }))),
        Err(_) if is_cut_short(&bytes) => Ok(LedgerFile::CutShort(version)),
        Err(problem) => Err(problem),
    }
}

fn is_cut_short(json: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(json).is_err_and(|error| error.is_eof())
}

/// Reads the ledger as it is stored, and writes nothing. Its last change may not be published yet. A ledger that is cut
/// short is as good as none.
pub async fn read_ledger(storage: &Storage) -> Result<Option<Ledger>> {
    Ok(match find(storage).await? {
        LedgerFile::Whole(stored) => Some(stored.ledger),
        LedgerFile::Missing | LedgerFile::CutShort(_) => None,
    })
}

/// Reads the ledger for a process that waits until the keeper has written one.
pub(crate) async fn require(storage: &Storage) -> Result<StoredLedger> {
    let why = match find(storage).await? {
        LedgerFile::Whole(stored) => return Ok(*stored),
        LedgerFile::Missing if storage.head_if_present(properties::PATH).await?.is_none() => {
            format!("there is no table at {} yet", storage.location())
        }
        LedgerFile::Missing => format!("{LEDGER_PATH} is missing, until the keeper writes it"),
        LedgerFile::CutShort(_) => format!("{LEDGER_PATH} is cut short, until the keeper rebuilds it"),
    };
    Err(Reason::TableNotReady.because(why))
}

/// Gives `None` if the condition failed. Then, and after an error, the caller must read the ledger again before it
/// concludes anything.
pub(crate) async fn write(storage: &Storage, ledger: &Ledger, condition: PutMode) -> Result<Option<UpdateVersion>> {
    Ok(storage.put_if(LEDGER_PATH, encode_ledger(ledger)?, condition).await?)
}
