//! Which member of a union's column takes a branch of a producer's schema. The branch's type decides, never its value.

use tributary_hudi::schema::{Field, TimeUnit, Type, member_named, only_member};

use super::wire::{Meaning, Wire};

/// `None` if the column has no member for the branch yet.
pub(super) fn member_for<'a>(branch: &Wire, members: impl Iterator<Item = &'a Field> + Clone) -> Option<usize> {
    let name = branch.name();
    let by_name = name.and_then(|name| member_named(members.clone(), &name.own, &name.aliases));
    // A type of another name is another type, however much it looks alike.
    let is_open =
        |member: &Field| name.is_none() || member.type_name.is_none() || matches!(member.ty, Type::Decimal { .. });
    let only =
        |takes: fn(&Wire, &Type) -> bool| only_member(members.clone(), |it| is_open(it) && takes(branch, &it.ty));
    by_name.or_else(|| only(is_same_kind)).or_else(|| only(is_promoted))
}

fn is_same_kind(branch: &Wire, member: &Type) -> bool {
    use Meaning::{Date, Decimal, Plain, Time, Timestamp};
    match (branch, member) {
        (Wire::Text(Timestamp { .. }), _) => matches!(member, Type::Timestamp { .. }),
        (Wire::Bytes(Decimal { .. }) | Wire::Fixed(.., Decimal { .. }) | Wire::VariableDecimal, _) => {
            matches!(member, Type::Decimal { .. })
        }
        (Wire::Boolean, Type::Boolean)
        | (Wire::Int(_), Type::Int)
        | (Wire::Int(Plain | Date), Type::Date)
        | (Wire::Int(Plain | Time(_)), Type::Time(TimeUnit::Millis))
        | (Wire::Long(_), Type::Long)
        | (Wire::Long(Plain | Time(_)), Type::Time(TimeUnit::Micros))
        | (Wire::Long(Plain | Timestamp { .. }), Type::Timestamp { .. })
        | (Wire::Float, Type::Float)
        | (Wire::Double, Type::Double)
        | (Wire::Text(_) | Wire::Enum(..) | Wire::Fixed(.., Meaning::Uuid), Type::String | Type::Uuid)
        | (Wire::Bytes(_) | Wire::Fixed(.., Plain), Type::Bytes)
        | (Wire::List(_), Type::List(_))
        | (Wire::Map(_), Type::Map(_))
        | (Wire::Record(..), Type::Record(_)) => true,
        _ => false,
    }
}

fn is_promoted(branch: &Wire, member: &Type) -> bool {
    matches!(
        (branch, member),
        (Wire::Int(Meaning::Plain), Type::Long)
            | (Wire::Float, Type::Double)
            | (Wire::Text(_) | Wire::VariableDecimal, Type::String)
            | (Wire::Bytes(Meaning::Decimal { .. }) | Wire::Fixed(.., Meaning::Decimal { .. }), Type::String)
    )
}

/// Whether a value of one branch could pass for one of the other, if they were stored in one place.
pub(super) fn look_alike(one: &Wire, other: &Wire) -> bool {
    match (one, other) {
        (Wire::Record(..), Wire::Record(..)) => true,
        (Wire::Enum(_, symbols), Wire::Enum(_, others)) => symbols.iter().any(|symbol| others.contains(symbol)),
        (Wire::Fixed(_, size, _), Wire::Fixed(_, other, _)) => size == other,
        (Wire::Int(meaning) | Wire::Long(meaning), Wire::Int(other) | Wire::Long(other)) => {
            std::mem::discriminant(meaning) != std::mem::discriminant(other)
        }
        _ => false,
    }
}
