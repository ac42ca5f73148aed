//! Bytes in, and a `RecordBatch` with the rejected records out. It reads JSON, Avro, Protobuf and change events.
//!
//! # Invariants
//!
//! - One message is one row, or a fault that names its field and leaves no trace in the columns.
//! - A value is stored as it was meant, or its record is refused. No conversion wraps, clamps or guesses.
//! - No error quotes a message, since errors go to logs and status.

mod chunk;
mod letter;
mod records;
mod values;

pub use chunk::{Chunk, Header, Message, PartitionEnd, RowSchema};
pub use letter::Letter;
pub use records::columns::{ColumnPlan, ColumnRole, Origin, Ownership, plan as plan_columns};
pub use records::debezium::{self, EventClock, Floor};
pub use records::decoded::{Form, Halt, Records};
pub use records::decoder::Decoder;
pub use records::evolution::{first_schema, with_assigned_columns};
pub use records::redaction::Redactor;
pub use records::registry::{Registry, RegistrySettings};
pub use records::transform::{Assignment, Condition, Fields, Operand, Operator, Path, Transform};
pub use records::{Encoding, RecordSettings};
pub use values::columnar::ColumnarRows;
pub use values::{
    BYTE_ORDER_MARK, Decimals, DecodeError, EpochUnit, Layout, Node, Placeholder, RowBuilder, TimeSettings, Timestamps,
    likeness, usual_spelling,
};
