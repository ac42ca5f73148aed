//! The ingestion writer: source, decode, route, write, commit.

pub mod decode;
pub mod source;
