//! Moves the dead letters of committed batches into their folder.

use std::sync::Arc;

use tributary_base::{Reason, Result, sabotaged};
use tributary_ledger::Amendment;
use tributary_storage::Storage;
use tributary_table::Table;

use super::store::DeadLetterStore;
use crate::config::WorkerConfig;

/// The folder that a committed file is published in.
enum Folder<'a> {
    /// The spec names this folder. If the commit has not recorded one, the file may have been staged elsewhere.
    Current { folder: &'a Storage, is_recorded: bool },
    /// The commit has recorded this location, and the spec no longer names it.
    Earlier(&'a str),
}

impl<'a> Folder<'a> {
    fn of(recorded: Option<&'a String>, config: &'a WorkerConfig) -> Option<Self> {
        let current = config.dead_letters.as_ref().map(|settings| &settings.folder);
        match recorded {
            Some(location) if current.is_none_or(|folder| folder.location() != location) => {
                Some(Self::Earlier(location))
            }
            _ => Some(Self::Current { folder: current?, is_recorded: recorded.is_some() }),
        }
    }

    async fn publish(&self, name: &str, config: &WorkerConfig, table: &Storage) -> Result<()> {
        match *self {
            Self::Current { folder, is_recorded } => {
                DeadLetterStore::new(folder, table, &config.writer_id).publish(name, is_recorded).await
            }
            Self::Earlier(location) => publish_at(location, name, config, table).await.map_err(|problem| {
                problem.reason.because(format_args!(
                    "dead letters wait in the earlier badRecords.location {location}; let the writer reach it, or \
                     reset the writer to give them up: {}",
                    problem.message
                ))
            }),
        }
    }

    /// Tells whether a reset gives up a file that cannot be published for this reason.
    fn is_given_up_for(&self, reason: Reason) -> bool {
        reason == Reason::TableDamaged || (matches!(self, Self::Earlier(_)) && reason.stalls())
    }
}

/// Publishes the files that the writer's checkpoint lists as staged, each in the folder that it was staged in.
pub(crate) async fn publish_committed(config: &WorkerConfig, table: &mut Table) -> Result<()> {
    let ledger = Arc::clone(table.ledger());
    let Some(checkpoint) = ledger.checkpoints.get(&config.writer_id) else { return Ok(()) };
    let Some(letters) = &checkpoint.dead_letters else { return Ok(()) };
    let has_reset = config.due_reset(checkpoint).is_some();
    let mut done = Vec::new();
    for name in &letters.staged {
        let recorded = if sabotaged!(NoLetterLocation) { None } else { letters.locations.get(name) };
        let Some(folder) = Folder::of(recorded, config) else { continue };
        if let Err(problem) = folder.publish(name, config, table.storage()).await {
            if !has_reset || !folder.is_given_up_for(problem.reason) {
                return Err(problem);
            }
            tracing::warn!(%problem, "the reset gives up a file of dead letters");
        }
        done.push(name.clone());
    }
    if done.is_empty() {
        return Ok(());
    }
    table.amend(Amendment::ForgetStagedLetters { writer_id: &config.writer_id, names: &done }).await
}

async fn publish_at(location: &str, name: &str, config: &WorkerConfig, table: &Storage) -> Result<()> {
    let folder = config.folders.open("badRecords.location", location)?;
    DeadLetterStore::new(&folder, table, &config.writer_id).publish(name, true).await
}
