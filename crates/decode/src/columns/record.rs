//! The columns of one record type, and the state with which every reader finds the column for a field.
//!
//! Producers keep their fields in one order, so a record remembers which column followed which. A *slot* is a position
//! in that memory: 0 before the first field, and then one more than the column of the last exact match.

use tributary_hudi::schema::Field;

use super::column::{Column, Typing};
use super::defaults;
use super::new_fields::NewFields;
use crate::error::DecodeError;
use crate::fields::drops::{Dropped, Drops};
use crate::fields::names::{Match, Names, QuotedName, has_same_letters};
use crate::fields::unknown::{NameId, UnknownFields};

/// The columns of a record's fields.
pub(crate) struct Record {
    pub(crate) columns: Vec<Column>,
    /// Each column's default, as JSON that it reads.
    pub(crate) defaults: Vec<Option<String>>,
    pub(crate) names: Box<Names>,
    pub(crate) quoted_names: Vec<QuotedName>,
    /// The column that came first last time, then the one that followed each column. Producers keep to one order, so
    /// a name is nearly always compared once and never hashed.
    pub(crate) expected: Vec<usize>,
    pub(crate) unknown_fields: Box<UnknownFields>,
    /// It is set if a field without a column is to get one.
    pub(crate) new_fields: Option<NewFields>,
    /// Whether the transform drops it, for each column.
    is_dropped: Vec<bool>,
    /// The `field=value` folders of the file that is being read, each as its column and its value.
    pub(crate) folder_values: Vec<FolderValue>,
    /// Whether any field of the last value reached a column.
    pub(crate) has_filled: bool,
    /// Whether it is read when `reads_key_only` is set, for each column.
    pub(crate) identifying: Vec<bool>,
    pub(crate) reads_key_only: bool,
}

/// What a folder named `field=value` gives to each record that lacks the field.
pub(crate) struct FolderValue {
    pub(crate) column: usize,
    pub(crate) text: Option<String>,
}

/// A field whose name is not exactly its column's. It waits until the record's other fields have been read.
pub(crate) struct Inexact<Value> {
    pub(crate) column: usize,
    pub(crate) name: NameId,
    pub(crate) value: Value,
}

impl Record {
    pub(crate) fn new(fields: &[Field]) -> Self {
        Self {
            columns: fields.iter().map(Column::new).collect(),
            defaults: fields.iter().map(defaults::as_input).collect(),
            names: Box::new(Names::new(fields, &[])),
            quoted_names: fields.iter().map(|field| QuotedName::new(&field.name)).collect(),
            expected: (0..fields.len()).chain([0]).collect(),
            unknown_fields: Box::default(),
            new_fields: None,
            is_dropped: vec![false; fields.len()],
            folder_values: Vec::new(),
            has_filled: false,
            identifying: Vec::new(),
            reads_key_only: false,
        }
    }

    /// Keeps the dropped fields from being read, so that their columns stay null.
    pub(crate) fn drop_fields(&mut self, drops: &Drops) -> Result<(), DecodeError> {
        let fields: Vec<Field> = self.columns.iter().map(|column| column.field.clone()).collect();
        for (index, field) in fields.iter().enumerate() {
            match drops.of_field(&field.name, &field.aliases, |name| self.names.is_exact(name)) {
                Dropped::Whole if !field.nullable => {
                    return Err(DecodeError::new("the table requires it").under(&field.name));
                }
                Dropped::Whole => {
                    self.is_dropped[index] = true;
                    self.defaults[index] = None;
                    self.quoted_names[index] = QuotedName::NONE;
                }
                Dropped::Within(drops) => {
                    self.columns[index].drop_within(&drops).map_err(|error| error.under(&field.name))?;
                }
            }
        }
        let is_unknown = |name: &&String| self.names.look_up(name) == Match::Unknown;
        *self.names = Names::new(&fields, &drops.names().filter(is_unknown).cloned().collect::<Vec<_>>());
        Ok(())
    }

