//! Makes the table's rows of a batch of decoded records.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::{Schema, SchemaRef};
use tributary_base::{Memory, Result};
use tributary_decode::{ColumnPlan, Form, Halt, Ownership, RecordSettings, Records, RowNotes};
use tributary_hudi::schema::DELETE_MARKER;
use tributary_ledger::Definition;

use crate::conditions::Conditions;
use crate::sql::{QueryRunner, RowLimit, internal};

/// Applies one writer's transform, for one definition of its table.
pub struct Transformer {
    query: Option<QueryRunner>,
    conditions: Conditions,
    output: SchemaRef,
    /// There is one for each column of the table.
    sources: Vec<Source>,
}

enum Source {
    /// It is the column at this index among the decoded fields.
    Decoded(usize),
    /// It is the one value of this array.
    Constant(ArrayRef),
    Null,
}

/// The rows of a batch of records. Without a query there is one for each record, whether or not that row is kept.
pub struct Transformed {
    /// The table's columns in their stored types, each marked nullable.
    pub rows: RecordBatch,
    /// The rows that have passed the filter.
    pub is_kept: BooleanBuffer,
    /// The rows that delete their key.
    pub is_delete: BooleanBuffer,
    /// What kind of message each row is from.
    pub forms: Vec<Form>,
    /// The faults and unchanged values of the rows that have any.
    pub notes: RowNotes,
    /// How often each field reached no column, by its dotted path.
    pub unknown_fields: BTreeMap<String, u64>,
    /// The records that are bad without having a row, by their indexes.
    pub rowless_faults: BTreeMap<usize, Halt>,
    /// With a query, it has the index of each row's record.
    record_of_row: Option<Vec<u32>>,
}

impl Transformed {
    /// Returns the index of the record that a row is made of.
    #[inline]
    pub fn record_of(&self, row: usize) -> usize {
        self.record_of_row.as_ref().map_or(row, |records| records[row] as usize)
    }
}

impl Transformer {
    /// Makes a transformer for the columns in `plans`. `decoded` is the schema of [`Records::fields`].
    pub fn new(
        definition: &Definition,
        ownership: &Ownership,
        plans: &[ColumnPlan],
        decoded: &SchemaRef,
        settings: &RecordSettings,
        memory: Memory,
    ) -> Result<Self> {
        let query = settings.transform.query.as_ref();
        let query = query
            .map(|query| QueryRunner::new(query, definition, ownership, plans, decoded, settings, memory))
            .transpose()?;
        let decoded = query.as_ref().map_or(decoded, QueryRunner::schema);
        let mut sources = Vec::new();
        for plan in plans {
            sources.push(match plan.constant(settings)? {
                Some(value) => Source::Constant(value),
                None => plan.index_in(decoded).map_or(Source::Null, Source::Decoded),
            });
        }
        let output: Vec<_> = plans.iter().map(|plan| plan.field.arrow().with_nullable(true)).collect();
        Ok(Self {
            query,
            conditions: Conditions::new(&settings.transform)?,
            output: Arc::new(Schema::new(output)),
            sources,
        })
    }

    /// Transforms one batch. A bad record is no error here. It returns `None` if a query would make more rows of these
    /// records than the `limit` allows at once.
    pub fn apply(&mut self, mut records: Records, limit: RowLimit) -> Result<Option<Transformed>> {
        let (mut record_of_row, mut rowless_faults) = (None, BTreeMap::new());
        if let Some(query) = &mut self.query {
            let Some(result) = query.run(records, limit)? else { return Ok(None) };
            (records, record_of_row, rowless_faults) = (result.rows, Some(result.record_of_row), result.faults);
        }
        let rows = self.rows(&records)?;
        let matches = self.conditions.evaluate(&records).map_err(internal)?;
        let mut is_kept = records.where_form(|form| form != Form::Nothing);
        if let Some(passes) = &matches.filter {
            is_kept = &is_kept & passes;
        }
        // A row is a delete by its form, by `deleteWhen`, or by its delete marker before or after `set`.
        let mut is_delete = records.where_form(Form::is_key_only);
        for also in [matches.delete_when, marked(&records.fields), marked(&rows)].into_iter().flatten() {
            is_delete = &is_delete | &also;
        }
        let Records { forms, notes, unknown_fields, .. } = records;
        Ok(Some(Transformed { rows, is_kept, is_delete, forms, notes, unknown_fields, rowless_faults, record_of_row }))
    }

    fn rows(&self, records: &Records) -> tributary_hudi::Result<RecordBatch> {
        let count = records.len();
        let mut columns = Vec::new();
        for (source, field) in self.sources.iter().zip(self.output.fields()) {
            columns.push(match source {
                Source::Decoded(index) => Arc::clone(records.fields.column(*index)),
                Source::Constant(value) => take(value, &UInt32Array::from_value(0, count), None)?,
                Source::Null => new_null_array(field.data_type(), count),
            });
        }
        Ok(RecordBatch::try_new(Arc::clone(&self.output), columns)?)
    }
}

/// Marks the rows whose delete marker is true, if the batch has a marker.
fn marked(batch: &RecordBatch) -> Option<BooleanBuffer> {
    let marker = batch.column_by_name(DELETE_MARKER)?.as_boolean_opt()?;
    Some(marker.nulls().map_or_else(|| marker.values().clone(), |nulls| marker.values() & nulls.inner()))
}
