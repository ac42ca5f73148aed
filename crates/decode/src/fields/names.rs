//! Decides which column a record's field fills: the one of exactly its name, else one that has an alias in common with
//! it, else the only one whose name has the same letters and digits in any case.
//!
//! A column that is named after a field with signs, such as `Price ($)`, takes no field with other signs.

use foldhash::HashMap;
use tributary_hudi::schema::Field;

use crate::schema::wire::Name;
use crate::settings::wanted::Wanted;

/// How many of the producers' names are remembered for one record type, and how long each may be.
const MAX_REMEMBERED: usize = 256;
const MAX_REMEMBERED_BYTES: usize = 255;

/// Where a field's name leads. A column is given by its index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Match {
    Exact(usize),
    /// It fills the column only if the record has no field that matches exactly.
    Inexact(usize),
    /// The name is known, and its value is not wanted.
    Ignored,
    Unknown,
}

/// The names of one record type's columns.
pub(crate) struct Names {
    /// The exact names, and then others as they are met.
    known: HashMap<String, Match>,
    spare_entries: usize,
    by_alias: HashMap<String, Match>,
    by_letters: HashMap<String, Match>,
    /// Any other name is ignored, unless a column has it exactly.
    wanted: Wanted,
}

impl Names {
    pub(crate) fn new(columns: &[Field], ignored: &[String]) -> Self {
        let mut known = HashMap::default();
        let mut by_alias = HashMap::default();
        let mut by_letters = HashMap::default();
        for name in ignored {
            known.insert(name.clone(), Match::Ignored);
            claim(&mut by_letters, letters_of(name), Match::Ignored);
        }
        for (index, column) in columns.iter().enumerate() {
            known.insert(column.name.clone(), Match::Exact(index));
            let letters = letters_of(&column.name);
            let original = column.aliases.iter().find(|alias| letters_of(alias) == letters);
            claim(
                &mut by_letters,
                letters + &original.map(|name| signs_of(name)).unwrap_or_default(),
                Match::Inexact(index),
            );
            for alias in &column.aliases {
                claim(&mut by_alias, alias.clone(), Match::Inexact(index));
            }
        }
        by_letters.remove("");
        Self { known, spare_entries: MAX_REMEMBERED, by_alias, by_letters, wanted: Wanted::All }
    }

    pub(crate) fn ignore_all_but(&mut self, wanted: &Wanted) {
        self.wanted = wanted.clone();
    }

    /// Tells whether a column has this very name as an alias.
    pub(crate) fn is_alias(&self, name: &str) -> bool {
        self.by_alias.contains_key(name)
    }

    /// Tells whether a name has signs that its column's lacks, as `Change %` has for `change`. Only a column that
    /// somebody has declared takes such a field.
    pub(crate) fn has_further_signs(&self, name: &str) -> bool {
        let signs = signs_of(name);
        !signs.is_empty() && !self.is_alias(name) && !self.by_letters.contains_key(&(letters_of(name) + &signs))
    }

    pub(crate) fn is_exact(&self, name: &str) -> bool {
        matches!(self.known.get(name), Some(Match::Exact(_)))
    }

    pub(crate) fn look_up(&self, name: &str) -> Match {
        if let Some(found) = self.known.get(name).or_else(|| self.by_alias.get(name)) {
            return *found;
        } else if self.wanted.within(name).is_none() {
            return Match::Ignored;
        }
        let letters = letters_of(name);
        let with_signs = self.by_letters.get(&format!("{letters}{}", signs_of(name)));
        with_signs.or_else(|| self.by_letters.get(&letters)).copied().unwrap_or(Match::Unknown)
    }

    /// Does as [`Self::look_up`] does, and remembers the answer.
    #[inline]
    pub(crate) fn find(&mut self, name: &str) -> Match {
        if let Some(found) = self.known.get(name) {
            return *found;
        }
        let found = self.look_up(name);
        if self.spare_entries > 0 && name.len() <= MAX_REMEMBERED_BYTES {
            self.spare_entries -= 1;
            self.known.insert(name.to_owned(), found);
        }
        found
    }

