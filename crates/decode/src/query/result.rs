//! Makes the table's columns of a query's result, by the rules under which a record's fields fill them.
//!
//! A column that has the table's type already is taken as it is. The others are read value by value, as Parquet is.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StructArray};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, SchemaRef};
use tributary_base::{Reason, Result};
use tributary_hudi::schema::{DELETE_MARKER, Field, Type};
use tributary_ledger::Definition;

use super::input::TypesFrom;
use crate::avro::to_json::avro_as_json;
use crate::decoder::delete_check::DeleteCheck;
use crate::error::DecodeError;
use crate::fields::names::{Match, Names, has_same_letters};
use crate::json::syntax::{entries_of, is_blank, object_of};
use crate::node::Node;
use crate::parquet::ColumnarRows;
use crate::plan::column::{ColumnPlan, Origin, row_builder};
use crate::records::RowNotes;
use crate::row_builder::RowBuilder;
use crate::schema::growth::Misfit;
use crate::schema::wire::{Wire, WireField};
use crate::settings::query::Query;
use crate::settings::record::RecordSettings;
use crate::settings::wanted::Wanted;

/// One column of a query's result.
pub struct ResultColumn {
    /// Its name in the result.
    pub name: String,
    /// Its values.
    pub values: ArrayRef,
    /// Whether those are a record's own values, which the query has only picked out.
    pub is_verbatim: bool,
    /// Whether it is a copy of a field that a folder's name gives.
    pub is_of_folder: bool,
    /// The type that an envelope states for the field of which it is a copy.
    pub stated_type: Option<Type>,
}

/// The rows of a result in the table's types.
pub struct Fitted {
    /// A row that has a fault is null in the columns that had to be read.
    pub rows: RecordBatch,
    /// The faults and misfits among them.
    pub notes: RowNotes,
    /// How often each field reached no column, by its dotted path.
    pub unknown_fields: BTreeMap<String, u64>,
}

/// Fits the results of one writer's query to one definition of its table.
pub struct ResultFitter {
    query: Arc<Query>,
    settings: RecordSettings,
    definition: Definition,
    /// The plans of the columns that the result fills.
    plans: Vec<ColumnPlan>,
    /// The names of those columns, and of the others as ignored.
    names: Names,
    schema: SchemaRef,
    delete_check: DeleteCheck,
    adds_columns: bool,
    max_record_bytes: usize,
    /// The builder of the last result, and which of the `plans` it was made for.
    last_builder: Option<(Vec<usize>, RowBuilder)>,
}

/// A result's columns, by what is to be done with them.
#[derive(Default)]
struct Sorted<'a> {
    /// The values that are in their column's type, by the index of that column.
    as_they_are: BTreeMap<usize, ArrayRef>,
    to_read: Vec<&'a ResultColumn>,
    unknown_fields: BTreeMap<String, u64>,
}

impl ResultFitter {
    /// Prepares for the columns in `plans`. The writer of a column group never `adds_columns`.
    pub fn new(
        query: &Arc<Query>,
        definition: &Definition,
        plans: &[ColumnPlan],
        settings: &RecordSettings,
        adds_columns: bool,
        max_record_bytes: usize,
    ) -> Result<Self> {
        let (filled, others): (Vec<_>, Vec<_>) =
            plans.iter().cloned().partition(|plan| matches!(plan.origin, Origin::Field));
        let fields: Vec<Field> = filled.iter().map(|plan| plan.field.clone()).collect();
        let ignored: Vec<String> = others.into_iter().map(|plan| plan.field.name).collect();
        let schema = Arc::clone(row_builder(definition, &filled, settings)?.schema());
        Ok(Self {
            query: Arc::clone(query),
            settings: settings.clone(),
            definition: definition.clone(),
            names: Names::new(&fields, &ignored),
            delete_check: DeleteCheck::new(&definition.config, &filled, &schema),
            plans: filled,
            schema,
            adds_columns,
            max_record_bytes,
            last_builder: None,
        })
    }

