//! The resources in the files given to `tributary run`, checked as the API server would check them.

mod documents;
#[cfg(test)]
mod tests;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tributary_api::{HudiTableSpec, StreamWriterSpec};
use tributary_base::Result;
use tributary_storage::config::{Location, SecretKeys};

use crate::config::{self, Name, Stores, invalid};
use crate::security::Secrets;

const GROUP: &str = "tributary.dev";
const API_VERSION: &str = "tributary.dev/v1alpha1";
const RESOURCE_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const SECRET_FIELDS: [&str; 7] = ["apiVersion", "kind", "metadata", "data", "stringData", "type", "immutable"];
const METADATA_FIELDS: [&str; 15] = [
    "annotations",
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "finalizers",
    "generateName",
    "generation",
    "labels",
    "managedFields",
    "name",
    "namespace",
    "ownerReferences",
    "resourceVersion",
    "selfLink",
    "uid",
];

type Object = Map<String, Value>;

#[derive(Debug, Default, PartialEq)]
pub struct Manifests {
    pub(crate) tables: BTreeMap<Name, HudiTableSpec>,
    pub(crate) writers: BTreeMap<Name, StreamWriterSpec>,
    pub(crate) secrets: BTreeMap<Name, SecretKeys>,
    /// The writers that are in `default` only because their files name no namespace.
    unplaced_writers: BTreeSet<Name>,
}

impl Manifests {
    /// The file `-` is standard input.
    pub fn load(files: &[PathBuf]) -> Result<Self> {
        let mut manifests = Self::default();
        for file in files {
            let added = documents::read(file).and_then(|bytes| manifests.add_file(&bytes));
            added.map_err(|error| invalid(format!("{}: {error}", file.display())))?;
        }
        manifests.check_together().map_err(invalid)?;
        Ok(manifests)
    }

    /// The writer that a command means. As with kubectl, one whose file names no namespace is in any that is asked for.
    pub(crate) fn find_writer(&self, namespace: Option<&str>, writer: &str) -> Result<&Name> {
        let named: Vec<&Name> = self.writers.keys().filter(|name| name.name == writer).collect();
        let namespaces = named.iter().map(|name| name.namespace.as_str()).collect::<Vec<_>>().join(", ");
        match (namespace, &named[..]) {
            (_, []) => Err(invalid(format!("StreamWriter {writer} is in none of the files"))),
            (None, [only]) => Ok(only),
            (None, _) => Err(invalid(format!(
                "several namespaces have a StreamWriter {writer}: choose among {namespaces} with --namespace"
            ))),
            (Some(wanted), _) => {
                let placed = named.iter().find(|name| name.namespace == wanted);
                let unplaced = named.iter().find(|name| self.unplaced_writers.contains(name));
                placed.or(unplaced).copied().ok_or_else(|| {
                    invalid(format!("the files have no StreamWriter {writer} in {wanted}, only in {namespaces}"))
                })
            }
        }
    }

    /// How messages name a resource. They add its namespace if the files have several.
    pub(crate) fn label(&self, kind: &str, name: &Name) -> String {
        let is_shared = self.tables.keys().all(|table| table.namespace == name.namespace);
        if is_shared { format!("{kind} {}", name.name) } else { format!("{kind} {name}") }
    }

    pub(crate) fn stores(&self, name: &Name, table: &HudiTableSpec) -> Result<Stores> {
        config::store(table, |secret| self.secret(&name.sibling(secret)))
    }

    pub(crate) fn secrets_of(&self, name: &Name, writer: &StreamWriterSpec) -> Secrets {
        Secrets::of(writer, |secret| self.secret(&name.sibling(secret)))
    }

    pub(crate) fn secret(&self, name: &Name) -> Result<SecretKeys> {
        self.secrets.get(name).cloned().ok_or_else(|| invalid(format!("Secret {} is in none of the files", name.name)))
    }

    fn add_file(&mut self, bytes: &[u8]) -> Result<(), String> {
        documents::parse(bytes)?.into_iter().zip(1..).try_for_each(|(document, number)| self.add(document, number))
    }

    fn add(&mut self, document: Value, number: usize) -> Result<(), String> {
        let mut object = match document {
            Value::Null => return Ok(()),
            Value::Object(object) => object,
            _ => return Err(format!("document {number} is not a resource with apiVersion, kind and metadata")),
        };
        let text = |field| {
            let text = object.get(field).and_then(Value::as_str);
            text.map(str::to_owned).ok_or_else(|| format!("document {number} has no {field}"))
        };
        let (version, kind) = (text("apiVersion")?, text("kind")?);
        match (version.as_str(), kind.as_str()) {
            (API_VERSION, "HudiTable" | "StreamWriter") | ("v1", "Secret") => {
                let name = name_of(&object, &kind).map_err(|error| format!("document {number} ({kind}): {error}"))?;
                self.add_resource(&kind, &name, object).map_err(|error| format!("{kind} {}: {error}", name.name))
            }
            ("v1", "List") => match object.remove("items") {
                Some(Value::Array(items)) => items.into_iter().try_for_each(|item| self.add(item, number)),
                _ => Err(format!("document {number} is a List with no items")),
            },
            (_, "HudiTable" | "StreamWriter") => Err(format!("a {kind}'s apiVersion is {API_VERSION}, not {version}")),
            _ if version.starts_with(GROUP) => Err(format!("unknown kind {kind}: expected HudiTable or StreamWriter")),
            _ => {
                tracing::warn!(
                    "ignoring the {version} {kind} in document {number}: it means nothing without a cluster"
                );
                Ok(())
            }
        }
    }

