//! Runs a query on a batch of records. A record on which it fails is bad, and the others are not affected.

use std::collections::{BTreeMap, BTreeSet};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch, UInt32Array};
use arrow::compute::{concat_batches, or_kleene, take, take_record_batch};
use arrow::datatypes::{Schema, SchemaRef};
use arrow::error::ArrowError;
use datafusion_common::DataFusionError;
use datafusion_sql::sqlparser::ast::Statement;
use tributary_base::{HOW_TO_RAISE, Memory, Result};
use tributary_decode::{
    ColumnPlan, ColumnRole, DecodeError, Fitted, Form, Halt, Ownership, Query, QueryInput, RecordSettings, Records,
    ResultColumn, ResultFitter, RowNotes, metadata_column,
};
use tributary_hudi::file::BATCH_BYTES;
use tributary_hudi::schema::DELETE_MARKER;
use tributary_hudi::sizes::fixed_bytes;
use tributary_ledger::Definition;

use super::function::TextFormats;
use super::planner::{Lineage, Plan};
use super::stages::{Allowance, Failure, Rows, Stage, nulls};
use super::{internal, prepare};
use crate::conditions::is_known_in;

const MAX_PLANS: usize = 32;
const NEEDS_UNCHANGED: &str = "the database left its unchanged value out, and the query computes with it: in PostgreSQL, \
    set REPLICA IDENTITY FULL";

/// What becomes of a batch whose records make too many rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RowLimit {
    /// It has several messages, and is tried again with fewer.
    OfStep,
    /// It is one message, and the records that are past the limit are bad.
    OfMessage,
}

/// The rows that a query has made of a batch.
pub(crate) struct QueryResult {
    pub(crate) rows: Records,
    pub(crate) record_of_row: Vec<u32>,
    /// The records that are bad, by their indexes.
    pub(crate) faults: BTreeMap<usize, Halt>,
}

/// Runs one writer's query, for one definition of its table.
pub(crate) struct QueryRunner {
    query: Arc<Query>,
    statement: Statement,
    formats: TextFormats,
    fitter: ResultFitter,
    definition: Definition,
    memory: Memory,
    schema: SchemaRef,
    /// The plans of the latest shapes, or why the query does not suit them.
    plans: Vec<(SchemaRef, Form, Result<Arc<Prepared>, DecodeError>)>,
}

/// A plan, for the records of one form.
struct Prepared {
    plan: Plan,
    stages: Vec<Stage>,
    /// The input's columns that are more than copied.
    computed_from: BTreeSet<usize>,
}

/// What the inputs of a batch have given so far.
struct Collected {
    parts: Vec<(Fitted, UInt32Array)>,
    faults: BTreeMap<usize, Halt>,
    allowance: Allowance,
    limit: RowLimit,
    is_too_large: bool,
}

impl QueryRunner {
    pub(crate) fn new(
        query: &Arc<Query>,
        definition: &Definition,
        ownership: &Ownership,
        plans: &[ColumnPlan],
        decoded: &SchemaRef,
        settings: &RecordSettings,
        memory: Memory,
    ) -> Result<Self> {
        let fitter =
            ResultFitter::new(query, definition, plans, settings, ownership.group.is_none(), memory.record_bytes())?;
        let of_events = decoded.fields().iter().filter(|field| field.name() != DELETE_MARKER);
        Ok(Self {
            query: Arc::clone(query),
            statement: prepare(&query.sql)?.1,
            formats: TextFormats::of(settings),
            schema: Schema::new(fitter.schema().fields().iter().chain(of_events).cloned().collect::<Vec<_>>()).into(),
            fitter,
            definition: definition.clone(),
            memory,
            plans: Vec::new(),
        })
    }

    /// Returns the schema of the result's [`Records::fields`].
    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Returns `None` if the records of a step would make too many rows.
    pub(crate) fn run(&mut self, records: Records, limit: RowLimit) -> Result<Option<QueryResult>> {
        let bytes = if limit == RowLimit::OfStep { 4 * BATCH_BYTES } else { self.memory.message_rows_bytes() };
        let row_bytes =
            self.definition.schema.arrow().fields().iter().map(|field| fixed_bytes(field.data_type())).sum();
        let mut collected = Collected {
            parts: Vec::new(),
            faults: BTreeMap::new(),
            allowance: Allowance { bytes, row_bytes },
            limit,
            is_too_large: false,
        };
        for input in &records.query_inputs {
            match self.prepared_for(input) {
                Ok(prepared) => self.run_on(input, &prepared, &mut collected)?,
                Err(error) => {
                    collected.faults.extend(input.records.iter().map(|record| (*record as usize, error.clone().into())))
                }
            }
            if collected.is_too_large {
                return Ok(None);
            }
        }
        let mut result = self.join(collected, &records).map_err(internal)?;
        for (record, fault) in records.notes.faults {
            let index = record as u32;
            let was_run = records.query_inputs.iter().any(|input| input.records.binary_search(&index).is_ok());
            let has_rows = result.record_of_row.binary_search(&index).is_ok();
            let is_filtered_out = was_run && !has_rows && !result.faults.contains_key(&record);
            if !is_filtered_out {
                result.faults.insert(record, fault);
            }
        }
        Ok(Some(result))
    }

