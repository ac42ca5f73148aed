//! Collects the values that the transform's conditions test, as one column for each condition.

use std::borrow::Cow;
use std::sync::Arc;

use arrow::array::{ArrayRef, NullBufferBuilder, RecordBatch, RecordBatchOptions, StringBuilder, StructArray};
use arrow::datatypes::{DataType, Field, Fields, Schema};

use crate::settings::transform::Condition;

/// What a condition's path points at in one record.
#[derive(Default)]
pub(crate) struct Found<'a> {
    /// Only a plain value has one.
    pub(crate) text: Option<Cow<'a, str>>,
    /// Only a number, a date or an instant has one.
    pub(crate) canonical_text: Option<String>,
}

/// Builds [`Records::tested`](crate::Records::tested).
pub(crate) struct TestedColumns(Vec<TestedColumn>);

struct TestedColumn {
    path: String,
    exists: NullBufferBuilder,
    texts: StringBuilder,
    canonical_texts: StringBuilder,
}

impl TestedColumns {
    pub(crate) fn new<'a>(conditions: impl Iterator<Item = &'a Condition>) -> Self {
        let column = |condition: &Condition| TestedColumn {
            path: condition.path.to_string(),
            exists: NullBufferBuilder::new(0),
            texts: StringBuilder::new(),
            canonical_texts: StringBuilder::new(),
        };
        Self(conditions.map(column).collect())
    }

    /// `found` has an entry for each condition, or none at all.
    #[inline]
    pub(crate) fn push(&mut self, found: &[Option<Found<'_>>]) {
        for (index, column) in self.0.iter_mut().enumerate() {
            let value = found.get(index).and_then(Option::as_ref);
            column.exists.append(value.is_some());
            column.texts.append_option(value.and_then(|value| value.text.as_ref()));
            column.canonical_texts.append_option(value.and_then(|value| value.canonical_text.as_ref()));
        }
    }

    pub(crate) fn finish(&mut self, rows: usize) -> tributary_hudi::Result<RecordBatch> {
        let parts =
            Fields::from(["text", "canonical_text"].map(|name| Field::new(name, DataType::Utf8, true)).to_vec());
        let mut fields = Vec::new();
        let mut columns: Vec<ArrayRef> = Vec::new();
        for TestedColumn { path, exists, texts, canonical_texts } in &mut self.0 {
            fields.push(Field::new_struct(path.as_str(), parts.clone(), true));
            let values: Vec<ArrayRef> = vec![Arc::new(texts.finish()), Arc::new(canonical_texts.finish())];
            columns.push(Arc::new(StructArray::try_new(parts.clone(), values, exists.finish())?));
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
    }
}
