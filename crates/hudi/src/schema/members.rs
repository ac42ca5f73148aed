//! Tells the named members of a union apart. Two records may have the same fields, so only their names can.

use super::{Field, Type};

/// Returns the index of the member that has the type `name`: by its full name, else by an alias of either side, else by
/// its name without the namespace. There is none if no member matches, or more than one.
pub fn member_named<'a>(
    members: impl Iterator<Item = &'a Field> + Clone,
    name: &str,
    aliases: &[String],
) -> Option<usize> {
    let only = |matches: &dyn Fn(&str, &Field) -> bool| {
        only_member(members.clone(), |member| member.type_name.as_ref().is_some_and(|own| matches(own, member)))
    };
    let is_alias = |own: &str, member: &Field| {
        aliases.iter().any(|alias| unqualified(alias) == unqualified(own))
            || member.type_aliases.iter().any(|alias| unqualified(alias) == unqualified(name))
    };
    only(&|own, _| own == name)
        .or_else(|| only(&|own, _| without_suffix(own) == without_suffix(name)))
        .or_else(|| only(&is_alias))
        .or_else(|| only(&|own, member| !member.has_generated_type_name() && unqualified(own) == unqualified(name)))
}

/// Returns the index of the member that matches, if exactly one does.
pub fn only_member<'a>(members: impl Iterator<Item = &'a Field>, matches: impl Fn(&Field) -> bool) -> Option<usize> {
    let mut matching = members.enumerate().filter(|(_, member)| matches(member));
    match (matching.next(), matching.next()) {
        (Some((index, _)), None) => Some(index),
        _ => None,
    }
}

/// Returns the index of the `current` member that the `proposed` member at `position` is a version of.
pub(super) fn earlier_version(current: &[Field], proposed: &[Field], position: usize) -> Option<usize> {
    let member = &proposed[position];
    let tag = member.union_tag();
    if let Some(index) = current.iter().position(|known| known.union_tag() == tag) {
        return Some(index);
    }
    let is_free = |index: usize| proposed.iter().all(|other| other.union_tag() != current[index].union_tag());
    if let Some(index) = member_named(current.iter(), tag, &member.type_aliases)
        && is_free(index)
    {
        return Some(index);
    }
    // A generated name says nothing, so such a member is known by its position alone.
    let is_unnamed = current.get(position).is_some_and(Field::has_generated_type_name);
    if is_unnamed && matches!(member.ty, Type::Record(_)) && is_free(position) {
        return Some(position);
    }
    let is_wider =
        |known: &Field| matches!((&known.ty, &member.ty), (Type::Long, Type::Int) | (Type::Double, Type::Float));
    current.iter().position(is_wider)
}

/// Drops the underscores that a type gets when it is written out, if it has come to differ from another use of its
/// name.
fn without_suffix(name: &str) -> &str {
    name.trim_end_matches('_')
}

/// Drops a name's namespace, and its underscores at the end.
fn unqualified(name: &str) -> &str {
    without_suffix(name.rsplit_once('.').map_or(name, |(_, name)| name))
}
