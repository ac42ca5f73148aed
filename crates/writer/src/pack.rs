//! Encodes an append batch while it still fills, on another core. So the batch is held compressed, and its rows are
//! read while they are in the processor's cache. Only the meta columns wait for the commit's instant.

use std::collections::BTreeMap;

use arrow::array::Array;
use tokio::task::{JoinHandle, spawn_blocking};
use tributary_commit::{Definition, Reason, Result};
use tributary_hudi::compute;
use tributary_hudi::config::FileOptions;
use tributary_hudi::file::{Layout, PAGE_BYTES, ROW_GROUP_BYTES, RowGroup};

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
    pub(crate) groups_per_file: usize,
}

/// By partition path.
pub(crate) type Packed = BTreeMap<String, Vec<RowGroup>>;

/// The rows that have left their batch. A failure shows when they are collected, so the batch cannot commit without them.
#[derive(Default)]
pub(crate) struct Packer(Option<JoinHandle<Result<Packed>>>);

impl Packing {
    pub(crate) fn new(definition: &Definition, options: FileOptions) -> Result<Self> {
        let file_bytes = (options.target_size as usize).max(1);
        let groups_per_file = file_bytes.div_ceil(ROW_GROUP_BYTES);
        let layout = Layout::new(&definition.schema, options.compression)?;
        Ok(Self { layout, group_bytes: file_bytes / groups_per_file, groups_per_file })
    }

    /// Starts on the batch's rows if there are enough, once the last ones are done.
    pub(crate) async fn keep_up(&self, batch: &mut Batch) {
        if batch.held_bytes >= SLAB_BYTES {
            let (packed, slab, packing) = (batch.packer.collect().await, batch.take_rows(), self.clone());
            batch.packer.0 = Some(spawn_blocking(move || packing.pack(packed?, &slab)));
        }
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
    async fn collect(&mut self) -> Result<Packed> {
        match self.0.take() {
            Some(packing) => packing.await.map_err(|panic| Reason::Internal.because(panic))?,
            None => Ok(Packed::new()),
        }
    }
}
