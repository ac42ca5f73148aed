//! What the table's schema must become to hold a producer's records. New fields are always nullable.

use serde_json::Value;
use tributary_hudi::schema::{DELETE_MARKER, Field, GENERATED_NAMESPACE, META_COLUMNS, TimeUnit, Type};

use super::DecodeError;
use super::branches::{look_alike, member_for};
use super::names::{Match, Names};
use super::wire::{MAX_DEPTH, Meaning, Wire, WireField};

/// `known`, with what `offered` adds or widens. `is_wanted` picks the fields of `offered` that become columns.
pub fn merge(
    known: &[Field],
    offered: &[WireField],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Field>, DecodeError> {
    merge_at(GENERATED_NAMESPACE, known, offered, is_wanted)
}

fn merge_at(
    path: &str,
    known: &[Field],
    offered: &[WireField],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Field>, DecodeError> {
    let (mut fields, mut names) = (known.to_vec(), Names::new(known, &[]));
    let matches: Vec<Match> = offered.iter().map(|field| names.find_with_aliases(&field.name)).collect();
    for (WireField { name, wire }, found) in offered.iter().zip(&matches) {
        let (name, path) = (name.own.as_str(), format!("{path}.{}", name.own));
        let column = column_among(*found, &matches);
        if !is_wanted(column.map_or(name, |place| &known[place].name)) || !is_wanted(name) {
            continue;
        }
        match column {
            Some(place) => {
                fields[place].ty = widened(&path, wire, &fields[place].ty).map_err(|error| error.under(name))?;
            }
            None if name == DELETE_MARKER || META_COLUMNS.contains(&name) => {}
            None => fields.extend(new_field(&path, name, wire).map_err(|error| error.under(name))?),
        }
    }
    Ok(fields)
}

/// A producer's schema without the fields that meet none of the `known` columns, and without the numbers that meet
/// another kind of number, since there each value decides.
pub fn with_columns_only(wire: &Wire, known: &[Field]) -> Wire {
    match wire {
        Wire::List(element) => Wire::List(with_columns_only(element, known).into()),
        Wire::Map(value) => Wire::Map(with_columns_only(value, known).into()),
        Wire::Union(members) => Wire::Union(members.iter().map(|member| with_columns_only(member, known)).collect()),
        Wire::Record(name, fields) if !known.is_empty() => {
            let names = Names::new(known, &[]);
            let kept = fields.iter().filter_map(|WireField { name, wire }| {
                let column = &known[names.look_up(&name.own).column()?];
                let is_number = matches!(wire.present(), Wire::Long(Meaning::Plain) | Wire::Float | Wire::Double);
                let takes_numbers = matches!(column.ty, Type::Int | Type::Long | Type::Double);
                let wire = with_columns_only(wire, column.ty.fields_within());
                (!(is_number && takes_numbers)).then(|| WireField { name: name.clone(), wire })
            });
            Wire::Record(name.clone(), kept.collect())
        }
        _ => wire.clone(),
    }
}

/// The column that a field fills, given where `all` the fields of its record lead.
fn column_among(found: Match, all: &[Match]) -> Option<usize> {
    match found {
        Match::Inexact(place) if all.contains(&Match::Exact(place)) => None,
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
            if branches.iter().any(|branch| look_alikes(branch, &branches).next().is_some()) {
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
        (Wire::Long(Meaning::Plain), Type::Int) => Type::Long,
        (Wire::Double, Type::Float) => Type::Double,
        (wire, _) if *wire == Wire::Null || fits(wire, known) => known.clone(),
        (wire, _) => {
            let offered = type_of(path, wire)?.map_or("empty".into(), |ty| ty.to_string());
            return Err(DecodeError::new(format!("it is {known} in the table, and cannot become {offered}")));
        }
    })
}

/// The members of a union, grown so that each of the `branches` has one that holds it and tells it from the others.
fn merge_branches(path: &str, known: &[Field], branches: &[&Wire]) -> Result<Vec<Field>, DecodeError> {
    let mut members = known.to_vec();
    branches.iter().for_each(|branch| name_generated_member(&mut members, branch));
    for branch in branches {
        let is_own = |place: &usize| {
            branch.name().is_some_and(|name| name.own == members[*place].union_tag())
                || look_alikes(branch, branches).all(|other| member_for(other, members.iter()) != Some(*place))
        };
        match member_for(branch, members.iter()).filter(is_own) {
            Some(place) => {
                let member = &mut members[place];
                member.ty = widened(&format!("{path}.{}", member.name), branch, &member.ty)?;
            }
            None => members.push(new_member(path, branch, &members)?),
        }
    }
    Ok(members)
}

fn look_alikes<'a>(branch: &'a Wire, branches: &'a [&Wire]) -> impl Iterator<Item = &'a Wire> {
    branches.iter().copied().filter(move |other| !std::ptr::eq(*other, branch) && look_alike(branch, other))
}

/// The first release kept no names for the records in a union, and made its members in the order of the branches. Such
/// a member takes the name of the first branch that has its fields, or else of one that only it can be a version of.
fn name_generated_member(members: &mut [Field], branch: &Wire) {
    let Some(name) = branch.name().filter(|_| member_for(branch, members.iter()).is_none()) else { return };
    let Wire::Record(_, offered) = branch else { return };
    let (mut same, mut related) = (Vec::new(), Vec::new());
    for (place, member) in members.iter().enumerate().filter(|(_, member)| member.has_generated_type_name()) {
        let Type::Record(fields) = &member.ty else { continue };
        let shared = fields.iter().filter(|field| branch.field(&field.name).is_some()).count();
        match (shared == fields.len(), shared == offered.len()) {
            (true, true) => same.push(place),
            (true, false) | (false, true) => related.push(place),
            (false, false) => {}
        }
    }
    if let ([place, ..], _) | ([], [place]) = (&same[..], &related[..]) {
        members[*place].type_name = Some(name.own.as_str().into());
    }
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
    if let Some(name) = branch.name().filter(|_| member.type_name.is_some() || is_taken(&member)) {
        member.type_name = Some(name.own.as_str().into());
        member.ty = match branch {
            Wire::Enum(_, symbols) => Type::Enum(symbols.clone()),
            Wire::Fixed(_, size, Meaning::Plain) => Type::Fixed(*size),
            Wire::Fixed(.., Meaning::Uuid) => Type::Uuid,
            _ => member.ty,
        };
    }
    if is_taken(&member) || member_for(branch, members.iter().chain([&member])) != Some(members.len()) {
        return Err(DecodeError::new(format!("its union cannot take {} beside the members that it has", member.ty)));
    }
    Ok(member)
}

/// Whether a column of type `ty` reads such values.
fn fits(wire: &Wire, ty: &Type) -> bool {
    use Meaning::{Date, Decimal, Plain, Time, Timestamp, Uuid};
    match (wire, ty) {
        (Wire::Fixed(_, size, Plain), Type::Fixed(known)) => size == known,
        _ if type_of("", wire).is_ok_and(|own| own.as_ref() == Some(ty)) => true,
        (Wire::Int(_) | Wire::Long(_), Type::Int | Type::Long)
        | (Wire::Int(Plain) | Wire::Long(Plain), Type::Decimal { .. })
        | (Wire::Int(Plain | Date), Type::Date)
        | (Wire::Int(Plain), Type::Double)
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

/// `None` for a field that can hold nothing.
fn new_field(path: &str, name: &str, wire: &Wire) -> Result<Option<Field>, DecodeError> {
    Ok(type_of(path, wire)?.map(|ty| named(path, Field::new(name, ty, true))))
}

fn named(path: &str, field: Field) -> Field {
    Field { type_name: matches!(field.ty, Type::Record(_)).then(|| path.into()), ..field }
}

fn type_of(path: &str, wire: &Wire) -> Result<Option<Type>, DecodeError> {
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
        Wire::Int(Meaning::Date) => Type::Date,
        Wire::Int(Meaning::Time(unit)) | Wire::Long(Meaning::Time(unit)) if *unit != TimeUnit::Nanos => {
            Type::Time(*unit)
        }
        // Only the latest Hudi reads a local timestamp, so one without a zone is taken as UTC.
        Wire::Long(Meaning::Timestamp { unit, .. }) | Wire::Text(Meaning::Timestamp { unit, .. }) => {
            Type::Timestamp { unit: *unit, local: false }
        }
        Wire::Int(_) => Type::Int,
        Wire::Long(_) => Type::Long,
        Wire::Bytes(Meaning::Decimal { precision, scale }) | Wire::Fixed(.., Meaning::Decimal { precision, scale }) => {
            let scale = u8::try_from(*scale).ok().filter(|scale| scale <= precision);
            scale.map_or(Type::String, |scale| Type::Decimal { precision: *precision, scale })
        }
        Wire::Text(_) | Wire::Enum(..) | Wire::VariableDecimal | Wire::Fixed(.., Meaning::Uuid) => Type::String,
        Wire::Bytes(_) | Wire::Fixed(..) => Type::Bytes,
        Wire::List(element) => return Ok(contents("element", element)?.map(Type::List)),
        Wire::Map(value) => return Ok(contents("value", value)?.map(Type::Map)),
        Wire::Record(_, offered) => {
            return Ok(Some(merge_at(path, &[], offered, &|_| true)?).filter(|it| !it.is_empty()).map(Type::Record));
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

/// `known`, with the properties of a JSON Schema that it lacks. Those of no plain type are left to be unknown fields.
pub fn merge_json_schema(known: &[Field], schema: &Value, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Field> {
    merge_properties(GENERATED_NAMESPACE, known, schema, is_wanted)
}

fn merge_properties(path: &str, known: &[Field], schema: &Value, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Field> {
    let mut fields = known.to_vec();
    let is_name = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    let (properties, mut names) = (schema["properties"].as_object(), Names::new(known, &[]));
    let matches: Vec<Match> = properties.into_iter().flatten().map(|(name, _)| names.find(name)).collect();
    for ((name, property), found) in properties.into_iter().flatten().zip(&matches) {
        let path = format!("{path}.{name}");
        match column_among(*found, &matches).map(|place| &mut fields[place]) {
            _ if !is_wanted(name) => {}
            None if !is_name(name) => {}
            Some(Field { ty: Type::Record(nested), .. }) => {
                *nested = merge_properties(&path, nested, property, &|_| true)
            }
            Some(_) => {}
            None => fields.extend(json_field(&path, name, property)),
        }
    }
    fields
}

fn json_field(path: &str, name: &str, schema: &Value) -> Option<Field> {
    let sole = |choices: &Value| {
        let mut present = choices.as_array()?.iter().filter(|it| *it != "null" && it["type"] != "null");
        present.next().filter(|_| present.next().is_none()).cloned()
    };
    if let Some(only) = sole(&schema["oneOf"]).or_else(|| sole(&schema["anyOf"])) {
        return json_field(path, name, &only);
    }
    let kind = sole(&schema["type"]).unwrap_or_else(|| schema["type"].clone());
    let ty = match (kind.as_str().filter(|_| path.matches('.').count() < MAX_DEPTH)?, schema["format"].as_str()) {
        ("string", Some("date-time")) => Type::Timestamp { unit: TimeUnit::Micros, local: false },
        ("string", Some("date")) => Type::Date,
        ("string", _) => Type::String,
        ("integer", _) => Type::Long,
        ("number", _) => Type::Double,
        ("boolean", _) => Type::Boolean,
        ("array", _) => Type::List(Box::new(json_field(&format!("{path}.element"), "element", &schema["items"])?)),
        ("object", _) => {
            Type::Record(Some(merge_properties(path, &[], schema, &|_| true)).filter(|it| !it.is_empty())?)
        }
        _ => return None,
    };
    Some(named(path, Field::new(name, ty, true)))
}
