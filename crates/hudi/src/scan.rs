//! A snapshot read of a whole table.

use arrow::array::RecordBatch;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tributary_storage::Storage;

use crate::config::TableType;
use crate::merge::{Merged, Merger};
use crate::metadata::CommitMetadata;
use crate::properties::Properties;
use crate::schema::{DELETE_MARKER, Field, TableSchema};
use crate::slice::Detail;
use crate::timeline::{Instant, Timeline};
use crate::view::TableView;
use crate::{Error, Result};

/// The keys of one slice's logs may take this many bytes at a time.
const MERGE_BUDGET: usize = 192 << 20;

type Rows = BoxStream<'static, Result<RecordBatch>>;

/// Reads the table's current rows, with meta columns.
pub async fn scan(storage: &Storage) -> Result<Rows> {
    scan_within(storage, None, MERGE_BUDGET).await
}

/// Does as [`scan`] does, but beside `columns` reads only those that decide between a key's rows. Merging logs takes
/// about `memory_budget` bytes at most.
pub async fn scan_columns(storage: &Storage, columns: &[&str], memory_budget: usize) -> Result<Rows> {
    scan_within(storage, Some(columns), memory_budget).await
}

async fn scan_within(storage: &Storage, columns: Option<&[&str]>, memory_budget: usize) -> Result<Rows> {
    let properties = Properties::require(storage).await?;
    let version = properties.version()?;
    if properties.table_type() == TableType::MergeOnRead {
        properties.require_plain_merging()?;
    }
    properties.require_readable()?;
    let view = TableView::load_whole(storage.clone(), version, Detail::Slices).await?;
    let Some(mut schema) = committed_schema(storage, view.timeline()).await? else {
        return Ok(stream::empty().boxed());
    };

    let ordering_fields = properties.ordering_fields();
    let key_fields = if properties.has_meta_columns() { Vec::new() } else { properties.record_key() };
    if let Some(columns) = columns {
        let is_read = |Field { name, .. }: &&Field| {
            columns.contains(&name.as_str())
                || name == DELETE_MARKER
                || ordering_fields.contains(name)
                || key_fields.contains(name)
        };
        schema = TableSchema::from_fields(&schema.fields().iter().filter(is_read).cloned().collect::<Vec<_>>())?;
    }
    let merger = Merger::new(storage.clone(), schema, ordering_fields, memory_budget)
        .for_any_engine(view.timeline(), key_fields);
    let slices = view.file_groups().map(|group| (group.partition.to_owned(), group.slice.clone()));
    let parts = stream::iter(slices.collect::<Vec<_>>()).then(move |(partition, slice)| {
        let merger = merger.clone();
        async move { merger.merge(&partition, &slice).await.map(Merged::rows) }
    });
    Ok(parts.try_flatten().boxed())
}

/// Returns the schema that Hudi's readers use, which is that of the commit which began last.
pub async fn committed_schema(storage: &Storage, timeline: &Timeline) -> Result<Option<TableSchema>> {
    let parse = |instant: &Instant, metadata: &CommitMetadata| {
        let schema = TableSchema::parse(metadata.record_schema()?);
        Some(schema.map_err(|error| Error::damaged(instant.path(timeline.version()), error)))
    };
    CommitMetadata::find_latest(storage, timeline, parse).await?.transpose()
}