    /// Returns the schema of [`Fitted::rows`].
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    /// Returns the plan of the column that a result's column of this name fills, if it fills one.
    pub fn plan_of(&self, name: &str) -> Option<&ColumnPlan> {
        self.names.look_up(name).column().map(|index| &self.plans[index])
    }

    /// Fits a result of `count` rows, whose input had its types from there.
    pub fn fit(&mut self, result: &[ResultColumn], count: usize, types: TypesFrom) -> Result<Fitted> {
        let Sorted { mut as_they_are, to_read, mut unknown_fields } = self.sort(result, types);
        // A column that the result lacks gets its default, as if a record lacked the field.
        let unfilled: Vec<usize> = (0..self.plans.len()).filter(|index| !as_they_are.contains_key(index)).collect();
        let mut builder = match self.last_builder.take() {
            Some((known, builder)) if known == unfilled => builder,
            _ => self.builder_for(&unfilled)?,
        };
        let mut notes = self.read_rows(&mut builder, &to_read, count, types)?;
        unknown_fields.append(&mut builder.unknown_fields());
        let read = builder.finish()?;
        self.last_builder = Some((unfilled, builder));

        let fields = self.schema.fields().iter().enumerate();
        let columns = fields.filter_map(|(index, field)| {
            as_they_are.remove(&index).or_else(|| read.column_by_name(field.name()).cloned())
        });
        let rows =
            RecordBatch::try_new(Arc::clone(&self.schema), columns.collect()).map_err(tributary_hudi::Error::from)?;
        notes.faults_as_delete = self.delete_check.faults_of_nulls(&rows);
        Ok(Fitted { rows, notes, unknown_fields })
    }

