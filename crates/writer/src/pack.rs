//! Encodes an append batch while it still fills, on another core. So the batch is held compressed, and its rows are
//! read while they are in the processor's cache. Only the meta columns wait for the commit's instant.

use std::collections::BTreeMap;

use arrow::array::Array;
use tokio::task::{JoinHandle, spawn_blocking};
use tributary_base::{Reason, Result, compute};
use tributary_hudi::config::FileOptions;
use tributary_hudi::file::{Layout, PAGE_BYTES, ROW_GROUP_BYTES, RowGroup};
use tributary_ledger::Definition;

use crate::batch::Batch;

/// Rows are handed over when this many bytes of them have been decoded.
const SLAB_BYTES: usize = 2 << 20;
/// With more partitions than this, pages shrink, so that together they hold no more uncompressed bytes.
const PARTITIONS_WITH_FULL_PAGES: usize = 16;
const MIN_PAGE_BYTES: usize = 8 << 10;

#[derive(Clone)]
pub(crate) struct Packing {
    layout: Layout,
    group_bytes: usize,
    empty_group_bytes: usize,
    pub(crate) groups_per_file: usize,
}

/// By partition path.
pub(crate) type Packed = BTreeMap<String, Vec<RowGroup>>;

/// The rows that have left their batch. A failure shows when they are collected, so the batch cannot commit without them.
#[derive(Default)]
pub(crate) struct Packer {
    task: Option<JoinHandle<Result<Packed>>>,
    /// What the open row groups hold beside their values, counting those that the task may be opening.
    open_bytes: usize,
    /// The most that opening groups for the rows still in the batch adds to that.
    unopened_bytes: usize,
}

impl Packing {
    pub(crate) fn new(definition: &Definition, options: FileOptions) -> Result<Self> {
        let file_bytes = (options.target_size as usize).max(1);
        let groups_per_file = file_bytes.div_ceil(ROW_GROUP_BYTES);
        let layout = Layout::new(&definition.schema, options.compression)?;
        let empty_group_bytes = RowGroup::new(&layout).overhead_bytes();
        Ok(Self { layout, group_bytes: file_bytes / groups_per_file, empty_group_bytes, groups_per_file })
    }

    /// How many row groups can be opened in these bytes.
    pub(crate) fn groups_within(&self, bytes: usize) -> usize {
        (bytes / self.empty_group_bytes).max(1)
    }

    /// Starts on the batch's rows if there are enough, once the last ones are done.
    pub(crate) async fn keep_up(&self, batch: &mut Batch) {
        if batch.held_bytes >= SLAB_BYTES {
            let (packed, slab, packing) = (batch.packer.collect().await, batch.take_rows(), self.clone());
            batch.packer.open_bytes = packed.as_ref().map_or(0, |packed| {
                let open = packed.values().filter_map(|groups| groups.last()).map(RowGroup::overhead_bytes);
                let new = slab.routes.keys().filter(|partition| !packed.contains_key(*partition));
                open.sum::<usize>() + new.count() * self.empty_group_bytes
            });
            batch.packer.task = Some(spawn_blocking(move || packing.pack(packed?, &slab)));
        }
        batch.packer.unopened_bytes = batch.routes.len() * self.empty_group_bytes;
    }

    pub(crate) async fn finish(&self, batch: &mut Batch) -> Result<Packed> {
        let packed = batch.packer.collect().await?;
        compute(|| self.pack(packed, &batch.take_rows()))
    }

    fn pack(&self, mut packed: Packed, slab: &Batch) -> Result<Packed> {
        let partitions = packed.len().max(slab.routes.len()).max(PARTITIONS_WITH_FULL_PAGES);
        let page_bytes =
            (PAGE_BYTES * PARTITIONS_WITH_FULL_PAGES / partitions).min(self.group_bytes / 16).max(MIN_PAGE_BYTES);
        // A group overshoots by one step at most.
        let step_rows = (self.group_bytes / 16 / (slab.held_bytes / slab.rows.max(1)).max(1)).max(1);
        let mut places = Vec::new();
        for (partition, _, rows) in slab.areas() {
            let mut groups = packed.remove(partition).unwrap_or_default();
            let mut open = groups.pop_if(|group| !group.is_sealed());
            for step in rows.chunk_by(|one, next| one.0 == next.0).flat_map(|of_a_part| of_a_part.chunks(step_rows)) {
                let part = &slab.parts[step[0].0 as usize];
                places.clear();
                places.extend(step.iter().map(|(_, row)| row));
                let (group, keys) = (open.get_or_insert_with(|| RowGroup::new(&self.layout)), part.keys.as_ref());
                group.push_unstamped(
                    keys.map(|keys| keys as &dyn Array),
                    part.columns.columns(),
                    &places,
                    page_bytes,
                )?;
                if let Some(mut full) = open.take_if(|group| group.is_full(self.group_bytes)) {
                    full.seal()?;
                    groups.push(full);
                }
            }
            groups.extend(open);
            packed.insert(partition.to_owned(), groups);
        }
        Ok(packed)
    }
}

impl Packer {
    /// It grows with partitions times columns, however few rows there are.
    pub(crate) fn overhead_bytes(&self) -> usize {
        self.open_bytes + self.unopened_bytes
    }

    async fn collect(&mut self) -> Result<Packed> {
        match self.task.take() {
            Some(packing) => packing.await.map_err(|panic| Reason::Internal.because(panic))?,
            None => Ok(Packed::new()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, RecordBatch};
    use arrow::buffer::BooleanBuffer;
    use serde_json::json;
    use tributary_base::Memory;
    use tributary_hudi::config::{PartitionField, TableConfig, TableType, TableVersion};
    use tributary_hudi::keygen::KeyGenerator;
    use tributary_hudi::schema::TableSchema;

    use super::*;

    #[tokio::test]
    async fn many_partitions_of_a_wide_table_fill_a_batch_with_few_rows() {
        let fields: Vec<_> = (0..100).map(|it| json!({"name": format!("c{it}"), "type": "long"})).collect();
        let schema = TableSchema::parse(&json!({"type": "record", "name": "r", "fields": fields}).to_string()).unwrap();
        let config = TableConfig {
            name: "wide".into(),
            table_type: TableType::CopyOnWrite,
            version: TableVersion::V9,
            record_key: Vec::new(),
            ordering_fields: Vec::new(),
            partition_by: vec![PartitionField { field: "c0".into(), from: None, date: None }],
            hive_style: true,
            url_encode: true,
            index: None,
            inherited: None,
        };
        let definition = Definition { config, schema, column_groups: Vec::new(), revision: 1 };
        let packing = Packing::new(&definition, FileOptions::default()).unwrap();
        let limit =
            crate::batch_limit::BatchLimit::new(Memory::of_one_worker(256 << 20), &definition.config, 128 << 20);
        for (partitions, is_full) in [(10, false), (3000, true)] {
            let column: ArrayRef = Arc::new(Int64Array::from_iter_values((0..3000).map(|row| row % partitions)));
            let rows = RecordBatch::try_new(definition.schema.arrow().clone(), vec![column; 100]).unwrap();
            let keyed = KeyGenerator::new(&definition.config, &definition.schema).unwrap().generate(rows);
            let mut batch = Batch::default();
            batch.add(keyed, BooleanBuffer::new_unset(3000), BTreeMap::new(), Default::default(), 0).unwrap();
            packing.keep_up(&mut batch).await;
            assert_eq!(limit.is_reached(&batch), is_full, "{partitions} partitions");
        }
    }
}
