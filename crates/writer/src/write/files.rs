//! Marks the files that a batch is about to make, and streams base files to the store.

use arrow::array::RecordBatch;
use tributary_base::{Result, compute};
use tributary_hudi::file::{BATCH_BYTES, FileName, FileWriter, ParquetEncoder, RowGroup, Stamp, Upload, join};
use tributary_hudi::markers::Marker;
use tributary_hudi::metadata::WriteStat;
use tributary_hudi::timeline::InstantTime;
use tributary_ledger::Attempt;

use super::job::Job;
use crate::rows::Row;

/// The size of stored rows is estimated from at most this many.
const SAMPLE_ROWS: usize = 2048;

/// A data file that a write is about to make.
pub(super) struct Target<'a> {
    pub(super) partition: &'a str,
    pub(super) name: FileName,
    /// The base file that it replaces or, for a log, follows.
    pub(super) previous: Option<FileName>,
}

impl Target<'_> {
    fn path(&self) -> String {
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

/// Stores the markers by which a rollback finds these files.
pub(super) async fn mark(job: &Job<'_>, targets: Vec<&Target<'_>>) -> Attempt {
    let markers: Vec<Marker> = targets.into_iter().map(Target::marker).collect();
    if markers.is_empty() { Ok(()) } else { job.draft.write.mark(&markers).await }
}

/// A base file on its way to the store.
pub(super) struct BaseFile<'a> {
    job: &'a Job<'a>,
    target: &'a Target<'a>,
    pub(super) stamp: Stamp,
    writer: FileWriter,
}

impl<'a> BaseFile<'a> {
    /// `task` is the file's number within the batch, and `rows` about how many it will hold.
    pub(super) fn new(job: &'a Job, target: &'a Target, task: usize, rows: usize) -> Result<Self> {
        let path = target.path();
        let upload = Upload::new(job.storage(), job.draft.staging_path(&path).unwrap_or(path));
        let stamp = Stamp::new(&job.definition.schema, target.partition, &target.name, job.draft.tasks + task);
        Ok(Self { job, target, stamp, writer: FileWriter::new(base_encoder(job, rows)?, upload) })
    }

    /// Adds rows that have their meta columns.
    pub(super) async fn push(&mut self, rows: &RecordBatch) -> Result<()> {
        Ok(self.writer.write(rows).await?)
    }

    /// Adds a row group that is encoded, except for its meta columns.
    pub(super) async fn push_unstamped(&mut self, rows: RowGroup) -> Result<()> {
        Ok(self.writer.write_unstamped(rows, &mut self.stamp).await?)
    }

    /// Adds rows of the batch as they are.
    pub(super) async fn push_new(&mut self, rows: &[Row]) -> Result<()> {
        let job = self.job;
        for rows in job.rows.steps(rows, BATCH_BYTES) {
            let rows = compute(|| stamped(job, &mut self.stamp, rows))?;
            self.writer.write(&rows).await?;
        }
        Ok(())
    }

    /// Stores the file. The stat counts its rows, and leaves the rest of the counts to the caller.
    pub(super) async fn finish(self) -> Attempt<WriteStat> {
        let file = self.writer.finish().await?;
        let num_writes = file.rows();
        let size = self.job.draft.write.store(file.upload).await?;
        Ok(WriteStat { num_writes, ..self.target.stat(size) })
    }
}

/// Estimates how many bytes of a base file each of these rows will take, by encoding some of them.
pub(super) fn stored_row_bytes(job: &Job<'_>, rows: &[Row]) -> tributary_hudi::Result<f64> {
    let whole = rows.iter().copied().filter(|row| job.rows.missing_columns(*row).is_none());
    let whole: Vec<Row> = whole.take(SAMPLE_ROWS).collect();
    let sample = job.rows.steps(&whole, 2 * BATCH_BYTES).next().unwrap_or_default();
    if sample.len() < 2 {
        return Ok(job.mean_record_bytes as f64);
    }
    // The difference leaves out what a file costs however few rows it has.
    let growth = compute(|| file_size(job, sample))? - compute(|| file_size(job, &sample[..1]))?;
    Ok((growth / (sample.len() - 1) as f64).max(1.0))
}

fn file_size(job: &Job<'_>, rows: &[Row]) -> tributary_hudi::Result<f64> {
    let name = FileName::base("sample", InstantTime::from_millis(0));
    let mut encoder = base_encoder(job, rows.len())?;
    encoder.write(&stamped(job, &mut Stamp::new(&job.definition.schema, "", &name, 0), rows)?)?;
    Ok(encoder.finish()?.bytes.len() as f64)
}

fn stamped(job: &Job<'_>, stamp: &mut Stamp, rows: &[Row]) -> tributary_hudi::Result<RecordBatch> {
    let gathered = job.rows.gather(rows)?;
    stamp.new_rows(gathered.keys, gathered.columns)
}

fn base_encoder(job: &Job<'_>, rows: usize) -> tributary_hudi::Result<ParquetEncoder> {
    let encoder = ParquetEncoder::new(&job.definition.schema, job.options.compression)?;
    Ok(if job.strategy.writes_bloom_filters { encoder.with_key_index(rows) } else { encoder })
}
