//! Decides for each column what a record must hold for it, and where its value comes from.

use arrow::array::ArrayRef;
use arrow::datatypes::Schema;
use tributary_base::{Problem, Reason, Result};
use tributary_hudi::config::TableConfig;
use tributary_hudi::schema::{Field, TableSchema};
use tributary_hudi::sizes::fixed_bytes;
use tributary_ledger::Definition;

use super::checks::{check_deletes, check_drops_mean_one_column, check_truncations};
use super::ownership::Ownership;
use crate::changes::Envelope;
use crate::changes::columns::{EventValue, event_value};
use crate::columns::column::Typing;
use crate::error::DecodeError;
use crate::fields::drops::{Dropped, Drops};
use crate::node::Node;
use crate::row_builder::{RowBuilder, RowColumns};
use crate::schema::evolution::exact_time_paths;
use crate::settings::path::Path;
use crate::settings::record::RecordSettings;
use crate::settings::transform::Operand;

/// What a writer does about one of the table's columns.
#[derive(Clone, Debug)]
pub struct ColumnPlan {
    /// The column as the table declares it.
    pub field: Field,
    /// What a record must hold for it.
    pub role: ColumnRole,
    /// Where it gets its value.
    pub origin: Origin,
    /// Whether it is part of the key or the partition path.
    pub identifies: bool,
    /// The parts of its values that are left out.
    drops: Drops,
}

/// What a record must hold for a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnRole {
    /// It is the whole record key, which is never null.
    Key,
    /// It is null in no record, not even in a delete.
    Identity,
    /// It is not null, but in a delete that applies whatever the order.
    Ordering,
    /// It is as the schema says, but a delete may leave it out or null.
    Data,
    /// It is never read, and all null.
    Ignored,
}

/// Where a column gets its value.
#[derive(Clone, Debug)]
pub enum Origin {
    /// The record's field of its name fills it.
    Field,
    /// `transform.set` fills it from this path.
    Path(Path),
    /// `transform.set` gives it this value.
    Constant(String),
    /// A change event's metadata fills it.
    Event(EventValue),
    /// It stays null.
    Nowhere,
}

impl ColumnPlan {
    pub(crate) fn is_assigned_when_decoded(&self) -> bool {
        matches!(self.origin, Origin::Path(_) | Origin::Event(_))
    }

    /// Returns its index among the `decoded` fields. An assigned delete marker comes after the record's own.
    pub fn index_in(&self, decoded: &Schema) -> Option<usize> {
        match self.origin {
            Origin::Constant(_) | Origin::Nowhere => None,
            _ => decoded.fields().iter().rposition(|field| *field.name() == self.field.name),
        }
    }

    /// Returns an array that holds the column's constant once, if `transform.set` gives it one.
    pub fn constant(&self, settings: &RecordSettings) -> Result<Option<ArrayRef>> {
        let Origin::Constant(text) = &self.origin else { return Ok(None) };
        let mut rows = RowBuilder::new(RowColumns { assigned: vec![self.field.clone()], ..RowColumns::default() });
        rows.set_formats(settings.decimals, &settings.timestamps);
        let unfit = |error: DecodeError| Reason::InvalidSpec.because(format_args!("transform.set: {error}"));
        rows.read(Node::Json("{}"), false).map_err(unfit)?;
        rows.assign(0, Some(Node::Raw(text.as_bytes()))).map_err(unfit)?;
        Ok(rows.finish()?.columns().last().cloned())
    }

    /// Says where the column's values come from, unless the transform drops the whole column.
    fn choose_origin(&mut self, schema: &TableSchema, drops: &Drops, settings: &RecordSettings) -> Result<()> {
        let name = &self.field.name;
        let origin = origin_of(name, settings);
        let dropped = match &origin {
            Origin::Field => drops.of_field(name, &self.field.aliases, |other| schema.position(other).is_some()),
            _ if settings.drops_by_exact_name(name) => Dropped::Whole,
            assigned => Dropped::Within(drops_within_assigned(drops, name, assigned)),
        };
        let is_needed = self.identifies || self.role != ColumnRole::Data || !self.field.nullable;
        match dropped {
            Dropped::Whole if is_needed => {
                return Err(undroppable(DecodeError::new("the table requires it").under(name)));
            }
            Dropped::Whole => self.role = ColumnRole::Ignored,
            Dropped::Within(drops) => {
                self.origin = origin;
                self.drops = drops;
            }
        }
        Ok(())
    }
}

/// Plans each column of the table for one writer. It fails on settings under which the table could not be right.
pub fn plan_columns(
    definition: &Definition,
    ownership: &Ownership,
    settings: &RecordSettings,
) -> Result<Vec<ColumnPlan>> {
    if settings.first_schema_of.is_none() {
        check_deletes(&definition.config, &ownership.ordering_fields, settings)?;
        check_truncations(&ownership.ordering_fields, settings)?;
    }
    check_drops_mean_one_column(definition, settings)?;
    let drops = settings.drops();
    let mut plans = Vec::new();
    for (field, &is_owned) in definition.schema.fields().iter().zip(&ownership.columns) {
        let mut plan = ColumnPlan {
            field: field.clone(),
            role: role_of(field, is_owned, &definition.config, ownership),
            origin: Origin::Nowhere,
            identifies: identifies(field, &definition.config),
            drops: Drops::default(),
        };
        if plan.role != ColumnRole::Ignored {
            plan.choose_origin(&definition.schema, &drops, settings)?;
        }
        plans.push(plan);
    }
    Ok(plans)
}

