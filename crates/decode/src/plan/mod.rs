//! What one writer does about each of the table's columns. It is decided once, before any message is read.

pub(crate) mod checks;
pub(crate) mod column;
pub(crate) mod ownership;
