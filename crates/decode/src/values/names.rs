//! Which column a record's field fills: the one of exactly its name, else one that has an alias in common with it, else
//! the only one whose name has the same letters and digits in any case.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use tributary_hudi::schema::Field;

use super::wire::Name;

/// How many of the producers' names are remembered for one record type, and how long each may be.
const MAX_REMEMBERED: usize = 256;
const MAX_REMEMBERED_BYTES: usize = 255;

/// Where a field's name leads. A column is given by its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Match {
    Exact(usize),
    /// It fills the column only if the record has no field that matches exactly.
    Inexact(usize),
    /// The name is known, and its value is not wanted.
    PassedOver,
    Unknown,
}

/// The names of one record type's columns.
pub struct Names {
    /// The exact names, and then others as they are met.
    known: HashMap<String, Match>,
    room_to_remember: usize,
    by_alias: HashMap<String, Match>,
    by_letters: HashMap<String, Match>,
}

impl Names {
    pub fn new(columns: &[Field], passed_over: &[String]) -> Self {
        let (mut known, mut by_alias, mut by_letters) = <(HashMap<_, _>, HashMap<_, _>, HashMap<_, _>)>::default();
        for name in passed_over {
            known.insert(name.clone(), Match::PassedOver);
            claim(&mut by_letters, letters_of(name), Match::PassedOver);
        }
        for (place, column) in columns.iter().enumerate() {
            known.insert(column.name.clone(), Match::Exact(place));
            claim(&mut by_letters, letters_of(&column.name), Match::Inexact(place));
            for alias in &column.aliases {
                claim(&mut by_alias, alias.clone(), Match::Inexact(place));
            }
        }
        by_letters.remove("");
        Self { known, room_to_remember: MAX_REMEMBERED, by_alias, by_letters }
    }

    pub fn is_exact(&self, name: &str) -> bool {
        matches!(self.known.get(name), Some(Match::Exact(_)))
    }

    pub fn look_up(&self, name: &str) -> Match {
        let found = self.known.get(name).or_else(|| self.by_alias.get(name));
        found.or_else(|| self.by_letters.get(&letters_of(name))).copied().unwrap_or(Match::Unknown)
    }

    /// As [`Self::look_up`], and quicker the next time.
    #[inline]
    pub fn find(&mut self, name: &str) -> Match {
        if let Some(found) = self.known.get(name) {
            return *found;
        }
        let found = self.look_up(name);
        if self.room_to_remember > 0 && name.len() <= MAX_REMEMBERED_BYTES {
            self.room_to_remember -= 1;
            self.known.insert(name.to_owned(), found);
        }
        found
    }

    /// As [`Self::find`], for a field whose producer may have given it aliases.
    #[inline]
    pub fn find_with_aliases(&mut self, name: &Name) -> Match {
        let found = self.find(&name.own);
        if matches!(found, Match::Exact(_) | Match::PassedOver) || self.by_alias.contains_key(&name.own) {
            return found;
        }
        let by_alias = name.aliases.iter().find_map(|alias| match self.known.get(alias)? {
            Match::Exact(place) => Some(Match::Inexact(*place)),
            Match::PassedOver => Some(Match::PassedOver),
            Match::Inexact(_) | Match::Unknown => None,
        });
        by_alias.unwrap_or(found)
    }
}

impl Match {
    pub fn column(self) -> Option<usize> {
        match self {
            Self::Exact(place) | Self::Inexact(place) => Some(place),
            Self::PassedOver | Self::Unknown => None,
        }
    }
}

/// A name that two columns claim leads to neither.
fn claim(names: &mut HashMap<String, Match>, name: String, target: Match) {
    match names.entry(name) {
        Entry::Occupied(mut entry) if *entry.get() != target => _ = entry.insert(Match::Unknown),
        entry => _ = entry.or_insert(target),
    }
}

/// Whether a name in a transform means this field, though it may differ in case and punctuation.
///
/// Punctuation at the start counts, since producers mark their own fields with it: `_id` is not `id`. So does a dot,
/// which in a transform leads into a record.
pub fn is_same_name(written: &str, field: &str) -> bool {
    fn mark(name: &str) -> &str {
        &name[..name.find(char::is_alphanumeric).unwrap_or(name.len())]
    }
    has_same_letters(written, field) && mark(written) == mark(field) && written.contains('.') == field.contains('.')
}

pub(super) fn has_same_letters(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

fn letters_of(name: &str) -> String {
    letters(name).collect()
}

fn letters(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|character| character.is_alphanumeric()).flat_map(char::to_lowercase)
}
