//! Takes the framing off a message's value or key, and finds the schema that it was written with.

use std::sync::Arc;

use lru::LruCache;
use serde::de::IgnoredAny;
use tributary_base::{Memory, Result};
use tributary_hudi::schema::{Field, Type};
use tributary_ledger::Partition;

use crate::avro::buffer::AvroBuffer;
use crate::changes::Envelope;
use crate::chunk::{Chunk, Message, RowSchema};
use crate::error::DecodeError;
use crate::json::connect;
use crate::json::syntax::json_text;
use crate::node::Node;
use crate::protobuf::message::message_path;
use crate::registry::framing::{Frame, FramedSchemas, Part};
use crate::registry::schema::RegisteredSchema;
use crate::schema::producer::ProducerSchema;
use crate::schema::wire::Wire;
use crate::settings::path::Path;
use crate::settings::record::{Encoding, RecordSettings};

/// This bounds a schema that a message carries, since parsing one takes many times its length.
const MAX_SCHEMA_BYTES: usize = 1 << 20;
const MAX_CACHED_SCHEMAS: usize = 1024;
const MAX_CACHED_BYTES: usize = 8 << 20;

/// What an opened document borrows from, beside its message.
#[derive(Default)]
pub(crate) struct Scratch {
    rewritten: Vec<u8>,
    schema: Option<ProducerSchema>,
}

/// A message's value or key without its framing.
pub(crate) struct Document<'a> {
    pub(crate) root: Node<'a>,
    pub(crate) schema: Option<&'a ProducerSchema>,
}

/// Opens the values and keys of one writer's messages.
pub(crate) struct DocumentReader {
    encoding: Encoding,
    /// It is set if the writer has a registry.
    framed: Option<FramedSchemas>,
    is_debezium: bool,
    /// The parts whose `schema` and `payload` the table or the transform takes as fields like any other.
    left_wrapped: Vec<Part>,
    carried: CarriedSchemas,
    pub(crate) max_record_bytes: usize,
}

impl DocumentReader {
    pub(crate) fn new(settings: &RecordSettings, columns: &[Field]) -> Self {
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
        let query_fields = settings.transform.query.iter().flat_map(|query| &query.fields);
        if columns.iter().any(takes_wrapping) || query_fields.map(std::slice::from_ref).any(is_wrapping) {
            left_wrapped.push(Part::Value);
        }
        let reads_keys = settings.always_reads_keys_or_headers() || settings.redacts();
        Self {
            encoding: settings.encoding,
            framed: settings.registry.clone().map(|it| FramedSchemas::new(it, reads_keys)),
            is_debezium: settings.envelope == Some(Envelope::Debezium),
            left_wrapped,
            carried: CarriedSchemas { by_text: LruCache::unbounded(), text_bytes: 0 },
            max_record_bytes: Memory::default().record_bytes(),
        }
    }

    /// Fetches the schemas that the chunk's messages name. `partitions` are those that its reader was opened with.
    pub(crate) async fn prepare(&mut self, chunk: &Chunk, partitions: &[Partition]) -> Result<()> {
        match &mut self.framed {
            Some(schemas) => schemas.fetch(chunk, partitions).await,
            None => Ok(()),
        }
    }

