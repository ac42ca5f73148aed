//! Which columns a writer fills and how, and the settings under which a table could not be right.

use arrow::datatypes::Schema;
use tributary_base::{Problem, Reason, Result};
use tributary_hudi::config::PartitionField;
use tributary_hudi::schema::Field;
use tributary_hudi::sizes::fixed_bytes;
use tributary_ledger::Definition;

use super::debezium::{EventValue, event_value};
use super::transform::readings_of_drop;
use super::{Operand, Path, RecordSettings};
use crate::values::{DecodeError, Dropped, Drops, Layout, RowBuilder};

/// What a writer does about one of the table's columns.
#[derive(Clone, Debug)]
pub struct ColumnPlan {
    pub field: Field,
    pub role: ColumnRole,
    pub origin: Origin,
    /// Whether it is part of the key or the partition path.
    identifies: bool,
    /// The parts of its values that are left out.
    drops: Drops,
}

/// What a record must hold for a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnRole {
    /// The whole record key, which is never null.
    Key,
    /// Non-null in every record, deletes too.
    Identity,
    /// Non-null, but for a delete that applies whatever the order.
    Ordering,
    /// As the schema says, but a delete may leave it out or null.
    Data,
    /// Never read, and all null.
    Ignored,
}

/// Where a column gets its value.
#[derive(Clone, Debug)]
pub enum Origin {
    /// The record's field that meets it.
    Field,
    Path(Path),
    Constant(String),
    Event(EventValue),
    Nowhere,
}

impl ColumnPlan {
    pub fn is_assigned_when_decoded(&self) -> bool {
        matches!(self.origin, Origin::Path(_) | Origin::Event(_))
    }

    /// Its place among the `decoded` fields. An assigned delete marker comes after the record's own.
    pub fn place_in(&self, decoded: &Schema) -> Option<usize> {
        let place = decoded.fields().iter().rposition(|field| *field.name() == self.field.name);
        place.filter(|_| !matches!(self.origin, Origin::Constant(_) | Origin::Nowhere))
    }
}

/// The columns that one writer fills, and the ordering that decides for them.
#[derive(Clone, Debug)]
pub struct Ownership {
    /// For each column of the schema.
    pub columns: Vec<bool>,
    pub ordering_fields: Vec<String>,
    /// Its column group. A group's writer never removes or moves a row that another writer has filled.
    pub group: Option<String>,
}

impl Ownership {
    pub fn new(definition: &Definition, column_group: Option<&str>) -> Result<Self> {
        let groups = &definition.column_groups;
        let missing = |name| Reason::InvalidSpec.because(format_args!("the table has no column group {name}"));
        let named = |name| groups.iter().find(|group| group.name == name).ok_or_else(|| missing(name));
        let own = column_group.map(named).transpose()?;
        let group_of = |field: &String| groups.iter().find(|group| group.fields.contains(field));
        Ok(Self {
            columns: definition.schema.fields().iter().map(|field| group_of(&field.name) == own).collect(),
            ordering_fields: own.map_or(&definition.config.ordering_fields, |group| &group.ordering_fields).clone(),
            group: own.map(|group| group.name.clone()),
        })
    }
}

impl RecordSettings {
    /// Whether the column gets its value from somewhere other than the record's field of its name.
    pub fn assigns(&self, column: &str) -> bool {
        self.transform.operand_of(column).is_some() || (self.is_debezium && event_value(column).is_some())
    }

    pub fn drops(&self) -> Drops {
        self.transform.drops(self.is_debezium)
    }

    /// Whether `drop` has exactly this name. Only that drops a column which is assigned, since a record's field is often
    /// dropped for the very reason that it is stored under a better spelling.
    pub fn drops_by_exact_name(&self, column: &str) -> bool {
        self.transform.drop.iter().any(|dropped| dropped == column)
    }

