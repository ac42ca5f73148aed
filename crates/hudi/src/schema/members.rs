//! Tells the named members of a union apart. Two records may have the same fields, so only their names can.

use super::Field;

/// A record that comes from a producer's schema, and is not in a union, is named by its path under this.
pub const GENERATED_NAMESPACE: &str = "tributary.record";

/// The place of the member that has the type `name`: by its full name, else by an alias of either side, else by its
/// name without the namespace. `None` if there is no such member, or more than one.
pub fn member_named<'a>(
    members: impl Iterator<Item = &'a Field> + Clone,
    name: &str,
    aliases: &[String],
) -> Option<usize> {
    let only = |matches: &dyn Fn(&str, &Field) -> bool| {
        let is_match =
            |(_, member): &(usize, &Field)| member.type_name.as_ref().is_some_and(|own| matches(own, member));
        let mut places = members.clone().enumerate().filter(is_match).map(|(place, _)| place);
        places.next().filter(|_| places.next().is_none())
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

/// A type gets underscores when it is written out, if it has come to differ from another use of its name.
fn without_suffix(name: &str) -> &str {
    name.trim_end_matches('_')
}

fn unqualified(name: &str) -> &str {
    without_suffix(name.rsplit_once('.').map_or(name, |(_, name)| name))
}

impl Field {
    /// Whether its type's name says nothing about the producer's. The first release named a union's members so.
    pub fn has_generated_type_name(&self) -> bool {
        self.type_name.as_ref().is_some_and(|name| name.starts_with(GENERATED_NAMESPACE))
    }
}
