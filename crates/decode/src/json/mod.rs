//! JSON, plain or as Kafka Connect writes it.
//!
//! A record goes to the fast reader first, and to the general reader if that gives up. Both make the same rows.

pub(crate) mod connect;
mod decimal;
pub(crate) mod fast;
pub(crate) mod missing;
pub(crate) mod reader;
mod scan;
pub(crate) mod syntax;
mod union;
