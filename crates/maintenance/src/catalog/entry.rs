//! A table as a catalog holds it, in the form that Hudi's own sync gives it.

use std::collections::BTreeMap;

use tributary_base::{Reason, Result};
use tributary_hudi::config::{TableConfig, TableType};
use tributary_hudi::schema::{Field, META_COLUMNS, Type};
use tributary_ledger::Definition;

use super::{Target, types};

pub(super) const SERDE: &str = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe";
pub(super) const OUTPUT_FORMAT: &str = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat";
pub(super) const TABLE_TYPE: &str = "EXTERNAL_TABLE";
const BASE_FILES: &str = "org.apache.hudi.hadoop.HoodieParquetInputFormat";
const WITH_LOGS: &str = "org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat";
/// The longest property that a metastore's database is sure to hold.
const PROPERTY_CHARACTERS: usize = 4000;

/// In lower case, as catalogs keep it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub hive_type: String,
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub database: String,
    pub name: String,
    pub location: String,
    pub columns: Vec<Column>,
    pub partition_keys: Vec<Column>,
    pub input_format: &'static str,
    pub is_read_optimized: bool,
    pub properties: BTreeMap<String, String>,
}

/// What a catalog has under an entry's name.
pub struct Found {
    pub location: String,
    pub columns: Vec<Column>,
    pub partition_keys: Vec<Column>,
    pub properties: BTreeMap<String, String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Partition {
    pub path: String,
    pub values: Vec<String>,
}

impl Column {
    pub(super) fn new(name: &str, hive_type: &str) -> Self {
        Self { name: name.to_lowercase(), hive_type: hive_type.to_lowercase() }
    }
}

impl Entry {
    /// One for a copy-on-write table, and three for merge-on-read.
    pub(super) fn all(target: &Target, Definition { config, schema, .. }: &Definition) -> Vec<Self> {
        let is_key = |field: &&Field| config.partition_by.iter().any(|level| level.field == field.name);
        let meta = META_COLUMNS.map(|name| Field::new(name, Type::String, true));
        let data: Vec<&Field> = meta.iter().chain(schema.fields()).filter(|field| !is_key(field)).collect();
        let levels = config.partition_by.iter().filter_map(|level| Some((level, schema.field(&level.field)?)));
        let column = |field: &Field| Column::new(&field.name, &types::hive(&field.ty.arrow()));
        // A formatted time is text, whatever the type of the column that it was made from.
        let partition_keys = levels.clone().map(|(level, field)| match level.date {
            Some(_) => Column::new(&field.name, "string"),
            None => column(field),
        });
        let mut properties = target.properties.clone();
        properties.extend(spark_properties(&data, &levels.map(|(_, field)| field).collect::<Vec<_>>()));
        properties
            .extend([("EXTERNAL".into(), "TRUE".into()), ("hudi.metadata-listing-enabled".into(), "FALSE".into())]);
        let entry = Self {
            database: target.database.clone(),
            name: target.table.clone(),
            location: target.location.clone(),
            columns: data.into_iter().map(column).collect(),
            partition_keys: partition_keys.collect(),
            input_format: BASE_FILES,
            is_read_optimized: false,
            properties,
        };
        if config.table_type == TableType::CopyOnWrite {
            return vec![entry];
        }
        vec![
            Self { name: format!("{}_ro", entry.name), is_read_optimized: true, ..entry.clone() },
            Self { name: format!("{}_rt", entry.name), input_format: WITH_LOGS, ..entry.clone() },
            Self { input_format: WITH_LOGS, ..entry },
        ]
    }

    /// Refuses somebody else's table, and keeps the catalog's own spelling of the location.
    pub(super) fn take_place_of(&mut self, found: &Found) -> Result<()> {
        let taken = |why: String| {
            let (database, name) = (&self.database, &self.name);
            Err(Reason::CatalogRefused
                .because(format_args!("{database}.{name} exists {why}: drop it, or set another table")))
        };
        let names = |keys: &[Column]| keys.iter().map(|key| key.name.as_str()).collect::<Vec<_>>().join(", ");
        if same_form(&found.location) != same_form(&self.location) {
            return taken(format!("at another location, {:?}", found.location));
        }
        if names(&found.partition_keys) != names(&self.partition_keys) {
            return taken(format!("with other partition keys, [{}]", names(&found.partition_keys)));
        }
        found.location.trim_end_matches('/').clone_into(&mut self.location);
        Ok(())
    }

    pub(super) fn serde_parameters(&self) -> BTreeMap<String, String> {
        let read_optimized = ("hoodie.query.as.ro.table", self.is_read_optimized.to_string());
        let all = [read_optimized, ("path", self.location.clone()), ("serialization.format", "1".into())];
        all.map(|(key, value)| (key.to_owned(), value)).into()
    }

