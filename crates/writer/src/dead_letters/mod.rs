//! Bad records, set aside exactly once.
//!
//! A batch stages its letters beside their folder, its commit names the staged file, and only then does the file move
//! into the folder. So whoever finds a staged file can tell from the ledger whether to publish or delete it.

mod budget;
mod letter;

use sha2::{Digest, Sha256};
use tributary_commit::{Result, Table};
use tributary_hudi::timeline::InstantTime;
use tributary_hudi::{Storage, compute};

pub(crate) use self::budget::Budget;
pub use self::letter::Letter;

#[derive(Clone, Debug)]
pub struct DeadLetterSettings {
    pub folder: Storage,
    /// Of the last 1,000 records.
    pub max_percent: u32,
}

/// One writer's letters. Several tables and writers may share a folder.
pub struct Mailbox<'a> {
    folder: &'a Storage,
    writer_id: &'a str,
    table_mark: String,
}

impl<'a> Mailbox<'a> {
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
        self.folder.put(&format!("{}/{name}", self.staging()), compute(|| letter::encode(letters))?).await?;
        Ok(name)
    }

    pub(crate) async fn publish(&self, name: &str) -> Result<()> {
        let staged = format!("{}/{name}", self.staging());
        let Some(bytes) = self.folder.get_if_present(&staged).await? else { return Ok(()) };
        self.folder.put(&format!("writer={}/{name}", self.writer_id), bytes).await?;
        Ok(self.folder.delete([staged]).await?)
    }

    /// Finishes what earlier sessions left. Returns the names in the ledger, which are all published by then.
    pub(crate) async fn settle(&self, table: &mut Table) -> Result<Vec<String>> {
        let committed = |table: &Table| {
            let letters = table.ledger().checkpoints.get(self.writer_id).and_then(|it| it.dead_letters.as_ref());
            letters.map(|letters| letters.staged.clone()).unwrap_or_default()
        };
        let published = committed(table);
        let found = self.folder.list_all(&self.staging()).await?;
        if !found.is_empty() {
            // Read after the listing, the ledger knows every write that has staged one of these.
            table.sync().await?;
        }
        for name in found.iter().filter_map(|object| object.location.filename()) {
            if committed(table).contains(name) {
                self.publish(name).await?;
            } else if !table.ledger().pending.keys().any(|write| name.starts_with(&write.to_string())) {
                self.folder.delete([format!("{}/{name}", self.staging())]).await?;
            }
        }
        Ok(published.into_iter().collect())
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
        Ok(letter::read(self.folder, path, size).await?)
    }
}
