//! Takes the framing off a message's value or key, and finds the schema that it was written with.

use std::sync::Arc;

use foldhash::HashMap;
use tributary_commit::Result;

use super::registry::{Layout, Registry};
use super::{Encoding, RecordSettings};
use crate::Memory;
use crate::decode::wire::Wire;
use crate::decode::{DecodeError, Node, Rewritten, connect, json_text, protobuf};
use crate::source::Chunk;

/// Of the schemas that messages carry themselves, or that turn out not to exist.
const MAX_REMEMBERED: usize = 1024;
/// Of one schema that a message carries, and of all that are remembered. Parsing one takes many times its length.
const MAX_SCHEMA_BYTES: usize = 1 << 20;
const MAX_REMEMBERED_BYTES: usize = 8 << 20;

/// A producer's schema. Two are the same only if they are one allocation.
#[derive(Clone)]
pub(crate) enum Offered {
    Wire(Arc<Wire>),
    JsonSchema(Arc<Layout>),
}

impl Offered {
    pub(super) fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Wire(one), Self::Wire(other)) => Arc::ptr_eq(one, other),
            (Self::JsonSchema(one), Self::JsonSchema(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

/// What an opened document borrows from, beside its message.
#[derive(Default)]
pub(crate) struct Room {
    rewritten: Vec<u8>,
    offered: Option<Offered>,
}

pub(crate) struct Document<'a> {
    pub(crate) root: Node<'a>,
    pub(crate) offered: Option<&'a Offered>,
}

pub(crate) struct Documents {
    encoding: Encoding,
    registry: Option<Arc<Registry>>,
    is_connect: bool,
    reads_keys: bool,
    layouts: HashMap<u32, Option<Arc<Layout>>>,
    carried: HashMap<String, Arc<Wire>>,
    pub(crate) max_record_bytes: usize,
}

fn framed(message: &[u8]) -> Option<(u32, &[u8])> {
    let (id, body) = message.strip_prefix(&[0])?.split_first_chunk()?;
    Some((u32::from_be_bytes(*id), body))
}

impl Documents {
    pub(crate) fn new(settings: &RecordSettings) -> Self {
        let (layouts, carried) = Default::default();
        let (encoding, registry, is_connect) = (settings.encoding, settings.registry.clone(), settings.is_debezium);
        let (reads_keys, max_record_bytes) = (settings.reads_keys_or_headers(), Memory::default().record_bytes());
        Self { encoding, registry, is_connect, reads_keys, layouts, carried, max_record_bytes }
    }

    /// Fetches the schemas that the chunk's messages name.
    pub(crate) async fn prepare(&mut self, chunk: &Chunk) -> Result<()> {
        let Some(registry) = &self.registry else { return Ok(()) };
        if self.layouts.len() > MAX_REMEMBERED {
            self.layouts.clear();
        }
        for message in &chunk.messages {
            for range in message.value.iter().chain(message.key.iter().filter(|_| self.reads_keys)) {
                if let Some((id, _)) =
                    framed(&chunk.bytes[range.clone()]).filter(|(id, _)| !self.layouts.contains_key(id))
                {
                    self.layouts.insert(id, registry.layout(id).await?);
                }
            }
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn value<'a>(&mut self, message: &'a [u8], room: &'a mut Room) -> Result<Document<'a>, DecodeError> {
        match framed(message).filter(|_| self.registry.is_some()) {
            Some((id, body)) => self.registered(id, body, Some(self.encoding), room),
            None if self.encoding == Encoding::Json => self.json(json_text(message)?, room),
            None => Err(DecodeError::new("the message does not start with a zero byte and a schema id")),
        }
    }

    /// A key may have any encoding, or be plain text.
    pub(crate) fn key<'a>(&mut self, key: &'a [u8], room: &'a mut Room) -> Result<Node<'a>, DecodeError> {
        let is_json =
            |text: &&str| text.starts_with(['{', '"']) && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok();
        let document = match (framed(key).filter(|_| self.registry.is_some()), json_text(key).ok().filter(is_json)) {
            (Some((id, body)), _) => self.registered(id, body, None, room),
            (None, Some(text)) => self.json(text, room),
            (None, None) => return Ok(Node::Raw(key)),
        };
        document.map(|document| document.root).map_err(|error| error.under("key"))
    }

    fn registered<'a>(
        &self,
        id: u32,
        mut body: &'a [u8],
        expected: Option<Encoding>,
        room: &'a mut Room,
    ) -> Result<Document<'a>, DecodeError> {
        let layout = self.layouts.get(&id).and_then(Option::as_ref);
        let layout = layout.ok_or_else(|| DecodeError::new(format!("the registry has no schema {id}")))?;
        let is = |encoding| expected.is_none_or(|expected| expected == encoding);
        match &**layout {
            Layout::Avro(wire) if is(Encoding::Avro) => Ok(room.document(wire, Some(body))),
            Layout::Protobuf(types) if is(Encoding::Protobuf) => {
                let message = types.get(&protobuf::message_path(&mut body)?);
                let message =
                    message.ok_or_else(|| DecodeError::new(format!("schema {id} has no such message type")))?;
                message.to_avro(body, &mut Rewritten::new(&mut room.rewritten, self.max_record_bytes))?;
                Ok(room.document(&message.wire, None))
            }
            Layout::Json(_) if is(Encoding::Json) => {
                let offered = room.offered.insert(Offered::JsonSchema(Arc::clone(layout)));
                Ok(Document { root: Node::Json(json_text(body)?), offered: Some(offered) })
            }
            _ => Err(DecodeError::new(format!("schema {id} is not of the writer's format.type"))),
        }
    }

    /// Under Debezium, JSON may be wrapped as Kafka Connect's `schema` and `payload`.
    #[inline]
    fn json<'a>(&mut self, text: &'a str, room: &'a mut Room) -> Result<Document<'a>, DecodeError> {
        let (mut schema, mut payload, mut others) = (None, None, 0);
        if self.is_connect {
            Node::Json(text).for_each_field(|name, value| match (name, value) {
                ("schema", Node::Json(text)) => schema = Some(text),
                ("payload", Node::Json(text)) => payload = Some(text),
                _ => others += 1,
            })?;
        }
        let payload = payload.filter(|_| others == 0);
        let (Some(schema), Some(payload)) = (schema, payload) else {
            return Ok(Document { root: Node::Json(payload.unwrap_or(text)), offered: None });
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
        Ok(room.document(wire, None))
    }
}

impl Room {
    /// Of `body`, or else of what has been rewritten.
    #[inline]
    fn document<'a>(&'a mut self, wire: &Arc<Wire>, body: Option<&'a [u8]>) -> Document<'a> {
        self.offered.take_if(|known| !matches!(known, Offered::Wire(known) if Arc::ptr_eq(known, wire)));
        let offered = &*self.offered.get_or_insert_with(|| Offered::Wire(Arc::clone(wire)));
        let wire = if let Offered::Wire(wire) = offered { wire } else { &Wire::Null };
        Document { root: Node::Avro(wire, body.unwrap_or(&self.rewritten)), offered: Some(offered) }
    }
}
