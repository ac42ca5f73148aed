//! What decoding gives: a batch of records that have yet to be transformed, and the faults of those that are bad.

use std::collections::BTreeMap;

use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;

use crate::error::DecodeError;
use crate::form::Form;
use crate::halt::Halt;
use crate::query::input::QueryInput;
use crate::schema::growth::Misfit;

/// A batch with one row for each message, in their order. A message that cannot be decoded has a row of nulls, and a
/// fault. Whether a fault counts depends on the transform, since a record that the filter discards may be of any shape.
pub struct Records {
    /// The values that fill columns, in those columns' types.
    pub fields: RecordBatch,
    /// What the path of each condition points at, first for `filter` and then for `deleteWhen`. Each is a struct that
    /// is null where there is nothing, and holds the value's text and its canonical text if it has them.
    pub tested: RecordBatch,
    /// What kind of message each row is from.
    pub forms: Vec<Form>,
    /// The faults and unchanged values of the rows that have any.
    pub notes: RowNotes,
    /// How often each field reached no column, by its dotted path.
    pub unknown_fields: BTreeMap<String, u64>,
    /// What the writer's query is to run on, if it has one. `fields` then has only what the query does not fill.
    pub query_inputs: Vec<QueryInput>,
}

/// What only some records have, by row.
#[derive(Default)]
pub struct RowNotes {
    /// Why a row cannot be written in any case.
    pub faults: BTreeMap<usize, Halt>,
    /// Why a row cannot be written if the transform makes it a delete.
    pub faults_as_delete: BTreeMap<usize, DecodeError>,
    /// Why a row cannot be written unless the transform makes it a delete.
    pub faults_as_upsert: BTreeMap<usize, DecodeError>,
    /// The table's columns whose values a change event left out, since they have not changed.
    pub unchanged: BTreeMap<usize, Vec<usize>>,
    /// The rows for which the table may have to grow.
    pub misfits: BTreeMap<usize, Misfit>,
}

impl RowNotes {
    /// Takes in the notes of other rows, which get these numbers.
    pub fn absorb(&mut self, other: Self, number: impl Fn(usize) -> usize) {
        fn renumbered<T>(
            notes: BTreeMap<usize, T>,
            number: impl Fn(usize) -> usize,
        ) -> impl Iterator<Item = (usize, T)> {
            notes.into_iter().map(move |(row, note)| (number(row), note))
        }
        self.faults.extend(renumbered(other.faults, &number));
        self.faults_as_delete.extend(renumbered(other.faults_as_delete, &number));
        self.faults_as_upsert.extend(renumbered(other.faults_as_upsert, &number));
        self.unchanged.extend(renumbered(other.unchanged, &number));
        self.misfits.extend(renumbered(other.misfits, &number));
    }
}

impl Records {
    /// Returns the number of messages that were decoded.
    #[expect(clippy::len_without_is_empty, reason = "nobody asks whether a step is empty")]
    pub fn len(&self) -> usize {
        self.forms.len()
    }

    /// Marks the rows whose form is wanted.
    pub fn where_form(&self, is_wanted: impl Fn(Form) -> bool) -> BooleanBuffer {
        BooleanBuffer::collect_bool(self.len(), |row| is_wanted(self.forms[row]))
    }
}
