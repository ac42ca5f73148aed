//! Spells the text of `_hoodie_record_key`.

use arrow::array::{Array, ArrayRef, StringArray, StringBuilder};

use super::column_path::ColumnPath;
use super::key_text::as_key_values;
use super::properties::Generator;
use super::refusal::{GoodRows, check_distinct, setting_error};
use super::text::Values;
use crate::Result;
use crate::config::TableConfig;
use crate::schema::TableSchema;

/// A key of several fields has these in place of a null and of an empty string.
pub(super) const NULL_PART: &str = "__null__";
pub(super) const EMPTY_PART: &str = "__empty__";
const MAX_KEY_BYTES: usize = 16 << 10;
const AMBIGUOUS: &str = "the record key would be spelled as another is: a value cannot be __null__ or __empty__, or \
    hold a comma, the next key field's name and a colon";
const ROLE: &str = "record key";

/// Gives each row of a batch its record key.
#[derive(Clone, Debug)]
pub(super) struct RecordKey {
    parts: Vec<KeyField>,
    /// It is true if the key is `a:1,b:2` rather than a bare value.
    names_fields: bool,
}

#[derive(Clone, Debug)]
struct KeyField {
    name: String,
    path: ColumnPath,
}

impl RecordKey {
    /// Checks the key's fields. It returns `None` for a table without a record key.
    pub(super) fn new(config: &TableConfig, schema: &TableSchema) -> Result<Option<Self>> {
        check_distinct(ROLE, config.record_key.iter())?;
        let mut parts = Vec::new();
        for name in &config.record_key {
            let (path, field) = ColumnPath::find(schema, ROLE, name)?;
            if field.ty.arrow().is_nested() {
                let advice = "name a field within a record by its path, as in user.id";
                return Err(setting_error(
                    ROLE,
                    name,
                    format!("has the type {}, and must be a plain value: {advice}", field.ty),
                ));
            }
            parts.push(KeyField { name: name.clone(), path });
        }
        let names_fields = match &config.inherited {
            Some(inherited) => parts.len() > 1 || inherited.names_key_field,
            None => parts.len() > 1 || Generator::of(config) == Generator::Complex,
        };
        Ok((!parts.is_empty()).then_some(Self { parts, names_fields }))
    }

    /// Returns at least the keys of the rows that are still good.
    pub(super) fn generate(&self, columns: &[ArrayRef], good: &mut GoodRows) -> StringArray {
        let columns: Vec<ArrayRef> = self.parts.iter().map(|part| as_key_values(part.path.values(columns))).collect();
        match Values::of(&columns[0]) {
            Values::Text(keys) if !self.names_fields => {
                let length = |row| if keys.is_null(row) { 0 } else { keys.value(row).len() };
                if let Some(row) = (0..good.count).find(|&row| !(1..=MAX_KEY_BYTES).contains(&length(row))) {
                    self.refuse(row, length(row) == 0, good);
                }
                keys.clone()
            }
            _ => self.spell(&columns, good),
        }
    }

    /// Makes the keys where no column holds them as they are. There is one of `columns` for each part.
    fn spell(&self, columns: &[ArrayRef], good: &mut GoodRows) -> StringArray {
        let parts: Vec<_> = (self.parts.iter().zip(columns))
            .map(|(part, column)| (&part.name, column.nulls(), Values::of(column)))
            .collect();
        let mut keys = StringBuilder::with_capacity(good.count, 0);
        let mut key = String::new();
        let mut digits = itoa::Buffer::new();
        'rows: for row in 0..good.count {
            key.clear();
            let mut is_blank = true;
            for (index, (name, nulls, values)) in parts.iter().enumerate() {
                if self.names_fields {
                    key.extend([if key.is_empty() { "" } else { "," }, name, ":"]);
                }
                match values.get(row).text(&mut digits) {
                    _ if nulls.is_some_and(|nulls| nulls.is_null(row)) => key.push_str(NULL_PART),
                    "" => key.push_str(EMPTY_PART),
                    text if matches!(values, Values::Text(_)) && self.is_ambiguous(index, text) => {
                        good.refuse(row, name, AMBIGUOUS);
                        break 'rows;
                    }
                    text => {
                        key.push_str(text);
                        is_blank = false;
                    }
                }
            }
            if is_blank || key.len() > MAX_KEY_BYTES {
                self.refuse(row, is_blank, good);
                break;
            }
            keys.append_value(&key);
        }
        let mut keys = keys.finish();
        keys.shrink_to_fit();
        keys
    }

    /// Tells whether another key could be spelled as one with this text in its part at `index`. Hudi escapes nothing.
    fn is_ambiguous(&self, index: usize, text: &str) -> bool {
        let starts_next_part = |next: &KeyField| {
            text.split(',').skip(1).any(|rest| rest.strip_prefix(&next.name).is_some_and(|rest| rest.starts_with(':')))
        };
        self.parts.len() > 1
            && (text == NULL_PART || text == EMPTY_PART || self.parts.get(index + 1).is_some_and(starts_next_part))
    }

    fn refuse(&self, row: usize, is_blank: bool, good: &mut GoodRows) {
        let fields = self.parts.iter().map(|part| part.name.as_str()).collect::<Vec<_>>().join(",");
        if is_blank {
            good.refuse(row, &fields, "the record key is null or empty");
        } else {
            good.refuse(row, &fields, format!("the record key is longer than the limit of {MAX_KEY_BYTES} bytes"));
        }
    }
}
