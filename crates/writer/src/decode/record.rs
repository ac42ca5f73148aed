//! Reads a JSON object into the columns of a record.

use foldhash::{HashMap, HashSet};
use serde::de::MapAccess;
use serde_json::value::RawValue;
use tributary_hudi::schema::Field;

use super::column::Column;
use super::json::{Fault, Key, ValueReader, Wrapping, is_tag, read_text};
use super::quick::QuotedName;
use super::{DecodeError, defaults};

/// For the values of unknown fields. The schema bounds the rest.
const MAX_SKIPPED_DEPTH: usize = 128;

pub(super) struct Record {
    pub(super) columns: Vec<Column>,
    /// Each column's default, as JSON that it reads.
    defaults: Vec<Option<String>>,
    by_name: HashMap<String, usize>,
    pub(super) quoted_names: Vec<QuotedName>,
    /// The column that came first last time, then the one that followed each column. Producers keep to one order, so
    /// a name is nearly always compared once and never hashed.
    expected: Vec<usize>,
    /// Names that are known, and not read.
    pub(super) passed_over: HashSet<String>,
    pub(super) unknown_fields: u64,
    /// For each column, whether it is read when `reads_key_only` is set.
    pub(super) identifying: Vec<bool>,
    pub(super) reads_key_only: bool,
}

enum Found {
    Column(usize),
    UnionTag,
    Unknown,
}

impl Record {
    pub(super) fn new(fields: &[Field]) -> Self {
        Self {
            columns: fields.iter().map(Column::new).collect(),
            defaults: fields.iter().map(defaults::as_input).collect(),
            by_name: fields.iter().enumerate().map(|(index, field)| (field.name.clone(), index)).collect(),
            quoted_names: fields.iter().map(|field| QuotedName::new(&field.name)).collect(),
            expected: (0..fields.len()).chain([0]).collect(),
            passed_over: HashSet::default(),
            unknown_fields: 0,
            identifying: Vec::new(),
            reads_key_only: false,
        }
    }

    pub(super) fn has_field(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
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
        let (mut place, mut known, mut unknown, mut wrapped) = (0, 0, 0, None);
        while let Some(found) = object.next_key_seed(Key(|name: &str| self.find(name, place, wrappable)))? {
            let Found::Column(index) = found else {
                let text = object.next_value::<&RawValue>()?.get();
                check_depth(text).map_err(|error| fault.raise(error))?;
                wrapped = (matches!(found, Found::UnionTag) && text.starts_with('{')).then_some(text);
                unknown += 1;
                continue;
            };
            (place, known) = (index + 1, known + 1);
            let column = &mut self.columns[index];
            if column.len() > row {
                return Err(fault.raise(DecodeError::new("the field appears twice").within(column)));
            }
            if let Err(error) = object.next_value_seed(ValueReader::new(column, fault)) {
                let error = fault.take(&error).within(column);
                return Err(fault.raise(error));
            }
        }
        if (known, unknown) == (0, 1) && wrapped.is_some() {
            return Ok(wrapped);
        }
        if known < self.columns.len() {
            self.fill_missing(row).map_err(|error| fault.raise(error))?;
        }
        Ok(None)
    }

    #[inline]
    fn find(&mut self, name: &str, place: usize, wrappable: Option<&Field>) -> Found {
        let is_tag = || wrappable.is_some_and(|field| is_tag(field, name));
        match self.column_after(name, place) {
            Some(index) => Found::Column(index),
            None if is_tag() => {
                self.unknown_fields = self.unknown_fields.saturating_sub(1);
                Found::UnionTag
            }
            None => Found::Unknown,
        }
    }

    /// The column that is to read the field `name`. `place` is one more than the last one's, and 0 at first.
    #[inline]
    pub(super) fn column_after(&mut self, name: &str, place: usize) -> Option<usize> {
        let mut index = self.expected[place];
        if self.columns[index].field.name != name {
            let Some(found) = self.look_up(name, place) else {
                self.unknown_fields += u64::from(!self.passed_over.contains(name));
                return None;
            };
            index = found;
        }
        (!self.reads_key_only || self.identifying[index]).then_some(index)
    }

    #[inline]
    pub(super) fn expected_after(&self, place: usize) -> usize {
        self.expected[place]
    }

    /// Finds a column by hashing its name, and expects it at `place` from now on.
    pub(super) fn look_up(&mut self, name: &str, place: usize) -> Option<usize> {
        self.by_name.get(name).copied().inspect(|found| self.expected[place] = *found)
    }

    /// Gives a value to each column that has none for `row`.
    pub(super) fn fill_missing(&mut self, row: usize) -> Result<(), DecodeError> {
        for (column, default) in self.columns.iter_mut().zip(&self.defaults).filter(|(column, _)| column.len() == row) {
            match default.as_ref().filter(|_| !self.reads_key_only) {
                Some(default) if default == "null" && column.accepts_null => column.push_null(),
                Some(default) => {
                    column.allowance.spend(default.len()).map_err(|error| error.within(column))?;
                    read_default(column, default).map_err(|error| {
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

/// A default is spelled the same whatever the messages do.
fn read_default(column: &mut Column, default: &str) -> Result<(), DecodeError> {
    let has_binary_decimals = column.has_binary_decimals;
    if has_binary_decimals {
        column.for_each(&mut |column| column.has_binary_decimals = false);
    }
    let read = read_text(column, default, Wrapping::Allowed);
    if has_binary_decimals {
        column.for_each(&mut |column| column.has_binary_decimals = true);
    }
    read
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
