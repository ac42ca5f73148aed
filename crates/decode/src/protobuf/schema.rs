//! Compiles a `.proto` file as a registry keeps it: as text, or as a descriptor in base64.

use std::collections::HashMap;
use std::sync::Arc;

use base64::Engine;
use prost_reflect::{FieldDescriptor, Kind as ProtoKind, MessageDescriptor};
use protox::file::{ChainFileResolver, File, FileResolver, GoogleFileResolver};
use tributary_hudi::schema::TimeUnit;

use super::json::JsonMessage;
use super::message::{FieldPlan, Fields, Kind, MessageType, Shape};
use crate::columns::scalar::BASE64;
use crate::schema::wire::{LogicalType, MAX_DEPTH, Wire, WireField, check_limits};

const MAIN_FILE: &str = "registered.proto";
/// Confluent's registry has these built in, so no schema lists them as references.
const BUILT_IN: [(&str, &str); 3] = [
    ("google/type/date.proto", "package google.type; message Date { int32 year = 1; int32 month = 2; int32 day = 3; }"),
    (
        "confluent/type/decimal.proto",
        "package confluent.type; message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }",
    ),
    (
        "confluent/meta.proto",
        r#"package confluent; import "google/protobuf/descriptor.proto";
        message Meta { string doc = 1; map<string, string> params = 2; repeated string tags = 3; }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }"#,
    ),
];

/// Files by the names that import them.
struct Sources(HashMap<String, String>);

impl FileResolver for Sources {
    fn open_file(&self, name: &str) -> Result<File, protox::Error> {
        let source = self.0.get(name).ok_or_else(|| protox::Error::file_not_found(name))?;
        let descriptor =
            BASE64.decode(source.trim()).ok().and_then(|bytes| File::decode_file_descriptor_proto(&*bytes).ok());
        let Some(file) = descriptor else { return File::from_source(name, source) };
        let mut descriptor = file.file_descriptor_proto().clone();
        descriptor.name = Some(name.to_owned());
        Ok(File::from_file_descriptor_proto(descriptor))
    }
}

/// Returns each message type of the file, by its index at each level of nesting. `imports` are files with their names.
pub(crate) fn compile(source: &str, imports: Vec<(String, String)>) -> Result<HashMap<Vec<i64>, MessageType>, String> {
    let built_in = BUILT_IN.map(|(name, text)| (name.to_owned(), format!("syntax = \"proto3\"; {text}")));
    let files: HashMap<_, _> = built_in.into_iter().chain(imports).chain([(MAIN_FILE.into(), source.into())]).collect();
    // The parser recurses, and a stack overflow cannot be caught.
    files.values().try_for_each(|text| check_limits(deepest_brace(text), 0))?;
    let mut resolver = ChainFileResolver::new();
    resolver.add(GoogleFileResolver::new());
    resolver.add(Sources(files));
    let mut compiler = protox::Compiler::with_file_resolver(resolver);
    let pool = compiler.open_file(MAIN_FILE).map_err(|error| error.to_string())?.descriptor_pool();

    let top_level = pool.get_file_by_name(MAIN_FILE).into_iter().flat_map(|file| file.messages().collect::<Vec<_>>());
    let mut waiting: Vec<_> = (0..).zip(top_level).map(|(index, message)| (vec![index], message)).collect();
    let mut types = HashMap::new();
    let mut planner = Planner::default();
    while let Some((path, message)) = waiting.pop() {
        for (index, child) in (0..).zip(message.child_messages()) {
            waiting.push(([&path[..], &[index]].concat(), child));
        }
        let (fields, wire) = planner.message(&message)?;
        types.insert(path, MessageType { wire: wire.into(), fields });
    }
    Ok(types)
}

