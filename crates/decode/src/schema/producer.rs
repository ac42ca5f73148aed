//! The schema that a message was written with, whatever its format.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use serde_json::Value;

use super::wire::Wire;

/// A producer's schema. Two are equal only if they are one allocation, which is cheap to check for every message.
#[derive(Clone)]
pub(crate) enum ProducerSchema {
    Wire(Arc<Wire>),
    /// It is a Parquet file's, and adds columns only to a table that follows its data.
    Columnar(Arc<Wire>),
    JsonSchema(Arc<Value>),
}

impl PartialEq for ProducerSchema {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Wire(one), Self::Wire(other)) | (Self::Columnar(one), Self::Columnar(other)) => {
                Arc::ptr_eq(one, other)
            }
            (Self::JsonSchema(one), Self::JsonSchema(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

impl Eq for ProducerSchema {}

impl Hash for ProducerSchema {
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Wire(wire) | Self::Columnar(wire) => Arc::as_ptr(wire).hash(state),
            Self::JsonSchema(schema) => Arc::as_ptr(schema).hash(state),
        }
    }
}

impl ProducerSchema {
    /// Tells whether it is that of Debezium's events for MongoDB, in which a document is only a string.
    pub(crate) fn is_of_mongodb(&self) -> bool {
        matches!(self, Self::Wire(wire) if wire.is_of_mongodb())
    }
}
