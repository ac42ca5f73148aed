//! Producers' schemas, and what the table's schema must become to hold their records.
//!
//! A table's schema only grows. A record that needs more of it is not decoded until the table has grown.

pub(crate) mod check;
pub(crate) mod evolution;
pub(crate) mod growth;
pub(crate) mod inference;
mod json_schema;
pub(crate) mod leaves;
pub(crate) mod plain_types;
pub(crate) mod producer;
pub(crate) mod proposal;
mod source_types;
pub(crate) mod unions;
pub(crate) mod wire;