    /// Does as [`Self::find`] does, for a field whose producer may have given it aliases.
    #[inline]
    pub(crate) fn find_with_aliases(&mut self, name: &Name) -> Match {
        let found = self.find(&name.own);
        if matches!(found, Match::Exact(_) | Match::Ignored) || self.by_alias.contains_key(&name.own) {
            return found;
        }
        let by_alias = name.aliases.iter().find_map(|alias| match self.known.get(alias)? {
            Match::Exact(index) => Some(Match::Inexact(*index)),
            Match::Ignored => Some(Match::Ignored),
            Match::Inexact(_) | Match::Unknown => None,
        });
        by_alias.unwrap_or(found)
    }
}

impl Match {
    pub(crate) fn column(self) -> Option<usize> {
        match self {
            Self::Exact(index) | Self::Inexact(index) => Some(index),
            Self::Ignored | Self::Unknown => None,
        }
    }
}

/// A name that two columns claim leads to neither.
fn claim(names: &mut HashMap<String, Match>, name: String, target: Match) {
    let claimed = names.entry(name).or_insert(target);
    if *claimed != target {
        *claimed = Match::Unknown;
    }
}

/// Whether a name in a transform means this field, though it may differ in case and punctuation.
///
/// Punctuation at the start counts, since producers mark their own fields with it: `_id` is not `id`. So does a dot,
/// which in a transform leads into a record.
pub(crate) fn is_same_name(written: &str, field: &str) -> bool {
    fn mark(name: &str) -> &str {
        &name[..name.find(char::is_alphanumeric).unwrap_or(name.len())]
    }
    has_same_letters(written, field) && mark(written) == mark(field) && written.contains('.') == field.contains('.')
}

pub(crate) fn has_same_letters(one: &str, other: &str) -> bool {
    letters(one).eq(letters(other))
}

fn letters_of(name: &str) -> String {
    letters(name).collect()
}

/// Returns the punctuation that does more than part the words of a name.
fn signs_of(name: &str) -> String {
    let parts_words = |at: usize, sign: char| match sign {
        ' ' | '_' => true,
        '-' | '.' => name[at + 1..].starts_with(char::is_alphabetic),
        _ => false,
    };
    name.char_indices()
        .filter(|(at, it)| !it.is_alphanumeric() && !parts_words(*at, *it))
        .map(|(_, sign)| sign)
        .collect()
}

/// Punctuation between two digits counts, so that `pm1.0` is not `pm10`.
fn letters(name: &str) -> impl Iterator<Item = char> {
    let mut last_word = "";
    name.split(|character: char| !character.is_alphanumeric()).filter(|word| !word.is_empty()).flat_map(move |word| {
        let parts_digits = last_word.ends_with(char::is_numeric) && word.starts_with(char::is_numeric);
        last_word = word;
        parts_digits.then_some('_').into_iter().chain(word.chars().flat_map(char::to_lowercase))
    })
}

/// The first 16 bytes of `"name":` as one number, by which the fast JSON reader knows a name at a glance.
#[derive(Clone, Copy)]
pub(crate) struct QuotedName {
    pub(crate) start: u128,
    pub(crate) mask: u128,
    pub(crate) length: usize,
}

impl QuotedName {
    /// This one is found nowhere.
    pub(crate) const NONE: Self = Self { start: 1, mask: 0, length: 0 };

    /// A field's name needs no escapes.
    pub(crate) fn new(name: &str) -> Self {
        let quoted = format!("\"{name}\":");
        let number = |bytes: &[u8]| bytes.iter().take(16).rev().fold(0, |high, low| high << 8 | u128::from(*low));
        Self { start: number(quoted.as_bytes()), mask: number(&vec![u8::MAX; quoted.len()]), length: quoted.len() }
    }
}
