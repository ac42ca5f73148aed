//! Decodes records for a query, in their own types and not in the table's.
//!
//! Records of one *shape* have the same fields of the same types, and share a batch. A record that fits no shape so far
//! gets a new one. So a field that is a number in some records and text in others reaches the query as it was sent.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::RecordBatch;
use tributary_base::Result;
use tributary_hudi::schema::{DELETE_MARKER, Field, TimeUnit, Type};
use tributary_ledger::Definition;

use super::untyped::with_null_types;
use crate::changes::event::Event;
use crate::columns::column::Typing;
use crate::decoder::message::OpenedMessage;
use crate::error::DecodeError;
use crate::fields::names::{has_same_letters, is_same_name};
use crate::fields::spelling::{respell, unite};
use crate::form::Form;
use crate::halt::Halt;
use crate::json::syntax::object_of;
use crate::node::Node;
use crate::row_builder::{RowBuilder, RowColumns};
use crate::schema::evolution::{exact_time_paths, incompatible, row_of};
use crate::schema::inference::{Inference, InferenceRules, UNTYPED};
use crate::schema::leaves::prefer_micros;
use crate::schema::producer::ProducerSchema;
use crate::schema::proposal::merge;
use crate::schema::wire::Wire;
use crate::settings::path::Path;
use crate::settings::query::{Query, Renamed, metadata_column};
use crate::settings::record::RecordSettings;

/// A record is tried on at most this many shapes.
const MAX_SHAPES: usize = 16;

/// Records of one shape and one form.
pub struct QueryInput {
    /// Their fields, and then what the query reads beside those.
    pub rows: RecordBatch,
    /// The index of each row's record. They rise.
    pub records: Vec<u32>,
    /// What kind of messages they are from.
    pub form: Form,
    /// Where their types come from.
    pub types: TypesFrom,
    /// The types that their envelope states for some fields.
    stated: Vec<(String, Type)>,
    /// The names of the fields that their file's folders give.
    folder_fields: Vec<String>,
    /// For each record whose change event has left unchanged values out, the names of those fields.
    pub unchanged: BTreeMap<u32, Vec<String>>,
}

/// Where the types of a query's input come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypesFrom {
    /// They are those of JSON's values, in which a time is text.
    Values,
    /// They are a Parquet file's.
    File,
    /// They are those of a producer's schema.
    Producer,
}

struct Shape {
    fields: Vec<Field>,
    form: Form,
    /// JSON has none.
    schema: Option<ProducerSchema>,
    /// It is set by the shape's first record.
    stated: Option<Vec<(String, Type)>>,
    rows: RowBuilder,
    records: Vec<u32>,
    unchanged: BTreeMap<u32, Vec<String>>,
}

/// Collects the input of one writer's query.
pub(crate) struct InputDecoder {
    query: Arc<Query>,
    settings: RecordSettings,
    definition: Definition,
    rules: InferenceRules,
    pub(crate) max_record_bytes: usize,
    shapes: Vec<Shape>,
    /// The shapes that take no more records, and still hold some.
    retired: Vec<Shape>,
    /// The fields that the current file's folders give to its records.
    folders: Vec<(String, Option<String>)>,
}

impl QueryInput {
    /// Tells whether a folder on the path of the records' file gives this field.
    pub fn is_of_folder(&self, field: &str) -> bool {
        self.folder_fields.iter().any(|name| is_same_name(field, name))
    }

    /// Returns the type that the records' envelope states for one of their fields.
    pub fn stated_type(&self, field: &str) -> Option<Type> {
        self.stated.iter().find(|(name, _)| is_same_name(field, name)).map(|(_, ty)| ty.clone())
    }
}

impl InputDecoder {
    pub(crate) fn new(query: &Arc<Query>, definition: &Definition, settings: &RecordSettings) -> Self {
        Self {
            query: Arc::clone(query),
            settings: settings.clone(),
            definition: definition.clone(),
            rules: InferenceRules { is_for_query: true, ..InferenceRules::default() },
            max_record_bytes: tributary_base::Memory::default().record_bytes(),
            shapes: Vec::new(),
            retired: Vec::new(),
            folders: Vec::new(),
        }
    }

    /// Takes the fields that a file's folders give to its records. It must be called between batches.
    pub(crate) fn enter_folder(&mut self, folders: &[(String, Option<String>)]) {
        if !self.folders.iter().map(|(name, _)| name).eq(folders.iter().map(|(name, _)| name)) {
            self.shapes.clear();
        }
        self.folders = folders.to_vec();
        for shape in &mut self.shapes {
            shape.rows.record().set_folder_fields(folders);
        }
    }

    pub(crate) fn decoded_bytes(&self) -> usize {
        self.shapes.iter().chain(&self.retired).map(|shape| shape.rows.decoded_bytes()).sum()
    }

    /// Lists the names of the top-level fields that the records so far have had.
    pub(crate) fn field_names(&self) -> impl Iterator<Item = &str> {
        self.shapes.iter().flat_map(|shape| &shape.fields).map(|field| field.name.as_str())
    }

