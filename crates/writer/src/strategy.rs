//! All that a writer does differently for each kind of table. The rest of the crate asks a [`Strategy`], and does not
//! look at the table's type or index.

use tributary_hudi::config::TableConfig;
use tributary_hudi::kind::{Index, Layout, TableKind};

/// A rewrite holds a row group on its way in and on its way out.
const REWRITE_BYTES: usize = 96 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Strategy {
    /// It chooses the module of `write` that makes the files, and what a write claims.
    pub(crate) layout: Layout,
    /// Rows can be encoded while their batch fills only if no later record can replace them.
    pub(crate) encodes_ahead: bool,
    /// Only the lists of deleted keys and the search for missing values need to know where a row was read.
    pub(crate) keeps_origins: bool,
    /// It is true if a batch reads the base files that earlier batches have made, and replaces them.
    pub(crate) rewrites_files: bool,
    /// Only key lookups read a bloom filter, so other tables get none.
    pub(crate) writes_bloom_filters: bool,
    /// It is true if a key has one row in the whole table, rather than one in each partition.
    pub(crate) has_global_keys: bool,
    /// The least memory that writing files takes.
    pub(crate) min_file_bytes: usize,
    /// The memory that writing a batch takes for each row.
    pub(crate) row_overhead: usize,
}

impl Strategy {
    pub(crate) fn of(table: &TableConfig) -> Self {
        let TableKind { index, layout } = table.kind();
        let append = Self {
            layout,
            encodes_ahead: true,
            keeps_origins: false,
            rewrites_files: false,
            writes_bloom_filters: matches!(index, Index::KeyLookup { .. }),
            has_global_keys: table.has_global_index(),
            min_file_bytes: 0,
            row_overhead: 0,
        };
        let upsert = Self { encodes_ahead: false, keeps_origins: true, ..append };
        match layout {
            Layout::NewFile => append,
            Layout::Log => Self { row_overhead: 64, ..upsert },
            Layout::Rewrite => {
                Self { rewrites_files: true, min_file_bytes: REWRITE_BYTES, row_overhead: 160, ..upsert }
            }
        }
    }
}
