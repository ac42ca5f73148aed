//! The usual functions on regular expressions that DataFusion lacks. They follow DuckDB's.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int64Array, StringArray};
use arrow::datatypes::DataType;
use datafusion_common::Result;
use regex::{Captures, Regex};
use tributary_decode::DecodeError;

use super::conversions::{longs, texts};
use super::function::{Definition, TextFormats, function, list_of_text, lists_of, shown, text};

pub(super) const ALL: [Definition; 3] = [
    function("regexp_extract", 2..=3, text, extract),
    function("regexp_extract_all", 2..=3, list_of_text, extract_all),
    function("regexp_split_to_array", 2..=2, list_of_text, split),
];

/// Returns a group of the first match. It is empty where nothing matches.
fn extract(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let parts = each_row(values, |text, regex, group| {
        regex.captures(text).map(|captures| part_of(&captures, group)).unwrap_or_default()
    });
    Ok(Arc::new(StringArray::from(parts?)))
}

fn extract_all(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    let parts = |text: &str, regex: &Regex, group| regex.captures_iter(text).map(|it| part_of(&it, group)).collect();
    Ok(lists_of(each_row(values, parts)?))
}

fn split(values: &[ArrayRef], _: &DataType, _: TextFormats) -> Result<ArrayRef> {
    Ok(lists_of(each_row(values, |text, regex, _| regex.split(text).map(str::to_owned).collect())?))
}

/// The group 0 is the whole match.
fn part_of(captures: &Captures<'_>, group: i64) -> String {
    let part = usize::try_from(group).ok().and_then(|group| captures.get(group));
    part.map_or("", |part| part.as_str()).to_owned()
}

/// Applies `find` to each row's text, regular expression and number of a group. A row with a null gives `None`.
fn each_row<Found>(values: &[ArrayRef], find: impl Fn(&str, &Regex, i64) -> Found) -> Result<Vec<Option<Found>>> {
    let (texts, patterns) = (texts(&values[0])?, texts(&values[1])?);
    let groups = match values.get(2) {
        Some(groups) => longs(groups)?,
        None => Int64Array::from_value(0, texts.len()),
    };
    let mut last: Option<Regex> = None;
    let mut found = Vec::new();
    for ((text, pattern), group) in texts.iter().zip(&patterns).zip(&groups) {
        let (Some(text), Some(pattern), Some(group)) = (text, pattern, group) else {
            found.push(None);
            continue;
        };
        let regex = match last.take().filter(|last| last.as_str() == pattern) {
            Some(regex) => regex,
            None => Regex::new(pattern).map_err(|_| shown(DecodeError::new("a regular expression is not valid")))?,
        };
        found.push(Some(find(text, &regex, group)));
        last = Some(regex);
    }
    Ok(found)
}