    fn sort<'a>(&self, result: &'a [ResultColumn], types: TypesFrom) -> Sorted<'a> {
        let mut sorted = Sorted::default();
        for column in result {
            let present = column.values.len() - column.values.logical_null_count();
            match self.names.look_up(&column.name) {
                Match::Exact(index) if is_stored_as_it_is(&self.plans[index].field.ty, column.values.data_type()) => {
                    sorted.as_they_are.insert(index, Arc::clone(&column.values));
                }
                Match::Exact(index) if let Some(numbers) = folder_numbers(column, &self.plans[index].field.ty) => {
                    sorted.as_they_are.insert(index, numbers);
                }
                Match::Unknown if column.name != DELETE_MARKER && !self.may_add(column, types) => {
                    sorted.unknown_fields.extend((present > 0).then(|| (column.name.clone(), present as u64)));
                }
                Match::Ignored => {}
                _ => sorted.to_read.push(column),
            }
        }
        sorted
    }

    /// What a `*` brings is a record's own field, and becomes a column only where it would without a query.
    fn may_add(&self, column: &ResultColumn, types: TypesFrom) -> bool {
        let is_named = self.query.named_columns.contains(&column.name);
        self.adds_columns && (is_named || self.settings.follows_data || types == TypesFrom::Producer)
    }

    fn orders(&self, name: &str) -> bool {
        let config = self.settings.table_config(&self.definition);
        config.ordering_fields.iter().any(|field| has_same_letters(field, name))
    }

    fn builder_for(&self, columns: &[usize]) -> Result<RowBuilder> {
        let plans: Vec<ColumnPlan> = columns.iter().map(|index| self.plans[*index].clone()).collect();
        let mut builder = row_builder(&self.definition, &plans, &self.settings)?;
        builder.limit_records(self.max_record_bytes);
        builder.watch_for_new_fields(&Wanted::All);
        Ok(builder)
    }

    fn read_rows(
        &self,
        builder: &mut RowBuilder,
        columns: &[&ResultColumn],
        count: usize,
        types: TypesFrom,
    ) -> Result<RowNotes> {
        let field = |column: &&ResultColumn| {
            arrow::datatypes::Field::new(&column.name, column.values.data_type().clone(), true)
        };
        let values = columns.iter().map(|column| Arc::clone(&column.values)).collect();
        let rows = StructArray::try_new_with_length(columns.iter().map(field).collect(), values, None, count);
        let rows = rows.map_err(tributary_hudi::Error::from)?;
        let rows = ColumnarRows::new(&rows)
            .map_err(|why| Reason::InvalidSpec.because(format_args!("transform.sql: {why}")))?;

        let mut notes = RowNotes::default();
        let mut bytes = Vec::new();
        for row in 0..count {
            bytes.clear();
            rows.append_as_avro(row, &mut bytes);
            let read = builder.read(Node::Avro(rows.wire(), &bytes), false).and_then(|()| builder.end());
            if (builder.has_met_new_field() || read.is_err())
                && let Ok(misfit) = self.misfit(rows.wire(), &bytes, columns, types, read.as_ref().err())
            {
                notes.misfits.insert(row, misfit);
            }
            if let Err(error) = read {
                builder.push_nulls();
                notes.faults.insert(row, error.into());
            }
        }
        Ok(notes)
    }

    /// JSON's own values get the types that they would get without a query. Computed ones have theirs already, but text
    /// that orders the table must become a number or a time.
    fn misfit(
        &self,
        wire: &Wire,
        row: &[u8],
        columns: &[&ResultColumn],
        types: TypesFrom,
        error: Option<&DecodeError>,
    ) -> Result<Misfit, DecodeError> {
        let json = avro_as_json(wire, row, self.max_record_bytes)?;
        let refusing = error.and_then(|error| error.field.as_deref()).map(tributary_hudi::config::column_of);
        let (mut untyped, mut misfit) = (Vec::new(), Misfit { widens: error.is_some(), ..Misfit::default() });
        for ((column, field), (name, value)) in columns.iter().zip(wire.fields()).zip(entries_of(&json)?) {
            let filled = self.plan_of(&name).map(|plan| plan.field.name.as_str());
            let is_concerned = refusing.is_none_or(|refusing| filled == Some(refusing));
            if is_blank(value) || !is_concerned || !self.may_add(column, types) {
                continue;
            }
            let is_new_or_inferred = filled.is_none_or(|name| self.settings.infers(name));
            let is_as_sent =
                column.is_verbatim && types == TypesFrom::Values && !has_decimal(column.values.data_type());
            let is_ordering_text = !column.is_verbatim && column.values.data_type().is_string() && self.orders(&name);
            if is_new_or_inferred && (is_as_sent || is_ordering_text) {
                misfit.stated.extend(column.stated_type.clone().map(|ty| (name.clone(), ty)));
                untyped.push((name, value));
            } else {
                misfit.typed.push(WireField::new(field.name.clone(), field.wire.clone()));
            }
        }
        misfit.untyped = Some(object_of(untyped));
        Ok(misfit)
    }
}

/// Tells whether every value of this Arrow type is a value of the column, without a look at it.
fn is_stored_as_it_is(column: &Type, values: &DataType) -> bool {
    fn takes_any(ty: &Type) -> bool {
        match ty {
            Type::Boolean | Type::Int | Type::Long | Type::Float | Type::Double | Type::String | Type::Bytes => true,
            Type::List(_) | Type::Record(_) => ty.children().iter().all(|child| takes_any(&child.ty)),
            _ => false,
        }
    }
    takes_any(column) && column.arrow() == *values
}

/// Reads the values of folders for a column of whole numbers. Unlike a cell, the folder `month=01` means the number 1.
fn folder_numbers(column: &ResultColumn, ty: &Type) -> Option<ArrayRef> {
    if !column.is_of_folder || !column.values.data_type().is_string() || !matches!(ty, Type::Int | Type::Long) {
        return None;
    }
    cast_with_options(&column.values, &ty.arrow(), &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

/// As JSON, a decimal is text, and would be inferred to be a string.
fn has_decimal(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => fields.iter().any(|field| has_decimal(field.data_type())),
        DataType::List(element) => has_decimal(element.data_type()),
        other => other.is_decimal(),
    }
}
