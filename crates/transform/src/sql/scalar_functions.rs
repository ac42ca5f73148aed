//! The usual functions on text and numbers that DataFusion lacks, or to which it gives another meaning.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, StringArray};
use arrow::compute::kernels::numeric::div;
use arrow::datatypes::DataType;
use datafusion_common::Result;
use percent_encoding::percent_decode_str;
use sha1::{Digest, Sha1};
use tributary_decode::{DecodeError, Notation, cell_as_number, text_as_double};

use super::conversions::{cast, longs, texts};
use super::function::{Definition, TextFormats, function, shown, text};

/// It is what `substr` and `substring` become.
pub(super) const SUBSTRING: &str = "characters_from";
/// It is what `//` becomes.
pub(super) const QUOTIENT: &str = "whole_quotient";
/// It gives -1, 0 or 1 for two cells of a CSV file.
pub(super) const COMPARE_CELLS: Definition = function("compare_cells", 2..=2, |_| Ok(DataType::Int64), compare_cells);

pub(super) const ALL: [Definition; 4] = [
    function(SUBSTRING, 2..=3, text, substring),
    function(QUOTIENT, 2..=2, |_| Ok(DataType::Int64), quotient),
    function("sha1", 1..=1, text, sha1),
    function("url_decode", 1..=1, text, url_decode),
];

/// A negative start counts from the end. DataFusion's own would return the whole of a value that was to be cut short.
fn substring(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let (texts, starts) = (texts(&values[0])?, longs(&values[1])?);
    let lengths = values.get(2).map_or_else(|| Ok(Int64Array::from_value(i64::MAX, texts.len())), longs)?;
    let part = |text: &str, start: i64, length: i64| {
        let first = if start < 0 { start + text.chars().count() as i64 } else { start - 1 };
        let (skipped, end) = (first.max(0), first.saturating_add(length));
        text.chars().skip(skipped as usize).take(end.saturating_sub(skipped).max(0) as usize).collect::<String>()
    };
    let parts =
        texts.iter().zip(&starts).zip(&lengths).map(|((text, start), length)| Some(part(text?, start?, length?)));
    Ok(Arc::new(parts.collect::<StringArray>()))
}

fn quotient(values: &[ArrayRef], long: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let are_whole = values.iter().all(|values| values.data_type().is_integer());
    let common = if are_whole { &DataType::Int64 } else { &DataType::Float64 };
    cast(&div(&cast(&values[0], common)?, &cast(&values[1], common)?)?, long)
}

fn sha1(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let bytes = cast(&values[0], &DataType::Binary)?;
    let hashes = bytes.as_binary::<i32>().iter().map(|bytes| bytes.map(|bytes| hex::encode(Sha1::digest(bytes))));
    Ok(Arc::new(hashes.collect::<StringArray>()))
}

fn url_decode(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let texts = texts(&values[0])?;
    let decoded = texts.iter().map(|text| text.map(|text| percent_decode_str(text).decode_utf8()).transpose());
    let not_text = |_| shown(DecodeError::new("url_decode is given escapes that are not UTF-8"));
    Ok(Arc::new(decoded.collect::<Result<StringArray, _>>().map_err(not_text)?))
}

/// Two cells that are both numbers are compared as numbers. As text, 9 would be more than 10.
fn compare_cells(values: &[ArrayRef], _: &DataType, formats: TextFormats) -> Result<ArrayRef> {
    let separator = if let Notation::Cells(separator) = formats.notation { separator } else { None };
    let number = |cell: &str| cell_as_number(cell, separator).map(|text| text_as_double(&text).ok()).map_err(shown);
    let (left, right) = (texts(&values[0])?, texts(&values[1])?);
    let orders = left.iter().zip(&right).map(|(left, right)| {
        let (Some(left), Some(right)) = (left, right) else { return Ok(None) };
        let as_numbers = number(left)?.zip(number(right)?).and_then(|(left, right)| left.partial_cmp(&right));
        Ok(Some(as_numbers.unwrap_or_else(|| left.cmp(right)) as i64))
    });
    Ok(Arc::new(orders.collect::<Result<Int64Array>>()?))
}