    /// Opens a message's value. There is none in a tombstone, or in Kafka Connect's spelling of one.
    #[inline]
    pub(crate) fn value<'a>(
        &mut self,
        chunk: &'a Chunk,
        message: &Message,
        scratch: &'a mut Scratch,
    ) -> Result<Option<Document<'a>>, DecodeError> {
        let Some(value) = chunk.bytes_at(&message.value) else { return Ok(None) };
        if let Some(RowSchema(wire)) = &chunk.row_schema {
            return Ok(Some(scratch.document(wire, ProducerSchema::Columnar, Some(value))));
        }
        match Frame::split(value, message.partition, Part::Value) {
            Some((frame, body)) if self.framed.is_some() => {
                self.registered(frame, body, Some(self.encoding), scratch).map(Some)
            }
            _ if self.encoding == Encoding::Json => self.json(json_text(value)?, Part::Value, scratch),
            _ => Err(DecodeError::new("the message does not start with a zero byte and a schema id")),
        }
    }

    /// Opens a message's key, which may have any encoding, or be plain text or bytes.
    pub(crate) fn key<'a>(
        &mut self,
        chunk: &'a Chunk,
        message: &Message,
        scratch: &'a mut Scratch,
    ) -> Result<Option<Document<'a>>, DecodeError> {
        let Some(key) = chunk.bytes_at(&message.key) else { return Ok(None) };
        let document = if let Some((frame, body)) = Frame::split(key, message.partition, Part::Key)
            && self.is_key_framed(frame, body)
        {
            self.registered(frame, body, None, scratch).map(Some)
        } else if let Ok(text) = json_text(key)
            && text.starts_with(['{', '"'])
            && serde_json::from_str::<IgnoredAny>(text).is_ok()
        {
            self.json(text, Part::Key, scratch)
        } else {
            Ok(Some(Document { root: Node::Raw(key), schema: None }))
        };
        document.map_err(|error| error.under("key"))
    }

    /// A binary key may only look like a frame. Where that is in doubt, it must also read as a whole record.
    fn is_key_framed(&self, frame: Frame, body: &[u8]) -> bool {
        let Some(schemas) = &self.framed else { return false };
        schemas.is_certain(frame)
            || self.registered(frame, body, None, &mut Scratch::default()).is_ok_and(|it| it.root.is_whole_record())
    }

    /// Opens what follows a frame, by the schema that the frame names. That must be of the `expected` encoding, if any.
    fn registered<'a>(
        &self,
        frame: Frame,
        mut body: &'a [u8],
        expected: Option<Encoding>,
        scratch: &'a mut Scratch,
    ) -> Result<Document<'a>, DecodeError> {
        let id = frame.id;
        let registered = self.framed.as_ref().and_then(|schemas| schemas.schema(frame));
        let registered = registered.ok_or_else(|| DecodeError::new(format!("the registry has no schema {id}")))?;
        let is = |encoding| expected.is_none_or(|expected| expected == encoding);
        match &**registered {
            RegisteredSchema::Avro(wire) if is(Encoding::Avro) => {
                Ok(scratch.document(wire, ProducerSchema::Wire, Some(body)))
            }
            RegisteredSchema::Protobuf(types) if is(Encoding::Protobuf) => {
                let message = types.get(&message_path(&mut body)?);
                let message =
                    message.ok_or_else(|| DecodeError::new(format!("schema {id} has no such message type")))?;
                message.fields.to_avro(body, &mut AvroBuffer::new(&mut scratch.rewritten, self.max_record_bytes))?;
                Ok(scratch.document(&message.wire, ProducerSchema::Wire, None))
            }
            RegisteredSchema::Json(json) if is(Encoding::Json) => {
                let schema = scratch.schema.insert(ProducerSchema::JsonSchema(Arc::clone(json)));
                Ok(Document { root: Node::Json(json_text(body)?), schema: Some(schema) })
            }
            _ => Err(DecodeError::new(format!("schema {id} is not of the writer's format.type"))),
        }
    }

    /// JSON may be wrapped in Kafka Connect's `schema` and `payload`.
    #[inline]
    fn json<'a>(
        &mut self,
        text: &'a str,
        part: Part,
        scratch: &'a mut Scratch,
    ) -> Result<Option<Document<'a>>, DecodeError> {
        let plain = |text| Ok(Some(Document { root: Node::Json(text), schema: None }));
        if !starts_as_wrapping(text) || (!self.is_debezium && self.left_wrapped.contains(&part)) {
            return plain(text);
        }
        let (schema, payload) = match ConnectEnvelope::of(text, self.is_debezium)? {
            ConnectEnvelope::Plain(record) => return plain(record),
            ConnectEnvelope::Tombstone => return Ok(None),
            ConnectEnvelope::WithSchema { schema, payload } => (schema, payload),
        };
        let wire = self.carried.parse(schema).map_err(|why| DecodeError::new(why).under("schema"))?;
        connect::to_avro(wire, Some(payload), &mut AvroBuffer::new(&mut scratch.rewritten, self.max_record_bytes))?;
        Ok(Some(scratch.document(wire, ProducerSchema::Wire, None)))
    }
}

