//! Follows the types of a source table's columns, in a table that has taken its own from that table's change events.
//!
//! A column that somebody has declared takes any type that can be read as it, such as a timestamp for a long. But if
//! nobody has chosen the column's type, another type means that the source's column has been altered.

use tributary_base::Result;
use tributary_hudi::schema::{Field, Type};
use tributary_ledger::Definition;

use super::evolution::{incompatible, is_read, row_of};
use super::proposal::{type_of, wider_decimal};
use super::wire::{Wire, WireField};
use crate::fields::names::Names;
use crate::settings::record::RecordSettings;

/// Widens the whole numbers in `proposed` that have become decimals. It fails if a column's numbers have taken on
/// another meaning, since the old and the new values could then not be told apart.
pub(super) fn follow(
    definition: &Definition,
    wire: &Wire,
    settings: &RecordSettings,
    proposed: &mut [Field],
) -> Result<()> {
    let has_own_types = definition.is_inferred || definition.config.inherited.is_some();
    if settings.envelope.is_none() || settings.transform.query.is_some() || has_own_types {
        return Ok(());
    }
    let known = definition.schema.fields();
    let names = Names::new(known, &[]);
    for WireField { name, wire, .. } in row_of(wire, settings).fields() {
        let Some(index) = names.look_up(&name.own).column() else { continue };
        let Field { name: column, ty: stored, .. } = &known[index];
        if settings.declares(column) || !is_read(column, known, settings) {
            continue;
        }
        match (stored, type_of("", wire).ok().flatten()) {
            (Type::Int | Type::Long, Some(Type::Decimal { precision, scale })) => {
                proposed[index].ty = wider_decimal(stored, precision, scale.into()).unwrap_or(stored.clone());
            }
            (_, Some(offered)) if meaning_of(stored).zip(meaning_of(&offered)).is_some_and(|(old, new)| old != new) => {
                return Err(incompatible(format_args!(
                    "field {column}: it is {stored} in the table, and the source's column is {offered}. Fill a new \
                     table from a new snapshot, or declare the column in schema.avro if its values are meant to fit"
                )));
            }
            _ => {}
        }
    }
    Ok(())
}

/// What the whole number stands for in which a value is sent.
#[derive(PartialEq)]
enum Meaning {
    Number,
    Date,
    Time,
    Timestamp,
}

fn meaning_of(ty: &Type) -> Option<Meaning> {
    match ty {
        Type::Int | Type::Long => Some(Meaning::Number),
        Type::Date => Some(Meaning::Date),
        Type::Time(_) => Some(Meaning::Time),
        Type::Timestamp { .. } => Some(Meaning::Timestamp),
        _ => None,
    }
}
