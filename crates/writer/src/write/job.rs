//! The writing of one batch: what it starts from, and what it gives.

use tributary_base::FileMemory;
use tributary_decode::Ownership;
use tributary_hudi::config::FileOptions;
use tributary_hudi::metadata::WriteStat;
use tributary_hudi::timeline::InstantTime;
use tributary_ledger::{Definition, Position, ProposedDeletes};
use tributary_storage::Storage;

use super::draft::Draft;
use crate::rows::RoutedRows;
use crate::strategy::Strategy;
use crate::unfillable::UnfillableRecords;

/// The meta columns add about this much to a row.
pub(super) const META_BYTES: usize = 200;

/// All that one batch's files are made from.
pub(super) struct Job<'a> {
    pub(super) rows: &'a RoutedRows,
    /// What a record has counted as against the batch's limit, on average.
    pub(super) mean_record_bytes: usize,
    pub(super) definition: &'a Definition,
    pub(super) strategy: Strategy,
    pub(super) ownership: &'a Ownership,
    /// It names the source that the batch was read from.
    pub(super) source: &'a Position,
    pub(super) options: FileOptions,
    pub(super) draft: &'a Draft,
    pub(super) unfillable: &'a UnfillableRecords,
    pub(super) file_memory: FileMemory,
}

/// The files that one batch has stored.
pub(super) struct Written {
    pub(super) stats: Vec<WriteStat>,
    pub(super) deletes: ProposedDeletes,
    /// How many of the batch's rows they hold, as rows or deletes.
    pub(super) applied: usize,
}

impl Job<'_> {
    pub(super) fn time(&self) -> InstantTime {
        self.draft.time()
    }

    pub(super) fn storage(&self) -> &Storage {
        self.draft.write.storage()
    }

    /// Returns the name by which a file of this table is known among those of all tables.
    pub(super) fn url_of(&self, path: &str) -> String {
        format!("{}/{path}", self.storage().location())
    }

    /// Returns the partition under which a deleted key is listed. It is empty if keys are unique in the whole table.
    pub(super) fn listed_partition<'p>(&self, partition: &'p str) -> &'p str {
        if self.strategy.has_global_keys { "" } else { partition }
    }

    /// Tells whether this writer's deletes also take the values of column groups.
    pub(super) fn deletes_for_groups(&self) -> bool {
        self.ownership.group.is_none() && !self.definition.column_groups.is_empty()
    }
}
