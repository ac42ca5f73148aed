//! The folder that holds a writer's dead letters.

use sha2::{Digest, Sha256};
use tributary_base::{Problem, Result, compute};
use tributary_decode::Letter;
use tributary_hudi::Error;
use tributary_hudi::timeline::InstantTime;
use tributary_ledger::{Feature, Ledger};
use tributary_storage::Storage;
use tributary_table::Table;

use super::file;

/// One writer's letters. Several tables and writers may share a folder.
pub struct DeadLetterStore<'a> {
    folder: &'a Storage,
    writer_id: &'a str,
    /// A hash of the table's location, which keeps the files of different tables apart.
    table_mark: String,
}

impl<'a> DeadLetterStore<'a> {
    /// Returns the letters in `folder` that this writer of this table has set aside.
    pub fn new(folder: &'a Storage, table: &Storage, writer_id: &'a str) -> Self {
        Self { folder, writer_id, table_mark: format!("{:.16x}", Sha256::digest(table.location())) }
    }

    /// Query engines pass over a folder whose name starts with an underscore.
    fn staging(&self) -> String {
        format!("_staging/{}/writer={}", self.table_mark, self.writer_id)
    }

    /// Stores a batch's letters where no reader sees them, and returns the name for the commit to record.
    pub(crate) async fn stage(&self, write: InstantTime, number: usize, letters: &[Letter]) -> Result<String> {
        let name = format!("{write}-{number}-{}.parquet", self.table_mark);
        self.folder.put(&format!("{}/{name}", self.staging()), compute(|| file::encode(letters))?).await?;
        Ok(name)
    }

    /// Returns the folder's location for the commit to record, if the table's ledger can.
    pub(crate) fn location(&self, ledger: &Ledger) -> Option<String> {
        ledger.has(Feature::LetterLocations).then(|| self.folder.location().to_owned())
    }

    /// Moves a staged file into the folder. If it is neither staged nor published, it is lost if it `was_staged_here`.
    /// Otherwise it may be in a folder that nobody has recorded.
    pub(super) async fn publish(&self, name: &str, was_staged_here: bool) -> Result<()> {
        let staged = format!("{}/{name}", self.staging());
        let published = format!("writer={}/{name}", self.writer_id);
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

    /// Lists the published files, oldest first.
    pub async fn files(&self) -> Result<Vec<DeadLetterFile>> {
        let ending = format!("-{}.parquet", self.table_mark);
        let found = self.folder.list_all(&format!("writer={}", self.writer_id)).await?;
        let ours = found.iter().filter_map(|object| {
            let (time, _) = object.location.filename()?.strip_suffix(&ending)?.split_once('-')?;
            let path = self.folder.relative(&object.location).to_owned();
            Some(DeadLetterFile { instant: time.parse().ok()?, path, size: object.size })
        });
        let mut files: Vec<_> = ours.collect();
        files.sort();
        Ok(files)
    }

    /// Reads a file that [`Self::files`] has listed.
    pub async fn read(&self, listed: &DeadLetterFile) -> Result<Vec<Letter>> {
        Ok(file::read(self.folder, &listed.path, listed.size).await?)
    }
}

/// A published file of dead letters.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct DeadLetterFile {
    /// The instant of the commit that set its records aside.
    pub instant: InstantTime,
    path: String,
    size: u64,
}
