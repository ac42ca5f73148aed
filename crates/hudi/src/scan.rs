//! A snapshot read of a whole table.

use arrow::array::RecordBatch;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};

use crate::config::{TableType, TableVersion};
use crate::merge::{Merged, Merger};
use crate::metadata::CommitMetadata;
use crate::properties::Properties;
use crate::schema::TableSchema;
use crate::slice::Detail;
use crate::timeline::Timeline;
use crate::view::TableView;
use crate::{Error, Result, Storage};

const MERGE_BUDGET: usize = 512 << 20;

/// The table's current rows, with meta columns.
pub async fn scan(storage: &Storage) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    let properties = Properties::require(storage).await?;
    let version = properties.version()?;
    if version == TableVersion::V6 && properties.table_type() == TableType::MergeOnRead {
        return Err(Error::invalid("merge-on-read tables of version 6 are not supported"));
    }
    let mut view = TableView::new(storage.clone(), version, Detail::Slices);
    view.refresh(None).await?;
    view.load_all().await?;
    let Some(schema) = committed_schema(storage, view.timeline()).await? else { return Ok(stream::empty().boxed()) };

    let ordering_fields = properties.ordering_fields();
    let merger = Merger { storage: storage.clone(), schema, ordering_fields, memory_budget: MERGE_BUDGET };
    let slices = view
        .partitions()
        .flat_map(|(path, partition)| partition.slices().map(|(_, slice)| (path.to_owned(), slice.clone())));
    let parts = stream::iter(slices.collect::<Vec<_>>()).then(move |(partition, slice)| {
        let merger = merger.clone();
        async move { merger.merge(&partition, &slice).await.map(Merged::rows) }
    });
    Ok(parts.try_flatten().boxed())
}

/// The schema that Hudi's readers use: that of the commit which began last.
pub async fn committed_schema(storage: &Storage, timeline: &Timeline) -> Result<Option<TableSchema>> {
    for instant in timeline.commits().rev() {
        if let Some(schema) = CommitMetadata::read(storage, timeline.version(), instant).await?.schema() {
            let path = instant.path(timeline.version());
            return TableSchema::parse(schema).map(Some).map_err(|error| Error::damaged(path, error));
        }
    }
    Ok(None)
}
