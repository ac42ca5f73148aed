//! How a writer decodes and transforms its records, and what it does with bad ones.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Credential, SecretValue, Tls};

/// How a writer's records are encoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Format {
    /// The records' encoding. Json works with any source, Avro and Protobuf need a schemaRegistry, and Csv and Parquet
    /// need a files source. A record's fields fill the columns by name.
    #[serde(rename = "type")]
    pub format_type: FormatType,
    /// The registry that holds the records' schemas. Each record starts with a schema id, in Confluent's framing, and
    /// is decoded with that schema.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_registry: Option<SchemaRegistry>,
    /// How the CSV files are written. Without it, they have a header, commas between the cells, and UTF-8.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub csv: Option<Csv>,
    /// With None (the default), a record is a plain row. With Debezium, Dms, Canal or Maxwell, it is a change event of
    /// that program: the writer applies deletes, keeps changes in their order, and adds the `_event_*` columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope: Option<Envelope>,
    /// How a string encodes a decimal in JSON without schemas. Text (the default) means its digits, and Bytes means its
    /// unscaled value in base64. With Debezium, the default is whichever fits the string, and a string that fits both
    /// stalls the writer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimals: Option<Decimals>,
    /// How to read timestamps whose unit or time zone the record does not state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamps: Option<Timestamps>,
    /// The value of the Debezium connector's `unavailable.value.placeholder`. Set it only if that is not the default.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unavailable_value_placeholder: Option<String>,
}

/// How a writer's CSV files are written. A file that seems to need a setting which is unset stalls the writer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Csv {
    /// The character between the cells, such as `;` or `\t`. The default is a comma.
    #[schemars(length(min = 1, max = 2))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delimiter: Option<String>,
    /// The character that may enclose a cell. The default is a double quote.
    #[schemars(length(min = 1, max = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quote: Option<String>,
    /// The character that escapes a quote within a cell, such as Spark's backslash. A quote may always be doubled.
    #[schemars(length(min = 1, max = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub escape: Option<String>,
    /// Whether the first row has the names of the columns. The default is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<bool>,
    /// The names of the columns, in their order. They take the place of the header's. Without either, the columns are
    /// called `column_1`, `column_2` and so on.
    #[schemars(length(max = 2000), inner(length(min = 1, max = 255)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// How many lines of each file come before its header, as a title does.
    #[schemars(range(min = 0, max = 1000))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub skip_rows: Option<u32>,
    /// The character before the fraction of a number, which is `.` or `,`. The other may then group the thousands.
    #[schemars(length(min = 1, max = 1))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimal_separator: Option<String>,
    /// The cells that mean null, such as `NULL` or `\N`. An empty cell always does.
    #[schemars(length(max = 16), inner(length(max = 64)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub null_values: Vec<String>,
    /// The encoding of files that start with no byte-order mark, such as `windows-1252`. The default is UTF-8.
    #[schemars(length(min = 1, max = 32))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub encoding: Option<String>,
}

/// How to read timestamps whose unit or zone a record does not state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Timestamps {
    /// The unit of a timestamp that is a plain number, counted from 1970. By default, the number is read in its
    /// column's unit, and the record is bad if the number appears to be in another unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<TimestampUnit>,
    /// The IANA time zone in which to read text without an offset, and Avro's and Debezium's local timestamps.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// The unit and time zone of individual columns, which override the settings for all columns.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<FieldTimestamps>,
}

/// How to read the timestamps of one column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct FieldTimestamps {
    /// A timestamp column. A nested one is named by its path, such as `trip.started`.
    #[schemars(length(min = 1, max = 255))]
    pub field: String,
    /// The unit of plain numbers in this column. It overrides timestamps.unit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<TimestampUnit>,
    /// The IANA time zone for this column. It overrides timestamps.timeZone.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

/// The unit of a timestamp that is a plain number, counted from 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum TimestampUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

/// The encodings that a writer reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum FormatType {
    Json,
    Avro,
    Protobuf,
    Parquet,
    Csv,
}

