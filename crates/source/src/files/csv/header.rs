//! Reads the start of a CSV file, and refuses one that the settings would misread.
//!
//! Almost any text is valid CSV, so a wrong setting gives wrong columns and no error. The checks here only ever ask for
//! a setting, and each is silent once that is given. A refusal continues a sentence that starts with the file's path.

use tributary_decode::format_hint;
use tributary_hudi::time_text::TimeText;

use super::CsvSettings;
use super::cells::CellReader;

/// The header is compared with this many rows after it.
const COMPARED_ROWS: usize = 20;
const MAX_COLUMNS: usize = 20_000;
/// A name that is repeated still more often gets its column's number after these.
const MOST_UNDERSCORES: &str = "________";
const DELIMITERS: [(char, &str); 4] = [(';', "\";\""), ('\t', "\"\\t\""), ('|', "\"|\""), (',', "\",\"")];

/// What comes before the first record.
pub(super) struct Start {
    pub(super) length: usize,
    /// Each column has a name, and no two have the same.
    pub(super) names: Vec<String>,
    /// The cells of the header as they are. There are none if the file has no header.
    pub(super) header: Vec<String>,
}

/// Returns `None` if it needs more text, or if the file has no row at all.
pub(super) fn read(
    text: &[u8],
    is_last: bool,
    settings: &CsvSettings,
    reader: &mut CellReader,
) -> Result<Option<Start>, String> {
    require_text(text)?;
    let skipped = text
        .split_inclusive(|byte| *byte == b'\n')
        .take(settings.skip_rows.unwrap_or(0) as usize)
        .map(<[u8]>::len)
        .sum();
    let (mut rows, mut ends, mut at) = (Vec::<Vec<String>>::new(), Vec::new(), skipped);
    while rows.len() <= COMPARED_ROWS
        && let Some(length) = reader.read(&text[at..], is_last)
    {
        at += length;
        match reader.cells() {
            Some(cells) if cells.iter().all(|cell| cell.trim().is_empty()) => continue,
            Some(cells) if cells.len() > MAX_COLUMNS => {
                return Err(format!("has more than the limit of {MAX_COLUMNS} columns"));
            }
            Some(cells) => rows.push(cells.into_iter().map(str::to_owned).collect()),
            None => return Err("is not UTF-8: set format.csv.encoding, such as to windows-1252".into()),
        }
        ends.push(at);
    }
    let Some((first, others)) = rows.split_first() else { return Ok(None) };
    require_right_delimiter(first, others, settings)?;
    if settings.has_header == Some(false) {
        let unnamed = vec![String::new(); first.len()];
        let names = unique_names(if settings.columns.is_empty() { &unnamed } else { &settings.columns });
        return Ok(Some(Start { length: skipped, names, header: Vec::new() }));
    }
    require_header(first, others, settings)?;
    // A spreadsheet pads its rows with empty cells.
    let is_used = |column: usize| rows.iter().any(|row| row.get(column).is_some_and(|cell| !cell.trim().is_empty()));
    let width = (0..first.len()).rfind(|column| is_used(*column)).map_or(0, |last| last + 1);
    let names = unique_names(if settings.columns.is_empty() { &first[..width] } else { &settings.columns });
    Ok(Some(Start { length: ends[0], names, header: first.clone() }))
}

fn require_text(start: &[u8]) -> Result<(), String> {
    let start = &start[..start.len().min(1024)];
    let is_json = [&b"{"[..], b"[{", b"[\n", b"[\r"].iter().any(|json| start.trim_ascii_start().starts_with(json));
    let hint = match format_hint::of_bytes(start) {
        _ if is_json => "JSON: set format.type to Json",
        hint if start.contains(&0) => hint.unwrap_or("a binary file, or UTF-16: set format.csv.encoding for that"),
        _ => return Ok(()),
    };
    Err(format!("is not CSV; it looks like {hint}. Correct the file, or put an empty one in its place"))
}

fn require_right_delimiter(first: &[String], others: &[Vec<String>], settings: &CsvSettings) -> Result<(), String> {
    let used = char::from(settings.delimiter.unwrap_or(b','));
    for (delimiter, spelled) in DELIMITERS.into_iter().filter(|(delimiter, _)| *delimiter != used) {
        let count_in = |row: &[String]| row.iter().map(|cell| cell.matches(delimiter).count()).sum::<usize>();
        let parts_first = count_in(first) >= first.len() && (first.len() == 1 || settings.delimiter.is_none());
        let parts_others = first.len() == 1 && settings.delimiter.is_none() && is_most(others, |row| count_in(row) > 0);
        if parts_first || parts_others {
            return Err(format!("seems to have {spelled} between its cells: set format.csv.delimiter to what it has"));
        }
    }
    Ok(())
}

fn require_header(first: &[String], others: &[Vec<String>], settings: &CsvSettings) -> Result<(), String> {
    // The first column of a file from pandas or R has no name.
    let is_unnamed = |column: usize| column > 0 && first.get(column).is_none_or(|name| name.trim().is_empty());
    let has_unnamed_value =
        |row: &[String]| row.iter().enumerate().any(|(column, cell)| is_unnamed(column) && !cell.trim().is_empty());
    if settings.skip_rows.is_none() && is_most(others, has_unnamed_value) {
        return Err(
            "has more cells in its rows than names in its first. If that is a title, set format.csv.skipRows to \
                    the number of lines before the header. If a number has a decimal comma, it needs quotes. Else set \
                    skipRows to 0"
                .into(),
        );
    }
    let is_value = |cell: &str| cell.parse().is_ok_and(f64::is_finite) || TimeText::parse(cell).is_some();
    if settings.has_header.is_none() && first.iter().any(|cell| is_value(cell.trim())) {
        return Err("has a number or a date in its first row: set format.csv.header to whether that is a header".into());
    }
    Ok(())
}

fn is_most(rows: &[Vec<String>], holds: impl Fn(&[String]) -> bool) -> bool {
    2 * rows.iter().filter(|row| holds(row)).count() > rows.len()
}

/// A column without a name is called by its number. A repeated name gets underscores, so that a transform which hides
/// that name hides the repeat too.
fn unique_names(cells: &[String]) -> Vec<String> {
    let mut taken = foldhash::HashSet::default();
    let mut names = Vec::new();
    for (cell, number) in cells.iter().map(|cell| cell.trim()).zip(1..) {
        let mut name = if cell.is_empty() { format!("column_{number}") } else { cell.to_owned() };
        while !taken.insert(name.clone()) {
            name = if name.ends_with(MOST_UNDERSCORES) { format!("{name}{number}") } else { format!("{name}_") };
        }
        names.push(name);
    }
    names
}
