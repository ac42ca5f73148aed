//! Finds the names in a transform that match nothing in the records' own schemas, such as misspelled ones.
//!
//! A name needs to match only once, since a topic may hold several kinds and versions of records.

use std::collections::BTreeSet;

use serde_json::Value;
use tributary_base::{Problem, Reason};
use tributary_hudi::schema::Field;

use crate::changes::Envelope;
use crate::changes::columns::event_value;
use crate::fields::names::is_same_name;
use crate::registry::framing::Part;
use crate::schema::producer::ProducerSchema;
use crate::schema::wire::Wire;
use crate::settings::path::column_named;
use crate::settings::path::{OPTIONAL, Path};
use crate::settings::record::RecordSettings;
use crate::settings::transform::readings_of_drop;

struct Name {
    /// The name as it is written.
    text: String,
    root: Part,
    /// The paths that it may mean, from the root.
    readings: Vec<Vec<String>>,
    /// `drop` reaches into lists, and other paths do not.
    is_dropped: bool,
}

/// Tracks which of the transform's names have matched a field so far.
pub(crate) struct NameCheck {
    unmatched: Vec<Name>,
    /// The names that have matched, as they are written.
    pub(crate) matched: BTreeSet<String>,
    is_debezium: bool,
    has_query: bool,
    /// The schemas that the value and the key had last, which the names need not be checked against again.
    last_schemas: [Option<ProducerSchema>; 2],
}

impl NameCheck {
    pub(crate) fn new(settings: &RecordSettings, columns: &[Field]) -> Self {
        let is_debezium = settings.envelope == Some(Envelope::Debezium);
        let row = if is_debezium { vec!["after".to_owned()] } else { Vec::new() };
        let in_row = |fields: &[String]| [&row, fields].concat();
        let mut unmatched = Vec::new();
        for path in settings.transform.paths() {
            let (root, reading) = match path {
                Path::Value(fields) if !fields.is_optional => (Part::Value, in_row(fields)),
                Path::Event(fields) if !fields.is_optional => (Part::Value, fields.to_vec()),
                Path::Key(fields) if !fields.is_optional => (Part::Key, fields.to_vec()),
                _ => continue,
            };
            unmatched.push(Name { text: path.to_string(), root, readings: vec![reading], is_dropped: false });
        }
        let is_event_column = |text: &str| settings.envelope.is_some() && event_value(text).is_some();
        for text in settings.transform.drop.iter().filter(|text| !text.ends_with(OPTIONAL) && !is_event_column(text)) {
            let readings = readings_of_drop(text, settings.envelope).iter().map(|reading| in_row(reading)).collect();
            unmatched.push(Name { text: text.clone(), root: Part::Value, readings, is_dropped: true });
        }
        let query = settings.transform.query.as_deref();
        for field in query.iter().flat_map(|query| &query.fields).filter(|it| column_named(it, columns).is_none()) {
            let readings = vec![in_row(std::slice::from_ref(field))];
            unmatched.push(Name { text: field.clone(), root: Part::Value, readings, is_dropped: false });
        }
        Self {
            unmatched,
            matched: BTreeSet::new(),
            is_debezium,
            has_query: query.is_some(),
            last_schemas: [None, None],
        }
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.unmatched.is_empty()
    }

    /// Takes in the names that matched in earlier sessions.
    pub(crate) fn recall(&mut self, earlier: &BTreeSet<String>) {
        self.mark_matched(|name| earlier.contains(&name.text));
    }

    pub(crate) fn learn_schema(&mut self, root: Part, schema: &ProducerSchema) {
        let last = &mut self.last_schemas[root as usize];
        if last.as_ref() == Some(schema) {
            return;
        }
        *last = Some(schema.clone());
        self.mark_matched(|name| {
            let is_in_schema = |path: &Vec<String>| match schema {
                ProducerSchema::Wire(wire) | ProducerSchema::Columnar(wire) => is_in_wire(wire, path, name.is_dropped),
                ProducerSchema::JsonSchema(schema) => is_in_json_schema(schema, path, name.is_dropped),
            };
            name.root == root && name.readings.iter().any(is_in_schema)
        });
    }

    /// Lists the names that have matched no field yet.
    pub(crate) fn unmatched(&self) -> impl Iterator<Item = &str> {
        self.unmatched.iter().map(|name| name.text.as_str())
    }

    /// Matches the names against a top-level field that some records have, though no schema lists it.
    pub(crate) fn learn_field(&mut self, field: &str) {
        let start = usize::from(self.is_debezium);
        let is_meant = |path: &Vec<String>| matches!(path.get(start..), Some([only]) if is_same_name(only, field));
        self.mark_matched(|name| name.root == Part::Value && name.readings.iter().any(is_meant));
    }

    fn mark_matched(&mut self, is_matched: impl Fn(&Name) -> bool) {
        self.matched.extend(self.unmatched.extract_if(.., |name| is_matched(name)).map(|name| name.text));
    }

    /// Returns the problem with the first name that the schemas so far all lack.
    pub(crate) fn refusal(&self) -> Option<Problem> {
        let has_met_a_schema = |name: &&Name| self.last_schemas[name.root as usize].is_some();
        let Name { text, is_dropped, .. } = self.unmatched.iter().find(has_met_a_schema)?;
        if self.has_query {
            return Some(Reason::InvalidSpec.because(format_args!(
                "transform.sql names {text}, which matches no field in the records' schema. Correct it, or if only \
                 later records have it, declare a column of that name in schema.avro"
            )));
        }
        let setting = if *is_dropped { "transform.drop" } else { "the transform" };
        Some(Reason::InvalidSpec.because(format_args!(
            "{setting} names {text}, which matches no field in the records' schema. Correct it, or write it as \
             \"{text}{OPTIONAL}\" if only some records have it"
        )))
    }
}

fn is_in_wire(wire: &Wire, path: &[String], is_dropped: bool) -> bool {
    let Some((first, rest)) = path.split_first() else { return true };
    wire.branches().into_iter().any(|branch| match branch {
        Wire::Map(_) => true,
        Wire::List(element) => is_dropped && is_in_wire(element, path, is_dropped),
        Wire::Record(_, fields) => fields.iter().any(|field| {
            // A column knows nothing of the producer's aliases, so a drop by one of those could leave it filled.
            let is_meant = is_same_name(first, &field.name.own) || (!is_dropped && field.name.aliases.contains(first));
            is_meant && is_in_wire(&field.wire, rest, is_dropped)
        }),
        _ => false,
    })
}

/// Whatever the schema does not spell out may hold any field.
fn is_in_json_schema(schema: &Value, path: &[String], is_dropped: bool) -> bool {
    let Some((first, rest)) = path.split_first() else { return true };
    let is_open = ["allOf", "anyOf", "oneOf", "$ref", "patternProperties"].iter().any(|it| schema.get(it).is_some())
        || !matches!(schema["additionalProperties"], Value::Null | Value::Bool(false));
    match (schema["properties"].as_object(), schema.get("items")) {
        _ if is_open => true,
        (Some(properties), _) => properties
            .iter()
            .any(|(name, inner)| is_same_name(first, name) && is_in_json_schema(inner, rest, is_dropped)),
        (None, Some(items)) => is_dropped && is_in_json_schema(items, path, is_dropped),
        (None, None) => !matches!(schema["type"].as_str(), Some("string" | "number" | "integer" | "boolean")),
    }
}