/// Whether a record is a plain row or some program's change event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum Envelope {
    None,
    Debezium,
    Dms,
    Canal,
    Maxwell,
}

/// How a JSON string encodes a decimal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum Decimals {
    Bytes,
    Text,
}

/// How to reach a schema registry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SchemaRegistry {
    /// The URL of a registry with a Confluent-compatible API. During an outage, the writer keeps retrying and does not
    /// treat records as bad.
    #[schemars(length(min = 1, max = 1024))]
    pub url: String,
    /// The user name for HTTP basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<Credential>,
    /// The password for HTTP basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<SecretValue>,
    /// The certificates to use with an `https://` URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
}

/// What is done to each record before it is written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Transform {
    /// One SELECT over `records`, whose result is stored. Each row must be a function of one record. The other fields
    /// are short forms for simple cases, and cannot be combined with it.
    #[schemars(length(min = 1, max = 32768))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
    /// The writer keeps only the records that match all of these conditions.
    #[schemars(length(max = 32))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<RecordCondition>,
    /// A record that matches all of these conditions deletes the row with its key. A record whose `_hoodie_is_deleted`
    /// is true is always a delete.
    #[schemars(length(max = 32))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delete_when: Vec<RecordCondition>,
    /// Columns to fill from a constant or from another part of the record. A column that the table lacks is added.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<Assignment>,
    /// Fields to keep out of the table, its schema and the dead letters. Name a nested field by its path, such as
    /// `user.email`. End a name with `?` if the records' schemas may lack the field.
    #[schemars(length(max = 256), inner(length(min = 1, max = 255)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drop: Vec<String>,
}

/// A test of one part of a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordCondition {
    /// The part of the record to test: `value.FIELD`, `key`, `key.FIELD`, `headers.NAME`, `event.FIELD`, or `kafka.`
    /// followed by topic, partition, offset or timestamp. End it with `?` if the records' schemas may lack the field.
    #[schemars(length(min = 1, max = 255))]
    pub path: String,
    /// In and NotIn test whether the value is one of values. Exists and DoesNotExist test whether there is a value, and
    /// treat null as missing.
    pub operator: Operator,
    /// The values that In and NotIn compare with. They are text, so put a number or a boolean in quotes.
    #[schemars(length(max = 256), inner(length(max = 1024)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<String>,
}

/// How a condition tests its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

/// A column that is filled from a constant, or from another part of the record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Assignment {
    /// The top-level column to fill.
    #[schemars(length(min = 1, max = 255))]
    pub field: String,
    /// The constant to store, as text. It is converted to the column's type.
    #[schemars(length(max = 1024))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// The part of the record to copy, written like a filter's path. Set exactly one of value and path.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

/// What a writer does with a Kafka message whose value is null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum Tombstones {
    Skip,
    Delete,
}

/// What a writer does with a change event that truncates its source table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum Truncations {
    Refuse,
    Delete,
}

/// What becomes of the records that cannot be written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BadRecords {
    /// With Stop (the default), a bad record stalls the writer. With DeadLetter, the writer stores it in location as a
    /// dead letter, which is committed with the batch, and goes on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<BadRecordPolicy>,
    /// The folder for dead letters, outside the table. It is written with the table's storage settings.
    #[schemars(length(min = 1, max = 1024))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The writer stalls if more than this percentage of its last 1,000 records would be dead letters. The default is
    /// 5.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_percent: Option<u32>,
    /// If true, dead letters keep what the transform hides. By default, the writer removes the fields that
    /// transform.drop names, and all that transform.sql does not store as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_original: Option<bool>,
}

/// Whether a bad record stalls its writer or is stored as a dead letter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum BadRecordPolicy {
    Stop,
    DeadLetter,
}

impl Format {
    /// Tells whether the records are change events.
    pub fn has_envelope(&self) -> bool {
        self.envelope.is_some_and(|envelope| envelope != Envelope::None)
    }

    /// Tells whether the records are Debezium change events.
    pub fn is_debezium(&self) -> bool {
        self.envelope == Some(Envelope::Debezium)
    }
}
