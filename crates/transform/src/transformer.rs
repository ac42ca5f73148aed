//! Applies `filter`, `deleteWhen` and `set` to a batch. The fields that `drop` names were never decoded.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::take;
use arrow::datatypes::{Schema, SchemaRef};
use tributary_base::{Reason, Result};
use tributary_decode::{
    ColumnPlan, Condition, DecodeError, Form, Layout, Node, Operator, Origin, Path, RecordSettings, Records,
    RowBuilder, Transform, usual_spelling,
};
use tributary_hudi::schema::{DELETE_MARKER, Field};

pub struct Transformer {
    transform: Transform,
    output: SchemaRef,
    /// For each column of the table.
    sources: Vec<Source>,
}

enum Source {
    /// The column at this place among the decoded fields.
    Decoded(usize),
    /// An array of one value.
    Constant(ArrayRef),
    Null,
}

/// One row for each record, whether or not it is kept.
pub struct Transformed {
    /// The table's columns in their stored types, each marked nullable.
    pub rows: RecordBatch,
    pub is_kept: BooleanBuffer,
    pub is_delete: BooleanBuffer,
}

impl Transformer {
    /// `decoded` is the schema of [`Records::fields`].
    pub fn new(plans: &[ColumnPlan], decoded: &Schema, settings: &RecordSettings) -> Result<Self> {
        let mut sources = Vec::new();
        for plan in plans {
            sources.push(match (&plan.origin, plan.place_in(decoded)) {
                (Origin::Constant(text), _) => Source::Constant(constant(&plan.field, text, settings)?),
                (_, Some(place)) => Source::Decoded(place),
                (_, None) => Source::Null,
            });
        }
        let output: Vec<_> = plans.iter().map(|plan| plan.field.arrow().with_nullable(true)).collect();
        Ok(Self { transform: settings.transform.clone(), output: Arc::new(Schema::new(output)), sources })
    }

    pub fn apply(&self, records: &Records) -> tributary_hudi::Result<Transformed> {
        let count = records.len();
        let mut columns = Vec::new();
        for (source, field) in self.sources.iter().zip(self.output.fields()) {
            columns.push(match source {
                Source::Decoded(place) => Arc::clone(records.fields.column(*place)),
                Source::Constant(value) => take(value, &UInt32Array::from_value(0, count), None)?,
                Source::Null => new_null_array(field.data_type(), count),
            });
        }
        let rows = RecordBatch::try_new(Arc::clone(&self.output), columns)?;
        let (of_filter, of_delete_when) = records.tested.columns().split_at(self.transform.filter.len());

        let mut is_kept = records.where_form(|form| form != Form::Nothing);
        for (condition, found) in self.transform.filter.iter().zip(of_filter) {
            let is_exempt = records.where_form(|form| !is_judged(form, &condition.path));
            is_kept = &is_kept & &(&holds(condition, found) | &is_exempt);
        }

        let mut is_delete = records.where_form(Form::is_key_only);
        let conditions = self.transform.delete_when.iter().zip(of_delete_when);
        let all_hold = conditions.map(|(condition, found)| holds(condition, found)).reduce(|all, one| &all & &one);
        for also in [all_hold, marked(&records.fields), marked(&rows)].into_iter().flatten() {
            is_delete = &is_delete | &also;
        }
        Ok(Transformed { rows, is_kept, is_delete })
    }
}

/// A delete that has only its key cannot be judged by its value, and does no harm if its row was filtered out.
fn is_judged(form: Form, path: &Path) -> bool {
    match form {
        Form::Row | Form::Nothing => true,
        Form::KeyOnlyEvent => !matches!(path, Path::Value(_)),
        Form::Tombstone => !matches!(path, Path::Value(_) | Path::Debezium(_)),
        Form::Unreadable => false,
    }
}

/// `found` is the condition's column of [`Records::tested`].
fn holds(condition: &Condition, found: &ArrayRef) -> BooleanBuffer {
    let [texts, spellings] = [0, 1].map(|place| found.as_struct().column(place).as_string::<i32>());
    let listed_spellings: Vec<String> = condition.values.iter().filter_map(|value| usual_spelling(value)).collect();
    let is_among = |listed: &[String], found: &StringArray, row| {
        found.is_valid(row) && listed.iter().any(|it| it == found.value(row))
    };
    let is_listed = |row| is_among(&condition.values, texts, row) || is_among(&listed_spellings, spellings, row);
    BooleanBuffer::collect_bool(found.len(), |row| match condition.operator {
        Operator::Exists => found.is_valid(row),
        Operator::DoesNotExist => found.is_null(row),
        Operator::In => is_listed(row),
        Operator::NotIn => !is_listed(row),
    })
}

/// The rows whose delete marker is true. `None` if the batch has no marker.
fn marked(batch: &RecordBatch) -> Option<BooleanBuffer> {
    let marker = batch.column_by_name(DELETE_MARKER)?.as_boolean_opt()?;
    Some(marker.nulls().map_or_else(|| marker.values().clone(), |nulls| marker.values() & nulls.inner()))
}

fn constant(field: &Field, text: &str, settings: &RecordSettings) -> Result<ArrayRef> {
    let mut rows = RowBuilder::new(Layout { assigned: vec![field.clone()], ..Layout::default() });
    rows.set_spelling(settings.decimals, &settings.timestamps);
    let unfit = |error: DecodeError| Reason::InvalidSpec.because(format_args!("transform.set: {error}"));
    rows.read(Node::Json("{}"), false)
        .and_then(|()| rows.assign(0, Some(Node::Raw(text.as_bytes()))))
        .map_err(unfit)?;
    let row = rows.finish()?;
    Ok(Arc::clone(row.column(row.num_columns() - 1)))
}
