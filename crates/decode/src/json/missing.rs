//! Fills the columns for which a record had no field: from the file's folders, with a default, or with null.
//!
//! The Avro reader uses this too. It is here because defaults are kept as JSON.

use super::reader::{Wrapping, read_text};
use crate::columns::column::Column;
use crate::columns::column::Values;
use crate::columns::record::{FolderValue, Record};
use crate::columns::scalar;
use crate::columns::typed;
use crate::error::{DecodeError, DecodeResult};

/// Completes `row`, in which this many columns have been `filled`.
#[inline]
pub(crate) fn end_row(record: &mut Record, row: usize, filled: usize) -> DecodeResult {
    record.has_filled = filled > 0;
    if filled < record.columns.len() { fill_missing(record, row) } else { Ok(()) }
}

fn fill_missing(record: &mut Record, row: usize) -> DecodeResult {
    for FolderValue { column: index, text } in &record.folder_values {
        if record.columns[*index].len() <= row && !record.is_left_out(*index) {
            read_folder_value(&mut record.columns[*index], text.as_deref())?;
        }
    }
    for (column, default) in record.columns.iter_mut().zip(&record.defaults) {
        if column.len() != row {
            continue;
        }
        match default {
            Some(default) if !record.reads_key_only => read_default(column, default)?,
            _ if column.accepts_null => column.push_null(),
            _ => return Err(DecodeError::new("a value is required, but it is missing").under(column.name())),
        }
    }
    Ok(())
}

fn read_default(column: &mut Column, default: &str) -> DecodeResult {
    if default == "null" && column.accepts_null {
        column.push_null();
        return Ok(());
    }
    column.budget.spend(default.len()).map_err(|error| error.under(column.name()))?;
    read_text(column, default, Wrapping::Allowed).map_err(|error| {
        DecodeError::new(format!("it is missing, and its default is not valid: {error}")).under(column.name())
    })
}

fn read_folder_value(column: &mut Column, text: Option<&str>) -> DecodeResult {
    let read = match text {
        Some(text) if matches!(column.values, Values::Bytes(_)) => {
            column.budget.spend(text.len()).and_then(|()| typed::text(column, text))
        }
        // Folders such as `month=01` are padded only so that they sort, so a column of numbers loses nothing by it.
        Some(text) => scalar::read_parsed(column, text),
        None => typed::null(column),
    };
    read.map_err(|error| DecodeError::new(format!("its folder's value is {}", error.why)).under(column.name()))
}
