//! Turns messages into columns.
