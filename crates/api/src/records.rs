//! What a writer makes of its records.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Credential, SecretValue, Tls};

/// How a writer's records are encoded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Format {
    /// Fields fill the columns by name. Avro and Protobuf need a schemaRegistry; Parquet is for files.
    #[serde(rename = "type")]
    pub format_type: FormatType,
    /// Each record has Confluent's framing, and is decoded by the schema id that it carries.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_registry: Option<SchemaRegistry>,
    /// None (the default), or Debezium: applies deletes, keeps TOASTed values, and adds the `_event_*` columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub envelope: Option<Envelope>,
    /// What a string holds that JSON without schemas gives for a decimal: Text, its digits, or Bytes, its unscaled value
    /// in base64. The default is Text. Under Debezium it is whichever the string can be, and one that can be both stalls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decimals: Option<Decimals>,
    /// For the timestamps whose unit or zone the record does not state.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamps: Option<Timestamps>,
    /// The connector's `unavailable.value.placeholder`, if that is not Debezium's default.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unavailable_value_placeholder: Option<String>,
}

/// How to read timestamps whose unit or zone a record does not state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Timestamps {
    /// What a plain number counts since 1970. By default it is in its column's unit, and is a bad record if it looks
    /// as if it were in another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<TimestampUnit>,
    /// The IANA name of the zone of text without an offset, and of Avro's and Debezium's local timestamps.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
    /// The same, for single columns.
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
    /// In place of the unit of all columns.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<TimestampUnit>,
    /// In place of the zone of all columns.
    #[schemars(length(min = 1, max = 63))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time_zone: Option<String>,
}

/// What a plain number counts since 1970.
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
}

/// What is wrapped round a record's row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum Envelope {
    None,
    Debezium,
}

/// What a JSON string holds for a decimal.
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
    /// Of a Confluent-compatible API. An outage is retried, and makes no record a bad one.
    #[schemars(length(min = 1, max = 1024))]
    pub url: String,
    /// For basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub username: Option<Credential>,
    /// For basic authentication.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<SecretValue>,
    /// For an https:// URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<Tls>,
}

/// What is done to each record before it is written.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Transform {
    /// Keeps the records that match all.
    #[schemars(length(max = 32))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub filter: Vec<RecordCondition>,
    /// A record that matches all deletes its key. `_hoodie_is_deleted` always works.
    #[schemars(length(max = 32))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub delete_when: Vec<RecordCondition>,
    /// Fills columns from elsewhere than the field of their name, and adds those that the table lacks.
    #[schemars(length(max = 64))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set: Vec<Assignment>,
    /// Fields that are stored nowhere: not in the table, its schema or a dead letter. A nested one is named by its path,
    /// such as `user.email`. A name that the records' schemas need not have ends in `?`.
    #[schemars(length(max = 256), inner(length(min = 1, max = 255)))]
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub drop: Vec<String>,
}

/// A test of one part of a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RecordCondition {
    /// `value.FIELD`, `key`, `key.FIELD`, `headers.NAME`, `debezium.FIELD`, or `kafka.` with topic, partition, offset
    /// or timestamp. A field that the records' schemas need not have ends in `?`.
    #[schemars(length(min = 1, max = 255))]
    pub path: String,
    /// A null value does not exist.
    pub operator: Operator,
    /// For In and NotIn. A number or a boolean is compared as its text, so quote it.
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
    /// A top-level column.
    #[schemars(length(min = 1, max = 255))]
    pub field: String,
    /// A constant, as text. It is converted to the column's type.
    #[schemars(length(max = 1024))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// In place of value, a path as in filter.
    #[schemars(length(min = 1, max = 255))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
}

/// What a Kafka message without a value does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum Tombstones {
    Skip,
    Delete,
}

/// What becomes of the records that cannot be written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BadRecords {
    /// Stop (the default), or DeadLetter: the bad records are stored in location, and committed with the batch.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub policy: Option<BadRecordPolicy>,
    /// The folder for DeadLetter, outside the table. It is reached with the table's storage settings.
    #[schemars(length(min = 1, max = 1024))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
    /// The writer stalls rather than set aside more than this share of its last 1,000 records. Default 5.
    #[schemars(range(min = 1, max = 100))]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_percent: Option<u32>,
    /// Dead letters keep the fields that transform.drop names. By default those are taken out, and a record that they
    /// cannot be taken out of stalls the writer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_original: Option<bool>,
}

/// Whether a bad record holds up its writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs)]
pub enum BadRecordPolicy {
    Stop,
    DeadLetter,
}

impl Format {
    /// Tells whether the records are Debezium change events.
    pub fn is_debezium(&self) -> bool {
        self.envelope == Some(Envelope::Debezium)
    }

    /// Tells whether the records can say what columns a new table has.
    pub fn brings_schema(&self) -> bool {
        self.schema_registry.is_some() || self.is_debezium()
    }
}