fn identifies(field: &Field, config: &TableConfig) -> bool {
    config.identity_fields().any(|identity| *identity == field.name)
}

fn role_of(field: &Field, is_owned: bool, config: &TableConfig, ownership: &Ownership) -> ColumnRole {
    let name = &field.name;
    let is_derived = config.partition_by.iter().any(|level| level.from.is_some() && level.field == *name);
    let identifies = identifies(field, config);
    // With a global index the key alone finds the row, so a delete needs nothing else.
    let is_global = config.has_global_index();
    match &config.record_key[..] {
        _ if is_derived || !(is_owned || identifies) => ColumnRole::Ignored,
        [only] if only == name => ColumnRole::Key,
        _ if identifies && !field.nullable && (!is_global || config.is_in_key(name)) => ColumnRole::Identity,
        _ if ownership.ordering_fields.contains(name) => ColumnRole::Ordering,
        _ => ColumnRole::Data,
    }
}

fn origin_of(column: &str, settings: &RecordSettings) -> Origin {
    match (settings.transform.operand_of(column), event_value(column)) {
        (Some(Operand::Path(path)), _) => Origin::Path(path.clone()),
        (Some(Operand::Constant(text)), _) => Origin::Constant(text.clone()),
        (None, Some(EventValue::Topic)) if settings.envelope.is_some() => Origin::Path(Path::Topic),
        (None, Some(which)) if settings.envelope.is_some() => Origin::Event(which),
        (None, _) => Origin::Field,
    }
}

/// A column that is set from a record does not get that record's dropped fields.
fn drops_within_assigned(drops: &Drops, column: &str, origin: &Origin) -> Drops {
    let copied = match origin {
        Origin::Path(Path::Value(fields) | Path::Key(fields)) => drops.below(fields),
        Origin::Path(Path::Event(fields)) if matches!(&*fields[0], "before" | "after" | "data" | "old") => {
            drops.below(&fields[1..])
        }
        _ => Drops::default(),
    };
    Drops::new([copied.paths(), drops.below(&[column.to_owned()]).paths()].concat())
}

fn undroppable(DecodeError { field, why, .. }: DecodeError) -> Problem {
    Reason::InvalidSpec.because(format_args!("transform.drop names {}, but {why}", field.unwrap_or_default()))
}

/// Makes the builder for the columns that get their values while a message is decoded.
pub(crate) fn row_builder(
    definition: &Definition,
    plans: &[ColumnPlan],
    settings: &RecordSettings,
) -> Result<RowBuilder> {
    let mut columns = RowColumns::default();
    for plan in plans {
        match &plan.origin {
            Origin::Field => columns.read.push(plan.field.clone()),
            Origin::Path(_) | Origin::Event(_) => columns.assigned.push(plan.field.clone()),
            Origin::Constant(text) => columns.other_bytes += fixed_bytes(&plan.field.ty.arrow()) + text.len(),
            Origin::Nowhere => columns.other_bytes += fixed_bytes(&plan.field.ty.arrow()),
        }
        if !matches!(plan.origin, Origin::Field) {
            columns.ignored.extend(plan.field.aliases.iter().chain([&plan.field.name]).cloned());
        }
        if plan.identifies {
            columns.identifying.push(plan.field.name.clone());
        }
    }
    columns.ignored.extend(settings.drops().names().cloned());
    let mut rows = RowBuilder::new(columns);
    for plan in plans.iter().filter(|plan| !plan.drops.is_empty()) {
        rows.drop_within(&plan.field.name, &plan.drops).map_err(undroppable)?;
    }

    let timestamps = rows.set_formats(settings.decimals, &settings.timestamps);
    rows.set_notation(settings.notation);
    if settings.envelope == Some(Envelope::Canal) {
        rows.take_bytes_as_latin_1();
    }
    rows.keep_times_exact(&exact_time_paths(definition, settings));
    rows.set_typing(|column| if settings.infers(column) { Typing::Inferred } else { Typing::Declared });
    let may_get_columns = settings.follows_data
        || settings.registry.is_some()
        || settings.envelope.is_some()
        || settings.transform.query.is_some();
    let is_known = |field: &String| timestamps.contains(field) || settings.transform.operand_of(field).is_some();
    match settings.timestamps.fields.iter().find(|(field, _)| !is_known(field)) {
        Some((field, _)) if !may_get_columns => Err(Reason::InvalidSpec
            .because(format_args!("format.timestamps names {field}, which is no timestamp that this writer fills"))),
        _ => Ok(rows),
    }
}
