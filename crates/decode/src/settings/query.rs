//! What decoding must know of a writer's query. The `transform` crate reads all of this from the query's text.

use tributary_hudi::schema::Field;

use super::path::{Path, column_named};
use crate::fields::names::{has_same_letters, is_same_name};
use crate::schema::wire::{Wire, WireField};

/// A writer's `transform.sql`.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// The text, as the spec has it.
    pub sql: String,
    /// The fields of a record that it reads. No other is decoded.
    pub wanted: Wanted,
    /// Each name that it uses. A field goes by the query's spelling of its name.
    pub spellings: Vec<String>,
    /// The top-level fields that it names.
    pub fields: Vec<String>,
    /// What it reads beside the record's fields. Each has a column, under [`metadata_column`] of its index.
    pub metadata: Vec<Path>,
    /// The columns of the result that it names, as against those that a `*` brings.
    pub named_columns: Vec<String>,
    /// Each name that it defines, with the names in its definition.
    pub definitions: Vec<(String, Vec<String>)>,
    /// The top-level fields that a `*` excludes or replaces.
    pub withheld: Vec<String>,
    /// Whether a `*` brings further columns.
    pub has_wildcard: bool,
    /// The top-level fields that reach the result as they are. A dead letter may hold only those.
    pub shown: Vec<String>,
    /// Whether a record may become several rows.
    pub unnests: bool,
    /// Those of its `fields` that the table's schema knows under several names.
    pub renamed: Vec<Renamed>,
}

/// A field that has been renamed, so that some records have it under another name than the query's.
#[derive(Clone, Debug)]
pub struct Renamed {
    pub(crate) name: String,
    pub(crate) other_names: Vec<String>,
}

impl Query {
    /// Returns it for a table of these columns. A name of a column's, or one of its aliases, then reads them all.
    pub(crate) fn for_columns(&self, columns: &[Field]) -> Self {
        let mut bound = Self { renamed: Vec::new(), ..self.clone() };
        for name in &self.fields {
            let Some(column) = column_named(name, columns) else { continue };
            let is_other = |other: &&String| !self.fields.iter().any(|named| has_same_letters(named, other));
            let other_names: Vec<String> =
                column.aliases.iter().chain([&column.name]).filter(is_other).cloned().collect();
            if let (Some(within), Wanted::Fields(wanted)) = (self.wanted.within(name), &mut bound.wanted) {
                wanted.extend(other_names.iter().map(|other| (other.clone(), within.clone())));
            }
            bound.renamed.extend((!other_names.is_empty()).then(|| Renamed { name: name.clone(), other_names }));
        }
        bound
    }
}

/// Returns the name of the column for one of [`Query::metadata`]. It starts with a control character, as no name that a
/// person writes does.
pub fn metadata_column(index: usize) -> String {
    format!("\u{1}{index}")
}

/// The parts of a value that are read.
#[derive(Clone, Debug, Default)]
pub enum Wanted {
    /// The whole value is read.
    #[default]
    All,
    /// Only these fields of its records are read.
    Fields(Vec<(String, Wanted)>),
}

impl Wanted {
    /// Adds the value at `path`: the whole of it if `within` is [`Self::All`], and otherwise none of its fields.
    pub fn add(&mut self, path: &[String], within: Self) {
        let Self::Fields(fields) = self else { return };
        let Some((first, rest)) = path.split_first() else {
            if matches!(within, Self::All) {
                *self = within;
            }
            return;
        };
        let index = fields.iter().position(|(name, _)| name.eq_ignore_ascii_case(first)).unwrap_or_else(|| {
            fields.push((first.clone(), Self::Fields(Vec::new())));
            fields.len() - 1
        });
        fields[index].1.add(rest, within);
    }

    /// Returns a producer's schema without the fields that are not read. It cannot read a message.
    pub(crate) fn applied_to(&self, wire: &Wire) -> Wire {
        match wire {
            _ if matches!(self, Self::All) => wire.clone(),
            Wire::Union(members) => Wire::Union(members.iter().map(|member| self.applied_to(member)).collect()),
            Wire::Record(name, fields) => {
                let read = fields.iter().filter_map(|WireField { name, wire }| {
                    Some(WireField { name: name.clone(), wire: self.within(&name.own)?.applied_to(wire) })
                });
                Wire::Record(name.clone(), read.collect())
            }
            _ => wire.clone(),
        }
    }

    /// Cuts a dotted path after the first field that is read as a whole.
    pub(crate) fn named_part_of(&self, path: &str) -> String {
        let (mut wanted, mut named) = (self, Vec::new());
        for field in path.split('.') {
            named.push(field);
            match wanted.within(field) {
                Some(within @ Self::Fields(_)) => wanted = within,
                _ => break,
            }
        }
        named.join(".")
    }

    /// Returns what is read of the field of this name, unless nothing is.
    pub(crate) fn within(&self, field: &str) -> Option<&Self> {
        match self {
            Self::All => Some(self),
            Self::Fields(fields) => {
                let exact = fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(field));
                exact.or_else(|| fields.iter().find(|(name, _)| is_same_name(name, field))).map(|(_, within)| within)
            }
        }
    }
}