/// The schemas that Kafka Connect's messages have carried lately. Each message repeats its schema, which is parsed
/// once.
struct CarriedSchemas {
    by_text: LruCache<String, Arc<Wire>>,
    text_bytes: usize,
}

impl CarriedSchemas {
    fn parse(&mut self, text: &str) -> Result<&Arc<Wire>, String> {
        while (self.by_text.len() > MAX_CACHED_SCHEMAS || self.text_bytes > MAX_CACHED_BYTES)
            && let Some((oldest, _)) = self.by_text.pop_lru()
        {
            self.text_bytes -= oldest.len();
        }
        self.by_text.try_get_or_insert_ref(text, || {
            if text.len() > MAX_SCHEMA_BYTES {
                return Err("it is larger than the limit of 1 MiB".to_owned());
            }
            let wire = connect::parse_schema(text)?;
            self.text_bytes += text.len();
            Ok(Arc::new(wire))
        })
    }
}

/// What JSON turns out to be that starts like Kafka Connect's `schema` and `payload`.
enum ConnectEnvelope<'a> {
    /// This is the record, and it has no schema.
    Plain(&'a str),
    Tombstone,
    WithSchema {
        schema: &'a str,
        payload: &'a str,
    },
}

impl<'a> ConnectEnvelope<'a> {
    fn of(text: &'a str, is_debezium: bool) -> Result<Self, DecodeError> {
        let mut schema = None;
        let mut payload = None;
        let mut has_other_fields = false;
        Node::Json(text).for_each_field(|name, value| match (name, value) {
            ("schema", Node::Json(text)) => schema = Some(text),
            ("payload", Node::Json(text)) => payload = Some(text),
            _ => has_other_fields = true,
        })?;
        // Unlike the visit above, this also finds a field that is null.
        let has = |name| Node::Json(text).has_field(|field| field == name);
        Ok(match (schema, payload) {
            _ if has_other_fields => Self::Plain(text),
            (Some(schema), Some(payload)) => Self::WithSchema { schema, payload },
            (None, Some(payload)) if is_debezium || has("schema")? => Self::Plain(payload),
            (_, None) if has("schema")? && has("payload")? => Self::Tombstone,
            _ => Self::Plain(text),
        })
    }
}

/// This spares all other records a second reading.
#[inline]
fn starts_as_wrapping(json: &str) -> bool {
    let fields = json.trim_ascii_start().strip_prefix('{').unwrap_or_default().trim_ascii_start();
    fields.starts_with(r#""schema""#) || fields.starts_with(r#""payload""#)
}

impl Scratch {
    /// Makes a document of `body`, or else of what has been rewritten.
    #[inline]
    fn document<'a>(
        &'a mut self,
        wire: &Arc<Wire>,
        variant: fn(Arc<Wire>) -> ProducerSchema,
        body: Option<&'a [u8]>,
    ) -> Document<'a> {
        // A schema is cloned only when it changes, since other threads share its reference count.
        let is_held = match &self.schema {
            Some(ProducerSchema::Wire(held) | ProducerSchema::Columnar(held)) => Arc::ptr_eq(held, wire),
            _ => false,
        };
        if !is_held {
            self.schema = Some(variant(Arc::clone(wire)));
        }
        let Some(schema @ (ProducerSchema::Wire(wire) | ProducerSchema::Columnar(wire))) = &self.schema else {
            unreachable!("it holds `wire`")
        };
        Document { root: Node::Avro(wire, body.unwrap_or(&self.rewritten)), schema: Some(schema) }
    }
}
