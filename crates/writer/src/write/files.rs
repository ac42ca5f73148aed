//! Encodes rows of the batch, and streams base files to the store.

use arrow::array::RecordBatch;
use tributary_base::{Result, compute};
use tributary_hudi::config::Index;
use tributary_hudi::file::{BATCH_BYTES, Encoded, FileName, ParquetEncoder, RowGroup, Stamp, Upload, join};
use tributary_hudi::markers::Marker;
use tributary_hudi::metadata::WriteStat;
use tributary_hudi::timeline::InstantTime;
use tributary_ledger::Attempt;
use tributary_table::Write;

use super::Job;
use crate::batch::Row;

/// A data file that a write is about to make.
pub(super) struct Target<'a> {
    pub(super) partition: &'a str,
    pub(super) name: FileName,
    /// The base file that it replaces or, for a log, follows.
    pub(super) previous: Option<FileName>,
}

impl Target<'_> {
    pub(super) fn path(&self) -> String {
        join(self.partition, &self.name)
    }

    fn marker(&self) -> Marker {
        let merges = self.previous.as_ref().is_some_and(|previous| previous.kind == self.name.kind);
        Marker { path: self.path(), merges }
    }

    pub(super) fn stat(&self, size: u64) -> WriteStat {
        WriteStat::new(self.partition, &self.name, size, self.previous.as_ref())
    }
}

pub(super) struct BaseFile<'a> {
    target: &'a Target<'a>,
    write: &'a Write,
    pub(super) stamp: Stamp,
    encoder: ParquetEncoder,
    upload: Upload,
}

impl<'a> BaseFile<'a> {
    /// `task` is the file's number within the batch, and `rows` about how many it will hold.
    pub(super) fn new(job: &'a Job, target: &'a Target, task: usize, rows: usize) -> Result<Self> {
        let (write, path) = (&job.draft.write, target.path());
        let upload =
            Upload::new(write.storage(), job.draft.staging_path(&job.definition.config, &path).unwrap_or(path));
        Ok(Self { target, write, stamp: job.stamp(target, task), encoder: job.base_encoder(rows)?, upload })
    }

    /// `rows` have their meta columns.
    pub(super) async fn push(&mut self, rows: &RecordBatch) -> Result<()> {
        compute(|| self.encoder.write(rows))?;
        Ok(self.upload.append(self.encoder.drain()).await?)
    }

    pub(super) async fn push_unstamped(&mut self, rows: RowGroup) -> Result<()> {
        compute(|| self.encoder.write_unstamped(rows, &mut self.stamp))?;
        Ok(self.upload.append(self.encoder.drain()).await?)
    }

    /// Adds rows of the batch as they are.
    pub(super) async fn push_new(&mut self, job: &Job<'_>, rows: &[Row]) -> Result<()> {
        for rows in job.batch.steps(rows, BATCH_BYTES) {
            compute(|| self.encoder.write(&job.stamped(&mut self.stamp, rows)?))?;
            self.upload.append(self.encoder.drain()).await?;
        }
        Ok(())
    }

    /// Stores the file. The stat counts its rows, and leaves the rest of the counts to the caller.
    pub(super) async fn finish(mut self) -> Attempt<WriteStat> {
        let Encoded { bytes, rows } = compute(|| self.encoder.finish())?;
        self.upload.append(bytes).await?;
        Ok(WriteStat { num_writes: rows, ..self.target.stat(self.write.store(self.upload).await?) })
    }
}

impl Job<'_> {
    pub(super) fn time(&self) -> InstantTime {
        self.draft.write.time()
    }

    pub(super) async fn mark(&self, targets: Vec<&Target<'_>>) -> Attempt {
        let markers: Vec<Marker> = targets.into_iter().map(Target::marker).collect();
        if markers.is_empty() { Ok(()) } else { self.draft.write.mark(&markers).await }
    }

    pub(super) fn stamp(&self, target: &Target, task: usize) -> Stamp {
        Stamp::new(&self.definition.schema, target.partition, &target.name, self.draft.tasks + task)
    }

    pub(super) fn stamped(&self, stamp: &mut Stamp, rows: &[Row]) -> tributary_hudi::Result<RecordBatch> {
        let gathered = self.batch.gather(rows)?;
        stamp.new_rows(gathered.keys, gathered.columns)
    }

    /// Only key lookups read a bloom filter, so other tables get none.
    fn base_encoder(&self, rows: usize) -> tributary_hudi::Result<ParquetEncoder> {
        let encoder = ParquetEncoder::new(&self.definition.schema, self.options.compression)?;
        let is_looked_up = matches!(self.definition.config.index, Some(Index::Simple { .. }));
        Ok(if is_looked_up { encoder.with_key_index(rows) } else { encoder })
    }

    /// About how many bytes of a file each of these rows will take, found by encoding some of them.
    pub(super) fn stored_row_bytes(&self, rows: &[Row]) -> tributary_hudi::Result<f64> {
        const SAMPLE_ROWS: usize = 2048;
        let whole = rows.iter().copied().filter(|row| self.batch.patch(*row).is_none());
        let whole: Vec<Row> = whole.take(SAMPLE_ROWS).collect();
        let sample = self.batch.steps(&whole, 2 * BATCH_BYTES).next().unwrap_or_default();
        let file_size = |rows: &[Row]| {
            let name = FileName::base("sample", InstantTime::from_millis(0));
            let mut encoder = self.base_encoder(rows.len())?;
            encoder.write(&self.stamped(&mut Stamp::new(&self.definition.schema, "", &name, 0), rows)?)?;
            encoder.finish().map(|file| file.bytes.len() as f64)
        };
        if sample.len() < 2 {
            return Ok((self.batch.bytes / self.batch.rows.max(1)) as f64);
        }
        // The difference leaves out what a file costs however few rows it has.
        let growth = compute(|| Ok::<_, tributary_hudi::Error>(file_size(sample)? - file_size(&sample[..1])?))?;
        Ok((growth / (sample.len() - 1) as f64).max(1.0))
    }

    /// How many more such rows fit in a file that has `size` bytes.
    pub(super) fn room(&self, size: u64, row_bytes: f64) -> usize {
        (self.options.target_size.saturating_sub(size) as f64 / row_bytes) as usize
    }

    /// Splits rows evenly over as few new files as will hold them.
    pub(super) fn split<'r>(&self, rows: &'r [Row], row_bytes: f64) -> impl Iterator<Item = &'r [Row]> + use<'r> {
        let files = rows.len().div_ceil(self.room(0, row_bytes).max(1));
        rows.chunks(rows.len().div_ceil(files.max(1)).max(1))
    }
}
