//! Shares a worker's memory out among its buffers.

use tributary_hudi::config::TableConfig;

use crate::batch::Batch;

const MIB: usize = 1 << 20;
/// Holds the bloom filters of about 35 million keys.
const MAX_KEY_CACHE: usize = 128 * MIB;
/// Smaller batches would save little, and cost a commit each.
const MIN_BATCH: usize = 8 * MIB;
/// With no memory limit, what a batch may spend on its open row groups, however small `maxBytes` is.
const PACKING_ALLOWANCE: usize = 128 * MIB;

/// The bytes that a worker must stay within, if there is a limit.
#[derive(Clone, Copy, Default)]
pub(crate) struct MemoryLimit(pub(crate) Option<usize>);

/// Tells when a batch must take no more records.
pub(crate) struct BatchLimit {
    max_bytes: usize,
    /// For its bytes, together with what writing it takes for each row.
    max_memory: usize,
    row_overhead: usize,
}

impl MemoryLimit {
    pub(crate) fn key_cache_bytes(self) -> usize {
        self.0.map_or(MAX_KEY_CACHE, |limit| (limit / 16).min(MAX_KEY_CACHE))
    }

    /// `max_bytes` is the spec's.
    pub(crate) fn for_batches(self, table: &TableConfig, max_bytes: usize) -> BatchLimit {
        // The program and its prefetch; and for a rewrite, a row group on its way in and on its way out.
        let (reserved, row_overhead) = match (table.is_append(), table.writes_logs()) {
            (true, _) => (128 * MIB, 0),
            (_, true) => (128 * MIB, 64),
            _ => (224 * MIB + self.key_cache_bytes(), 160),
        };
        // One batch is written while the next fills, and the allocator returns freed memory only after a while.
        let max_memory = self.0.map_or(usize::MAX, |limit| (limit.saturating_sub(reserved) / 3).max(MIN_BATCH));
        BatchLimit { max_bytes: max_bytes.max(1), max_memory, row_overhead }
    }
}

impl BatchLimit {
    pub(crate) fn is_reached(&self, batch: &Batch) -> bool {
        let packing = batch.packer.overhead_bytes();
        batch.bytes >= self.max_bytes
            || packing >= self.max_bytes.max(PACKING_ALLOWANCE)
            || batch.bytes + packing + batch.rows * self.row_overhead >= self.max_memory
    }
}
