//! The kinds of table. A kind is a choice of one [`Index`] and one [`Layout`].
//!
//! | Table | Index | Layout |
//! |---|---|---|
//! | Append, of either type | none | new file |
//! | Copy-on-write upserts | bucket or key lookup | rewrite |
//! | Merge-on-read upserts | bucket | log |
//!
//! A kind is not stored. [`TableConfig::kind`](crate::config::TableConfig::kind) derives it, and nothing else does.

/// How a table finds the file group of a row, and how that group takes the row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TableKind {
    /// It says which file group a row belongs to.
    pub index: Index,
    /// It says how a file group takes rows.
    pub layout: Layout,
}

/// Which file group a row belongs to. The settings of an index are in [`config::Index`](crate::config::Index).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Index {
    /// A row belongs to no group that exists, so keys are never de-duplicated.
    None,
    /// The hash of a row's key names its group within its partition.
    Bucket,
    /// A row belongs to the group whose base file has its key.
    KeyLookup {
        /// It is true if keys are looked up in all partitions, and not only in the row's own.
        is_global: bool,
    },
}

/// How a file group takes rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Each write starts new groups, with one base file each.
    NewFile,
    /// A write adds a log to the group, which readers merge over the base file.
    Log,
    /// A write replaces the group's base file with one that has the changes.
    Rewrite,
}
