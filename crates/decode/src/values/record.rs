//! Reads a JSON object into the columns of a record.

use serde::de::MapAccess;
use serde_json::value::RawValue;
use tributary_hudi::schema::Field;

use super::column::Column;
use super::json::{Fault, Key, ValueReader, Wrapping, is_tag, read_text};
use super::names::{Match, Names};
use super::quick::QuotedName;
use super::unknown::{NameId, UnknownFields};
use super::{DecodeError, Dropped, Drops, defaults, typed};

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
    pub(super) unknown_fields: Box<UnknownFields>,
    /// For each column, whether the transform drops it.
    is_dropped: Vec<bool>,
    /// The `field=value` folders of the file that is being read, each as its column and its value.
    folder_values: Vec<(usize, Option<String>)>,
    /// Whether any field of the last value reached a column.
    pub(super) has_filled: bool,
    /// For each column, whether it is read when `reads_key_only` is set.
    pub(super) identifying: Vec<bool>,
    pub(super) reads_key_only: bool,
}

/// A field whose name is not exactly its column's. It waits until the record's other fields have been read.
pub(super) struct Inexact<Value> {
    pub(super) column: usize,
    pub(super) name: NameId,
    pub(super) value: Value,
}

impl Record {
    pub(super) fn new(fields: &[Field]) -> Self {
        Self {
            columns: fields.iter().map(Column::new).collect(),
            defaults: fields.iter().map(defaults::as_input).collect(),
            names: Box::new(Names::new(fields, &[])),
            quoted_names: fields.iter().map(|field| QuotedName::new(&field.name)).collect(),
            expected: (0..fields.len()).chain([0]).collect(),
            unknown_fields: Box::default(),
            is_dropped: vec![false; fields.len()],
            folder_values: Vec::new(),
            has_filled: false,
            identifying: Vec::new(),
            reads_key_only: false,
        }
    }

    /// Keeps the dropped fields from being read, so that their columns stay null.
    pub(super) fn drop_fields(&mut self, drops: &Drops) -> Result<(), DecodeError> {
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

    /// Of two folders that reach one column, the inner one counts.
    pub(super) fn set_folder_fields(&mut self, fields: &[(String, Option<String>)]) {
        let with_column =
            |(name, value): &(String, Option<String>)| Some((self.names.look_up(name).column()?, value.clone()));
        self.folder_values = fields.iter().rev().filter_map(with_column).collect();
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
        let (mut entries, mut wrapped) = (0, None);
        while let Some((found, name, is_tag)) =
            object.next_key_seed(Key(|name: &str| match self.find(name, place) {
                found @ Match::Exact(_) => (found, None, false),
                found => (found, Some(self.unknown_fields.id_of(name)), wrappable.is_some_and(|it| is_tag(it, name))),
            }))?
        {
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
            match (found, name) {
                (Match::Inexact(column), Some(name)) => inexact.push(Inexact { column, name, value: text }),
                (Match::Unknown, Some(name)) => self.unknown_fields.add(row, name),
                _ => {}
            }
        }
        if entries == 1 && wrapped.is_some() {
            self.unknown_fields.truncate(row);
            return Ok(wrapped);
        }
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
        if found.column().is_some_and(|index| self.is_left_out(index)) { Match::PassedOver } else { found }
    }

    #[inline]
    fn is_left_out(&self, column: usize) -> bool {
        self.is_dropped[column] || (self.reads_key_only && !self.identifying[column])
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
        mut values: Vec<Inexact<Value>>,
        read: impl Fn(&mut Column, Value) -> Result<(), DecodeError>,
    ) -> Result<usize, DecodeError> {
        for outranked in values.extract_if(.., |field| self.columns[field.column].len() > row) {
            self.unknown_fields.add(row, outranked.name);
        }
        let filled = values.len();
        for Inexact { column: index, value, .. } in values {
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
        self.fill_from_folders(row)?;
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

    fn fill_from_folders(&mut self, row: usize) -> Result<(), DecodeError> {
        for (index, value) in &self.folder_values {
            if self.columns[*index].len() > row || self.is_left_out(*index) {
                continue;
            }
            let column = &mut self.columns[*index];
            let read = match value {
                Some(text) => column.allowance.spend(text.len()).and_then(|()| typed::text(column, text)),
                None => typed::null(column),
            };
            let in_folder = |error: DecodeError| DecodeError::new(format!("its folder's value is {}", error.why));
            read.map_err(|error| in_folder(error).within(column))?;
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
