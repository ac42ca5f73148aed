//! Decides which schema changes keep every stored value.

use std::collections::{HashMap, HashSet};

use super::members::earlier_version;
use super::types::Stored;
use super::{Field, Type, child_path, field_error};
use crate::Result;

fn by_name(fields: &[Field]) -> HashMap<&str, &Field> {
    fields.iter().map(|field| (field.name.as_str(), field)).collect()
}

/// Returns the `current` fields with what `proposed` adds or widens. `parent` is the path of their record.
pub(super) fn merge_fields(current: &[Field], proposed: &[Field], parent: &str) -> Result<Vec<Field>> {
    let mut unmatched = by_name(proposed);
    let renamed = new_names(current, proposed);
    let mut merged = Vec::new();
    for field in current {
        let path = child_path(parent, &field.name);
        merged.push(match unmatched.remove(field.name.as_str()) {
            Some(proposal) => merge(field, proposal, &path)?,
            None => match names_of(field).find_map(|name| unmatched.remove(renamed.get(name)?)) {
                Some(proposal) => merge(field, &under_stored_name(proposal, field), &path)?,
                None => field.clone(),
            },
        });
    }
    for added in proposed.iter().filter(|field| unmatched.contains_key(field.name.as_str())) {
        if !added.nullable {
            let path = child_path(parent, &added.name);
            return Err(field_error(&path, "is new, so it must be nullable: stored rows have no value for it"));
        }
        merged.push(added.clone());
    }
    Ok(merged)
}

fn names_of(field: &Field) -> impl Iterator<Item = &str> {
    [&field.name].into_iter().chain(&field.aliases).map(String::as_str)
}

/// Maps each name and alias of a field that the table lacks to that field's name. Avro declares a rename by an alias.
fn new_names<'a>(current: &[Field], proposed: &'a [Field]) -> HashMap<&'a str, &'a str> {
    let known = by_name(current);
    let new = proposed.iter().filter(|field| !known.contains_key(field.name.as_str()));
    new.flat_map(|field| names_of(field).map(|name| (name, field.name.as_str()))).collect()
}

/// Returns a renamed field under the name of its column, with its new name as an alias. Hudi's readers find a stored
/// column by its name, so that never changes.
fn under_stored_name(renamed: &Field, column: &Field) -> Field {
    let new_names = names_of(renamed).filter(|name| names_of(column).all(|known| known != *name));
    let aliases = column.aliases.iter().cloned().chain(new_names.map(str::to_owned)).collect();
    Field { name: column.name.clone(), aliases, ..renamed.clone() }
}

/// Returns the `current` field with what `proposed` adds or widens, or says why it cannot change so.
fn merge(current: &Field, proposed: &Field, path: &str) -> Result<Field> {
    let ty = match (&current.ty, &proposed.ty) {
        (Type::Record(ours), Type::Record(theirs)) => Type::Record(merge_fields(ours, theirs, path)?),
        (Type::Union(ours), Type::Union(theirs)) => Type::Union(merge_members(ours, theirs, path)?),
        (Type::List(ours), Type::List(theirs)) => Type::List(Box::new(merge(ours, theirs, path)?)),
        (Type::Map(ours), Type::Map(theirs)) => Type::Map(Box::new(merge(ours, theirs, path)?)),
        (Type::Enum(ours), Type::Enum(theirs)) => {
            let mut seen = HashSet::new();
            Type::Enum(ours.iter().chain(theirs.iter()).filter(|symbol| seen.insert(*symbol)).cloned().collect())
        }
        (ours, theirs) if ours == theirs || theirs.widens_to(ours) => ours.clone(),
        (ours, theirs) if ours.widens_to(theirs) => theirs.clone(),
        (ours, theirs) => return Err(field_error(path, format!("cannot change from {ours} to {theirs}"))),
    };
    let default = proposed.default.clone().or_else(|| current.default.clone());
    let given_or_kept = |given: &Vec<String>, kept: &Vec<String>| if given.is_empty() { kept } else { given }.clone();
    let aliases = given_or_kept(&proposed.aliases, &current.aliases);
    let type_aliases = given_or_kept(&proposed.type_aliases, &current.type_aliases);
    let type_name = current.type_name.clone().filter(|_| !matches!(ty, Type::String | Type::Bytes));
    let nullable = current.nullable || proposed.nullable;
    Ok(Field { name: current.name.clone(), ty, nullable, default, aliases, type_name, type_aliases })
}

