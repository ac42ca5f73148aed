//! Binds the branches of a producer's union to the members of a union's column. The branch's type decides, never its
//! value.
//!
//! Schema evolution and the Avro reader both ask [`member_for`], so a value lands in the member that was made for it.

use std::sync::Arc;

use tributary_hudi::schema::{Field, TimeUnit, Type, member_named, only_member};

use super::wire::{LogicalType, Wire};

/// Returns the index of the member that takes `branch`, or `None` if the column has no such member yet.
pub(crate) fn member_for<'a>(branch: &Wire, members: impl Iterator<Item = &'a Field> + Clone) -> Option<usize> {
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
    use LogicalType::{Date, Decimal, Plain, Time, Timestamp};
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
        | (Wire::Text(_) | Wire::Enum(..) | Wire::Fixed(.., LogicalType::Uuid), Type::String | Type::Uuid)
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
        (Wire::Int(LogicalType::Plain), Type::Long)
            | (Wire::Float, Type::Double)
            | (Wire::Text(_) | Wire::VariableDecimal, Type::String)
            | (Wire::Bytes(LogicalType::Decimal { .. }) | Wire::Fixed(.., LogicalType::Decimal { .. }), Type::String)
    )
}

/// Tells whether a value of one branch could pass for one of the other, if they were stored in one place.
fn look_alike(one: &Wire, other: &Wire) -> bool {
    match (one, other) {
        (Wire::Record(..), Wire::Record(..)) => true,
        (Wire::Enum(_, symbols), Wire::Enum(_, others)) => symbols.iter().any(|symbol| others.contains(symbol)),
        (Wire::Fixed(_, size, _), Wire::Fixed(_, other, _)) => size == other,
        (Wire::Int(logical) | Wire::Long(logical), Wire::Int(other) | Wire::Long(other)) => {
            std::mem::discriminant(logical) != std::mem::discriminant(other)
        }
        _ => false,
    }
}

fn look_alikes<'a>(branch: &'a Wire, branches: &'a [&Wire]) -> impl Iterator<Item = &'a Wire> {
    branches.iter().copied().filter(move |other| !std::ptr::eq(*other, branch) && look_alike(branch, other))
}

/// Tells whether two of the `branches` could not be told apart, if one column stored both.
pub(crate) fn has_look_alikes(branches: &[&Wire]) -> bool {
    branches.iter().any(|branch| look_alikes(branch, branches).next().is_some())
}

/// Returns the member that takes `branch`, unless that member also takes a look-alike among the other `branches`.
pub(crate) fn own_member(branch: &Wire, branches: &[&Wire], members: &[Field]) -> Option<usize> {
    let index = member_for(branch, members.iter())?;
    let is_own = branch.name().is_some_and(|name| name.own == members[index].union_tag())
        || look_alikes(branch, branches).all(|other| member_for(other, members.iter()) != Some(index));
    is_own.then_some(index)
}

/// The first release kept no names for the records in a union, and made its members in the order of the branches. Such
/// a member takes the name of the first branch that has its fields, or else of one that only it can be a version of.
pub(crate) fn name_generated_member(members: &mut [Field], branch: &Wire) {
    let (Some(name), Wire::Record(_, offered)) = (branch.name(), branch) else { return };
    if member_for(branch, members.iter()).is_some() {
        return;
    }
    let mut same = Vec::new();
    let mut related = Vec::new();
    for (index, member) in members.iter().enumerate().filter(|(_, member)| member.has_generated_type_name()) {
        let Type::Record(fields) = &member.ty else { continue };
        let shared = fields.iter().filter(|field| branch.field(&field.name).is_some()).count();
        match (shared == fields.len(), shared == offered.len()) {
            (true, true) => same.push(index),
            (true, false) | (false, true) => related.push(index),
            (false, false) => {}
        }
    }
    if let ([index, ..], _) | ([], [index]) = (&same[..], &related[..]) {
        members[*index].type_name = Some(name.own.as_str().into());
    }
}

/// Tells cheaply that two branches are sure to have the same member. A named type is known by its allocation.
#[inline]
pub(crate) fn is_same_branch(one: &Wire, other: &Wire) -> bool {
    match (one, other) {
        (Wire::Record(one, _), Wire::Record(other, _))
        | (Wire::Enum(one, _), Wire::Enum(other, _))
        | (Wire::Fixed(one, ..), Wire::Fixed(other, ..)) => Arc::ptr_eq(one, other),
        (Wire::List(_), Wire::List(_)) | (Wire::Map(_), Wire::Map(_)) => true,
        _ => one == other,
    }
}
