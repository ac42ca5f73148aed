//! Reads a JSON object into the columns of a record.

use serde::de::MapAccess;
use serde_json::value::RawValue;
use tributary_hudi::schema::Field;

use super::column::Column;
use super::json::{Fault, Key, ValueReader, Wrapping, is_tag, read_text};
use super::names::{Match, Names};
use super::quick::QuotedName;
use super::{DecodeError, defaults};

/// For the values of unknown fields. The schema bounds the rest.
const MAX_SKIPPED_DEPTH: usize = 128;

pub(super) struct Record {
    pub(super) columns: Vec<Column>,
    /// Each column's default, as JSON that it reads.
    defaults: Vec<Option<String>>,
    pub(super) names: Box<Names>,
    pub(super) quoted_names: Vec<QuotedName>,
    /// The column that came first last time, then the one that followed each column. Producers keep to one order, so
    /// a name is nearly always compared once and never hashed.
    expected: Vec<usize>,
    pub(super) unknown_fields: u64,
    /// Whether any field of the last value reached a column.
    pub(super) has_filled: bool,
    /// For each column, whether it is read when `reads_key_only` is set.
    pub(super) identifying: Vec<bool>,
    pub(super) reads_key_only: bool,
}

impl Record {
    pub(super) fn new(fields: &[Field]) -> Self {
        Self {
            columns: fields.iter().map(Column::new).collect(),
            defaults: fields.iter().map(defaults::as_input).collect(),
            names: Box::new(Names::new(fields, &[])),
            quoted_names: fields.iter().map(|field| QuotedName::new(&field.name)).collect(),
            expected: (0..fields.len()).chain([0]).collect(),
            unknown_fields: 0,
            has_filled: false,
            identifying: Vec::new(),
            reads_key_only: false,
        }
    }

    pub(super) fn has_field(&self, name: &str) -> bool {
        self.names.is_exact(name)
    }