    /// Adds the record at `index`, and returns whether it has the delete marker set.
    pub(crate) fn add(&mut self, opened: &OpenedMessage<'_>, index: usize) -> Result<bool, Halt> {
        let bare_key;
        let record = match (opened.row(), opened.key) {
            (Some(record), _) => record,
            (None, _) if opened.event.is_some() => Node::Json("{}"),
            (None, Some(key)) if key.is_record() => key,
            (None, key) => {
                bare_key = self.record_of_bare_key(key)?;
                Node::Json(&bare_key)
            }
        };
        let shape = match record {
            Node::Avro(wire, _) => self.read_typed(record, wire, opened),
            Node::Json(text) if record.is_record() => self.read_json(text, opened.form()),
            _ => Err(DecodeError::new("it is not a JSON object").into()),
        };
        let shape = shape.map_err(|halt| self.without_keys(halt))?;
        let Shape { rows, records, unchanged, stated, .. } = &mut self.shapes[shape];
        stated.get_or_insert_with(|| opened.event.map(Event::stated_types).unwrap_or_default());
        let mut complete = || {
            for (column, path) in self.query.metadata.iter().enumerate() {
                rows.assign(column, opened.find(path)?)
                    .map_err(|error| DecodeError::new(error.why).under(&path.to_string()))?;
            }
            let is_event = opened.event.is_some();
            let left_out = if is_event { rows.take_placeholders(&self.settings.placeholder) } else { Vec::new() };
            let is_marked = rows.is_marked_deleted();
            rows.end().map(|()| (left_out, is_marked))
        };
        let (left_out, is_marked) = complete().inspect_err(|_| rows.abandon())?;
        if !left_out.is_empty() {
            unchanged.insert(index as u32, left_out);
        }
        records.push(index as u32);
        Ok(is_marked)
    }

    /// The keys of an object may be data that the query hides, so a fault's path ends where the query's own does.
    fn without_keys(&self, mut halt: Halt) -> Halt {
        if let Halt::Bad(DecodeError { field: Some(path), .. }) = &mut halt {
            *path = self.query.wanted.named_part_of(path);
        }
        halt
    }

    /// A tombstone's bare key stands for a record that has only the table's key field.
    fn record_of_bare_key(&self, key: Option<Node<'_>>) -> Result<String, DecodeError> {
        match (&self.definition.config.record_key[..], key.map(Node::text).transpose()?.flatten()) {
            ([field], Some(text)) => Ok(object_of([(field, serde_json::json!(text))])),
            _ => Err(DecodeError::new("a tombstone needs a key that holds the record key's fields")),
        }
    }

    /// Begins the row of a record that has a schema, and returns the index of its shape.
    fn read_typed(&mut self, record: Node<'_>, wire: &Wire, opened: &OpenedMessage<'_>) -> Result<usize, Halt> {
        let form = opened.form();
        let schema = opened.schema.or(opened.key_schema);
        let known = self.shapes.iter().position(|shape| shape.form == form && shape.schema.as_ref() == schema);
        let index = match known {
            Some(index) => index,
            None => {
                let fields = self.fields_of(wire)?;
                self.push_shape(fields, form, schema.cloned())
            }
        };
        let rows = &mut self.shapes[index].rows;
        rows.read(record, false).inspect_err(|_| rows.abandon())?;
        Ok(index)
    }

    fn fields_of(&self, wire: &Wire) -> Result<Vec<Field>> {
        let row = self.query.wanted.applied_to(row_of(wire, &self.settings));
        let mut fields = merge(&[], row.fields(), &|_| true).map_err(incompatible)?;
        let is_nanos = |field: &Field| matches!(field.ty, Type::Timestamp { unit: TimeUnit::Nanos, .. });
        let stored_nanos: Vec<_> = self.definition.schema.fields().iter().filter(|field| is_nanos(field)).collect();
        prefer_micros(&[], &mut fields, |path| stored_nanos.iter().any(|column| has_same_letters(&column.name, path)));
        Ok(fields)
    }

    /// Begins the row of a JSON object, and returns the index of its shape.
    fn read_json(&mut self, text: &str, form: Form) -> Result<usize, Halt> {
        let is_open = |shape: &Shape| shape.form == form && shape.schema.is_none();
        for (index, shape) in self.shapes.iter_mut().enumerate().filter(|(_, shape)| is_open(shape)) {
            let read = shape.rows.read(Node::Json(text), false);
            if !shape.rows.has_met_new_field() && read.is_ok() {
                return Ok(index);
            }
            shape.rows.abandon();
        }
        let grown = |known: &[Field]| {
            let mut inference = Inference::new(known, &self.rules);
            let has_grown = inference.add(text, &self.query.wanted, &[])?;
            Ok::<_, Halt>(has_grown.then(|| inference.fields().to_vec()))
        };
        let mut open = self.shapes.iter().enumerate().filter(|(_, shape)| is_open(shape));
        let fields = match open.find_map(|(index, shape)| Some((index, grown(&shape.fields).ok()??))) {
            Some((outgrown, fields)) => {
                self.retire(outgrown);
                fields
            }
            None => {
                let first = self.similar_fields();
                grown(&first)?.unwrap_or(first)
            }
        };
        let index = self.push_shape(fields, form, None);
        let rows = &mut self.shapes[index].rows;
        let read = rows.read(Node::Json(text), false);
        rows.has_met_new_field();
        if let Err(error) = read {
            rows.abandon();
            return Err(error.into());
        }
        Ok(index)
    }