    fn origin_of(&self, column: &str) -> Origin {
        match (self.transform.operand_of(column), event_value(column)) {
            (Some(Operand::Path(path)), _) => Origin::Path(path.clone()),
            (Some(Operand::Constant(text)), _) => Origin::Constant(text.clone()),
            (None, Some(which)) if self.is_debezium => Origin::Event(which),
            (None, _) => Origin::Field,
        }
    }
}

pub fn plan(definition: &Definition, ownership: &Ownership, settings: &RecordSettings) -> Result<Vec<ColumnPlan>> {
    check_deletes(definition, ownership, settings)?;
    check_drops_mean_one_column(definition, settings)?;
    let (config, drops) = (&definition.config, settings.drops());
    // With a global index the key alone finds the row, so a delete needs nothing else.
    let is_global = config.has_global_index();
    let plan = |(field, &is_owned): (&Field, &bool)| {
        let name = &field.name;
        let is_derived = config.partition_by.iter().any(|level| level.from.is_some() && level.field == *name);
        let identifies = config.identity_fields().any(|identity| identity == name);
        let role = match &config.record_key[..] {
            _ if is_derived || !(is_owned || identifies) => ColumnRole::Ignored,
            [only] if only == name => ColumnRole::Key,
            key if identifies && !field.nullable && (!is_global || key.contains(name)) => ColumnRole::Identity,
            _ if ownership.ordering_fields.contains(name) => ColumnRole::Ordering,
            _ => ColumnRole::Data,
        };
        let origin = settings.origin_of(name);
        let dropped = match &origin {
            Origin::Field => drops.of_field(name, &field.aliases, |other| definition.schema.position(other).is_some()),
            _ if settings.drops_by_exact_name(name) => Dropped::Whole,
            assigned => Dropped::Within(drops_within_assigned(&drops, name, assigned)),
        };
        let is_needed = identifies || role != ColumnRole::Data || !field.nullable;
        let (role, origin, drops) = match dropped {
            _ if role == ColumnRole::Ignored => (role, Origin::Nowhere, Drops::default()),
            Dropped::Whole if is_needed => {
                return Err(undroppable(DecodeError::new("the table requires it").under(name)));
            }
            Dropped::Whole => (ColumnRole::Ignored, Origin::Nowhere, Drops::default()),
            Dropped::Within(drops) => (role, origin, drops),
        };
        Ok(ColumnPlan { field: field.clone(), role, origin, identifies, drops })
    };
    definition.schema.fields().iter().zip(&ownership.columns).map(plan).collect()
}

/// A column that is set from a record does not get that record's dropped fields.
fn drops_within_assigned(drops: &Drops, column: &str, origin: &Origin) -> Drops {
    let copied = match origin {
        Origin::Path(Path::Value(fields) | Path::Key(fields)) => drops.below(fields),
        Origin::Path(Path::Debezium(fields)) if matches!(&*fields[0], "before" | "after") => drops.below(&fields[1..]),
        _ => Drops::default(),
    };
    Drops::new([copied.paths(), drops.below(&[column.to_owned()]).paths()].concat())
}

fn undroppable(DecodeError { field, why, .. }: DecodeError) -> Problem {
    Reason::InvalidSpec.because(format_args!("transform.drop names {}, but {why}", field.unwrap_or_default()))
}

/// `value.card` means two columns in a table that has `card`, and also `card` within a column named `value`.
fn check_drops_mean_one_column(Definition { schema, .. }: &Definition, settings: &RecordSettings) -> Result<()> {
    for written in &settings.transform.drop {
        let readings = readings_of_drop(written, settings.is_debezium);
        let columns: Vec<_> = readings.iter().filter(|path| has_column_at(schema.fields(), path)).collect();
        if let [longer, .., shorter] = &columns[..] {
            let (longer, shorter) = (longer.join("."), shorter.join("."));
            return Err(Reason::InvalidSpec.because(format_args!(
                "transform.drop names {written}, which may mean two columns: write {shorter} or value.{longer}"
            )));
        }
    }
    Ok(())
}

fn has_column_at(fields: &[Field], path: &[String]) -> bool {
    let Some((first, rest)) = path.split_first() else { return true };
    fields.iter().any(|field| field.name == *first && has_column_at(field.ty.fields_within(), rest))
}

