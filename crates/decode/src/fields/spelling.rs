//! The names that new columns get.

use std::collections::BTreeSet;
use std::fmt::Write;

use tributary_hudi::schema::{Field, Type};

use super::names::is_same_name;
use crate::error::DecodeError;

/// Hudi keeps the top-level names that start so for itself.
const RESERVED: &str = "_hoodie_";

/// Returns a field with a name that Avro allows, and that none of its `siblings` has in any case. If that is not the
/// producer's `name`, that stays as an alias. It never takes the name of another of the record's `offered` fields.
pub(crate) fn new_column(name: &str, ty: Type, siblings: &[Field], offered: &[&str]) -> Result<Field, DecodeError> {
    if let Some(column) = siblings.iter().find(|sibling| sibling.aliases.iter().any(|alias| alias == name)) {
        return Err(DecodeError::new(format!(
            "its column is {0}, and the record has a field {0} too: leave one out, or rename it in a transform",
            column.name
        )));
    }
    let spelled = avro_spelling(name);
    let is_taken = |unique: &str| {
        siblings.iter().any(|sibling| sibling.name.eq_ignore_ascii_case(unique))
            || (unique != name && offered.contains(&unique))
    };
    let mut unique = spelled.clone();
    let mut number = 1;
    while is_taken(&unique) {
        number += 1;
        unique = format!("{spelled}_{number}");
    }
    let aliases = if unique == name { Vec::new() } else { vec![name.to_owned()] };
    Ok(Field { aliases, ..Field::new(&unique, ty, true) })
}

fn avro_spelling(name: &str) -> String {
    let mut spelled = String::new();
    for character in name.chars() {
        if character.is_ascii_alphanumeric() {
            spelled.push(character);
        } else if character.is_ascii() {
            spelled.push('_');
        } else {
            _ = write!(spelled, "_x{:X}", u32::from(character));
        }
    }
    let starts_well = spelled.starts_with(|first: char| !first.is_ascii_digit());
    if starts_well && !spelled.to_ascii_lowercase().starts_with(RESERVED) { spelled } else { format!("_{spelled}") }
}

/// Gives each field the one of `spellings` that means it, at any depth, so that a spec or a query finds it by that name.
pub(crate) fn respell(fields: &mut [Field], spellings: &[String]) {
    for index in 0..fields.len() {
        let field = &fields[index];
        let means_it = |spelling: &&String| {
            let is_free = fields.iter().all(|other| other.name != **spelling);
            is_free && (is_same_name(spelling, &field.name) || field.aliases.contains(spelling))
        };
        if let Some(spelling) = spellings.iter().find(means_it).filter(|_| !spellings.contains(&field.name)) {
            let field = &mut fields[index];
            let earlier = std::mem::replace(&mut field.name, spelling.clone());
            field.aliases.retain(|alias| alias != spelling);
            field.aliases.push(earlier);
        }
        respell_within(&mut fields[index].ty, spellings);
    }
}

/// Makes one field of those that have this `name` or one of its `other_names`, which all fill it from then on.
pub(crate) fn unite(fields: &mut Vec<Field>, name: &str, other_names: &[String]) {
    let is_meant = |field: &mut Field| {
        let mut spellings = field.aliases.iter().chain([&field.name]);
        field.name == name || spellings.any(|spelling| other_names.iter().any(|other| is_same_name(other, spelling)))
    };
    let mut meant: Vec<Field> = fields.extract_if(.., is_meant).collect();
    meant.sort_by_key(|field| field.name != name);
    let Some(first) = meant.first() else { return };
    let spellings = meant.iter().flat_map(|field| field.aliases.iter().chain([&field.name])).chain(other_names);
    let aliases: BTreeSet<&String> = spellings.filter(|spelling| *spelling != name).collect();
    fields.push(Field { name: name.to_owned(), aliases: aliases.into_iter().cloned().collect(), ..first.clone() });
}

fn respell_within(ty: &mut Type, spellings: &[String]) {
    match ty {
        Type::Record(fields) => respell(fields, spellings),
        Type::List(inner) | Type::Map(inner) => respell_within(&mut inner.ty, spellings),
        _ => {}
    }
}
