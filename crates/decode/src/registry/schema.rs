//! Compiles the text of a registered schema, of whichever format.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use crate::protobuf::message::MessageType;
use crate::schema::producer::ProducerSchema;
use crate::schema::wire::Wire;
use crate::{avro, protobuf};

/// A schema as the registry stores it.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SchemaText {
    pub(super) own: String,
    /// The names and texts of the schemas that it refers to, each before its users.
    pub(super) references: Vec<(String, String)>,
}

/// A schema that is ready for decoding.
pub(crate) enum RegisteredSchema {
    Avro(Arc<Wire>),
    /// A file has several message types. Each is found by its index at each level of nesting.
    Protobuf(HashMap<Vec<i64>, MessageType>),
    Json(Arc<Value>),
}

impl RegisteredSchema {
    /// Compiles a schema of the `kind` that the registry has named. Not every registry names one.
    pub(super) fn compile(kind: Option<&str>, text: &SchemaText) -> Result<Self, String> {
        let references = text.references.clone();
        let text = text.own.trim_start();
        Ok(match (kind, serde_json::from_str::<Value>(text).ok()) {
            (Some("PROTOBUF"), _) | (_, None) => Self::Protobuf(protobuf::schema::compile(text, references)?),
            (kind, Some(json)) if kind == Some("JSON") || json["type"] == "object" => Self::Json(json.into()),
            _ => {
                let references: Vec<String> = references.into_iter().map(|(_, text)| text).collect();
                Self::Avro(avro::schema::parse_schema(text, &references)?.into())
            }
        })
    }

    /// Returns the schema of the messages that name this one, if that is known without a message.
    pub(super) fn of_messages(&self) -> Option<ProducerSchema> {
        match self {
            Self::Avro(wire) => Some(ProducerSchema::Wire(Arc::clone(wire))),
            // Which of several message types the topic has, only a message can tell.
            Self::Protobuf(types) if types.contains_key(&vec![1]) => None,
            Self::Protobuf(types) => types.get(&vec![0]).map(|message| ProducerSchema::Wire(Arc::clone(&message.wire))),
            Self::Json(schema) => Some(ProducerSchema::JsonSchema(Arc::clone(schema))),
        }
    }
}