    pub(super) fn location_of(&self, partition: &Partition) -> String {
        format!("{}/{}", self.location, partition.path)
    }

    /// The path within the table of a location that the catalog holds.
    pub(super) fn folder_at<'a>(&self, location: &'a str) -> Option<&'a str> {
        let ((scheme, root), (their_scheme, path)) = (same_form(&self.location), same_form(location));
        path.strip_prefix(root)?.strip_prefix('/').filter(|_| scheme == their_scheme)
    }
}

fn same_form(location: &str) -> (&str, &str) {
    let (scheme, rest) = location.split_once(':').unwrap_or_default();
    (if scheme == "s3a" { "s3" } else { scheme }, rest.trim_matches('/'))
}

/// With these, Spark reads the table as a Hudi data source.
fn spark_properties(data: &[&Field], keys: &[&Field]) -> BTreeMap<String, String> {
    let schema: Vec<char> = types::spark_schema(data.iter().chain(keys).map(|field| field.arrow())).chars().collect();
    let parts = schema.chunks(PROPERTY_CHARACTERS);
    let mut properties =
        vec![("provider".into(), "hudi".into()), ("schema.numParts".to_owned(), parts.len().to_string())];
    properties.extend(parts.enumerate().map(|(place, part)| (format!("schema.part.{place}"), part.iter().collect())));
    properties.extend((!keys.is_empty()).then(|| ("schema.numPartCols".into(), keys.len().to_string())));
    properties
        .extend(keys.iter().enumerate().map(|(place, key)| (format!("schema.partCol.{place}"), key.name.clone())));
    properties.into_iter().map(|(key, value)| (format!("spark.sql.sources.{key}"), value)).collect()
}

impl Partition {
    /// `None` for a folder that is no partition of such a table.
    pub(super) fn of(path: &str, config: &TableConfig) -> Option<Self> {
        let levels = &config.partition_by;
        // Only a table's sole partition field can span several folders.
        let folders: Vec<&str> = if levels.len() == 1 { vec![path] } else { path.split('/').collect() };
        let values = folders.iter().zip(levels).map(|(folder, level)| {
            let value = if config.hive_style { folder.strip_prefix(&level.field)?.strip_prefix('=')? } else { folder };
            let value = if config.hive_style { value.to_owned() } else { dashed(value) };
            Some(if config.url_encode { unescape(&value) } else { value }).filter(|value| !value.is_empty())
        });
        let values = values.collect::<Option<_>>().filter(|_| folders.len() == levels.len())?;
        Some(Self { path: path.to_owned(), values })
    }
}

/// The value that Hudi's own sync gives a folder of several levels.
pub(super) fn dashed(folder: &str) -> String {
    folder.replace('/', "-")
}

/// Undoes Hive's escaping, of which each `%XX` is one character.
pub(super) fn unescape(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let digits = piece.get(..2).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()));
        let code = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        plain.push(code.map_or('%', char::from));
        plain.push_str(if code.is_some() { &piece[2..] } else { piece });
    }
    plain
}

#[cfg(test)]
mod tests {
    use tributary_hudi::config::{PartitionField, TableVersion};

    use super::*;

    fn values(path: &str, fields: &[&str], is_styled: bool) -> Option<Vec<String>> {
        let level = |field: &&str| PartitionField { field: (*field).into(), from: None, date: None };
        let config = TableConfig {
            name: "t".into(),
            table_type: TableType::CopyOnWrite,
            version: TableVersion::V9,
            record_key: Vec::new(),
            ordering_fields: Vec::new(),
            partition_by: fields.iter().map(level).collect(),
            hive_style: is_styled,
            url_encode: is_styled,
            index: None,
            inherited: None,
        };
        Partition::of(path, &config).map(|partition| partition.values)
    }

    #[test]
    fn a_path_gives_back_its_values() {
        assert_eq!(values("a=x%2Fy%3D%25/b=são %zz%é", &["a", "b"], true).unwrap(), ["x/y=%", "são %zz%é"]);
        assert_eq!(values("2026/03/04", &["day"], false).unwrap(), ["2026-03-04"]);
        assert_eq!(values("50%25", &["a"], false).unwrap(), ["50%25"]);
        for (stray, fields) in
            [("", &[][..]), ("", &["a"]), ("b=1", &["a"]), ("a=1", &["a", "b"]), ("a=1/b=2/c", &["a", "b"])]
        {
            assert_eq!(values(stray, fields, true), None, "{stray}");
        }
    }

    #[test]
    fn spellings_of_one_location_are_the_same() {
        assert_eq!(same_form("s3a://lake/trips/"), same_form("s3://lake/trips"));
        assert_eq!(same_form("file:/data/trips"), same_form("file:///data/trips"));
        assert_ne!(same_form("gs://lake/trips"), same_form("s3://lake/trips"));
    }
}
