//! Change events: their envelopes, the columns that are made of their metadata, and their order.
//!
//! Each envelope has a file that opens it as an `Event`. The rest knows only that one model, which is Debezium's.

mod canal;
pub(crate) mod clock;
pub(crate) mod columns;
mod debezium;
mod dms;
mod envelope;
pub(crate) mod event;
mod maxwell;
pub(crate) mod mongodb;
pub(crate) mod order;
pub(crate) mod placeholder;
mod position;
mod rows;
pub(crate) mod source_key;

pub use self::clock::LastEvent;
pub use self::columns::{
    EventValue, LSN_COLUMN, SEQUENCE_COLUMN, Source, TIME_COLUMN, TOPIC_COLUMN, with_event_columns,
};
pub use self::envelope::Envelope;
pub use self::order::Scale;