    /// Returns the fields that the query tells apart although they are spelled alike. Every shape has them all, or else
    /// one would fill the other's column.
    fn similar_fields(&self) -> Vec<Field> {
        let names = &self.query.fields;
        let is_similar = |name: &&String| names.iter().any(|other| other != *name && has_same_letters(other, name));
        names.iter().filter(is_similar).map(|name| Field::new(name, UNTYPED, true)).collect()
    }

    fn retire(&mut self, index: usize) {
        let shape = self.shapes.remove(index);
        if !shape.records.is_empty() {
            self.retired.push(shape);
        }
    }

    fn push_shape(&mut self, mut fields: Vec<Field>, form: Form, schema: Option<ProducerSchema>) -> usize {
        if self.shapes.len() == MAX_SHAPES {
            self.retire(0);
        }
        for (name, _) in self.folders.iter().filter(|(name, _)| self.query.wanted.within(name).is_some()) {
            if !fields.iter().any(|field| has_same_letters(&field.name, name)) {
                fields.push(Field::new(name, Type::String, true));
            }
        }
        respell(&mut fields, &self.query.spellings);
        for Renamed { name, other_names } in &self.query.renamed {
            unite(&mut fields, name, other_names);
        }
        let metadata = self.query.metadata.iter().enumerate();
        let mut rows = RowBuilder::new(RowColumns {
            read: fields.iter().filter(|field| field.name != DELETE_MARKER).cloned().collect(),
            assigned: metadata.map(|(index, path)| Field::new(&metadata_column(index), type_at(path), true)).collect(),
            ..RowColumns::default()
        });
        rows.limit_records(self.max_record_bytes);
        rows.set_formats(self.settings.decimals, &self.settings.timestamps);
        rows.keep_times_exact(&exact_time_paths(&self.definition, &self.settings));
        rows.record().set_folder_fields(&self.folders);
        if schema.is_none() {
            rows.set_typing(|_| Typing::AsSent);
            rows.watch_for_any_field(&self.query.wanted);
        }
        self.shapes.push(Shape {
            fields,
            form,
            schema,
            stated: None,
            rows,
            records: Vec::new(),
            unchanged: BTreeMap::new(),
        });
        self.shapes.len() - 1
    }

    /// Takes the records that have been added, and starts again from none.
    pub(crate) fn finish(&mut self) -> Result<Vec<QueryInput>> {
        let mut inputs = Vec::new();
        for shape in self.retired.iter_mut().chain(&mut self.shapes) {
            let rows = without_other_spellings(shape.rows.finish()?, &shape.fields, &self.query.withheld);
            let input = QueryInput {
                rows: if shape.schema.is_none() { with_null_types(rows)? } else { rows },
                records: std::mem::take(&mut shape.records),
                form: shape.form,
                types: match shape.schema {
                    None | Some(ProducerSchema::JsonSchema(_)) => TypesFrom::Values,
                    Some(ProducerSchema::Columnar(_)) => TypesFrom::File,
                    Some(ProducerSchema::Wire(_)) => TypesFrom::Producer,
                },
                stated: shape.stated.clone().unwrap_or_default(),
                folder_fields: self.folders.iter().map(|(name, _)| name.clone()).collect(),
                unchanged: std::mem::take(&mut shape.unchanged),
            };
            if !input.records.is_empty() {
                inputs.push(input);
            }
        }
        self.retired.clear();
        Ok(inputs)
    }
}

/// A record may have a field in two spellings, and a `*` must not bring the second of one that is `withheld`.
fn without_other_spellings(mut rows: RecordBatch, fields: &[Field], withheld: &[String]) -> RecordBatch {
    for field in fields.iter().filter(|field| !withheld.contains(&field.name)) {
        let mut spellings = field.aliases.iter().chain([&field.name]);
        if spellings.any(|spelling| withheld.iter().any(|name| is_same_name(name, spelling)))
            && let Ok(index) = rows.schema().index_of(&field.name)
        {
            rows.remove_column(index);
        }
    }
    rows
}

/// Whatever is not known to be a number or a time is text, and an object is its JSON.
fn type_at(path: &Path) -> Type {
    match path {
        Path::Partition => Type::Int,
        Path::Offset => Type::Long,
        Path::Timestamp => Type::Timestamp { unit: TimeUnit::Millis, local: false },
        Path::Event(fields) if matches!(&fields.join(".")[..], "ts_ms" | "source.ts_ms" | "ts" | "es") => Type::Long,
        _ => Type::String,
    }
}
