//! What the table's schema must become to hold a producer's records. New fields are always nullable.

use serde_json::Value;
use tributary_hudi::schema::{DELETE_MARKER, Field, META_COLUMNS, TimeUnit, Type};

use super::DecodeError;
use super::wire::{MAX_DEPTH, Meaning, Wire};

/// `known`, with what `offered` adds or widens. `is_wanted` picks the fields of `offered` that become columns.
pub(crate) fn merge(
    known: &[Field],
    offered: &[(String, Wire)],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Field>, DecodeError> {
    merge_at("tributary.record", known, offered, is_wanted)
}

fn merge_at(
    path: &str,
    known: &[Field],
    offered: &[(String, Wire)],
    is_wanted: &dyn Fn(&str) -> bool,
) -> Result<Vec<Field>, DecodeError> {
    let mut fields = known.to_vec();
    for (name, wire) in offered.iter().filter(|(name, _)| is_wanted(name) && !META_COLUMNS.contains(&name.as_str())) {
        let path = format!("{path}.{name}");
        match fields.iter_mut().find(|field| field.name == *name) {
            Some(field) => field.ty = widened(&path, wire, &field.ty).map_err(|error| error.under(name))?,
            None if name == DELETE_MARKER => {}
            None => fields.extend(new_field(&path, name, wire).map_err(|error| error.under(name))?),
        }
    }
    Ok(fields)
}

fn widened(path: &str, wire: &Wire, known: &Type) -> Result<Type, DecodeError> {
    let inner =
        |wire: &Wire, field: &Field| Ok(Box::new(Field { ty: widened(path, wire, &field.ty)?, ..field.clone() }));
    Ok(match (wire.present(), known) {
        (Wire::Union(members), _) => members.iter().try_fold(known.clone(), |ty, member| widened(path, member, &ty))?,
        (Wire::Record(offered), Type::Record(fields)) => Type::Record(merge_at(path, fields, offered, &|_| true)?),
        (Wire::List(wire), Type::List(field)) => Type::List(inner(wire, field)?),
        (Wire::Map(wire), Type::Map(field)) => Type::Map(inner(wire, field)?),
        (Wire::Enum(offered), Type::Enum(symbols)) => {
            Type::Enum(symbols.iter().chain(offered.iter().filter(|it| !symbols.contains(it))).cloned().collect())
        }
        (Wire::Long(Meaning::Plain), Type::Int) => Type::Long,
        (Wire::Double, Type::Float) => Type::Double,
        (Wire::Unsupported(why), _) => return Err(DecodeError::new(format!("it {why}"))),
        (wire, Type::Union(members)) if members.iter().any(|member| fits(wire, &member.ty, false)) => known.clone(),
        (wire, _) if *wire == Wire::Null || fits(wire, known, false) => known.clone(),
        (wire, _) => {
            let offered = type_of(path, wire)?.map_or("empty".into(), |ty| ty.to_string());
            return Err(DecodeError::new(format!("it is {known} in the table, and cannot become {offered}")));
        }
    })
}

/// Whether a column of type `ty` reads such values: as its very own type, or at all.
pub(super) fn fits(wire: &Wire, ty: &Type, exactly: bool) -> bool {
    use Meaning::{Date, Decimal, Plain, Time, Timestamp, Uuid};
    match (wire, ty) {
        (Wire::Record(offered), Type::Record(fields)) => {
            !exactly || offered.iter().all(|(name, _)| fields.iter().any(|field| field.name == *name))
        }
        (Wire::List(_), Type::List(_)) | (Wire::Map(_), Type::Map(_)) | (Wire::Enum(_), Type::Enum(_)) => true,
        (Wire::Fixed(size, Plain), Type::Fixed(known)) => size == known,
        _ if type_of("", wire).is_ok_and(|own| own.as_ref() == Some(ty)) => true,
        _ if exactly => false,
        (Wire::Int(_) | Wire::Long(_), Type::Int | Type::Long | Type::Decimal { .. })
        | (Wire::Int(Plain | Date), Type::Date)
        | (Wire::Int(Plain), Type::Double)
        | (Wire::Int(Plain | Time(_)) | Wire::Long(Plain | Time(_)), Type::Time(_))
        | (Wire::Long(Plain | Timestamp(_)), Type::Timestamp { .. })
        | (Wire::Float | Wire::Double, Type::Double | Type::Decimal { .. })
        | (Wire::Text(_) | Wire::Enum(_), Type::String | Type::Uuid | Type::Enum(_) | Type::Bytes)
        | (Wire::Text(_), Type::Decimal { .. } | Type::Date | Type::Time(_) | Type::Timestamp { .. })
        | (Wire::Bytes(Plain), Type::Fixed(_))
        | (Wire::Fixed(_, Uuid), Type::Uuid) => true,
        (Wire::Bytes(Decimal { .. }) | Wire::Fixed(_, Decimal { .. }) | Wire::VariableDecimal, ty) => {
            matches!(ty, Type::Decimal { .. } | Type::String | Type::Long | Type::Double)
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
        Wire::Long(Meaning::Timestamp(unit)) | Wire::Text(Meaning::Timestamp(unit)) => {
            Type::Timestamp { unit: *unit, local: false }
        }
        Wire::Int(_) => Type::Int,
        Wire::Long(_) => Type::Long,
        Wire::Bytes(Meaning::Decimal { precision, scale }) | Wire::Fixed(_, Meaning::Decimal { precision, scale }) => {
            let scale = u8::try_from(*scale).ok().filter(|scale| scale <= precision);
            scale.map_or(Type::String, |scale| Type::Decimal { precision: *precision, scale })
        }
        Wire::Text(_) | Wire::Enum(_) | Wire::VariableDecimal | Wire::Fixed(_, Meaning::Uuid) => Type::String,
        Wire::Bytes(_) | Wire::Fixed(..) => Type::Bytes,
        Wire::List(element) => return Ok(contents("element", element)?.map(Type::List)),
        Wire::Map(value) => return Ok(contents("value", value)?.map(Type::Map)),
        Wire::Record(offered) => {
            return Ok(Some(merge_at(path, &[], offered, &|_| true)?).filter(|it| !it.is_empty()).map(Type::Record));
        }
        Wire::Union(offered) => {
            let mut members: Vec<Field> = Vec::new();
            for wire in offered.iter() {
                let name = format!("member{}", members.len());
                let member = new_field(&format!("{path}.{name}"), &name, wire)?;
                // An enum beside a string, or the two units of a Protobuf timestamp, share one member.
                members.extend(member.filter(|new| members.iter().all(|known| known.union_tag() != new.union_tag())));
            }
            if members.len() < 2 {
                return Ok(members.pop().map(|only| only.ty));
            }
            Type::Union(members)
        }
    }))
}

/// `known`, with the properties of a JSON Schema that it lacks. Those of no plain type are left to be unknown fields.
pub(crate) fn merge_json_schema(known: &[Field], schema: &Value, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Field> {
    merge_properties("tributary.record", known, schema, is_wanted)
}

fn merge_properties(path: &str, known: &[Field], schema: &Value, is_wanted: &dyn Fn(&str) -> bool) -> Vec<Field> {
    let mut fields = known.to_vec();
    let is_name = |name: &str| {
        name.starts_with(|it: char| it.is_ascii_alphabetic())
            && name.chars().all(|it| it.is_ascii_alphanumeric() || it == '_')
    };
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        match fields.iter_mut().find(|field| field.name == *name) {
            _ if !is_wanted(name) || !is_name(name) => {}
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
