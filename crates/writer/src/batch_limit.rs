//! Decides when a batch is full.

use tributary_base::Memory;
use tributary_hudi::config::TableConfig;

use crate::batch::Batch;

const MIB: usize = 1 << 20;
/// A row group on its way in and on its way out.
const REWRITE_BYTES: usize = 96 * MIB;
/// Smaller batches would save little, and cost a commit each.
const MIN_BATCH: usize = 8 * MIB;

/// Tells when a batch must take no more records.
pub(crate) struct BatchLimit {
    max_bytes: usize,
    /// For its bytes, together with what writing it takes for each row.
    max_memory: usize,
    row_overhead: usize,
}

impl BatchLimit {
    /// `max_bytes` is the spec's.
    pub(crate) fn new(memory: Memory, table: &TableConfig, max_bytes: usize) -> Self {
        let (file_bytes, key_cache, row_overhead) = match (table.is_append(), table.writes_logs()) {
            (true, _) => (memory.service_bytes, 0, 0),
            (_, true) => (memory.service_bytes, 0, 64),
            _ => (memory.service_bytes.max(REWRITE_BYTES), memory.key_cache_bytes(), 160),
        };
        let left = memory.share_after(file_bytes).saturating_sub(memory.reading_bytes() + key_cache);
        // One batch is written while the next fills, and the allocator returns freed memory only after a while.
        Self { max_bytes: max_bytes.max(1), max_memory: (left / 3).max(MIN_BATCH), row_overhead }
    }

    pub(crate) fn is_reached(&self, batch: &Batch) -> bool {
        // Rows are encoded in small steps, but a very wide row is a step by itself, and is copied on its way.
        let overhead = batch.packer.overhead_bytes() + batch.rows * self.row_overhead + 2 * batch.widest_row;
        batch.bytes >= self.max_bytes || batch.bytes + overhead >= self.max_memory
    }

    /// The most that one step of decoding may spend on opening row groups for its partitions.
    pub(crate) fn opening_bytes(&self) -> usize {
        self.max_memory / 2
    }
}
