//! Makes partition paths and fills derived columns. Text is made once for each distinct value in a batch.

use std::collections::BTreeSet;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, StringArray};
use foldhash::HashMap;

use super::column_path::ColumnPath;
use super::date::{DateFormatter, iso_day};
use super::folder::FolderStyle;
use super::refusal::{GoodRows, check_distinct, setting_error};
use super::text::{Value, Values, has_one_text_form};
use crate::Result;
use crate::config::{PartitionField, TableConfig};
use crate::schema::{TableSchema, Type};
use crate::time_text::TimeText;

/// This leaves room for the table's own path, a marker's folder and a file's name in S3's 1024 bytes.
const MAX_PATH_BYTES: usize = 640;
const ROLE: &str = "partition";
const OUT_OF_RANGE: &str = "the partition's date is outside the years 1 to 9999";
const NOT_A_TIME: &str = "the partition needs its date, and it is not text such as 2026-03-04 or 2026-03-04T17:36:25Z";
const NESTED: &str = "the partition's folder would hold another partition or lie in one, and Hudi's readers would \
    see only the outer: without urlEncode, each `/` in a value adds a folder";

/// Gives each row of a batch its partition path.
#[derive(Clone, Debug)]
pub(super) struct Partitioner {
    levels: Vec<Level>,
    /// The paths that would hide another partition, or be hidden by one.
    pub(super) nested: BTreeSet<String>,
}

/// One partition field.
#[derive(Clone, Debug)]
struct Level {
    source_name: String,
    /// The field that the value comes from.
    source: ColumnPath,
    /// The index of the column that takes the value's text, if the field is derived.
    derived: Option<usize>,
    date: Option<DateFormatter>,
    /// Hudi's timestamp key generator reads null as 1, which is a moment in January 1970.
    null_as: Option<i64>,
    style: FolderStyle,
}

/// One partition field's values in a batch.
#[derive(Default)]
pub(super) struct LevelValues {
    /// The text of each distinct value.
    texts: Vec<Option<String>>,
    /// The folder of each distinct value.
    folders: Vec<String>,
    /// Each row's index into `texts` and `folders`.
    of_row: Vec<u32>,
}

/// The partition paths of a batch.
pub(super) struct Paths {
    pub(super) paths: Vec<String>,
    /// Each row's index into `paths`.
    pub(super) of_row: Vec<u32>,
}

impl Partitioner {
    pub(super) fn new(config: &TableConfig, schema: &TableSchema) -> Result<Self> {
        check_distinct(ROLE, config.partition_by.iter().map(|partition| &partition.field))?;
        let levels = config.partition_by.iter().map(|partition| Level::new(partition, config, schema));
        let levels = levels.collect::<Result<Vec<_>>>()?;

        let mut in_place = levels.iter().filter(|level| level.null_as.is_some());
        if let Some(first) = in_place.next()
            && let Some(other) = in_place.find(|level| level.date != first.date)
        {
            let problem = "needs `from`: Hudi keeps one date format, time zone and unit for a whole table";
            return Err(setting_error(ROLE, &other.source_name, problem));
        }
        Ok(Self { levels, nested: BTreeSet::new() })
    }

    /// Reads each partition field's values, and fills the derived columns for at least the rows that are still good.
    pub(super) fn read_levels(&self, columns: &mut [ArrayRef], good: &mut GoodRows) -> Vec<LevelValues> {
        let mut levels = Vec::with_capacity(self.levels.len());
        for level in &self.levels {
            let values = level.read(&level.source.values(columns), good);
            if let Some(derived) = level.derived {
                let texts = values.of_row.iter().map(|&index| values.texts[index as usize].as_deref());
                let mut column: StringArray = texts.collect();
                column.shrink_to_fit();
                columns[derived] = Arc::new(column);
            }
            levels.push(values);
        }
        levels
    }

    /// Returns the distinct paths of the good rows.
    pub(super) fn join_levels(&self, levels: &[LevelValues], good: &mut GoodRows) -> Paths {
        let mut paths = Paths { paths: vec![String::new()], of_row: vec![0; good.count] };
        for (level, values) in self.levels.iter().zip(levels) {
            paths = self.add_level(paths, level, values, good);
        }
        paths
    }

    /// Appends each row's folder of one level to its path.
    fn add_level(&self, parents: Paths, level: &Level, values: &LevelValues, good: &mut GoodRows) -> Paths {
        let Paths { paths: parents, mut of_row } = parents;
        let separator = if level.style.is_first { "" } else { "/" };
        let mut paths = Vec::new();
        let mut by_parts = HashMap::default();
        // Different values can share a folder: null and the empty string, or two days of one month.
        let mut by_text = HashMap::default();
        for (row, (path, &folder)) in of_row.iter_mut().zip(&values.of_row).enumerate() {
            if let Some(&known) = by_parts.get(&(*path, folder)) {
                *path = known;
                continue;
            }
            let text = [&parents[*path as usize], separator, &values.folders[folder as usize]].concat();
            if text.len() > MAX_PATH_BYTES {
                let why = format!("the partition path is longer than the limit of {MAX_PATH_BYTES} bytes");
                good.refuse(row, &level.source_name, why);
                break;
            }
            if self.nested.contains(&text) {
                good.refuse(row, &level.source_name, NESTED);
                break;
            }
            let index = *by_text.entry(text).or_insert_with_key(|text| {
                paths.push(text.clone());
                paths.len() as u32 - 1
            });
            by_parts.insert((*path, folder), index);
            *path = index;
        }
        of_row.truncate(good.count);
        Paths { paths, of_row }
    }
}

