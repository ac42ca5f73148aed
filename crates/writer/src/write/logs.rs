//! Merge-on-read upserts, in Hudi's non-blocking mode: every writer adds its own logs to the same buckets.
//!
//! An uncommitted log that is the earliest file of its group hides the whole group from Hudi's readers. So a group
//! starts with an empty base file, made under a claim, and logs only follow.

use bytes::Bytes;
use tributary_commit::{Result, Table};
use tributary_hudi::compute;
use tributary_hudi::file::{
    FileKind, FileName, Layout, PAGE_BYTES, ParquetEncoder, ROW_GROUP_BYTES, RowGroup, Upload, bucket_of_file_id,
    fixed_bucket_id, new_file_id,
};
use tributary_hudi::log::{BlockKind, Delete, encode_deletes, frame};
use tributary_hudi::metadata::WriteStat;

use super::changes::Reducer;
use super::files::{BaseFile, Target};
use super::{FILES_IN_FLIGHT, Job, run_all};
use crate::batch::{Batch, Gathered, Row};

/// A step stays in the processor's cache. Pages and row groups end only between steps.
const ENCODING_STEP_BYTES: usize = 1 << 20;

/// The partitions and buckets of the batch that have no committed file yet.
pub(super) async fn new_groups<'a>(table: &mut Table, batch: &'a Batch) -> Result<Vec<(&'a str, Option<u32>)>> {
    let mut areas: Vec<_> = batch.areas().map(|(partition, bucket, _)| (partition, bucket)).collect();
    areas.retain(|&(partition, bucket)| base_of(table, partition, bucket).is_none());
    if !areas.is_empty() {
        // A refresh may make the view forget the others.
        table.load_partitions(&batch.routes.keys().map(String::as_str).collect::<Vec<_>>()).await?;
        areas.retain(|&(partition, bucket)| base_of(table, partition, bucket).is_none());
    }
    Ok(areas)
}

pub(super) async fn write(job: &Job<'_>, table: &mut Table) -> Result<Vec<WriteStat>> {
    // Now that the claims are granted, these are ours to start.
    new_groups(table, job.batch).await?;
    let (mut bases, mut logs) = (Vec::new(), Vec::new());
    for (partition, bucket, rows) in job.batch.areas() {
        let drafted = || {
            job.draft
                .bases_in(partition)
                .map(|base| &base.file.name)
                .find(|name| bucket_of_file_id(&name.file_id) == bucket)
        };
        let base = base_of(table, partition, bucket).or_else(|| drafted().cloned()).unwrap_or_else(|| {
            let name = FileName::base(&id_for_new_base(table, partition, bucket.unwrap_or_default()), job.time());
            bases.push(Target { partition, name: name.clone(), previous: None });
            name
        });
        let name = FileName {
            kind: FileKind::Log { version: job.draft.batches + 1 },
            ..FileName::log(&base.file_id, job.time())
        };
        logs.push((Target { partition, name, previous: Some(base) }, rows));
    }
    job.mark(bases.iter().chain(logs.iter().map(|(target, _)| target)).collect()).await?;

    let mut stats = run_all(bases.iter().map(|target| write_base(job, target)).collect(), FILES_IN_FLIGHT).await?;
    let reducer = Reducer::new(job)?;
    let work = logs.iter().enumerate().map(|(task, (target, rows))| write_log(job, &reducer, target, task, rows));
    stats.extend(run_all(work.collect(), FILES_IN_FLIGHT).await?);
    Ok(stats)
}

fn base_of(table: &Table, partition: &str, bucket: Option<u32>) -> Option<FileName> {
    let (_, slice) = table.view().partition(partition)?.bucket(bucket?)?;
    // A base file would take the place of the logs that another engine started the group with, so those stand in.
    slice.base.as_ref().or(slice.logs.first()).map(|file| file.name.clone())
}