    fn prepared_for(&mut self, input: &QueryInput) -> Result<Arc<Prepared>, DecodeError> {
        let schema = input.rows.schema();
        if let Some((.., prepared)) = self.plans.iter().find(|(known, form, _)| *form == input.form && *known == schema)
        {
            return prepared.clone();
        }
        let prepared = without_panic(|| Ok(self.prepare(&schema, input.form)?))
            .map(Arc::new)
            .map_err(|failure| self.described(&failure));
        self.plans.insert(0, (schema, input.form, prepared.clone()));
        self.plans.truncate(MAX_PLANS);
        prepared
    }

    /// A delete that brings only its key has nothing else that could be trusted. So only what finds its row is computed,
    /// and no condition on its other fields applies.
    fn prepare(&self, schema: &SchemaRef, form: Form) -> datafusion_common::Result<Prepared> {
        let plan = Plan::new(&self.statement, schema, self.formats)?;
        let is_known = |input: usize| match self.metadata_index(plan.input.field(input).name()) {
            Some(index) => is_known_in(form, &self.query.metadata[index]),
            None => !form.is_key_only(),
        };
        let is_needed = |name: &str, lineage: &Lineage| match self.fitter.plan_of(name) {
            _ if self.metadata_index(name).is_some() => false,
            _ if !form.is_key_only() => true,
            Some(column) if column.role == ColumnRole::Ordering && !column.identifies => {
                lineage.inputs.iter().copied().all(is_known)
            }
            column => column.is_some_and(|column| column.identifies),
        };
        let needed =
            plan.columns().zip(0..).filter(|((name, lineage), _)| is_needed(name, lineage)).map(|(_, index)| index);
        let stages = plan.stages(needed.collect(), is_known)?;
        let mut computed_from = plan.deciding_inputs()?;
        computed_from
            .extend(plan.columns().filter(|(_, lineage)| !lineage.is_copy).flat_map(|(_, lineage)| &lineage.inputs));
        Ok(Prepared { plan, stages, computed_from })
    }

    fn metadata_index(&self, column: &str) -> Option<usize> {
        (0..self.query.metadata.len()).find(|index| metadata_column(*index) == column)
    }

    fn run_on(&mut self, input: &QueryInput, prepared: &Prepared, collected: &mut Collected) -> Result<()> {
        let mut columns = input.rows.columns().to_vec();
        columns.resize(prepared.plan.input.fields().len(), nulls(input.records.len()));
        // DataFusion fails a whole batch, so one that fails is halved until the bad records stand alone.
        let mut waiting = vec![Rows { columns, records: input.records.clone().into() }];
        while let Some(rows) = waiting.pop() {
            match without_panic(|| rows.clone().through(&prepared.stages, &mut collected.allowance)) {
                Ok(result) => collected.parts.push((self.fit(&result, input, prepared)?, result.records)),
                Err(Failure::TooLarge) if collected.limit == RowLimit::OfStep => {
                    collected.is_too_large = true;
                    return Ok(());
                }
                Err(failure) if rows.len() == 1 => {
                    let mut error = self.described(&failure);
                    if let Failure::Error(_, Some(column)) = failure {
                        error.field = prepared.plan.columns().nth(column).map(|(name, _)| name.to_owned());
                    }
                    collected.faults.insert(rows.records.value(0) as usize, error.into());
                }
                Err(_) => {
                    let half = rows.len() / 2;
                    waiting.extend([rows.slice(half, rows.len() - half), rows.slice(0, half)]);
                }
            }
        }
        for (record, names) in input.unchanged.iter().filter(|_| !input.form.is_key_only()) {
            let is_computed_with = |name: &&String| {
                prepared.plan.input.index_of(name).is_ok_and(|it| prepared.computed_from.contains(&it))
            };
            if let Some(name) = names.iter().find(is_computed_with) {
                collected.faults.insert(*record as usize, DecodeError::new(NEEDS_UNCHANGED).under(name).into());
            }
        }
        Ok(())
    }

    fn fit(&mut self, result: &Rows, input: &QueryInput, Prepared { plan, .. }: &Prepared) -> Result<Fitted> {
        let mut columns = Vec::new();
        for ((name, lineage), values) in
            plan.columns().zip(&result.columns).filter(|((name, _), _)| self.metadata_index(name).is_none())
        {
            let copied =
                lineage.inputs.first().filter(|_| lineage.is_copy).map(|field| plan.input.field(*field).name());
            columns.push(ResultColumn {
                name: name.to_owned(),
                values: Arc::clone(values),
                is_verbatim: lineage.is_verbatim,
                is_of_folder: copied.is_some_and(|field| input.is_of_folder(field)),
                stated_type: copied.and_then(|field| input.stated_type(field)),
            });
        }
        let mut fitted = self.fitter.fit(&columns, result.len(), input.types)?;
        for (row, record) in result.records.values().iter().enumerate().filter(|_| !input.unchanged.is_empty()) {
            let Some(names) = input.unchanged.get(record) else { continue };
            let is_left_out = |lineage: &Lineage| {
                lineage.is_copy && lineage.inputs.iter().any(|it| names.contains(plan.input.field(*it).name()))
            };
            let copies = plan
                .columns()
                .filter(|(_, lineage)| is_left_out(lineage))
                .filter_map(|(name, _)| self.fitter.plan_of(name));
            let unchanged: Vec<usize> =
                copies.filter_map(|column| self.definition.schema.position(&column.field.name)).collect();
            fitted.notes.unchanged.extend((!unchanged.is_empty()).then_some((row, unchanged)));
        }
        Ok(fitted)
    }

