//! The parts of a record that a query reads, so that no other part need be decoded.

use crate::fields::names::is_same_name;
use crate::schema::wire::{Wire, WireField};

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
                let read = fields.iter().filter_map(|WireField { name, wire, .. }| {
                    Some(WireField::new(name.clone(), self.within(&name.own)?.applied_to(wire)))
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
