//! Bad records, set aside exactly once.
//!
//! A batch stages its letters beside their folder, its commit names the staged file, and only then does the file move
//! into the folder. So whoever finds a staged file can tell from the ledger whether to publish or delete it.
//! The commit names the folder too, so the file is published there even if the spec has moved on.

mod budget;
mod file;

use std::sync::Arc;

use sha2::{Digest, Sha256};
use tributary_base::{Problem, Reason, Result, compute, sabotaged};
use tributary_decode::Letter;
use tributary_hudi::Error;
use tributary_hudi::timeline::InstantTime;
use tributary_ledger::{Amendment, Feature, Ledger};
use tributary_storage::Storage;
use tributary_table::Table;

pub(crate) use self::budget::Budget;
use crate::WorkerConfig;

#[derive(Clone, Debug)]
pub struct DeadLetterSettings {
    pub folder: Storage,
    /// Of the last 1,000 records.
    pub max_percent: u32,
}

/// Publishes the files that the writer's checkpoint lists as staged, each in the folder that it was staged in.
pub(crate) async fn publish_committed(config: &WorkerConfig, table: &mut Table) -> Result<()> {
    let ledger = Arc::clone(table.ledger());
    let Some(checkpoint) = ledger.checkpoints.get(&config.writer_id) else { return Ok(()) };
    let Some(letters) = &checkpoint.dead_letters else { return Ok(()) };
    let current = config.dead_letters.as_ref().map(|settings| &settings.folder);
    let has_reset = config.due_reset(checkpoint).is_some();
    let mut done = Vec::new();
    for name in &letters.staged {
        let location = letters.locations.get(name);
        let location = location.filter(|_| !sabotaged!(NoLetterLocation));
        let earlier = location.filter(|location| current.is_none_or(|folder| folder.location() != *location));
        let outcome = match (earlier, current) {
            (Some(location), _) => publish_in(location, name, config, table.storage()).await,
            (None, Some(folder)) => {
                DeadLetterStore::new(folder, table.storage(), &config.writer_id).publish(name, location.is_some()).await
            }
            (None, None) => continue,
        };
        let is_given_up = |problem: &Problem| {
            has_reset && (problem.reason == Reason::TableDamaged || (earlier.is_some() && problem.reason.stalls()))
        };
        match outcome {
            Err(problem) if is_given_up(&problem) => {
                tracing::warn!(%problem, "the reset gives up a file of dead letters")
            }
            outcome => outcome?,
        }
        done.push(name.clone());
    }
    if done.is_empty() {
        Ok(())
    } else {
        table.amend(Amendment::ForgetStagedLetters { writer_id: &config.writer_id, names: &done }).await
    }
}

async fn publish_in(location: &str, name: &str, config: &WorkerConfig, table: &Storage) -> Result<()> {
    let publish = async {
        let folder = config.folders.open("badRecords.location", location)?;
        DeadLetterStore::new(&folder, table, &config.writer_id).publish(name, true).await
    };
    publish.await.map_err(|problem| {
        problem.reason.because(format_args!(
            "dead letters wait in the earlier badRecords.location {location}; let the writer reach it, or reset the \
             writer to give them up: {}",
            problem.message
        ))
    })
}

/// One writer's letters. Several tables and writers may share a folder.
pub struct DeadLetterStore<'a> {
    folder: &'a Storage,
    writer_id: &'a str,
    table_mark: String,
}

impl<'a> DeadLetterStore<'a> {
    pub fn new(folder: &'a Storage, table: &Storage, writer_id: &'a str) -> Self {
        Self { folder, writer_id, table_mark: format!("{:.16x}", Sha256::digest(table.location())) }
    }

    /// Query engines pass over a folder whose name starts with an underscore.
    fn staging(&self) -> String {
        format!("_staging/{}/writer={}", self.table_mark, self.writer_id)
    }

    /// Returns the name for the commit to record.
    pub(crate) async fn stage(&self, write: InstantTime, number: usize, letters: &[Letter]) -> Result<String> {
        let name = format!("{write}-{number}-{}.parquet", self.table_mark);
        self.folder.put(&format!("{}/{name}", self.staging()), compute(|| file::encode(letters))?).await?;
        Ok(name)
    }

    /// For the commit to record, if the table can.
    pub(crate) fn location(&self, ledger: &Ledger) -> Option<String> {
        ledger.has(Feature::LetterLocations).then(|| self.folder.location().to_owned())
    }

    /// A file that `was_staged_here` and is in neither place is lost. Otherwise it may be in a folder that nobody recorded.
    async fn publish(&self, name: &str, was_staged_here: bool) -> Result<()> {
        let (staged, published) = (format!("{}/{name}", self.staging()), format!("writer={}/{name}", self.writer_id));
        let lost = |harm| {
            let detail = format!("it is {harm}. Put it back, or reset the writer to give its dead letters up");
            Problem::from(Error::damaged(format_args!("{}/{staged}", self.folder.location()), detail))
        };
        let Some(bytes) = self.folder.get_if_present(&staged).await? else {
            let is_lost = was_staged_here && self.folder.head_if_present(&published).await?.is_none();
            return if is_lost { Err(lost("missing")) } else { Ok(()) };
        };
        if !bytes.ends_with(b"PAR1") {
            return Err(lost("cut short"));
        }
        self.folder.put(&published, bytes).await?;
        Ok(self.folder.delete([staged]).await?)
    }

    /// Deletes the staged files of writes that will never commit.
    pub(crate) async fn sweep(&self, table: &mut Table) -> Result<()> {
        let found = self.folder.list_all(&self.staging()).await?;
        if !found.is_empty() {
            // Read after the listing, the ledger knows every write that has staged one of these.
            tributary_table::require_current_ledger(table).await?;
        }
        let ledger = table.ledger();
        let letters = ledger.checkpoints.get(self.writer_id).and_then(|checkpoint| checkpoint.dead_letters.as_ref());
        for name in found.iter().filter_map(|object| object.location.filename()) {
            let is_committed = letters.is_some_and(|letters| letters.staged.contains(name));
            if !is_committed && !ledger.pending.keys().any(|write| name.starts_with(&write.to_string())) {
                self.folder.delete([format!("{}/{name}", self.staging())]).await?;
            }
        }
        Ok(())
    }

    /// The published files, oldest first, each with the time of its commit.
    pub async fn files(&self) -> Result<Vec<(InstantTime, String, u64)>> {
        let (ending, found) = (
            format!("-{}.parquet", self.table_mark),
            self.folder.list_all(&format!("writer={}", self.writer_id)).await?,
        );
        let ours = found.iter().filter_map(|object| {
            let (time, _) = object.location.filename()?.strip_suffix(&ending)?.split_once('-')?;
            Some((time.parse().ok()?, self.folder.relative(&object.location).to_owned(), object.size))
        });
        let mut files: Vec<_> = ours.collect();
        files.sort();
        Ok(files)
    }

    pub async fn read(&self, path: &str, size: u64) -> Result<Vec<Letter>> {
        Ok(file::read(self.folder, path, size).await?)
    }
}
