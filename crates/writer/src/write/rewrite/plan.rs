//! What a rewrite is going to do, file by file.

use foldhash::HashMap;

use super::moves::Moves;
use super::stored::StoredFile;
use crate::rows::Row;
use crate::write::deletes::DeletedKeys;
use crate::write::files::Target;
use crate::write::missing_values::Fill;

#[derive(Default)]
pub(super) struct Plan<'a> {
    pub(super) files: Vec<FilePlan<'a>>,
    pub(super) moves: Moves<'a>,
    /// For each update that lacks values, where they are.
    pub(super) fills: HashMap<Row, Vec<Fill>>,
    /// The deletes to remember.
    pub(super) deleted: DeletedKeys<'a>,
    /// How many records have lost neither to another of the batch, nor to a stored row, nor to a delete.
    pub(super) applied: usize,
}

pub(super) struct FilePlan<'a> {
    pub(super) target: Target<'a>,
    pub(super) previous: Option<StoredFile<'a>>,
    /// Their positions rise.
    pub(super) edits: Vec<RowEdit>,
    pub(super) inserts: Vec<Row>,
}

#[derive(Clone, Copy)]
pub(super) struct RowEdit {
    /// The number of the row in the previous file.
    pub(super) position: usize,
    pub(super) edit: Edit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edit {
    Remove,
    /// The writer's columns take this row's values.
    Update(Row),
    /// The writer's columns become null.
    Blank(Row),
    /// The row was deleted and written anew within the batch, so nothing of it stays.
    Recreate(Row),
}

impl Edit {
    /// Returns the record that the new row is made from, if there is a new row.
    pub(super) fn record(self) -> Option<Row> {
        match self {
            Self::Update(row) | Self::Blank(row) | Self::Recreate(row) => Some(row),
            Self::Remove => None,
        }
    }
}
