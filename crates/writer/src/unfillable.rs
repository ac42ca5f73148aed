//! The updates that lack a value which neither their batch nor the table has.
//!
//! Only writing shows that. So the writing task notes them here, the batch is read again, and the reading task then
//! takes them for bad records.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tributary_decode::DecodeError;
use tributary_ledger::{Checkpoint, Offset, Partition};

/// It maps each record to a field that it lacks. Clones share their contents.
#[derive(Clone, Default)]
pub(crate) struct UnfillableRecords(Arc<Mutex<BTreeMap<RecordId, String>>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RecordId {
    partition: Partition,
    packed_offset: i64,
}

impl UnfillableRecords {
    pub(crate) fn add(&self, partition: &Partition, packed_offset: i64, field: &str) {
        self.lock().insert(RecordId { partition: partition.clone(), packed_offset }, field.to_owned());
    }

    /// Says what is wrong with the record, if it is one of these.
    pub(crate) fn error_of(&self, partition: &Partition, offset: Offset) -> Option<DecodeError> {
        let why = "PostgreSQL left its unchanged value out, and the table has no earlier row to take it from. \
            REPLICA IDENTITY FULL on the source table prevents that";
        let record = RecordId { partition: partition.clone(), packed_offset: offset.packed() };
        self.lock().get(&record).map(|field| DecodeError::new(why).under(field))
    }

    /// Keeps those that are still to be read.
    pub(crate) fn forget_before(&self, checkpoint: &Checkpoint) {
        self.lock().retain(|record, _| {
            checkpoint.position.offset(&record.partition).is_none_or(|next| next.packed() <= record.packed_offset)
        });
    }

    pub(crate) fn clear(&self) {
        self.lock().clear();
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<RecordId, String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
