//! Schemas that messages name by an id. This is the only part of the crate that does I/O.

pub(crate) mod client;
pub(crate) mod framing;
pub(crate) mod schema;
