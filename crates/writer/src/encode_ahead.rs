//! Encodes an append batch while it still fills, on another core. So the batch is held compressed, and its rows are
//! read while they are in the processor's cache. Only the meta columns wait for the commit's instant.

use std::collections::BTreeMap;
use std::mem::take;

use arrow::array::Array;
use tokio::task::{JoinHandle, spawn_blocking};
use tributary_base::{Reason, Result, compute};
use tributary_hudi::config::FileOptions;
use tributary_hudi::file::{PAGE_BYTES, ParquetLayout, ROW_GROUP_BYTES, RowGroup};
use tributary_ledger::Definition;

use crate::rows::{RoutedRows, Row};

/// Rows are handed to the other core when this many bytes of them have been decoded.
const HANDOVER_BYTES: usize = 2 << 20;
/// With more partitions than this, pages shrink, so that together they hold no more uncompressed bytes.
const PARTITIONS_WITH_FULL_PAGES: usize = 16;
const MIN_PAGE_BYTES: usize = 8 << 10;

/// Row groups by partition path. Only the last group of a partition can still take rows.
type RowGroups = BTreeMap<String, Vec<RowGroup>>;

/// The row groups of one base file, which lack only their meta columns.
pub(crate) struct EncodedFile {
    pub(crate) partition: String,
    pub(crate) groups: Vec<RowGroup>,
}

/// Encodes rows into row groups of a size that divides the target size of a file.
#[derive(Clone)]
pub(crate) struct GroupEncoder {
    layout: ParquetLayout,
    group_bytes: usize,
    empty_group_bytes: usize,
    groups_per_file: usize,
}

impl GroupEncoder {
    pub(crate) fn new(definition: &Definition, options: FileOptions) -> Result<Self> {
        let file_bytes = (options.target_size as usize).max(1);
        let groups_per_file = file_bytes.div_ceil(ROW_GROUP_BYTES);
        let layout = ParquetLayout::new(&definition.schema, options.compression)?;
        let empty_group_bytes = RowGroup::new(&layout).overhead_bytes();
        Ok(Self { layout, group_bytes: file_bytes / groups_per_file, empty_group_bytes, groups_per_file })
    }

    /// Returns how many row groups can be opened in these bytes.
    pub(crate) fn groups_within(&self, bytes: usize) -> usize {
        (bytes / self.empty_group_bytes).max(1)
    }

    /// Returns what the open groups will hold beside their values, once `rows` have been added to `groups`.
    fn overhead_with(&self, groups: &RowGroups, rows: &RoutedRows) -> usize {
        let open: usize = groups.values().filter_map(|groups| groups.last()).map(RowGroup::overhead_bytes).sum();
        let new = rows.partitions().filter(|partition| !groups.contains_key(*partition)).count();
        open + new * self.empty_group_bytes
    }

    fn encode(&self, mut groups: RowGroups, rows: &RoutedRows) -> Result<RowGroups> {
        let partitions = groups.len().max(rows.partitions().len()).max(PARTITIONS_WITH_FULL_PAGES);
        let page_bytes =
            (PAGE_BYTES * PARTITIONS_WITH_FULL_PAGES / partitions).min(self.group_bytes / 16).max(MIN_PAGE_BYTES);
        // A group overshoots by one step at most.
        let step_rows = (self.group_bytes / 16 / rows.mean_row_bytes().max(1)).max(1);
        let mut indices = Vec::new();
        for route in rows.routes() {
            let groups = groups.entry(route.partition.to_owned()).or_default();
            for step in steps_within_parts(route.rows, step_rows) {
                let part = rows.part_of(step[0]);
                let keys = part.keys.as_ref().map(|keys| keys as &dyn Array);
                indices.clear();
                indices.extend(step.iter().map(|row| row.index));

                let group = self.open_group(groups);
                group.push_unstamped(keys, part.columns.columns(), &indices, page_bytes)?;
                if group.is_full(self.group_bytes) {
                    group.seal()?;
                }
            }
        }
        Ok(groups)
    }

    fn open_group<'a>(&self, groups: &'a mut Vec<RowGroup>) -> &'a mut RowGroup {
        if groups.last().is_none_or(RowGroup::is_sealed) {
            groups.push(RowGroup::new(&self.layout));
        }
        let last = groups.len() - 1;
        &mut groups[last]
    }

    fn split_into_files(&self, groups: RowGroups) -> Vec<EncodedFile> {
        let mut files = Vec::new();
        for (partition, mut groups) in groups {
            while !groups.is_empty() {
                let of_file = groups.drain(..self.groups_per_file.min(groups.len())).collect();
                files.push(EncodedFile { partition: partition.clone(), groups: of_file });
            }
        }
        files
    }
}

fn steps_within_parts(rows: &[Row], step_rows: usize) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(|one, next| one.part == next.part).flat_map(move |rows| rows.chunks(step_rows))
}

/// The rows of a batch that are encoded, or are being encoded. A failure shows when they are collected, so the batch
/// cannot commit without them.
#[derive(Default)]
pub(crate) struct EncodedRows {
    task: Option<JoinHandle<Result<RowGroups>>>,
    /// What the open row groups hold beside their values, counting those that the task may be opening.
    open_bytes: usize,
    /// The most that opening groups for the rows that still wait adds to that.
    unopened_bytes: usize,
}

impl EncodedRows {
    /// Takes the `waiting` rows if there are enough, and starts to encode them once the last ones are done.
    pub(crate) async fn keep_up(&mut self, encoder: &GroupEncoder, waiting: &mut RoutedRows) {
        if waiting.held_bytes() >= HANDOVER_BYTES {
            let groups = self.collect().await;
            let rows = take(waiting);
            self.open_bytes = groups.as_ref().map_or(0, |groups| encoder.overhead_with(groups, &rows));
            let encoder = encoder.clone();
            self.task = Some(spawn_blocking(move || encoder.encode(groups?, &rows)));
        }
        self.unopened_bytes = waiting.partitions().len() * encoder.empty_group_bytes;
    }

    /// Takes and encodes the last `waiting` rows, and returns all the batch's files.
    pub(crate) async fn finish(
        &mut self,
        encoder: &GroupEncoder,
        waiting: &mut RoutedRows,
    ) -> Result<Vec<EncodedFile>> {
        let groups = self.collect().await?;
        let groups = compute(|| encoder.encode(groups, &take(waiting)))?;
        Ok(encoder.split_into_files(groups))
    }

    /// It grows with partitions times columns, however few rows there are.
    pub(crate) fn overhead_bytes(&self) -> usize {
        self.open_bytes + self.unopened_bytes
    }

    async fn collect(&mut self) -> Result<RowGroups> {
        match self.task.take() {
            Some(task) => task.await.map_err(|panic| Reason::Internal.because(panic))?,
            None => Ok(RowGroups::new()),
        }
    }
}