    /// Takes the names and values of a file's folders, which from now on stand in for the fields that a record lacks.
    /// Of two that reach one column, the inner one counts.
    pub(crate) fn set_folder_fields(&mut self, fields: &[(String, Option<String>)]) {
        self.folder_values.clear();
        for (name, text) in fields.iter().rev() {
            if let Some(column) = self.names.look_up(name).column() {
                self.folder_values.push(FolderValue { column, text: text.clone() });
            }
        }
    }

    /// Returns where the field `name` goes, and expects it at `slot` from now on.
    #[inline]
    pub(crate) fn find(&mut self, name: &str, slot: usize) -> Match {
        let found = match self.predict(name, slot).unwrap_or_else(|| self.names.find(name)) {
            Match::Inexact(index)
                if self.columns[index].typing != Typing::Declared && self.names.has_further_signs(name) =>
            {
                Match::Unknown
            }
            found => found,
        };
        self.note(found, slot)
    }

    /// Answers without hashing, if `name` is the one that came at `slot` last time.
    #[inline]
    pub(crate) fn predict(&self, name: &str, slot: usize) -> Option<Match> {
        let index = self.expected[slot];
        (self.columns[index].field.name == name).then_some(Match::Exact(index))
    }

    /// Expects an exact match at `slot` from now on. Returns the match, unless its column is not being read.
    #[inline]
    pub(crate) fn note(&mut self, found: Match, slot: usize) -> Match {
        if let Match::Exact(index) = found {
            self.expected[slot] = index;
        }
        if found.column().is_some_and(|index| self.is_left_out(index)) { Match::Ignored } else { found }
    }

    /// Notes a field of `row` that has reached no column. One that is to get a column is not noted if it
    /// `waits` for its type.
    #[inline]
    pub(crate) fn add_unknown(&mut self, row: usize, name: NameId, waits: impl FnOnce(&NewFields) -> bool) {
        if let Some(new_fields) = &self.new_fields {
            if waits(new_fields) {
                return;
            }
            new_fields.report();
        }
        self.unknown_fields.add(row, name);
    }

    #[inline]
    pub(crate) fn is_left_out(&self, column: usize) -> bool {
        self.is_dropped[column] || (self.reads_key_only && !self.identifying[column])
    }

    /// Returns the column at `index`, which must have no value for `row` yet.
    #[inline]
    pub(crate) fn empty_column(&mut self, index: usize, row: usize) -> Result<&mut Column, DecodeError> {
        let column = &mut self.columns[index];
        if column.len() > row {
            return Err(DecodeError::new("the field appears twice").under(column.name()));
        }
        Ok(column)
    }

    /// Reads the `values` whose fields match their columns inexactly, after all exact matches have been read. Returns
    /// how many columns they have filled.
    #[inline]
    pub(crate) fn read_inexact<Value>(
        &mut self,
        row: usize,
        mut values: Vec<Inexact<Value>>,
        read: impl Fn(&mut Column, Value) -> Result<(), DecodeError>,
    ) -> Result<usize, DecodeError> {
        let outranked: Vec<_> = values.extract_if(.., |field| self.columns[field.column].len() > row).collect();
        for Inexact { column, name, value } in outranked {
            let column = &mut self.columns[column];
            let alias = Some(self.unknown_fields.name_of(name)).filter(|name| self.names.is_alias(name));
            // While a field is being renamed, a producer sends both names, and may leave one of them null.
            if alias.is_some() && column.ends_with_null() {
                column.truncate(row);
                read(column, value).map_err(|error| error.under(column.name()))?;
            } else if alias.is_some_and(|alias| !has_same_letters(alias, column.name())) {
                self.unknown_fields.add(row, name);
            } else {
                self.add_unknown(row, name, |_| false);
            }
        }
        let filled = values.len();
        for Inexact { column: index, value, .. } in values {
            let column = &mut self.columns[index];
            if column.len() > row {
                return Err(
                    DecodeError::new("two fields fit the column, and neither has its exact name").under(column.name())
                );
            }
            read(column, value).map_err(|error| error.under(column.name()))?;
        }
        Ok(filled)
    }
}
