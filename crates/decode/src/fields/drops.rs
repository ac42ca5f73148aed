//! The fields that a writer's `transform.drop` leaves out, at any depth.

use serde_json::Value;

use super::names::is_same_name;
use crate::schema::wire::{Name, Wire, WireField};

/// What is dropped within one record: paths of field names. Lists and unions add nothing to a path.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Drops(Vec<Vec<String>>);

pub(crate) enum Dropped {
    Whole,
    /// Only these parts of it, which may be none.
    Within(Drops),
}

impl Drops {
    pub(crate) fn new(paths: impl IntoIterator<Item = Vec<String>>) -> Self {
        let mut paths: Vec<_> = paths.into_iter().filter(|path| !path.is_empty()).collect();
        paths.sort_unstable();
        paths.dedup();
        Self(paths)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn paths(&self) -> &[Vec<String>] {
        &self.0
    }

    /// Lists the names of the record's own fields that are dropped whole.
    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|path| path.len() == 1).flatten()
    }

    /// Returns what becomes of the field `name`. A path that has the exact name of another field of the record means
    /// only that other field, so `is_field` tells which names the record has.
    pub(crate) fn of_field(&self, name: &str, aliases: &[String], is_field: impl Fn(&str) -> bool) -> Dropped {
        let mut within = Vec::new();
        for path in &self.0 {
            let (first, rest) = (&path[0], &path[1..]);
            let is_meant =
                first == name || ((aliases.contains(first) || is_same_name(first, name)) && !is_field(first));
            if is_meant && rest.is_empty() {
                return Dropped::Whole;
            } else if is_meant {
                within.push(rest.to_vec());
            }
        }
        Dropped::Within(Self::new(within))
    }

    /// Does as [`Self::of_field`] does, for a field of a producer's record.
    fn of_wire_field(&self, name: &Name, record: &Wire) -> Dropped {
        self.of_field(&name.own, &name.aliases, |other| record.field(other).is_some())
    }

    /// Returns what is dropped inside the value at `path`.
    pub(crate) fn below(&self, path: &[String]) -> Self {
        let starts_there =
            |dropped: &&Vec<String>| dropped.iter().zip(path).all(|(one, other)| is_same_name(one, other));
        Self::new(self.0.iter().filter(starts_there).filter_map(|dropped| Some(dropped.get(path.len()..)?.to_vec())))
    }

    /// Adds the names that a producer's fields have now, where a path means one by its alias.
    pub(crate) fn with_aliases_in(&self, wire: &Wire) -> Self {
        if self.is_empty() {
            return Self::default();
        }
        let mut paths = self.0.clone();
        for branch in wire.branches() {
            if let Wire::List(inner) | Wire::Map(inner) = branch {
                paths.extend(self.with_aliases_in(inner).0);
            }
            for WireField { name, wire, .. } in branch.fields() {
                let within = match self.of_wire_field(name, branch) {
                    Dropped::Whole => vec![Vec::new()],
                    Dropped::Within(drops) => drops.with_aliases_in(wire).0,
                };
                paths.extend(within.into_iter().map(|rest| [vec![name.own.clone()], rest].concat()));
            }
        }
        Self::new(paths)
    }

    /// Returns a producer's schema without the dropped fields. It says which columns are needed, and cannot read a
    /// message.
    pub(crate) fn removed_from(&self, wire: &Wire) -> Wire {
        match wire {
            _ if self.is_empty() => wire.clone(),
            Wire::List(element) => Wire::List(self.removed_from(element).into()),
            Wire::Map(value) => Wire::Map(self.removed_from(value).into()),
            Wire::Union(members) => Wire::Union(members.iter().map(|member| self.removed_from(member)).collect()),
            Wire::Record(name, fields) => {
                let kept = fields.iter().filter_map(|field| match self.of_wire_field(&field.name, wire) {
                    Dropped::Whole => None,
                    Dropped::Within(drops) => Some(WireField::new(field.name.clone(), drops.removed_from(&field.wire))),
                });
                Wire::Record(name.clone(), kept.collect())
            }
            _ => wire.clone(),
        }
    }

    /// Takes the dropped fields out of a JSON Schema.
    pub(crate) fn remove_from_json_schema(&self, schema: &mut Value) {
        if self.is_empty() {
            return;
        }
        let Some(keywords) = schema.as_object_mut() else { return };
        for (keyword, value) in keywords {
            match (keyword.as_str(), value) {
                ("items", items) => self.remove_from_json_schema(items),
                ("oneOf" | "anyOf", Value::Array(choices)) => {
                    choices.iter_mut().for_each(|choice| self.remove_from_json_schema(choice));
                }
                ("properties", Value::Object(properties)) => {
                    let names: Vec<String> = properties.keys().cloned().collect();
                    properties.retain(|name, property| {
                        let dropped = self.of_field(name, &[], |other| names.iter().any(|name| name == other));
                        let Dropped::Within(drops) = dropped else { return false };
                        drops.remove_from_json_schema(property);
                        true
                    });
                }
                _ => {}
            }
        }
    }
}
