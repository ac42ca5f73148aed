//! The resources in the files given to `tributary run`, checked as the API server would check them.

mod documents;
mod object;
mod sets;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;
use tributary_api::{Blueprint, HudiTableSpec, StreamWriterSpec, TableSetSpec};
use tributary_base::Result;
use tributary_storage::config::{Location, SecretKeys};

use self::object::{Object, name_of, namespace_of, secret_of, spec_of};
use crate::commons::Commons;
use crate::config::{Name, invalid};
use crate::security::Secrets;
use crate::stores::Stores;
use crate::writers::Writer;

const GROUP: &str = "tributary.dev";
const API_VERSION: &str = "tributary.dev/v1alpha1";

/// The tables, writers, sets and Secrets of some files. Each is valid, and every writer's table is among them, or may
/// be made by one of the sets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Manifests {
    pub(crate) tables: BTreeMap<Name, HudiTableSpec>,
    pub(crate) writers: BTreeMap<Name, StreamWriterSpec>,
    pub(crate) sets: BTreeMap<Name, TableSetSpec>,
    /// The tables that the sets have made, and those tables' own writers.
    pub(crate) made_tables: BTreeSet<Name>,
    pub(crate) made_writers: BTreeSet<Name>,
    secrets: BTreeMap<Name, SecretKeys>,
    /// The writers and sets that are in `default` only because their files name no namespace.
    without_namespace: BTreeSet<Name>,
}

impl Manifests {
    /// Reads and checks the files. The file `-` is standard input.
    pub fn load(files: &[PathBuf]) -> Result<Self> {
        let mut manifests = Self::default();
        for file in files {
            manifests.add_file(file).map_err(|error| invalid(format!("{}: {error}", file.display())))?;
        }
        manifests.check_together().map_err(invalid)?;
        Ok(manifests)
    }

    /// Returns the writer that a command is about. Without a namespace, only one writer may have that name.
    pub async fn choose_writer(&self, namespace: Option<&str>, writer: &str) -> Result<Writer> {
        if self.sets.is_empty() {
            return self.writer(self.find_writer(namespace, writer)?);
        }
        let (whole, problems) = self.with_members(&Commons::new()).await;
        match (whole.find_writer(namespace, writer), problems.into_iter().next()) {
            (Ok(name), _) => whole.writer(name),
            (Err(problem), None) | (Err(_), Some(problem)) => Err(problem),
        }
    }

    /// Finds the writer that a command means. As with kubectl, one whose file names no namespace is in any that is
    /// asked for.
    fn find_writer(&self, namespace: Option<&str>, writer: &str) -> Result<&Name> {
        let named: Vec<&Name> = self.writers.keys().filter(|name| name.name == writer).collect();
        let namespaces = named.iter().map(|name| name.namespace.as_str()).collect::<Vec<_>>().join(", ");
        match (namespace, &named[..]) {
            (_, []) => Err(invalid(format!("StreamWriter {writer} is in none of the files"))),
            (None, [only]) => Ok(only),
            (None, _) => Err(invalid(format!(
                "several namespaces have a StreamWriter {writer}: choose among {namespaces} with --namespace"
            ))),
            (Some(wanted), _) => {
                let in_wanted = named.iter().find(|name| name.namespace == wanted);
                let in_any = named.iter().find(|name| self.without_namespace.contains(name));
                in_wanted.or(in_any).copied().ok_or_else(|| {
                    invalid(format!("the files have no StreamWriter {writer} in {wanted}, only in {namespaces}"))
                })
            }
        }
    }

    /// Returns how messages name a resource. They add its namespace if the files have several.
    pub(crate) fn label(&self, kind: &str, name: &Name) -> String {
        let is_shared = self.tables.keys().chain(self.sets.keys()).all(|table| table.namespace == name.namespace);
        if is_shared { format!("{kind} {}", name.name) } else { format!("{kind} {name}") }
    }

