//! Finds the records in a CSV file, and rewrites each as a JSON object of strings, so that it is read by the same rules.

mod cells;
mod header;

use encoding_rs::{Encoding, UTF_8};
use tributary_base::{Problem, Reason, Result};
use tributary_decode::{DecodeError, RowSchema};

use self::cells::CellReader;
use super::records::{Found, RecordFinder};

/// How a writer's CSV files are written. Where a setting is unset, a file that seems to need it stalls the writer.
#[derive(Clone, Debug)]
pub struct CsvSettings {
    /// It stands between the cells, and is a comma if it is unset.
    pub delimiter: Option<u8>,
    /// It may enclose a cell.
    pub quote: u8,
    /// Within quotes, it makes the next character plain. A quote may always be doubled instead.
    pub escape: Option<u8>,
    /// Whether the first row has the names of the columns. It does if this is unset.
    pub has_header: Option<bool>,
    /// The names of the columns, which take the place of a header's.
    pub columns: Vec<String>,
    /// How many lines come before the header, or before the first row.
    pub skip_rows: Option<u32>,
    /// The cells that mean null, beside an empty one.
    pub null_values: Vec<String>,
    /// The encoding of a file that starts with no byte-order mark.
    pub encoding: &'static Encoding,
    /// Whether the files are DMS's, whose full load leaves out the first of the `columns`, which is `Op`.
    pub is_of_dms: bool,
}

impl Default for CsvSettings {
    fn default() -> Self {
        Self {
            delimiter: None,
            quote: b'"',
            escape: None,
            has_header: None,
            columns: Vec::new(),
            skip_rows: None,
            null_values: Vec::new(),
            encoding: UTF_8,
            is_of_dms: false,
        }
    }
}

impl CsvSettings {
    /// Sets the encoding by a name such as `windows-1252`.
    pub fn with_encoding(self, name: &str) -> Result<Self> {
        let unknown = || {
            Reason::InvalidSpec
                .because(format_args!("format.csv.encoding: {name} is no encoding, such as windows-1252"))
        };
        Ok(Self { encoding: Encoding::for_label_no_replacement(name.as_bytes()).ok_or_else(unknown)?, ..self })
    }
}

pub(super) struct CsvRecords {
    path: String,
    settings: CsvSettings,
    /// Whether it is a full load of DMS's, and the settings name `Op` as its first column.
    is_full_load: bool,
    reader: CellReader,
    /// It is set once the start of the file has been read.
    columns: Option<Columns>,
    /// How many line ends have been passed.
    lines: i64,
    next_row: i64,
}

struct Columns {
    /// Each is written as the key of a JSON object, with its colon.
    keys: Vec<String>,
    schema: RowSchema,
    /// The header's own cells, which files that were joined end to end repeat.
    header: Vec<String>,
}

impl CsvRecords {
    pub(super) fn new(path: &str, settings: &CsvSettings) -> Self {
        let is_named_as_load = path.rsplit('/').next().is_some_and(|name| name.starts_with("LOAD"));
        let starts_with_operation = settings.columns.first().is_some_and(|name| name.eq_ignore_ascii_case("op"));
        Self {
            is_full_load: settings.is_of_dms && is_named_as_load && starts_with_operation,
            path: path.to_owned(),
            settings: settings.clone(),
            reader: CellReader::new(settings),
            columns: None,
            lines: 0,
            next_row: 0,
        }
    }

    fn needs(&self, what: impl std::fmt::Display) -> Problem {
        Reason::BadRecord.because(format_args!("{} {what}", self.path))
    }

    fn pass(&mut self, text: &[u8]) {
        self.lines += memchr::memchr_iter(b'\n', text).count() as i64;
    }

    /// Appends the row that has just been read. Its text is `raw`.
    fn write_row(&self, columns: &Columns, raw: &[u8], row: i64, out: &mut Vec<u8>) -> Result<Row> {
        let Some(cells) = self.reader.cells() else {
            return Err(self.needs(format_args!(
                "row {} is not UTF-8: set format.csv.encoding, such as to windows-1252",
                row + 1
            )));
        };
        if !self.reader.is_well_quoted(raw) {
            let has_backslash = raw.windows(2).any(|pair| pair == [b'\\', self.settings.quote]);
            if has_backslash && self.settings.escape.is_none() {
                return Err(self.needs(format_args!(
                    "row {} has a backslash before a quote: set format.csv.escape to that",
                    row + 1
                )));
            }
            return Ok(Row::Bad("a cell's quotes do not close at its end".into()));
        }
        let is_blank = |cell: &&str| cell.trim().is_empty();
        if cells.iter().all(is_blank) || cells == columns.header {
            return Ok(Row::None);
        }
        let lacks_operation = self.is_full_load && cells.len() + 1 == columns.keys.len();
        let keys = &columns.keys[usize::from(lacks_operation)..];
        if !cells.get(keys.len()..).is_some_and(|extra| extra.iter().all(is_blank)) {
            let (count, expected) = (cells.len(), columns.keys.len());
            return Ok(Row::Bad(format!("it has {count} cells, and the file has {expected} columns")));
        }
        let start = out.len();
        for (key, cell) in keys.iter().zip(cells) {
            if !cell.is_empty() && !self.settings.null_values.iter().any(|null| null == cell) {
                out.push(if out.len() == start { b'{' } else { b',' });
                out.extend(key.as_bytes());
                serde_json::to_writer(&mut *out, cell).map_err(|error| Reason::Internal.because(error))?;
            }
        }
        out.extend(if out.len() == start { &b"{}"[..] } else { b"}" });
        Ok(Row::Written)
    }
}

enum Row {
    Written,
    /// It is blank, or is the header again.
    None,
    Bad(String),
}

impl RecordFinder for CsvRecords {
    fn next(&mut self, text: &[u8], is_last: bool, out: &mut Vec<u8>) -> Result<Option<Found>> {
        let Some(columns) = &self.columns else {
            let start = header::read(text, is_last, &self.settings, &mut self.reader).map_err(|why| self.needs(why))?;
            let Some(header::Start { length, names, header }) = start else { return Ok(None) };
            let keys = names.iter().map(|name| format!("{}:", serde_json::json!(name))).collect();
            self.columns = Some(Columns { keys, schema: RowSchema::of_header(&names), header });
            self.pass(&text[..length]);
            return Ok(Some(Found::nothing(length)));
        };
        let blank = text.iter().take_while(|byte| matches!(byte, b'\r' | b'\n')).count();
        let found = if blank > 0 {
            Found::nothing(blank)
        } else {
            let Some(length) = self.reader.read(text, is_last) else { return Ok(None) };
            // A row has the number of the line that it starts on, as in an editor.
            let row = self.next_row();
            let found = match self.write_row(columns, &text[..length], row, out)? {
                Row::Written => Found::record(length, row),
                Row::None => Found::nothing(length),
                Row::Bad(why) => {
                    out.extend(&text[..length]);
                    Found { fault: Some(DecodeError::new(why)), ..Found::record(length, row) }
                }
            };
            self.next_row = row + 1;
            found
        };
        self.pass(&text[..found.length]);
        Ok(Some(found))
    }

    fn next_row(&self) -> i64 {
        self.next_row.max(self.lines)
    }

    fn header(&self) -> Option<RowSchema> {
        self.columns.as_ref().map(|columns| columns.schema.clone())
    }
}