    /// Gives each column its value for `row`, or else returns the object that it finds wrapped under the type name of
    /// `wrappable`.
    pub(super) fn read<'de, A: MapAccess<'de>>(
        &mut self,
        mut object: A,
        row: usize,
        wrappable: Option<&Field>,
        fault: &mut Fault,
    ) -> Result<Option<&'de str>, A::Error> {
        let (mut place, mut filled, mut inexact) = (0, 0, Vec::new());
        let (mut entries, mut unknown, mut wrapped) = (0, 0, None);
        while let Some((found, is_tag)) = object.next_key_seed(Key(|name: &str| {
            let found = self.find(name, place);
            (found, !matches!(found, Match::Exact(_)) && wrappable.is_some_and(|field| is_tag(field, name)))
        }))? {
            entries += 1;
            if let Match::Exact(index) = found {
                (place, filled) = (index + 1, filled + 1);
                let column = self.empty_column(index, row).map_err(|error| fault.raise(error))?;
                if let Err(error) = object.next_value_seed(ValueReader::new(column, fault)) {
                    let error = fault.take(&error).within(column);
                    return Err(fault.raise(error));
                }
                continue;
            }
            let text = object.next_value::<&RawValue>()?.get();
            check_depth(text).map_err(|error| fault.raise(error))?;
            wrapped = (is_tag && text.starts_with('{')).then_some(text);
            inexact.extend(found.column().map(|index| (index, text)));
            unknown += u64::from(found == Match::Unknown);
        }
        if entries == 1 && wrapped.is_some() {
            return Ok(wrapped);
        }
        self.unknown_fields += unknown;
        let read = self.read_inexact(row, inexact, |column, text| read_text(column, text, Wrapping::Allowed));
        read.and_then(|more| self.end_row(row, filled + more)).map_err(|error| fault.raise(error))?;
        Ok(None)
    }

    /// Where the field `name` goes. `place` is one more than the last exact match's column, and 0 at first.
    #[inline]
    pub(super) fn find(&mut self, name: &str, place: usize) -> Match {
        let found = self.expected(name, place).unwrap_or_else(|| self.names.find(name));
        self.note(found, place)
    }

    /// Answers without hashing, if `name` is the one that came at `place` last time.
    #[inline]
    pub(super) fn expected(&self, name: &str, place: usize) -> Option<Match> {
        let index = self.expected[place];
        (self.columns[index].field.name == name).then_some(Match::Exact(index))
    }

    /// Expects an exact match at `place` from now on. Returns the match, unless its column is not being read.
    #[inline]
    pub(super) fn note(&mut self, found: Match, place: usize) -> Match {
        if let Match::Exact(index) = found {
            self.expected[place] = index;
        }
        let is_left_out = self.reads_key_only && found.column().is_some_and(|index| !self.identifying[index]);
        if is_left_out { Match::PassedOver } else { found }
    }

    #[inline]
    pub(super) fn expected_after(&self, place: usize) -> usize {
        self.expected[place]
    }

    /// The column at `index`, which must have no value for `row` yet.
    #[inline]
    pub(super) fn empty_column(&mut self, index: usize, row: usize) -> Result<&mut Column, DecodeError> {
        let column = &mut self.columns[index];
        if column.len() > row {
            return Err(DecodeError::new("the field appears twice").within(column));
        }
        Ok(column)
    }

    /// Reads the `values` whose fields match their columns inexactly, after all exact matches have been read. Returns
    /// how many columns they have filled.
    #[inline]
    pub(super) fn read_inexact<Value>(
        &mut self,
        row: usize,
        mut values: Vec<(usize, Value)>,
        read: impl Fn(&mut Column, Value) -> Result<(), DecodeError>,
    ) -> Result<usize, DecodeError> {
        let offered = values.len();
        values.retain(|(index, _)| self.columns[*index].len() == row);
        let filled = values.len();
        self.unknown_fields += (offered - filled) as u64;
        for (index, value) in values {
            let column = &mut self.columns[index];
            if column.len() > row {
                return Err(
                    DecodeError::new("two fields fit the column, and neither has its exact name").within(column)
                );
            }
            read(column, value).map_err(|error| error.within(column))?;
        }
        Ok(filled)
    }

    /// Completes `row`, in which this many columns have been `filled`.
    #[inline]
    pub(super) fn end_row(&mut self, row: usize, filled: usize) -> Result<(), DecodeError> {
        self.has_filled = filled > 0;
        if filled < self.columns.len() { self.fill_missing(row) } else { Ok(()) }
    }

    /// Gives a value to each column that has none for `row`.
    fn fill_missing(&mut self, row: usize) -> Result<(), DecodeError> {
        for (column, default) in self.columns.iter_mut().zip(&self.defaults).filter(|(column, _)| column.len() == row) {
            match default.as_ref().filter(|_| !self.reads_key_only) {
                Some(default) if default == "null" && column.accepts_null => column.push_null(),
                Some(default) => {
                    column.allowance.spend(default.len()).map_err(|error| error.within(column))?;
                    read_text(column, default, Wrapping::Allowed).map_err(|error| {
                        DecodeError::new(format!("it is missing, and its default is not valid: {error}")).within(column)
                    })?;
                }
                None if column.accepts_null => column.push_null(),
                None => return Err(DecodeError::new("a value is required, but it is missing").within(column)),
            }
        }
        Ok(())
    }
}

/// `text` is valid JSON.
fn check_depth(text: &str) -> Result<(), DecodeError> {
    if text.len() <= 2 * MAX_SKIPPED_DEPTH || text.starts_with('"') {
        return Ok(());
    }
    let (mut bytes, mut depth, mut in_string) = (text.bytes(), 0, false);
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b'[' | b'{' if !in_string => depth += 1,
            b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        if depth > MAX_SKIPPED_DEPTH {
            let why = format!("an unknown field is nested past the limit of {MAX_SKIPPED_DEPTH} levels");
            return Err(DecodeError::new(why));
        }
    }
    Ok(())
}
