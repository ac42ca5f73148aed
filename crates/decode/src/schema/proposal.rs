//! Works out what the table's schema must become to hold a producer's records. New fields are always nullable.

use tributary_hudi::schema::{DELETE_MARKER, Field, GENERATED_NAMESPACE, META_COLUMNS, TimeUnit, Type};

use super::unions::{has_look_alikes, member_for, name_generated_member, own_member};
use super::wire::{LogicalType, Wire, WireField};
use crate::error::DecodeError;
use crate::fields::names::{Match, Names};
use crate::fields::spelling::new_column;

pub(crate) const MAX_PRECISION: u8 = 38;

/// Returns `known`, with what `offered` adds or widens. `is_wanted` picks the fields of `offered` that become columns.
pub(crate) fn merge(
    known: &[Field],
    offered: &[WireField],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Field>, DecodeError> {
    merge_at(GENERATED_NAMESPACE, known, offered, is_wanted)
}

fn merge_at(
    parent: &str,
    known: &[Field],
    offered: &[WireField],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Field>, DecodeError> {
    let mut fields = known.to_vec();
    let mut names = Names::new(known, &[]);
    let matches: Vec<Match> = offered.iter().map(|field| names.find_with_aliases(&field.name)).collect();
    let offered_names: Vec<&str> = offered.iter().map(|field| field.name.own.as_str()).collect();
    for (WireField { name, wire, .. }, found) in offered.iter().zip(&matches) {
        let name = name.own.as_str();
        let column = column_among(*found, &matches);
        if !is_wanted(column.map_or(name, |index| &known[index].name)) || !is_wanted(name) {
            continue;
        }
        match column {
            Some(index) => {
                let path = format!("{parent}.{}", fields[index].name);
                fields[index].ty = widened(&path, wire, &fields[index].ty).map_err(|error| error.under(name))?;
            }
            None if name == DELETE_MARKER || META_COLUMNS.contains(&name) => {}
            None => {
                let column =
                    new_column(name, Type::Boolean, &fields, &offered_names).map_err(|error| error.under(name))?;
                let path = format!("{parent}.{}", column.name);
                if let Some(ty) = type_of(&path, wire).map_err(|error| error.under(name))? {
                    fields.push(named(&path, Field { ty, ..column }));
                }
            }
        }
    }
    Ok(fields)
}

/// Returns a producer's schema without the fields that meet none of the `known` columns, and without the numbers that
/// meet another kind of number, since there each value decides.
pub(crate) fn with_columns_only(wire: &Wire, known: &[Field]) -> Wire {
    match wire {
        Wire::List(element) => Wire::List(with_columns_only(element, known).into()),
        Wire::Map(value) => Wire::Map(with_columns_only(value, known).into()),
        Wire::Union(members) => Wire::Union(members.iter().map(|member| with_columns_only(member, known)).collect()),
        Wire::Record(name, fields) if !known.is_empty() => {
            let names = Names::new(known, &[]);
            let kept = fields.iter().filter_map(|WireField { name, wire, .. }| {
                let column = &known[names.look_up(&name.own).column()?];
                let is_number = matches!(wire.present(), Wire::Long(LogicalType::Plain) | Wire::Float | Wire::Double);
                let takes_numbers = matches!(column.ty, Type::Int | Type::Long | Type::Double);
                let wire = with_columns_only(wire, column.ty.fields_within());
                (!(is_number && takes_numbers)).then(|| WireField::new(name.clone(), wire))
            });
            Wire::Record(name.clone(), kept.collect())
        }
        _ => wire.clone(),
    }
}

/// Returns the column that a field fills, given where `all` the fields of its record lead.
pub(super) fn column_among(found: Match, all: &[Match]) -> Option<usize> {
    match found {
        Match::Inexact(index) if all.contains(&Match::Exact(index)) => None,
        other => other.column(),
    }
}

fn widened(path: &str, wire: &Wire, known: &Type) -> Result<Type, DecodeError> {
    let inner =
        |wire: &Wire, field: &Field| Ok(Box::new(Field { ty: widened(path, wire, &field.ty)?, ..field.clone() }));
    Ok(match (wire.present(), known) {
        (Wire::Unsupported(why), _) => return Err(DecodeError::new(format!("it {why}"))),
        (wire, Type::Union(_)) if wire.stored_members().is_some() => known.clone(),
        (wire, Type::Union(members)) => Type::Union(merge_branches(path, members, &wire.branches())?),
        (wire @ Wire::Union(_), _) => {
            let branches = wire.branches();
            if has_look_alikes(&branches) {
                return Err(DecodeError::new(format!("it is {known} in the table, and cannot become a union")));
            }
            branches.into_iter().try_fold(known.clone(), |ty, branch| widened(path, branch, &ty))?
        }
        (Wire::Record(_, offered), Type::Record(fields)) => Type::Record(merge_at(path, fields, offered, &|_| true)?),
        (Wire::List(wire), Type::List(field)) => Type::List(inner(wire, field)?),
        (Wire::Map(wire), Type::Map(field)) => Type::Map(inner(wire, field)?),
        (Wire::Enum(_, offered), Type::Enum(symbols)) => {
            Type::Enum(symbols.iter().chain(offered.iter().filter(|it| !symbols.contains(it))).cloned().collect())
        }
        (Wire::Long(LogicalType::Plain), Type::Int) => Type::Long,
        (Wire::Double, Type::Float) | (Wire::Float | Wire::Double, Type::Int | Type::Long) => Type::Double,
        (
            Wire::Bytes(LogicalType::Decimal { precision, scale })
            | Wire::Fixed(.., LogicalType::Decimal { precision, scale }),
            Type::Decimal { .. },
        ) => wider_decimal(known, *precision, *scale).unwrap_or_else(|| known.clone()),
        (wire, _) if *wire == Wire::Null || fits(wire, known) => known.clone(),
        (wire, _) => {
            let offered = type_of(path, wire)?.map_or("empty".into(), |ty| ty.to_string());
            return Err(DecodeError::new(format!("it is {known} in the table, and cannot become {offered}")));
        }
    })
}

/// Returns the decimal that holds both the `known` one and a producer's, if there is one. A producer that states no
/// precision is given the greatest, which is no reason to widen.
pub(super) fn wider_decimal(known: &Type, precision: u8, scale: i32) -> Option<Type> {
    let (known_whole, known_scale) = known.digits()?;
    let scale = u8::try_from(scale).ok()?;
    let whole = precision.checked_sub(scale)?.max(known_whole);
    let scale = scale.max(known_scale);
    (precision < MAX_PRECISION && whole + scale <= MAX_PRECISION)
        .then_some(Type::Decimal { precision: whole + scale, scale })
}

/// Returns the members of a union, grown so that each of the `branches` has one that holds it and tells it from the
/// others.
fn merge_branches(path: &str, known: &[Field], branches: &[&Wire]) -> Result<Vec<Field>, DecodeError> {
    let mut members = known.to_vec();
    for branch in branches {
        name_generated_member(&mut members, branch);
    }
    for branch in branches {
        match own_member(branch, branches, &members) {
            Some(index) => {
                let member = &mut members[index];
                member.ty = widened(&format!("{path}.{}", member.name), branch, &member.ty)?;
            }
            None => members.push(new_member(path, branch, &members)?),
        }
    }
    Ok(members)
}

fn new_member(path: &str, branch: &Wire, members: &[Field]) -> Result<Field, DecodeError> {
    let name = format!("member{}", members.len());
    let empty = || {
        DecodeError::new(
            "it has a branch with no field to store, which Hudi cannot hold: transform.drop must name all of it",
        )
    };
    let mut member = new_field(&format!("{path}.{name}"), &name, branch)?.ok_or_else(empty)?;
    let is_taken = |member: &Field| members.iter().any(|known| known.union_tag() == member.union_tag());
    // Enums and fixed types are stored as plain text and bytes, as long as those members are free.
    if let Some(name) = branch.name()
        && (member.type_name.is_some() || is_taken(&member))
    {
        member.type_name = Some(name.own.as_str().into());
        member.ty = match branch {
            Wire::Enum(_, symbols) => Type::Enum(symbols.clone()),
            Wire::Fixed(_, size, LogicalType::Plain) => Type::Fixed(*size),
            Wire::Fixed(.., LogicalType::Uuid) => Type::Uuid,
            _ => member.ty,
        };
    }
    if is_taken(&member) || member_for(branch, members.iter().chain([&member])) != Some(members.len()) {
        return Err(DecodeError::new(format!("its union cannot take {} beside the members that it has", member.ty)));
    }
    Ok(member)
}

/// Tells whether a column of type `ty` reads such values.
fn fits(wire: &Wire, ty: &Type) -> bool {
    use LogicalType::{Date, Decimal, Plain, Time, Timestamp, Uuid};
    match (wire, ty) {
        (Wire::Fixed(_, size, Plain), Type::Fixed(known)) => size == known,
        _ if type_of("", wire).is_ok_and(|own| own.as_ref() == Some(ty)) => true,
        (Wire::Boolean | Wire::Int(_) | Wire::Long(_), Type::Int | Type::Long)
        | (Wire::Int(Plain) | Wire::Long(Plain), Type::Decimal { .. } | Type::Double | Type::Boolean)
        | (Wire::Int(Plain | Date), Type::Date)
        | (Wire::Int(Plain | Time(_)) | Wire::Long(Plain | Time(_)), Type::Time(_))
        | (Wire::Long(Plain | Timestamp { .. }), Type::Timestamp { .. })
        | (Wire::Float | Wire::Double, Type::Double | Type::Decimal { .. })
        | (Wire::Text(_) | Wire::Enum(..), Type::String | Type::Uuid | Type::Enum(_) | Type::Bytes)
        | (Wire::Text(_), Type::Boolean | Type::Decimal { .. } | Type::Date | Type::Time(_) | Type::Timestamp { .. })
        | (Wire::Bytes(Plain), Type::Fixed(_) | Type::String | Type::Uuid | Type::Enum(_))
        | (Wire::Fixed(.., Uuid), Type::Uuid) => true,
        (Wire::Bytes(Decimal { .. }) | Wire::Fixed(.., Decimal { .. }) | Wire::VariableDecimal, ty) => {
            matches!(ty, Type::Decimal { .. } | Type::String | Type::Int | Type::Long | Type::Double)
        }
        _ => false,
    }
}

/// Returns `None` for a field that can hold nothing.
fn new_field(path: &str, name: &str, wire: &Wire) -> Result<Option<Field>, DecodeError> {
    Ok(type_of(path, wire)?.map(|ty| named(path, Field::new(name, ty, true))))
}

pub(super) fn named(path: &str, field: Field) -> Field {
    Field { type_name: matches!(field.ty, Type::Record(_)).then(|| path.into()), ..field }
}

pub(super) fn type_of(path: &str, wire: &Wire) -> Result<Option<Type>, DecodeError> {
    let contents = |name, inner: &Wire| {
        let nullable = matches!(inner, Wire::Union(members) if members.contains(&Wire::Null));
        Ok(new_field(path, name, inner)?.map(|field| Box::new(Field { nullable, ..field })))
    };
    Ok(Some(match wire.present() {
        Wire::Null => return Ok(None),
        Wire::Unsupported(why) => return Err(DecodeError::new(format!("it {why}: leave it out with transform.drop"))),
        Wire::Boolean => Type::Boolean,
        Wire::Float => Type::Float,
        Wire::Double => Type::Double,
        Wire::Int(LogicalType::Date) => Type::Date,
        Wire::Int(LogicalType::Time(unit)) | Wire::Long(LogicalType::Time(unit)) if *unit != TimeUnit::Nanos => {
            Type::Time(*unit)
        }
        // Only the latest Hudi reads a local timestamp, so one without a zone is taken as UTC.
        Wire::Long(LogicalType::Timestamp { unit, .. }) | Wire::Text(LogicalType::Timestamp { unit, .. }) => {
            Type::Timestamp { unit: *unit, local: false }
        }
        Wire::Int(_) => Type::Int,
        Wire::Long(_) => Type::Long,
        Wire::Bytes(LogicalType::Decimal { precision, scale })
        | Wire::Fixed(.., LogicalType::Decimal { precision, scale }) => {
            let scale = u8::try_from(*scale).ok().filter(|scale| scale <= precision);
            scale.map_or(Type::String, |scale| Type::Decimal { precision: *precision, scale })
        }
        Wire::Text(_) | Wire::Enum(..) | Wire::VariableDecimal | Wire::Fixed(.., LogicalType::Uuid) => Type::String,
        Wire::Bytes(_) | Wire::Fixed(..) => Type::Bytes,
        Wire::List(element) => return Ok(contents("element", element)?.map(Type::List)),
        Wire::Map(value) => return Ok(contents("value", value)?.map(Type::Map)),
        Wire::Record(_, offered) => {
            let fields = merge_at(path, &[], offered, &|_| true)?;
            if fields.is_empty() {
                return Ok(None);
            }
            Type::Record(fields)
        }
        wire @ Wire::Union(_) => {
            let mut members = merge_branches(path, &[], &wire.branches())?;
            if members.len() < 2 {
                return Ok(members.pop().map(|only| only.ty));
            }
            Type::Union(members)
        }
    }))
}
