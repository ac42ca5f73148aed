//! Compares what our key generator makes of stored rows with what Hudi's made of them.

use arrow::array::{AsArray, RecordBatch};
use futures::TryStreamExt;
use tributary_storage::Storage;

use crate::config::TableConfig;
use crate::file::{ParquetFile, bucket_of_file_id, join, record_keys};
use crate::keygen::KeyGenerator;
use crate::log::{BlockKind, read_blocks};
use crate::schema::{META_COLUMNS, TableSchema};
use crate::sizes::{RowSizes, copy_of_rows};
use crate::slice::FileSlice;
use crate::view::{FileGroup, TableView};
use crate::{Error, Result};

const SAMPLED_GROUPS: usize = 32;
const SAMPLED_ROWS: usize = 512;
/// A group's sample is at most this large, unless its first row is larger.
const SAMPLED_BYTES: usize = 1 << 20;

/// The first rows of one file group, with their meta columns.
pub(super) struct Sample {
    partition: String,
    file_id: String,
    rows: RecordBatch,
}

/// Tells whether a file id starts as a bucket's does. A random id starts like this once in many millions.
pub(super) fn is_bucket_id(file_id: &str) -> bool {
    file_id.starts_with("0000") && bucket_of_file_id(file_id).is_some()
}

/// Fails unless each file group is one of this many buckets, and no bucket has two groups.
pub(super) fn require_buckets(view: &TableView, buckets: u32) -> Result<()> {
    for (path, files) in view.partitions() {
        let mut previous = None;
        for (id, _) in files.slices() {
            let bucket = bucket_of_file_id(id);
            if bucket.is_none_or(|bucket| bucket >= buckets) || bucket == previous {
                let group = join(path, id);
                return Err(Error::invalid(format!("its file group {group} is not one of {buckets} buckets")));
            }
            previous = bucket;
        }
    }
    Ok(())
}

/// Reads the first rows of groups of every age, since a table's writer may have been upgraded.
pub(super) async fn sample(storage: &Storage, view: &TableView, schema: &TableSchema) -> Result<Vec<Sample>> {
    let mut groups: Vec<FileGroup> = view.file_groups().collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.slice.files().map(|file| file.name.instant).max()));
    let step = groups.len().div_ceil(SAMPLED_GROUPS).max(1);
    let mut samples = Vec::new();
    let mut bytes = 0;
    for FileGroup { partition, file_id, slice } in groups.into_iter().step_by(step) {
        if let Some(rows) = first_rows(storage, partition, slice, schema).await? {
            let first = RowSizes::of_batch(&rows).first_step(0..rows.num_rows().min(SAMPLED_ROWS), SAMPLED_BYTES);
            let rows = copy_of_rows(&rows, first)?;
            bytes += rows.get_array_memory_size();
            samples.push(Sample { partition: partition.to_owned(), file_id: file_id.to_owned(), rows });
        }
        if bytes > 2 * SAMPLED_GROUPS * SAMPLED_BYTES {
            break;
        }
    }
    Ok(samples)
}

/// Reads the first batch of a slice's base file, or of its first log if it has no base file.
async fn first_rows(
    storage: &Storage,
    path: &str,
    slice: &FileSlice,
    schema: &TableSchema,
) -> Result<Option<RecordBatch>> {
    if let Some(base) = &slice.base {
        let file = ParquetFile::open(storage, &join(path, &base.name), 0..base.size).await?;
        return file.read(schema.arrow_with_meta())?.try_next().await;
    }
    let Some(log) = slice.logs.first() else { return Ok(None) };
    let blocks = read_blocks(storage, &join(path, &log.name), log.size).await?;
    match blocks.iter().find(|block| matches!(block.kind, BlockKind::AvroData | BlockKind::ParquetData)) {
        Some(block) => block.rows(storage, schema.arrow_with_meta()).await?.try_next().await,
        None => Ok(None),
    }
}

/// Fails unless we would give the rows the keys, partitions and buckets that they have. Its errors quote no key, since
/// they go to status.
pub(super) fn compare(config: &TableConfig, schema: &TableSchema, samples: &[Sample]) -> Result<()> {
    let generator = KeyGenerator::new(config, schema)?;
    for Sample { partition, file_id, rows } in samples {
        let refuse = |why: String| Err(Error::invalid(format!("the rows of {} {why}", join(partition, file_id))));
        let keyed = generator.generate(rows.project(&(META_COLUMNS.len()..rows.num_columns()).collect::<Vec<_>>())?);
        if let Some(refused) = keyed.refused {
            return refuse(format!("include one that we would refuse: {}: {}", refused.field, refused.why));
        }
        let stored_paths = rows.column(3).as_string::<i32>();
        for (row, &index) in keyed.partition_of_row.iter().enumerate() {
            let ours = &keyed.partitions[index as usize];
            if ours != stored_paths.value(row) {
                return refuse(format!(
                    "would go to the partition {ours:?}: set partitionBy as the table's writer has it"
                ));
            }
        }
        if let (Some(keys), Ok(stored_keys)) = (&keyed.keys, record_keys(rows))
            && !keys.iter().eq(stored_keys)
        {
            return refuse(format!("have keys that we would spell differently, from {}", config.record_key.join(", ")));
        }
        if keyed.buckets.is_some_and(|buckets| buckets.iter().any(|it| Some(*it) != bucket_of_file_id(file_id))) {
            return refuse("hash to another bucket: check index.buckets and index.hashFields".into());
        }
    }
    Ok(())
}