impl Level {
    fn new(partition: &PartitionField, config: &TableConfig, schema: &TableSchema) -> Result<Self> {
        let name = &partition.field;
        let error = |problem: &str| setting_error(ROLE, name, problem);
        let source_name = partition.source();
        let (source, source_field) = ColumnPath::find(schema, ROLE, source_name)?;
        if name.contains('.') {
            return Err(error("must be a top-level column"));
        }
        let derived = match &partition.from {
            None => None,
            Some(from) if config.partition_by.iter().any(|other| other.from.is_some() && other.field == *from) => {
                return Err(error("cannot be derived from a derived field"));
            }
            Some(_) => match schema.position(name).zip(schema.field(name)) {
                Some((column, field)) if field.ty == Type::String && field.nullable => Some(column),
                _ => return Err(error("is derived, so it must be a nullable string")),
            },
        };
        let ty = &source_field.ty;
        if *ty == Type::String && partition.date.is_some() && derived.is_none() {
            return Err(error("takes its date from text, so it needs `from`, to be a new column"));
        }
        let format = partition.date.clone().or_else(|| (*ty == Type::Date).then(iso_day));
        let date = format.map(|format| DateFormatter::new(&format, ty)).transpose().map_err(|why| error(&why))?;
        if date.is_none() && !has_one_text_form(&ty.arrow()) {
            return Err(error(&format!(
                "has the type {ty}, which Hudi's engines spell in different ways; use a string, boolean, int, long \
                 or date, or give a timestamp a dateFormat"
            )));
        }
        let style = FolderStyle {
            prefix: if config.hive_style { format!("{name}=") } else { String::new() },
            url_encode: config.url_encode,
            is_first: config.partition_by[0].field == *name,
            allows_levels: config.partition_by.len() == 1,
        };
        if let Some(date) = &date
            && let Err(why) = style.folder(date.format(0).as_deref())
        {
            return Err(error(&format!("has a date format that makes no path: {why}")));
        }
        let null_as = (partition.date.is_some() && derived.is_none()).then_some(1);
        Ok(Self { source_name: source_name.clone(), source, derived, date, null_as, style })
    }

    /// Reads the values of the good rows, and refuses the first that makes no folder.
    fn read(&self, column: &dyn Array, good: &mut GoodRows) -> LevelValues {
        let values = Values::of(column);
        let nulls = column.nulls();
        let mut level = LevelValues { of_row: Vec::with_capacity(good.count), ..LevelValues::default() };
        let mut known = HashMap::default();
        for row in 0..good.count {
            let is_null = nulls.is_some_and(|nulls| nulls.is_null(row));
            let value = if is_null { self.null_as.map(Value::Number) } else { Some(values.get(row)) };
            let index = self.coarsen(value).and_then(|value| match known.entry(value) {
                Entry::Occupied(known) => Ok(*known.get()),
                Entry::Vacant(unknown) => {
                    let text = value.map(|value| self.text(value).ok_or(OUT_OF_RANGE)).transpose()?;
                    level.folders.push(self.style.folder(text.as_deref())?);
                    level.texts.push(text);
                    Ok(*unknown.insert(level.texts.len() as u32 - 1))
                }
            });
            match index {
                Ok(index) => level.of_row.push(index),
                Err(why) => {
                    good.refuse(row, &self.source_name, why);
                    break;
                }
            }
        }
        level
    }

    /// Replaces a moment by its hour or day, so that few distinct values remain.
    fn coarsen<'a>(&self, value: Option<Value<'a>>) -> Result<Option<Value<'a>>, &'static str> {
        match (&self.date, value) {
            (Some(date), Some(Value::Number(moment))) => {
                Ok(Some(Value::Number(date.period_of(moment).ok_or(OUT_OF_RANGE)?)))
            }
            (Some(date), Some(Value::Text(text))) => {
                let time = TimeText::parse(text).ok_or(NOT_A_TIME)?;
                Ok(Some(Value::Number(date.period_of_text(time).ok_or(OUT_OF_RANGE)?)))
            }
            _ => Ok(value),
        }
    }

    /// Spells a value that [`Self::coarsen`] has returned.
    fn text(&self, coarse: Value) -> Option<String> {
        match (&self.date, coarse) {
            (Some(date), Value::Number(period)) => date.format(period),
            _ => Some(coarse.text(&mut itoa::Buffer::new()).to_owned()),
        }
    }
}