/// Collects the columns that get their values while a message is decoded.
pub fn row_builder(plans: &[ColumnPlan], settings: &RecordSettings) -> Result<RowBuilder> {
    let mut layout = Layout::default();
    for plan in plans {
        match &plan.origin {
            Origin::Field => layout.read.push(plan.field.clone()),
            Origin::Path(_) | Origin::Event(_) => layout.assigned.push(plan.field.clone()),
            Origin::Constant(text) => layout.other_bytes += fixed_bytes(&plan.field.ty.arrow()) + text.len(),
            Origin::Nowhere => layout.other_bytes += fixed_bytes(&plan.field.ty.arrow()),
        }
        if !matches!(plan.origin, Origin::Field) {
            layout.passed_over.extend(plan.field.aliases.iter().chain([&plan.field.name]).cloned());
        }
        layout.identifying.extend(plan.identifies.then(|| plan.field.name.clone()));
    }
    layout.passed_over.extend(settings.drops().names().cloned());
    let mut rows = RowBuilder::new(layout);
    for plan in plans.iter().filter(|plan| !plan.drops.is_empty()) {
        rows.drop_within(&plan.field.name, &plan.drops).map_err(undroppable)?;
    }

    let timestamps = rows.set_spelling(settings.decimals, &settings.timestamps);
    let is_known = |field: &String| timestamps.contains(field) || settings.transform.operand_of(field).is_some();
    match settings.timestamps.fields.iter().find(|(field, _)| !is_known(field)) {
        // A producer's schema may yet bring the column.
        Some((field, _)) if !settings.brings_schema() => Err(Reason::InvalidSpec
            .because(format_args!("format.timestamps names {field}, which is no timestamp that this writer fills"))),
        _ => Ok(rows),
    }
}

/// A change event's delete and a tombstone bring only their key.
fn check_deletes(
    Definition { config, .. }: &Definition,
    ownership: &Ownership,
    settings: &RecordSettings,
) -> Result<()> {
    let cause = match (settings.deletes_on_tombstone, settings.is_debezium) {
        (true, _) => "tombstones: Delete",
        (false, true) => "the Debezium envelope",
        (false, false) if config.is_append() && !settings.transform.delete_when.is_empty() => "transform.deleteWhen",
        (false, false) => return Ok(()),
    };
    let refuse = |why: String| Err(Reason::InvalidSpec.because(format_args!("{cause} {why}")));
    if config.is_append() {
        return refuse("needs an upsert table, since an append table cannot delete".into());
    }
    let from_value = |field: &str| match settings.transform.operand_of(field) {
        Some(operand) => matches!(operand, Operand::Path(Path::Value(_))),
        None => !settings.assigns(field) || settings.deletes_on_tombstone,
    };
    let mut sources = config.partition_by.iter().map(PartitionField::source);
    let unknown = sources.find(|field| !config.record_key.contains(field) && from_value(field));
    if let Some(field) = unknown.filter(|_| !config.has_global_index()) {
        return refuse(format!(
            "deletes by key alone, and the partition field {field} is not in the key: use index.scope Global"
        ));
    }
    let is_ordered = |field: &&String| match settings.transform.operand_of(field) {
        Some(Operand::Path(path)) => {
            path.is_of_kafka() || (matches!(path, Path::Debezium(_)) && !settings.deletes_on_tombstone)
        }
        Some(Operand::Constant(_)) => true,
        None => settings.assigns(field) && !settings.deletes_on_tombstone,
    };
    let remedy = match settings.deletes_on_tombstone {
        true => "fill it by transform.set from a path such as kafka.timestamp",
        false => "order by a column of the events, such as _event_lsn",
    };
    match ownership.ordering_fields.iter().find(|field| config.writes_logs() && !is_ordered(field)) {
        Some(field) => refuse(format!(
            "brings no {field}, and on MergeOnRead every delete needs its ordering value: {remedy}, or use CopyOnWrite"
        )),
        None => Ok(()),
    }
}
