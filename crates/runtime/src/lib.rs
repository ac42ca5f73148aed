//! What a pod runs: configuration, stores and the report server.
