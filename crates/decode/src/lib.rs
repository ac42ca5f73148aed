//! Turns messages into a `RecordBatch`, and says which of them are bad. It reads JSON, Avro, Protobuf, the rows of
//! Parquet and CSV files, and change events.
//!
//! A writer calls [`plan_columns`] with its [`RecordSettings`], and makes a [`Decoder`] of the plans. For each
//! [`Chunk`] it calls [`Decoder::prepare`], which fetches schemas, and then [`Decoder::decode`], which gives
//! [`Records`].
//!
//! To learn the code, start in `decoder/`, which is the path of a message. `row_builder.rs` collects the rows in the
//! buffers of `columns/`, through the readers in `json/` and `avro/`. A new binary format needs only what `protobuf/`
//! and `parquet.rs` have: a way to rewrite its schema and its records as Avro.
//!
//! # Invariants
//!
//! - One record is one row, or a fault that names its field and leaves no trace in the columns.
//! - A value is stored as it was meant, or its record is refused. No conversion wraps, clamps or guesses.
//! - No error quotes a message, since errors go to logs and status.

#![warn(missing_docs)]

mod avro;
pub mod changes;
mod chunk;
mod columns;
mod decoder;
mod error;
mod fields;
mod form;
pub mod format_hint;
mod halt;
mod json;
mod letter;
mod node;
mod parquet;
mod plan;
mod protobuf;
mod query;
mod records;
mod redaction;
mod registry;
mod row_builder;
mod schema;
mod settings;
#[cfg(test)]
mod tests;

pub use changes::clock::{EventClock, Floor};
pub use changes::placeholder::Placeholder;
pub use chunk::{Chunk, Header, Message, PartitionEnd, RowSchema};
pub use columns::literal::cell_as_number;
pub use decoder::batch::Decoder;
pub use decoder::first_schema::{check_first_settings, draft_table, registered_schema, schema_of_draft};
pub use decoder::key_finder::KeyFinder;
pub use error::DecodeError;
pub use form::Form;
pub use halt::Halt;
pub use json::syntax::BYTE_ORDER_MARK;
pub use letter::Letter;
pub use node::canonical_text;
pub use parquet::ColumnarRows;
pub use plan::checks::check_settings;
pub use plan::column::{ColumnPlan, ColumnRole, Origin, plan_columns};
pub use plan::ownership::Ownership;
pub use query::input::{QueryInput, TypesFrom};
pub use query::result::{Fitted, ResultColumn, ResultFitter};
pub use query::values::{text_as_double, text_as_micros, values_as_json};
pub use records::{Records, RowNotes};
pub use redaction::Redactor;
pub use registry::client::{Registry, RegistrySettings};
pub use schema::evolution::with_assigned_columns;
pub use schema::growth::{Growth, Misfit};
pub use settings::formats::{DecimalSeparator, Decimals, Notation, TimeSettings, TimestampUnit, Timestamps};
pub use settings::path::{Fields, Path, column_named};
pub use settings::query::{Query, metadata_column};
pub use settings::record::{Encoding, RecordSettings};
pub use settings::transform::{Assignment, Condition, Operand, Operator, Transform};
pub use settings::wanted::Wanted;
