//! The short forms `filter` and `deleteWhen`, as expressions of the engine that runs queries.
//!
//! The other two need no evaluation: `set` says where a column is decoded from, and `drop` what is never decoded.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, UInt8Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion_common::{DFSchema, Result};
use datafusion_expr::{Expr, ident, lit};
use datafusion_physical_expr::PhysicalExpr;
use tributary_decode::{Condition, Form, Operator, Path, Records, Transform, canonical_text};

use crate::sql::{compile, internal};

const FORM: &str = "form";

/// The conditions of one writer, over the columns of [`Records::tested`].
pub(crate) struct Conditions {
    schema: SchemaRef,
    filter: Option<Arc<dyn PhysicalExpr>>,
    delete_when: Option<Arc<dyn PhysicalExpr>>,
}

/// The rows in which all of a list's conditions hold. An empty list has none of these.
#[derive(Default)]
pub(crate) struct Matches {
    pub(crate) filter: Option<BooleanBuffer>,
    pub(crate) delete_when: Option<BooleanBuffer>,
}

impl Conditions {
    pub(crate) fn new(Transform { filter, delete_when, .. }: &Transform) -> tributary_base::Result<Self> {
        let mut fields = vec![Field::new(FORM, DataType::UInt8, false)];
        for index in 0..filter.len() + delete_when.len() {
            let types = [DataType::Boolean, DataType::Utf8, DataType::Utf8];
            fields.extend(columns_of(index).into_iter().zip(types).map(|(name, ty)| Field::new(name, ty, true)));
        }
        let schema = Arc::new(Schema::new(fields));
        let all_of = |conditions: Vec<Expr>| -> Result<_> {
            let schema = Arc::new(DFSchema::try_from(Arc::clone(&schema))?);
            conditions.into_iter().reduce(Expr::and).map(|all| compile(all, &schema)).transpose()
        };
        let kept =
            filter.iter().zip(0..).map(|(condition, index)| holds(condition, index).or(is_exempt(&condition.path)));
        let deleted = delete_when.iter().zip(filter.len()..).map(|(condition, index)| holds(condition, index));
        Ok(Self {
            filter: all_of(kept.collect()).map_err(internal)?,
            delete_when: all_of(deleted.collect()).map_err(internal)?,
            schema,
        })
    }

    pub(crate) fn evaluate(&self, records: &Records) -> Result<Matches> {
        if self.filter.is_none() && self.delete_when.is_none() {
            return Ok(Matches::default());
        }
        let mut columns: Vec<ArrayRef> =
            vec![Arc::new(UInt8Array::from_iter_values(records.forms.iter().map(|it| *it as u8)))];
        for found in records.tested.columns() {
            columns.push(Arc::new(arrow::compute::is_not_null(found)?));
            columns.extend(found.as_struct().columns().iter().cloned());
        }
        let batch = RecordBatch::try_new(Arc::clone(&self.schema), columns)?;
        let evaluate = |all: &Arc<dyn PhysicalExpr>| -> Result<_> {
            Ok(all.evaluate(&batch)?.into_array(batch.num_rows())?.as_boolean().values().clone())
        };
        Ok(Matches {
            filter: self.filter.as_ref().map(evaluate).transpose()?,
            delete_when: self.delete_when.as_ref().map(evaluate).transpose()?,
        })
    }
}

/// Names the columns that say whether a condition's path has a value, and hold its text and its canonical text.
fn columns_of(index: usize) -> [String; 3] {
    ["exists", "text", "canonical"].map(|part| format!("{part}{index}"))
}

/// The expression is never null.
fn holds(condition: &Condition, index: usize) -> Expr {
    let [exists, text, canonical] = columns_of(index).map(ident);
    let is_among = |found: Expr, listed: Vec<Expr>| {
        if listed.is_empty() { lit(false) } else { found.in_list(listed, false).is_true() }
    };
    let texts = condition.values.iter().map(lit).collect();
    let canonical_texts = condition.values.iter().filter_map(|value| canonical_text(value)).map(lit).collect();
    let is_listed = is_among(text, texts).or(is_among(canonical, canonical_texts));
    match condition.operator {
        Operator::Exists => exists,
        Operator::DoesNotExist => !exists,
        Operator::In => is_listed,
        Operator::NotIn => !is_listed,
    }
}

fn is_exempt(path: &Path) -> Expr {
    let forms =
        [Form::KeyOnlyEvent, Form::Tombstone, Form::Unreadable].into_iter().filter(|form| !is_known_in(*form, path));
    ident(FORM).in_list(forms.map(|form| lit(form as u8)).collect(), false)
}

/// A delete that has only its key cannot be judged by its value, and does no harm if its row was filtered out.
pub(crate) fn is_known_in(form: Form, path: &Path) -> bool {
    match form {
        Form::Row | Form::Nothing => true,
        Form::KeyOnlyEvent => !matches!(path, Path::Value(_)),
        Form::Tombstone => !matches!(path, Path::Value(_) | Path::Event(_)),
        Form::Unreadable => false,
    }
}
