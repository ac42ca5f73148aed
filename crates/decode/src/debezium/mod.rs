//! Debezium's change events: their envelope, the columns that are made of their metadata, and their order.

pub(crate) mod clock;
pub(crate) mod columns;
pub(crate) mod event;
pub(crate) mod order;
pub(crate) mod placeholder;
mod position;

pub use self::clock::LastEvent;
pub use self::columns::{EventValue, LSN_COLUMN, Source, TIME_COLUMN, with_event_ordering};
pub use self::order::Scale;