/// Hudi's own id for the bucket, unless a dropped partition has retired it.
fn id_for_new_base(table: &Table, partition: &str, bucket: u32) -> String {
    let fixed = fixed_bucket_id(bucket);
    if table.view().is_replaced(partition, &fixed) { new_file_id(table.host().random(), Some(bucket)) } else { fixed }
}

async fn write_base(job: &Job<'_>, target: &Target<'_>) -> Result<WriteStat> {
    BaseFile::new(job, target, 0, 0)?.finish().await
}

async fn write_log(
    job: &Job<'_>,
    reducer: &Reducer<'_>,
    target: &Target<'_>,
    task: usize,
    rows: &[Row],
) -> Result<WriteStat> {
    // With one change a key, it does not matter that the deletes come after the rows.
    let (upserts, deletes) = compute(|| {
        let (mut upserts, mut deletes) = (Vec::with_capacity(rows.len()), Vec::new());
        for (key, change) in reducer.reduce(rows) {
            if change.is_delete {
                deletes.push(Delete { key: key.to_owned(), ordering: change.ordering });
            } else {
                upserts.push(change.row);
            }
        }
        upserts.sort_unstable();
        deletes.sort_unstable_by(|left, right| left.key.cmp(&right.key));
        (upserts, deletes)
    });
    let (num_writes, num_deletes) = (upserts.len() as u64, deletes.len() as u64);

    let write = &job.draft.write;
    let mut upload = Upload::new(write.storage(), target.path());
    for bytes in compute(|| encode_blocks(job, target, task, &upserts, deletes))? {
        upload.append(bytes).await?;
    }
    let size = write.store(upload).await?;
    Ok(WriteStat { num_writes, num_update_writes: num_writes, num_deletes, ..target.stat(size) })
}

fn encode_blocks(
    job: &Job<'_>,
    target: &Target<'_>,
    task: usize,
    upserts: &[Row],
    deletes: Vec<Delete>,
) -> tributary_hudi::Result<Vec<Bytes>> {
    let (schema, config) = (&job.definition.schema, &job.definition.config);
    let (instant, header_schema) = (target.name.instant, schema.stored_avro(&config.name, true));
    let mut blocks = Vec::new();
    if !upserts.is_empty() {
        blocks.extend(frame(BlockKind::ParquetData, instant, &header_schema, encode_rows(job, target, task, upserts)?));
    }
    if !deletes.is_empty() {
        let columns = schema.arrow();
        let types = config.ordering_fields.iter().map(|field| Ok(columns.field_with_name(field)?.data_type().clone()));
        let content = encode_deletes(target.partition, deletes, &types.collect::<tributary_hudi::Result<Vec<_>>>()?)?;
        blocks.extend(frame(BlockKind::Delete, instant, &header_schema, content));
    }
    Ok(blocks)
}

/// The meta columns are added last, which costs less than encoding them as arrays.
fn encode_rows(job: &Job<'_>, target: &Target<'_>, task: usize, rows: &[Row]) -> tributary_hudi::Result<Bytes> {
    let (schema, compression) = (&job.definition.schema, job.options.compression);
    let (layout, mut stamp) = (Layout::new(schema, compression)?, job.stamp(target, task));
    let (mut encoder, mut open) = (ParquetEncoder::new(schema, compression)?, None);
    for step in rows.chunks(job.batch.rows_in(ENCODING_STEP_BYTES)) {
        let (Gathered { keys, columns }, all) = (job.batch.gather(step)?, Vec::from_iter(0..step.len() as u32));
        let group = open.get_or_insert_with(|| RowGroup::new(&layout));
        group.push_unstamped(keys.as_deref(), &columns, &all, PAGE_BYTES)?;
        if let Some(full) = open.take_if(|group| group.is_full(ROW_GROUP_BYTES)) {
            encoder.write_unstamped(full, &mut stamp)?;
        }
    }
    open.map(|last| encoder.write_unstamped(last, &mut stamp)).transpose()?;
    Ok(encoder.finish()?.bytes)
}
