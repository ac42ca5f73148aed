//! The columns that a batch is decoded into, and the conversions by which a value enters one. Nothing here knows a
//! message's format.
//!
//! After an error a column may hold half a value, and its owner must truncate it.

pub(crate) mod budget;
mod buffers;
pub(crate) mod column;
mod defaults;
pub(crate) mod literal;
pub(crate) mod new_fields;
pub(crate) mod number;
pub(crate) mod record;
pub(crate) mod scalar;
pub(crate) mod time;
pub(crate) mod typed;