    pub(crate) fn writers_of<'a>(&'a self, table: &'a Name) -> impl Iterator<Item = (&'a Name, &'a StreamWriterSpec)> {
        self.writers.iter().filter(move |(name, spec)| name.sibling(&spec.table_ref.name) == *table)
    }

    /// Configures a table's store with its Secret, which is in the namespace of `name`.
    pub(crate) fn stores(&self, name: &Name, table: &HudiTableSpec) -> Result<Stores> {
        Stores::of(table, |secret| self.secret(&name.sibling(secret)))
    }

    /// Joins one of the files' writers with its table and its Secrets.
    pub(crate) fn writer(&self, name: &Name) -> Result<Writer> {
        let spec = self.writers[name].clone();
        let table = self.tables.get(&name.sibling(&spec.table_ref.name)).cloned();
        let table =
            table.ok_or_else(|| invalid(format!("no TableSet has made the HudiTable {}", spec.table_ref.name)))?;
        let stores = self.stores(name, &table)?;
        let secrets = Secrets::of(&spec, |secret| self.secret(&name.sibling(secret)));
        Ok(Writer { name: name.clone(), spec, table, stores, secrets, commons: None })
    }

    fn secret(&self, name: &Name) -> Result<SecretKeys> {
        self.secrets.get(name).cloned().ok_or_else(|| invalid(format!("Secret {} is in none of the files", name.name)))
    }

    fn add_file(&mut self, file: &Path) -> Result<(), String> {
        let bytes = documents::read(file).map_err(|error| error.to_string())?;
        for (document, number) in documents::parse(&bytes)?.into_iter().zip(1..) {
            self.add(document, number)?;
        }
        Ok(())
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
            (API_VERSION, "HudiTable" | "StreamWriter" | "TableSet") | ("v1", "Secret") => {
                let name = name_of(&object, &kind).map_err(|error| format!("document {number} ({kind}): {error}"))?;
                self.add_resource(&kind, &name, object).map_err(|error| format!("{kind} {}: {error}", name.name))
            }
            ("v1", "List") => match object.remove("items") {
                Some(Value::Array(items)) => items.into_iter().try_for_each(|item| self.add(item, number)),
                _ => Err(format!("document {number} is a List with no items")),
            },
            (_, "HudiTable" | "StreamWriter" | "TableSet") => {
                Err(format!("a {kind}'s apiVersion is {API_VERSION}, not {version}"))
            }
            _ if version.starts_with(GROUP) => {
                Err(format!("unknown kind {kind}: expected HudiTable, StreamWriter or TableSet"))
            }
            _ => {
                tracing::warn!(
                    "ignoring the {version} {kind} in document {number}: it means nothing without a cluster"
                );
                Ok(())
            }
        }
    }

    fn add_resource(&mut self, kind: &str, name: &Name, object: Object) -> Result<(), String> {
        if matches!(kind, "StreamWriter" | "TableSet") && namespace_of(&object).is_none() {
            self.without_namespace.insert(name.clone());
        }
        match kind {
            "TableSet" => {
                let spec: TableSetSpec = spec_of(object)?;
                Blueprint::new(&name.name, &spec).map_err(|error| error.to_string())?;
                insert_once(&mut self.sets, name, spec)
            }
            "HudiTable" => {
                let spec: HudiTableSpec = spec_of(object)?;
                spec.validate().map_err(|error| error.to_string())?;
                insert_once(&mut self.tables, name, spec)
            }
            "StreamWriter" => {
                let spec: StreamWriterSpec = spec_of(object)?;
                spec.validate().map_err(|error| error.to_string())?;
                insert_once(&mut self.writers, name, spec)
            }
            _ => insert_once(&mut self.secrets, name, secret_of(name, &object)?),
        }
    }

    /// On a cluster a missing resource may yet arrive, and a second user of a name waits. Here neither can.
    fn check_together(&self) -> Result<(), String> {
        self.check_writers()?;
        self.check_locations()?;
        if self.tables.is_empty() && self.sets.is_empty() {
            return Err("the files hold no HudiTable and no TableSet".into());
        }
        Ok(())
    }

    fn check_writers(&self) -> Result<(), String> {
        let mut ids = BTreeMap::new();
        for (name, spec) in &self.writers {
            let (table, id) = (name.sibling(&spec.table_ref.name), spec.writer_id(&name.name));
            if !self.tables.contains_key(&table) && !self.may_be_made(&table) {
                return Err(format!("StreamWriter {name} writes HudiTable {table}, which is in none of the files"));
            }
            if let Some(other) = ids.insert((table, id), name) {
                return Err(format!("StreamWriters {other} and {name} both use the writer id {id}"));
            }
        }
        Ok(())
    }

    fn check_locations(&self) -> Result<(), String> {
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
        Ok(())
    }
}

fn insert_once<T>(resources: &mut BTreeMap<Name, T>, name: &Name, resource: T) -> Result<(), String> {
    if resources.insert(name.clone(), resource).is_some() { Err("it is defined twice".into()) } else { Ok(()) }
}
