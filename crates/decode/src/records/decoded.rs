//! A step's messages once they are decoded, and before they are transformed.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, NullBufferBuilder, RecordBatch, RecordBatchOptions, StringBuilder, StructArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Fields, Schema};
use tributary_base::{Problem, Reason};
use tributary_ledger::Definition;

use super::Condition;
use crate::values::DecodeError;

/// One row for each message, in their order. A message that cannot be decoded has a row of nulls, and a fault.
///
/// Whether a fault counts depends on the transform: a record that the filter discards may be of any shape.
pub struct Records {
    /// The values that fill columns, in those columns' types.
    pub fields: RecordBatch,
    /// What the path of each condition points at, first for `filter` and then for `deleteWhen`. Each is a struct that
    /// is null where there is nothing, and holds the value's text and its usual spelling if it has them.
    pub tested: RecordBatch,
    pub forms: Vec<Form>,
    pub notes: Notes,
    /// By their dotted paths, the fields that reached no column.
    pub unknown_fields: BTreeMap<String, u64>,
}

/// What only some records have, by row.
#[derive(Default)]
pub struct Notes {
    pub faults: BTreeMap<usize, Halt>,
    pub faults_as_delete: BTreeMap<usize, DecodeError>,
    pub faults_as_upsert: BTreeMap<usize, DecodeError>,
    /// The table's columns whose values a change event left out, since they have not changed.
    pub unchanged: BTreeMap<usize, Vec<usize>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A plain record, or a change event with its new row.
    Row,
    /// A change event without a new row.
    KeyOnlyEvent,
    /// A null value that deletes its key.
    Tombstone,
    /// It changes no row.
    Nothing,
    /// Not even a condition can be tested on it.
    Unreadable,
}

/// Why a message has not become a row.
#[derive(Clone)]
pub enum Halt {
    Bad(DecodeError),
    /// It will, once the table has this definition.
    Evolve(Arc<Definition>),
    Stall(Problem),
    /// It is left for the next step, since the messages before it have decoded to enough.
    Later,
}

impl From<DecodeError> for Halt {
    fn from(error: DecodeError) -> Self {
        if error.needs_setting { Self::Stall(Reason::BadRecord.because(error)) } else { Self::Bad(error) }
    }
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Stall(problem)
    }
}

impl Form {
    pub fn is_key_only(self) -> bool {
        matches!(self, Self::KeyOnlyEvent | Self::Tombstone)
    }
}

impl Records {
    #[expect(clippy::len_without_is_empty, reason = "nobody asks whether a step is empty")]
    pub fn len(&self) -> usize {
        self.forms.len()
    }

    /// The table's columns that keep their earlier value, for the records that have any.
    pub fn unchanged(&self) -> &BTreeMap<usize, Vec<usize>> {
        &self.notes.unchanged
    }

    pub fn where_form(&self, is_wanted: impl Fn(Form) -> bool) -> BooleanBuffer {
        BooleanBuffer::collect_bool(self.len(), |row| is_wanted(self.forms[row]))
    }
}

/// What a condition's path points at in one record.
#[derive(Default)]
pub struct Found<'a> {
    /// Of a plain value.
    pub text: Option<Cow<'a, str>>,
    /// Of a number, a date or an instant.
    pub usual_spelling: Option<String>,
}

/// Builds [`Records::tested`].
pub struct TestedColumns(Vec<TestedColumn>);

struct TestedColumn {
    path: String,
    exists: NullBufferBuilder,
    texts: StringBuilder,
    usual_spellings: StringBuilder,
}

impl TestedColumns {
    pub fn new<'a>(conditions: impl Iterator<Item = &'a Condition>) -> Self {
        let column = |condition: &Condition| TestedColumn {
            path: condition.path.to_string(),
            exists: NullBufferBuilder::new(0),
            texts: StringBuilder::new(),
            usual_spellings: StringBuilder::new(),
        };
        Self(conditions.map(column).collect())
    }

    /// `found` has an entry for each condition, or none at all.
    #[inline]
    pub fn push(&mut self, found: &[Option<Found<'_>>]) {
        for (place, column) in self.0.iter_mut().enumerate() {
            let value = found.get(place).and_then(Option::as_ref);
            column.exists.append(value.is_some());
            column.texts.append_option(value.and_then(|value| value.text.as_ref()));
            column.usual_spellings.append_option(value.and_then(|value| value.usual_spelling.as_ref()));
        }
    }

    pub fn finish(&mut self, rows: usize) -> tributary_hudi::Result<RecordBatch> {
        let parts =
            Fields::from(["text", "usual_spelling"].map(|name| Field::new(name, DataType::Utf8, true)).to_vec());
        let (mut fields, mut columns) = (Vec::new(), Vec::<ArrayRef>::new());
        for TestedColumn { path, exists, texts, usual_spellings } in &mut self.0 {
            fields.push(Field::new_struct(path.as_str(), parts.clone(), true));
            let values: Vec<ArrayRef> = vec![Arc::new(texts.finish()), Arc::new(usual_spellings.finish())];
            columns.push(Arc::new(StructArray::try_new(parts.clone(), values, exists.finish())?));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
    }
}
