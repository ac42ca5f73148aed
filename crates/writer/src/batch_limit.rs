//! Decides when a batch is full.

use tributary_base::{BatchMemory, BatchShare, Memory};

use crate::batch::Batch;
use crate::config::WorkerConfig;
use crate::strategy::Strategy;

/// Smaller batches would save little, and cost a commit each.
const MIN_BATCH: usize = 8 << 20;

/// Tells when a batch must take no more records.
pub(crate) struct BatchLimit {
    max_bytes: usize,
    /// The most that a batch's bytes may come to, together with what writing it takes for each row.
    max_memory: usize,
    row_overhead: usize,
    /// It is set where many workers share a budget.
    shared: Option<BatchMemory>,
}

impl BatchLimit {
    pub(crate) fn of(config: &WorkerConfig, strategy: Strategy) -> Self {
        let own = Self::new(config.memory, strategy, config.max_batch_bytes);
        let Some(shared) = &config.shared_memory else { return own };
        Self { max_memory: shared.batches.batch_bytes(), shared: Some(shared.batches.clone()), ..own }
    }

    /// `max_bytes` is the spec's.
    fn new(memory: Memory, strategy: Strategy, max_bytes: usize) -> Self {
        let file_bytes = memory.service_bytes.max(strategy.min_file_bytes);
        let key_cache = if strategy.rewrites_files { memory.key_cache_bytes() } else { 0 };
        let left = memory.share_after(file_bytes).saturating_sub(memory.reading_bytes() + key_cache);
        // One batch is written while the next fills, and the allocator returns freed memory only after a while.
        let max_memory = (left / 3).max(MIN_BATCH);
        Self { max_bytes: max_bytes.max(1), max_memory, row_overhead: strategy.row_overhead, shared: None }
    }

    pub(crate) fn is_reached(&self, batch: &Batch) -> bool {
        batch.bytes >= self.max_bytes
            || self.memory_of(batch) >= self.max_memory
            || batch.share.as_ref().is_some_and(BatchShare::is_too_large)
    }

    /// Charges a batch that has grown to the shared budget, if there is one.
    pub(crate) fn charge(&self, batch: &mut Batch) {
        batch.share = self.shared.as_ref().map(|shared| shared.charge(self.memory_of(batch)));
    }

    fn memory_of(&self, batch: &Batch) -> usize {
        // Rows are encoded in small steps, but a very wide row is a step by itself, and is copied on its way.
        batch.bytes + batch.encoded.overhead_bytes() + batch.row_count * self.row_overhead + 2 * batch.widest_row
    }

    /// Returns the most that one step of decoding may spend on opening row groups for its partitions.
    pub(crate) fn opening_bytes(&self) -> usize {
        self.max_memory / 2
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use arrow::array::{ArrayRef, Int64Array, RecordBatch};
    use arrow::buffer::BooleanBuffer;
    use tributary_hudi::config::{FileOptions, PartitionField};
    use tributary_hudi::keygen::KeyGenerator;

    use super::*;
    use crate::encode_ahead::GroupEncoder;
    use crate::record_tests::table;
    use crate::rows::RowNotes;

    #[tokio::test]
    async fn many_partitions_of_a_wide_table_fill_a_batch_with_few_rows() {
        let mut definition = table((0..100).map(|it| (format!("c{it}"), "long")).collect(), &[]);
        definition.config.record_key.clear();
        definition.config.index = None;
        definition.config.partition_by = vec![PartitionField { field: "c0".into(), from: None, date: None }];
        let encoder = GroupEncoder::new(&definition, FileOptions::default()).unwrap();
        let limit = BatchLimit::new(Memory::of_one_worker(256 << 20), Strategy::of(&definition.config), 128 << 20);
        for (partitions, is_full) in [(10, false), (3000, true)] {
            let column: ArrayRef = Arc::new(Int64Array::from_iter_values((0..3000).map(|row| row % partitions)));
            let rows = RecordBatch::try_new(definition.schema.arrow().clone(), vec![column; 100]).unwrap();
            let keyed = KeyGenerator::new(&definition.config, &definition.schema).unwrap().generate(rows);
            let mut batch = Batch::default();
            let notes = RowNotes {
                is_delete: BooleanBuffer::new_unset(3000),
                missing_columns: BTreeMap::new(),
                source_partitions: Arc::default(),
                origins: Vec::new(),
            };
            batch.add(keyed, notes, 0).unwrap();
            batch.encoded.keep_up(&encoder, &mut batch.rows).await;
            assert_eq!(limit.is_reached(&batch), is_full, "{partitions} partitions");
        }
    }
}
