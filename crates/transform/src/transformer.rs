//! Applies `filter`, `deleteWhen` and `set` to a batch. The fields that `drop` names were never decoded.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::{Schema, SchemaRef};
use tributary_base::Result;
use tributary_decode::{
    ColumnPlan, Condition, Form, Operator, Path, RecordSettings, Records, Transform, canonical_text,
};
use tributary_hudi::schema::DELETE_MARKER;

/// Makes the table's rows of decoded records.
pub struct Transformer {
    transform: Transform,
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

/// A batch with one row for each record, whether or not that row is kept.
pub struct Transformed {
    /// The table's columns in their stored types, each marked nullable.
    pub rows: RecordBatch,
    /// The rows that have passed the filter.
    pub is_kept: BooleanBuffer,
    /// The rows that delete their key.
    pub is_delete: BooleanBuffer,
}

impl Transformer {
    /// Makes a transformer for the columns in `plans`. `decoded` is the schema of [`Records::fields`].
    pub fn new(plans: &[ColumnPlan], decoded: &Schema, settings: &RecordSettings) -> Result<Self> {
        let mut sources = Vec::new();
        for plan in plans {
            sources.push(match plan.constant(settings)? {
                Some(value) => Source::Constant(value),
                None => plan.index_in(decoded).map_or(Source::Null, Source::Decoded),
            });
        }
        let output: Vec<_> = plans.iter().map(|plan| plan.field.arrow().with_nullable(true)).collect();
        Ok(Self { transform: settings.transform.clone(), output: Arc::new(Schema::new(output)), sources })
    }

    /// Transforms one batch. A bad record is no error here, since it has a row like any other.
    pub fn apply(&self, records: &Records) -> tributary_hudi::Result<Transformed> {
        let rows = self.rows(records)?;
        Ok(Transformed { is_kept: self.kept(records), is_delete: self.deletes(records, &rows), rows })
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

    /// A row is kept if every condition of the filter that applies to it holds.
    fn kept(&self, records: &Records) -> BooleanBuffer {
        let mut is_kept = records.where_form(|form| form != Form::Nothing);
        for (condition, found) in self.transform.filter.iter().zip(records.tested.columns()) {
            let is_exempt = records.where_form(|form| !applies_to(form, &condition.path));
            is_kept = &is_kept & &(&holds(condition, found) | &is_exempt);
        }
        is_kept
    }

    /// A row is a delete by its form, by `deleteWhen`, or by its delete marker before or after `set`.
    fn deletes(&self, records: &Records, rows: &RecordBatch) -> BooleanBuffer {
        let tested = &records.tested.columns()[self.transform.filter.len()..];
        let conditions = self.transform.delete_when.iter().zip(tested);
        let all_hold = conditions.map(|(condition, found)| holds(condition, found)).reduce(|all, one| &all & &one);
        let mut is_delete = records.where_form(Form::is_key_only);
        for also in [all_hold, marked(&records.fields), marked(rows)].into_iter().flatten() {
            is_delete = &is_delete | &also;
        }
        is_delete
    }
}

/// A delete that has only its key cannot be judged by its value, and does no harm if its row was filtered out.
fn applies_to(form: Form, path: &Path) -> bool {
    match form {
        Form::Row | Form::Nothing => true,
        Form::KeyOnlyEvent => !matches!(path, Path::Value(_)),
        Form::Tombstone => !matches!(path, Path::Value(_) | Path::Debezium(_)),
        Form::Unreadable => false,
    }
}

/// Marks the rows in which the condition holds. `found` is its column of [`Records::tested`].
fn holds(condition: &Condition, found: &ArrayRef) -> BooleanBuffer {
    let [texts, canonical] = [0, 1].map(|index| found.as_struct().column(index).as_string::<i32>());
    let listed_canonical: Vec<String> = condition.values.iter().filter_map(|value| canonical_text(value)).collect();
    let is_among = |listed: &[String], found: &StringArray, row| {
        found.is_valid(row) && listed.iter().any(|it| it == found.value(row))
    };
    let is_listed = |row| is_among(&condition.values, texts, row) || is_among(&listed_canonical, canonical, row);
    BooleanBuffer::collect_bool(found.len(), |row| match condition.operator {
        Operator::Exists => found.is_valid(row),
        Operator::DoesNotExist => found.is_null(row),
        Operator::In => is_listed(row),
        Operator::NotIn => !is_listed(row),
    })
}

/// Marks the rows whose delete marker is true, if the batch has a marker.
fn marked(batch: &RecordBatch) -> Option<BooleanBuffer> {
    let marker = batch.column_by_name(DELETE_MARKER)?.as_boolean_opt()?;
    Some(marker.nulls().map_or_else(|| marker.values().clone(), |nulls| marker.values() & nulls.inner()))
}
