//! Judges change events by their source: which table they are from, and whether that has been truncated since.

use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use tributary_base::Result;
use tributary_decode::{Chunk, DecodeError, Halt};
use tributary_hudi::ordering::{OrderingColumns, OrderingValue};
use tributary_ledger::Truncation;
use tributary_transform::Transformed;

use super::{Faults, Processor};
use crate::source_tables::SourceTables;

const SHARED_TOPIC: &str = "it is a truncation in a topic that has had several source tables, whose rows cannot be \
    told apart: filter it out to pass over it";

/// What a processor knows of its sources' truncations.
pub(crate) enum Truncations {
    /// These are its writer's, as the ledger has them.
    Recorded(Vec<Truncation>),
    /// Nothing is stored, so a truncation has nothing to wait for.
    PassAll,
}

impl Truncations {
    fn of_stream(&self, stream: &str) -> Option<&Truncation> {
        match self {
            Self::Recorded(truncations) => truncations.iter().find(|truncation| truncation.stream == stream),
            Self::PassAll => None,
        }
    }

    /// Tells whether the rows that are older than a truncation have been deleted.
    pub(super) fn are_done_up_to(&self, stream: &str, ordering: &OrderingValue) -> bool {
        let is_done = |latest: &Truncation| latest.swept.is_some() && latest.ordering >= *ordering;
        matches!(self, Self::PassAll) || self.of_stream(stream).is_some_and(is_done)
    }
}

/// The change events that the transform has kept: each one's index in its chunk, and its source table.
pub(super) type KeptEvents = Vec<(usize, Arc<str>)>;

impl Processor {
    pub(super) fn stream_of(&self, chunk: &Chunk, record: usize) -> &str {
        &self.partitions[chunk.messages[record].partition].stream
    }

    /// Only a record that is kept can have a fault.
    pub(super) fn kept_events(&self, transformed: &Transformed, faults: &Faults) -> KeptEvents {
        let events = self.decoder.source_tables();
        let Some((last, _)) = events.last() else { return Vec::new() };
        let mut is_kept = vec![false; last + 1];
        let with_rows = transformed.is_kept.set_indices().map(|row| transformed.record_of(row));
        for record in with_rows.chain(faults.keys().copied()).filter(|record| record <= last) {
            is_kept[record] = true;
        }
        events.iter().filter(|(record, _)| is_kept[*record]).cloned().collect()
    }

    /// Returns the source tables as they are after these events. The first event that they refuse gets a fault, in the
    /// place of any other, so that the table does not grow for it.
    pub(super) fn admit_events(
        &self,
        chunk: &Chunk,
        events: &[(usize, Arc<str>)],
        faults: &mut Faults,
    ) -> SourceTables {
        let mut tables = self.source_tables.clone();
        let mut last = None;
        for (record, table) in events {
            let stream = self.stream_of(chunk, *record);
            if last.replace((stream, table)) != Some((stream, table))
                && let Err(problem) = tables.admit(stream, table)
            {
                faults.insert(*record, Halt::Stall(problem));
                break;
            }
            if matches!(faults.get(record), Some(Halt::Truncate(_))) && tables.of_stream(stream).len() > 1 {
                faults.insert(*record, DecodeError::new(SHARED_TOPIC).into());
            }
        }
        tables
    }

    /// Returns the name of the source table of a record in the last step.
    pub(super) fn source_table_of(&self, record: usize) -> Option<&str> {
        let events = self.decoder.source_tables();
        events.binary_search_by_key(&record, |(index, _)| *index).ok().map(|place| &*events[place].1)
    }

    /// Marks the rows that are older than a truncation of their source, unless no source has had one.
    pub(super) fn truncated_rows(&self, chunk: &Chunk, transformed: &Transformed) -> Result<Option<BooleanBuffer>> {
        if !matches!(&self.truncations, Truncations::Recorded(recorded) if !recorded.is_empty()) {
            return Ok(None);
        }
        let ordering = OrderingColumns::of(&transformed.rows, &self.ordering_fields)?;
        let is_truncated = |row: usize| {
            let record = transformed.record_of(row);
            self.truncations.of_stream(self.stream_of(chunk, record)).is_some_and(|truncation| {
                !transformed.is_delete.value(row)
                    && ordering.value(row) < truncation.ordering
                    && self.source_table_of(record) == truncation.table.as_deref()
            })
        };
        Ok(Some(BooleanBuffer::collect_bool(transformed.is_kept.len(), is_truncated)))
    }
}