fn deepest_brace(text: &str) -> usize {
    let depths = text.bytes().scan(0_usize, |depth, byte| {
        *depth = (*depth + usize::from(byte == b'{')).saturating_sub((byte == b'}').into());
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

#[derive(Default)]
struct Planner {
    /// The messages whose fields are being planned.
    enclosing: Vec<String>,
    types_seen: usize,
}

impl Planner {
    fn message(&mut self, message: &MessageDescriptor) -> Result<(Fields, Wire), String> {
        self.enclosing.push(message.full_name().to_owned());
        let mut fields: Vec<FieldDescriptor> = message.fields().collect();
        fields.sort_by_key(FieldDescriptor::number);
        let planned = fields.iter().map(|field| self.field(message, field)).collect::<Result<Vec<_>, _>>()?;
        self.enclosing.pop();
        let (plans, wires): (Vec<_>, Vec<_>) = planned.into_iter().unzip();
        let fields = fields.iter().zip(wires).map(|(field, wire)| WireField::new(field.name().into(), wire));
        Ok((Fields(plans), Wire::Record(Arc::new(message.full_name().into()), fields.collect())))
    }

    fn field(&mut self, message: &MessageDescriptor, field: &FieldDescriptor) -> Result<(FieldPlan, Wire), String> {
        self.types_seen += 1;
        check_limits(0, self.types_seen)?;
        let entry = if field.is_map() { field.kind().as_message().cloned() } else { None };
        let (kind, wire) =
            self.kind(&entry.as_ref().map_or_else(|| field.kind(), |it| it.map_entry_value_field().kind()))?;
        let (shape, wire) = match (entry, wire) {
            (_, wire @ Wire::Unsupported(_)) => (Shape::Implicit, wire),
            (Some(entry), wire) => {
                (Shape::Map(self.kind(&entry.map_entry_key_field().kind())?.0), Wire::Map(wire.into()))
            }
            (None, wire) if field.is_list() => (Shape::Repeated, Wire::List(wire.into())),
            (None, wire) if field.supports_presence() => (Shape::Optional, wire.nullable()),
            (None, wire) => (Shape::Implicit, wire),
        };
        let one_of = field.containing_oneof().filter(|it| it.fields().len() > 1);
        let one_of = one_of.and_then(|one_of| message.oneofs().position(|known| known == one_of));
        Ok((FieldPlan { number: field.number(), shape, kind, one_of }, wire))
    }

    fn kind(&mut self, kind: &ProtoKind) -> Result<(Kind, Wire), String> {
        let (int, long) = (Wire::Int(LogicalType::Plain), Wire::Long(LogicalType::Plain));
        let unsigned = Wire::Bytes(LogicalType::Decimal { precision: 20, scale: 0 });
        Ok(match kind {
            ProtoKind::Int32 => (Kind::Int32, int),
            ProtoKind::Sint32 => (Kind::Sint, int),
            ProtoKind::Sfixed32 => (Kind::Sfixed32, int),
            ProtoKind::Int64 => (Kind::Int64, long),
            ProtoKind::Sint64 => (Kind::Sint, long),
            ProtoKind::Sfixed64 => (Kind::Sfixed64, long),
            ProtoKind::Uint32 => (Kind::Uint32, long),
            ProtoKind::Fixed32 => (Kind::Fixed32, long),
            ProtoKind::Uint64 => (Kind::Uint64, unsigned),
            ProtoKind::Fixed64 => (Kind::Fixed64, unsigned),
            ProtoKind::Float => (Kind::Float, Wire::Float),
            ProtoKind::Double => (Kind::Double, Wire::Double),
            ProtoKind::Bool => (Kind::Boolean, Wire::Boolean),
            ProtoKind::String => (Kind::Bytes, Wire::Text(LogicalType::Plain)),
            ProtoKind::Bytes => (Kind::Bytes, Wire::Bytes(LogicalType::Plain)),
            ProtoKind::Enum(symbols) => {
                let mut names: Vec<_> =
                    symbols.values().map(|value| (value.number(), value.name().to_owned())).collect();
                names.sort_by_key(|(number, _)| *number);
                names.dedup_by_key(|(number, _)| *number);
                (Kind::Enum(names), Wire::Text(LogicalType::Plain))
            }
            ProtoKind::Message(message) => self.nested(message)?,
        })
    }

    fn nested(&mut self, message: &MessageDescriptor) -> Result<(Kind, Wire), String> {
        let timestamp = |unit| Wire::Long(LogicalType::Timestamp { unit, local: false });
        if message.parent_file().name() == "google/protobuf/wrappers.proto"
            && let Some(value) = message.get_field(1)
        {
            let (kind, wire) = self.kind(&value.kind())?;
            return Ok((Kind::Wrapper(kind.into()), wire));
        }
        Ok(match message.full_name() {
            "google.protobuf.Timestamp" => {
                (Kind::Timestamp, Wire::Union([TimeUnit::Micros, TimeUnit::Nanos].map(timestamp).into()))
            }
            "google.protobuf.Struct" => (Kind::Json(JsonMessage::Struct), Wire::Text(LogicalType::Plain)),
            "google.protobuf.Value" => (Kind::Json(JsonMessage::Value), Wire::Text(LogicalType::Plain)),
            "google.protobuf.ListValue" => (Kind::Json(JsonMessage::List), Wire::Text(LogicalType::Plain)),
            "google.type.Date" => (Kind::Date, Wire::Int(LogicalType::Date)),
            "confluent.type.Decimal" => (Kind::Decimal, Wire::VariableDecimal),
            name if self.enclosing.len() > MAX_DEPTH || self.enclosing.iter().any(|outer| outer == name) => {
                (Kind::Skipped, Wire::Unsupported("is recursive or nested too deeply, which Hudi cannot store"))
            }
            _ if message.fields().len() == 0 => (Kind::Present, Wire::Boolean),
            _ => self.message(message).map(|(fields, wire)| (Kind::Message(fields), wire))?,
        })
    }
}
