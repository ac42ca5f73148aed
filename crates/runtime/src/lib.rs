//! What a pod runs: configuration, credentials, stores and the report server.

pub mod store;