    /// Puts the rows in the order of their records, and adds what those bring beside the query.
    fn join(&self, Collected { parts, faults, .. }: Collected, records: &Records) -> Result<QueryResult, ArrowError> {
        let unsorted: Vec<u32> = parts.iter().flat_map(|(_, records)| records.values()).copied().collect();
        let mut order: Vec<u32> = (0..unsorted.len() as u32).collect();
        order.sort_by_key(|row| unsorted[*row as usize]);
        let mut rows = concat_batches(self.fitter.schema(), parts.iter().map(|(fitted, _)| &fitted.rows))?;
        if !unsorted.is_sorted() {
            rows = take_record_batch(&rows, &UInt32Array::from(order.clone()))?;
        }
        let mut sorted_row = vec![0; order.len()];
        for (sorted, row) in order.iter().enumerate() {
            sorted_row[*row as usize] = sorted;
        }
        let (mut notes, mut unknown_fields, mut start) = (RowNotes::default(), BTreeMap::new(), 0);
        for (fitted, _) in parts {
            notes.absorb(fitted.notes, |row| sorted_row[start + row]);
            start += fitted.rows.num_rows();
            for (path, count) in fitted.unknown_fields {
                *unknown_fields.entry(path).or_default() += count;
            }
        }
        let record_of_row: Vec<u32> = order.iter().map(|row| unsorted[*row as usize]).collect();
        let rows = Records {
            fields: self.with_decoded(rows, &records.fields, &record_of_row.clone().into())?,
            tested: records.tested.clone(),
            forms: record_of_row.iter().map(|record| records.forms[*record as usize]).collect(),
            notes,
            unknown_fields,
            query_inputs: Vec::new(),
        };
        Ok(QueryResult { rows, record_of_row, faults })
    }

    /// Adds each record's event columns to its rows. A record that is marked as a delete stays one, whatever is selected.
    fn with_decoded(
        &self,
        rows: RecordBatch,
        decoded: &RecordBatch,
        records: &UInt32Array,
    ) -> Result<RecordBatch, ArrowError> {
        let (schema, mut columns, _) = rows.into_parts();
        for (field, column) in decoded.schema_ref().fields().iter().zip(decoded.columns()) {
            let values = take(column, records, None)?;
            match schema.index_of(field.name()) {
                Ok(marker) if values.as_boolean().true_count() > 0 => {
                    let is_marked: BooleanArray = or_kleene(columns[marker].as_boolean(), values.as_boolean())?;
                    columns[marker] = Arc::new(is_marked) as ArrayRef;
                }
                Ok(_) => {}
                Err(_) => columns.push(values),
            }
        }
        RecordBatch::try_new(Arc::clone(&self.schema), columns)
    }

    /// DataFusion's errors quote the value that they are about, so only their kind is told.
    fn described(&self, failure: &Failure) -> DecodeError {
        let Failure::Error(error, _) = failure else {
            let mib = self.memory.message_rows_bytes() >> 20;
            return DecodeError::new(format!(
                "transform.sql makes more than the limit of {mib} MiB of rows of its message; {HOW_TO_RAISE}"
            ));
        };
        let why = match error.find_root() {
            DataFusionError::External(cause) if let Some(own) = cause.downcast_ref::<DecodeError>() => {
                return own.clone();
            }
            // These are made from the query and from types, before any value is seen.
            root @ (DataFusionError::Plan(_)
            | DataFusionError::SchemaError(..)
            | DataFusionError::NotImplemented(_)) => {
                let message = root.strip_backtrace();
                let line = message.lines().next().unwrap_or_default();
                // The type of an object lists its keys, and those may be data.
                let line = line.split_once("Struct(").map_or(line.to_owned(), |(start, _)| format!("{start}an object"));
                return DecodeError::new(format!("transform.sql does not suit it: {line}"));
            }
            DataFusionError::ArrowError(cause, _) => match **cause {
                ArrowError::DivideByZero => "it divides by zero",
                ArrowError::ArithmeticOverflow(_) => "a number overflows",
                ArrowError::CastError(_) | ArrowError::ParseError(_) => "a value cannot be cast",
                _ => "a function refuses a value",
            },
            _ => "a function refuses a value",
        };
        DecodeError::new(format!("transform.sql fails on it, since {why}"))
    }
}

/// A record must not end the worker, even where one of DataFusion's many functions panics on it.
fn without_panic<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| Err(DataFusionError::Execution(String::new()).into()))
}
