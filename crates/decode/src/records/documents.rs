//! Takes the framing off a message's value or key, and finds the schema that it was written with.

use std::sync::Arc;

use foldhash::HashMap;
use serde_json::Value;
use tributary_base::{Memory, Result};
use tributary_hudi::schema::{Field, Type};
use tributary_ledger::Partition;

use super::framing::{Frame, FramedSchemas, Part};
use super::registry::Layout;
use super::{Encoding, Path, RecordSettings};
use crate::chunk::{Chunk, Message, RowSchema};
use crate::values::wire::Wire;
use crate::values::{DecodeError, Node, Rewritten, connect, json_text, protobuf};

/// Of the schemas that messages carry themselves.
const MAX_REMEMBERED: usize = 1024;
/// Of one schema that a message carries, and of all that are remembered. Parsing one takes many times its length.
const MAX_SCHEMA_BYTES: usize = 1 << 20;
const MAX_REMEMBERED_BYTES: usize = 8 << 20;

/// A producer's schema. Two are the same only if they are one allocation.
#[derive(Clone)]
pub enum Offered {
    Wire(Arc<Wire>),
    /// Of a Parquet file, which adds no columns to a table.
    Columnar(Arc<Wire>),
    JsonSchema(Arc<Layout>),
}

/// What a schema says of its records.
pub(super) enum Shape<'a> {
    Wire(&'a Wire),
    JsonSchema(&'a Value),
}

impl Offered {
    #[inline]
    pub(super) fn shape(&self) -> Shape<'_> {
        match self {
            Self::Wire(wire) | Self::Columnar(wire) => Shape::Wire(wire),
            Self::JsonSchema(layout) if let Layout::Json(schema) = &**layout => Shape::JsonSchema(schema),
            Self::JsonSchema(_) => Shape::JsonSchema(&Value::Null),
        }
    }

    #[inline]
    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Wire(one), Self::Wire(other)) | (Self::Columnar(one), Self::Columnar(other)) => {
                Arc::ptr_eq(one, other)
            }
            (Self::JsonSchema(one), Self::JsonSchema(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

/// What an opened document borrows from, beside its message.
#[derive(Default)]
pub struct Room {
    rewritten: Vec<u8>,
    offered: Option<Offered>,
}

pub struct Document<'a> {
    pub root: Node<'a>,
    pub offered: Option<&'a Offered>,
}

pub struct Documents {
    encoding: Encoding,
    /// Set if the writer has a registry.
    framed: Option<FramedSchemas>,
    is_debezium: bool,
    /// The parts whose `schema` and `payload` the table or the transform takes as fields like any other.
    left_wrapped: Vec<Part>,
    carried: HashMap<String, Arc<Wire>>,
    pub max_record_bytes: usize,
}

impl Documents {
    pub fn new(settings: &RecordSettings, columns: &[Field]) -> Self {
        let is_wrapping = |fields: &[String]| fields.first().is_some_and(|name| name == "schema" || name == "payload");
        let mut left_wrapped = Vec::new();
        for path in settings.transform.paths() {
            match path {
                Path::Value(fields) if is_wrapping(fields) => left_wrapped.push(Part::Value),
                Path::Key(fields) if is_wrapping(fields) => left_wrapped.push(Part::Key),
                _ => {}
            }
        }
        let takes_wrapping = |column: &Field| {
            column.name == "schema" || (column.name == "payload" && matches!(column.ty, Type::Record(_) | Type::Map(_)))
        };
        left_wrapped.extend(columns.iter().any(takes_wrapping).then_some(Part::Value));
        Self {
            encoding: settings.encoding,
            framed: settings
                .registry
                .clone()
                .map(|it| FramedSchemas::new(it, settings.reads_keys_or_headers() || settings.redacts())),
            is_debezium: settings.is_debezium,
            left_wrapped,
            carried: HashMap::default(),
            max_record_bytes: Memory::default().record_bytes(),
        }
    }

    /// Fetches the schemas that the chunk's messages name. `partitions` are those that its reader was opened with.
    pub async fn prepare(&mut self, chunk: &Chunk, partitions: &[Partition]) -> Result<()> {
        match &mut self.framed {
            Some(schemas) => schemas.fetch(chunk, partitions).await,
            None => Ok(()),
        }
    }

    /// `None` for a tombstone, and for Kafka Connect's spelling of one.
    #[inline]
    pub fn value<'a>(
        &mut self,
        chunk: &'a Chunk,
        message: &Message,
        room: &'a mut Room,
    ) -> Result<Option<Document<'a>>, DecodeError> {
        let Some(value) = chunk.bytes_at(&message.value) else { return Ok(None) };
        if let Some(RowSchema(wire)) = &chunk.row_schema {
            return Ok(Some(room.document(wire, Offered::Columnar, Some(value))));
        }
        match Frame::split(value, message.partition, Part::Value).filter(|_| self.framed.is_some()) {
            Some((frame, body)) => self.registered(frame, body, Some(self.encoding), room).map(Some),
            None if self.encoding == Encoding::Json => self.json(json_text(value)?, Part::Value, room),
            None => Err(DecodeError::new("the message does not start with a zero byte and a schema id")),
        }
    }

    /// A key may have any encoding, or be plain text or bytes.
    pub fn key<'a>(
        &mut self,
        chunk: &'a Chunk,
        message: &Message,
        room: &'a mut Room,
    ) -> Result<Option<Document<'a>>, DecodeError> {
        let Some(key) = chunk.bytes_at(&message.key) else { return Ok(None) };
        let is_framed = |&(frame, body): &(Frame, &[u8])| {
            let reads_as_record =
                || self.registered(frame, body, None, &mut Room::default()).is_ok_and(|it| it.root.is_whole_record());
            self.framed.as_ref().is_some_and(|schemas| schemas.is_certain(frame) || reads_as_record())
        };
        let is_json =
            |text: &&str| text.starts_with(['{', '"']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        let framed = Frame::split(key, message.partition, Part::Key).filter(is_framed);
        let document = match (framed, json_text(key).ok().filter(is_json)) {
            (Some((frame, body)), _) => self.registered(frame, body, None, room).map(Some),
            (None, Some(text)) => self.json(text, Part::Key, room),
            (None, None) => Ok(Some(Document { root: Node::Raw(key), offered: None })),
        };
        document.map_err(|error| error.under("key"))
    }

    fn registered<'a>(
        &self,
        frame: Frame,
        mut body: &'a [u8],
        expected: Option<Encoding>,
        room: &'a mut Room,
    ) -> Result<Document<'a>, DecodeError> {
        let (id, layout) = (frame.id, self.framed.as_ref().and_then(|schemas| schemas.layout(frame)));
        let layout = layout.ok_or_else(|| DecodeError::new(format!("the registry has no schema {id}")))?;
        let is = |encoding| expected.is_none_or(|expected| expected == encoding);
        match &**layout {
            Layout::Avro(wire) if is(Encoding::Avro) => Ok(room.document(wire, Offered::Wire, Some(body))),
            Layout::Protobuf(types) if is(Encoding::Protobuf) => {
                let message = types.get(&protobuf::message_path(&mut body)?);
                let message =
                    message.ok_or_else(|| DecodeError::new(format!("schema {id} has no such message type")))?;
                message.to_avro(body, &mut Rewritten::new(&mut room.rewritten, self.max_record_bytes))?;
                Ok(room.document(&message.wire, Offered::Wire, None))
            }
            Layout::Json(_) if is(Encoding::Json) => {
                let offered = room.offered.insert(Offered::JsonSchema(Arc::clone(layout)));
                Ok(Document { root: Node::Json(json_text(body)?), offered: Some(offered) })
            }
            _ => Err(DecodeError::new(format!("schema {id} is not of the writer's format.type"))),
        }
    }

    /// JSON may be wrapped in Kafka Connect's `schema` and `payload`.
    #[inline]
    fn json<'a>(&mut self, text: &'a str, part: Part, room: &'a mut Room) -> Result<Option<Document<'a>>, DecodeError> {
        let plain = |text| Ok(Some(Document { root: Node::Json(text), offered: None }));
        if !starts_as_wrapping(text) || (!self.is_debezium && self.left_wrapped.contains(&part)) {
            return plain(text);
        }
        let (mut schema, mut payload, mut others) = (None, None, 0);
        Node::Json(text).for_each_field(|name, value| match (name, value) {
            ("schema", Node::Json(text)) => schema = Some(text),
            ("payload", Node::Json(text)) => payload = Some(text),
            _ => others += 1,
        })?;
        let has = |name| Node::Json(text).has_field(|field| field == name);
        let (schema, payload) = match (schema, payload) {
            _ if others > 0 => return plain(text),
            (Some(schema), Some(payload)) => (schema, payload),
            (None, Some(payload)) if self.is_debezium || has("schema")? => return plain(payload),
            (_, None) if has("schema")? && has("payload")? => return Ok(None),
            _ => return plain(text),
        };
        if !self.carried.contains_key(schema) {
            if schema.len() > MAX_SCHEMA_BYTES {
                return Err(DecodeError::new("it is larger than the limit of 1 MiB").under("schema"));
            }
            let wire = connect::wire(schema).map_err(|why| DecodeError::new(why).under("schema"))?;
            let remembered_bytes: usize = self.carried.keys().map(String::len).sum();
            if self.carried.len() >= MAX_REMEMBERED || remembered_bytes >= MAX_REMEMBERED_BYTES {
                self.carried.clear();
            }
            self.carried.insert(schema.to_owned(), wire.into());
        }
        let wire = &self.carried[schema];
        connect::to_avro(wire, Some(payload), &mut Rewritten::new(&mut room.rewritten, self.max_record_bytes))?;
        Ok(Some(room.document(wire, Offered::Wire, None)))
    }
}

/// This spares all other records a second reading.
#[inline]
fn starts_as_wrapping(json: &str) -> bool {
    let fields = json.trim_ascii_start().strip_prefix('{').unwrap_or_default().trim_ascii_start();
    fields.starts_with(r#""schema""#) || fields.starts_with(r#""payload""#)
}

impl Room {
    /// Of `body`, or else of what has been rewritten.
    #[inline]
    fn document<'a>(
        &'a mut self,
        wire: &Arc<Wire>,
        offer: fn(Arc<Wire>) -> Offered,
        body: Option<&'a [u8]>,
    ) -> Document<'a> {
        self.offered.take_if(|known| !matches!(known.shape(), Shape::Wire(known) if std::ptr::eq(known, &**wire)));
        let offered = &*self.offered.get_or_insert_with(|| offer(Arc::clone(wire)));
        let wire = if let Shape::Wire(wire) = offered.shape() { wire } else { &Wire::Null };
        Document { root: Node::Avro(wire, body.unwrap_or(&self.rewritten)), offered: Some(offered) }
    }
}