    fn add_resource(&mut self, kind: &str, name: &Name, object: Object) -> Result<(), String> {
        match kind {
            "HudiTable" => {
                let spec: HudiTableSpec = spec_of(object)?;
                spec.validate().map_err(|error| error.to_string())?;
                insert_once(&mut self.tables, name, spec)
            }
            "StreamWriter" => {
                if namespace_of(&object).is_none() {
                    self.unplaced_writers.insert(name.clone());
                }
                let spec: StreamWriterSpec = spec_of(object)?;
                spec.validate().map_err(|error| error.to_string())?;
                insert_once(&mut self.writers, name, spec)
            }
            _ => insert_once(&mut self.secrets, name, secret_of(name, &object)?),
        }
    }

    /// On a cluster a missing resource may yet arrive, and a second user of a name waits. Here neither can.
    fn check_together(&self) -> Result<(), String> {
        let mut ids = BTreeMap::new();
        for (name, spec) in &self.writers {
            let (table, id) = (name.sibling(&spec.table_ref.name), spec.writer_id(&name.name));
            if !self.tables.contains_key(&table) {
                return Err(format!("StreamWriter {name} writes HudiTable {table}, which is in none of the files"));
            }
            if let Some(other) = ids.insert((table, id), name) {
                return Err(format!("StreamWriters {other} and {name} both use the writer id {id}"));
            }
        }
        let mut locations: Vec<(&Name, Option<&str>, Location)> = Vec::new();
        for (name, spec) in &self.tables {
            let location =
                Location::parse(&spec.location).map_err(|error| format!("HudiTable {name}: {}", error.message))?;
            let endpoint = spec.storage.as_ref().and_then(|storage| storage.endpoint.as_deref());
            if let Some((other, ..)) =
                locations.iter().find(|(_, at, other)| *at == endpoint && other.overlaps(&location))
            {
                return Err(format!("HudiTables {other} and {name} both use the location {location}"));
            }
            locations.push((name, endpoint, location));
        }
        if self.tables.is_empty() { Err("the files hold no HudiTable".into()) } else { Ok(()) }
    }
}

fn insert_once<T>(resources: &mut BTreeMap<Name, T>, name: &Name, resource: T) -> Result<(), String> {
    let Entry::Vacant(entry) = resources.entry(name.clone()) else { return Err("it is defined twice".into()) };
    entry.insert(resource);
    Ok(())
}

fn only_fields(object: &Object, prefix: &str, known: &[&str]) -> Result<(), String> {
    match object.keys().find(|field| !known.contains(&field.as_str())) {
        Some(field) => Err(format!("unknown field `{prefix}{field}`")),
        None => Ok(()),
    }
}

fn name_of(object: &Object, kind: &str) -> Result<Name, String> {
    let is_secret = kind == "Secret";
    only_fields(object, "", if is_secret { &SECRET_FIELDS } else { &RESOURCE_FIELDS })?;
    let metadata = object.get("metadata").and_then(Value::as_object).ok_or("metadata.name is required")?;
    only_fields(metadata, "metadata.", &METADATA_FIELDS)?;
    let checked = |field: &str, value: &Value, limit: usize| match value.as_str() {
        Some(text) if text.len() <= limit && text.split('.').all(is_dns_label) => Ok(text.to_owned()),
        _ => Err(format!("metadata.{field} must be text of up to {limit} lower-case letters, digits, '-' and '.'")),
    };
    let name = metadata.get("name").ok_or("metadata.name is required")?;
    let namespace = namespace_of(object);
    Ok(Name {
        name: checked("name", name, if is_secret { 253 } else { 63 })?,
        namespace: namespace.map_or(Ok("default".into()), |namespace| checked("namespace", namespace, 63))?,
    })
}

fn namespace_of(object: &Object) -> Option<&Value> {
    object.get("metadata")?.get("namespace").filter(|namespace| *namespace != "")
}

fn is_dns_label(text: &str) -> bool {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    !text.is_empty() && !text.starts_with('-') && !text.ends_with('-') && text.bytes().all(allowed)
}

fn spec_of<Spec: DeserializeOwned>(mut object: Object) -> Result<Spec, String> {
    serde_path_to_error::deserialize(object.remove("spec").ok_or("spec is required")?).map_err(|error| {
        let why = documents::without_value(error.inner());
        match error.path().iter().next() {
            Some(_) => format!("spec.{}: {why}", error.path()),
            None => format!("spec: {why}"),
        }
    })
}

/// Read by hand, since serde's errors quote the value.
fn secret_of(name: &Name, object: &Object) -> Result<SecretKeys, String> {
    let mut values = Vec::new();
    // As in Kubernetes, `stringData` wins.
    for section in ["data", "stringData"] {
        let Some(entries) = object.get(section) else { continue };
        for (key, value) in entries.as_object().ok_or_else(|| format!("{section} must map keys to values"))? {
            let text = value.as_str().ok_or_else(|| format!("{section}.{key} must be text: put it in quotes"))?;
            let text = if section == "data" {
                let bytes = BASE64_STANDARD.decode(text.replace(['\r', '\n'], ""));
                let bytes = bytes.map_err(|_| format!("data.{key} is not base64; plain text goes in stringData"))?;
                String::from_utf8_lossy(&bytes).into_owned()
            } else {
                text.to_owned()
            };
            values.push((key.clone(), text));
        }
    }
    Ok(SecretKeys::new(format!("Secret {}", name.name), values))
}