/// Merges the members of a union. A stored member keeps its position whatever the order of `proposed`, and new members
/// follow.
fn merge_members(current: &[Field], proposed: &[Field], path: &str) -> Result<Vec<Field>> {
    let mut merged = current.to_vec();
    for (position, member) in proposed.iter().enumerate() {
        let Some(index) = earlier_version(current, proposed, position) else {
            merged.push(Field { name: format!("member{}", merged.len()), ..member.clone() });
            continue;
        };
        merged[index] = merge(&merged[index], member, &child_path(path, &current[index].name))?;
        if merged[index].has_generated_type_name() {
            merged[index].type_name.clone_from(&member.type_name);
        }
    }
    Ok(merged)
}

/// Fails unless rows that were written with the `stored` fields fit in `ours`.
pub(super) fn cover_fields(ours: &[Field], stored: &[Field], parent: &str) -> Result<()> {
    let mut unmatched = by_name(ours);
    for theirs in stored {
        let path = child_path(parent, &theirs.name);
        match unmatched.remove(theirs.name.as_str()) {
            Some(field) => cover(field, theirs, &path)?,
            None => return Err(field_error(&path, "is in the table, but not in the schema")),
        }
    }
    match ours.iter().find(|field| !field.nullable && unmatched.contains_key(field.name.as_str())) {
        Some(field) => Err(field_error(&child_path(parent, &field.name), "is required, but is not in the table")),
        None => Ok(()),
    }
}

/// Fails unless values that were written as `stored` fit in `ours`.
fn cover(ours: &Field, stored: &Field, path: &str) -> Result<()> {
    if stored.nullable && !ours.nullable {
        return Err(field_error(path, "is nullable in the table, but required in the schema"));
    }
    match (ours.ty.stored(), stored.ty.stored()) {
        (Stored::Struct(ours), Stored::Struct(theirs)) => cover_fields(ours, theirs, path),
        (Stored::List(ours), Stored::List(theirs)) | (Stored::Map(ours), Stored::Map(theirs)) => {
            cover(ours, theirs, path)
        }
        _ if stored.ty.widens_to(&ours.ty) => Ok(()),
        (ours, theirs) if ours == theirs => Ok(()),
        _ => Err(field_error(path, format!("is {} in the table, but {} in the schema", stored.ty, ours.ty))),
    }
}

/// Returns `ours`, with the fields, nullability and wider types that another engine has given the stored schema.
pub(super) fn absorb_fields(ours: &[Field], stored: &[Field]) -> Vec<Field> {
    let mut unmatched = by_name(stored);
    let mut grown = Vec::new();
    for field in ours {
        grown.push(match unmatched.remove(field.name.as_str()) {
            Some(theirs) => absorb(field, theirs),
            None => field.clone(),
        });
    }
    for added in stored.iter().filter(|field| unmatched.contains_key(field.name.as_str())) {
        grown.push(Field { nullable: true, ..added.clone() });
    }
    grown
}

fn absorb(ours: &Field, stored: &Field) -> Field {
    let ty = match (&ours.ty, &stored.ty) {
        (Type::Record(ours), Type::Record(theirs)) => Type::Record(absorb_fields(ours, theirs)),
        (Type::List(ours), Type::List(theirs)) => Type::List(Box::new(absorb(ours, theirs))),
        (Type::Map(ours), Type::Map(theirs)) => Type::Map(Box::new(absorb(ours, theirs))),
        (ours, theirs) if ours.stored() != theirs.stored() && ours.widens_to(theirs) => theirs.clone(),
        _ => ours.ty.clone(),
    };
    Field { ty, nullable: ours.nullable || stored.nullable, ..ours.clone() }
}
