//! Makes a row of each message that the writer keeps.

use std::collections::BTreeSet;

use tributary_commit::{Definition, Problem, Reason, Result};

use super::columns::{self, Ownership};
use super::debezium::{Change, Event, EventValue, columns_of, event_value};
use super::documents::{Documents, Offered, Room};
use super::locators::Locators;
use super::{Condition, Operand, Path, RecordSettings, evolution};
use crate::decode::names::Names;
use crate::decode::{ColumnRole, DecodeError, Ending, Node, RowBuilder, likeness};
use crate::source::{Chunk, Message};

/// Why a message has not become a row.
pub(crate) enum Halt {
    Bad(DecodeError),
    /// It will, once the table has this definition.
    Evolve(Box<Definition>),
    Stall(Problem),
    /// It is left for the next step, since the messages before it have decoded to enough.
    Later,
}

impl From<DecodeError> for Halt {
    fn from(error: DecodeError) -> Self {
        if error.needs_setting { Self::Stall(Reason::BadRecord.because(error)) } else { Self::Bad(error) }
    }
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Stall(problem)
    }
}

enum Filling {
    Operand(Operand),
    Event(EventValue),
}

pub(crate) struct Parser {
    pub(crate) rows: RowBuilder,
    pub(crate) documents: Documents,
    /// The columns of the last row that keep their earlier value.
    pub(crate) unchanged: Vec<usize>,
    pub(crate) locators: Locators,
    rooms: [Room; 2],
    plan: Plan,
    schemas: Schemas,
}

struct Plan {
    settings: RecordSettings,
    /// The columns that are assigned, each with whether it orders.
    fillings: Vec<(usize, Filling, bool)>,
    /// The column of a key that has one field.
    sole_key: Option<usize>,
    reads_keys: bool,
    /// Whether any column is to be filled from a message's value.
    reads_values: bool,
    /// Nothing but the record's own fields goes into a row.
    is_plain: bool,
    is_global: bool,
    writes_logs: bool,
}

/// The producers' schemas that the table is known to hold.
struct Schemas {
    definition: Definition,
    is_group: bool,
    held: Vec<Offered>,
    has_event_columns: bool,
}

/// All that a path can point at.
struct Parts<'a> {
    chunk: &'a Chunk,
    message: &'a Message,
    topic: &'a str,
    partition: i32,
    envelope: Option<Node<'a>>,
    row: Option<Node<'a>>,
    key: Option<Node<'a>>,
}

impl Parser {
    pub(crate) fn new(definition: &Definition, ownership: &Ownership, settings: &RecordSettings) -> Result<Self> {
        let Definition { config, schema, .. } = definition;
        let plans = columns::plan(definition, ownership, settings)?;
        let mut rows = RowBuilder::planned(schema, &plans, &settings.transform.drop);
        let timestamps = rows.set_spelling(settings.decimals, &settings.timestamps);
        // A producer's schema may yet bring the column.
        if let Some((field, _)) = settings.timestamps.fields.iter().find(|(field, _)| !timestamps.contains(field))
            && !settings.brings_schema()
        {
            let why = format_args!("format.timestamps names {field}, which is no timestamp that this writer fills");
            return Err(Reason::InvalidSpec.because(why));
        }
        let assigned = schema.fields().iter().zip(&plans).enumerate().filter(|(_, (_, plan))| plan.is_assigned);
        let fillings = assigned.filter_map(|(index, (field, plan))| {
            let operand = settings.transform.operand_of(&field.name).cloned().map(Filling::Operand);
            Some((index, operand.or(event_value(&field.name).map(Filling::Event))?, plan.role == ColumnRole::Ordering))
        });
        let plan = Plan {
            fillings: fillings.collect(),
            sole_key: if let [only] = &config.record_key[..] { schema.position(only) } else { None },
            reads_keys: settings.transform.paths().any(|path| matches!(path, Path::Key(_))),
            reads_values: plans.iter().any(|plan| plan.role != ColumnRole::Ignored && !plan.is_assigned)
                || settings.transform.assigned_value_paths().next().is_some(),
            is_plain: !settings.is_debezium
                && settings.transform.paths().next().is_none()
                && settings.transform.set.is_empty(),
            is_global: config.has_global_index(),
            writes_logs: config.writes_logs(),
            settings: settings.clone(),
        };
        let schemas = Schemas {
            definition: definition.clone(),
            is_group: ownership.group.is_some(),
            held: Vec::new(),
            has_event_columns: false,
        };
        Ok(Self {
            rows,
            documents: Documents::new(settings, schema.fields()),
            unchanged: Vec::new(),
            locators: Locators::new(definition, settings),
            rooms: Default::default(),
            plan,
            schemas,
        })
    }

    /// Returns whether the message has become a row. The chunk's schemas have been fetched.
    #[inline]
    pub(crate) fn parse(
        &mut self,
        chunk: &Chunk,
        message: &Message,
        topic: &str,
        partition: i32,
    ) -> Result<bool, Halt> {
        self.unchanged.clear();
        self.try_parse(chunk, message, topic, partition).map_err(|halt| {
            self.rows.abandon();
            let value = chunk.bytes_at(&message.value).unwrap_or_default();
            // With a registry, its framing is no surprise.
            let is_framed = self.plan.settings.registry.is_some() && value.starts_with(&[0]);
            match halt {
                Halt::Bad(error) if !is_framed => Halt::Bad(error.of_what(likeness::of_bytes(value))),
                other => other,
            }
        })
    }

    #[inline]
    fn try_parse(&mut self, chunk: &Chunk, message: &Message, topic: &str, partition: i32) -> Result<bool, Halt> {
        let Self { rows, documents, unchanged, locators, rooms: [value_room, key_room], plan, schemas } = self;
        let settings = &plan.settings;
        let document = match chunk.bytes_at(&message.value) {
            Some(value) => documents.value(value, message.partition, value_room)?,
            None => None,
        };
        if document.is_none() && !settings.deletes_on_tombstone {
            return Ok(false);
        }
        if let Some(document) = document.as_ref().filter(|_| plan.is_plain) {
            schemas.require_held(document.offered, settings)?;
            rows.read(document.root, false)?;
            plan.require_filled(rows, document.root)?;
            if rows.is_marked_deleted() {
                locators.require_in(rows, Some(document.root))?;
            }
            rows.end(Ending { may_delete_unordered: plan.is_global, ..Ending::default() })?;
            return Ok(true);
        }

        let key = message.key.as_ref().filter(|_| plan.reads_keys || document.is_none());
        let key =
            key.map(|key| documents.key(&chunk.bytes[key.clone()], message.partition, key_room)).transpose()?.flatten();
        let root = document.as_ref().map(|document| document.root);
        let envelope = root.filter(|_| settings.is_debezium);
        let event = envelope.map(Event::of).transpose()?;
        let change = event.as_ref().map(Event::change);
        let row = match &change {
            Some(Ok(Change::Upsert(row) | Change::Delete(row))) => Some(*row),
            Some(_) => None,
            None => root,
        };
        let is_key_only = !matches!(change, Some(Ok(Change::Upsert(_)))) && (change.is_some() || root.is_none());
        let parts = Parts { chunk, message, topic, partition, envelope, row, key };
        // A delete that has only its key cannot be judged by its value, and does no harm if its row was filtered out.
        let is_judged = |condition: &&Condition| match condition.path {
            Path::Value(_) => !is_key_only,
            Path::Debezium(_) => envelope.is_some(),
            _ => true,
        };
        if !parts.meet(settings.transform.filter.iter().filter(is_judged))?
            || matches!(change.transpose()?, Some(Change::None))
        {
            return Ok(false);
        }
        schemas.require_held(document.as_ref().and_then(|document| document.offered), settings)?;
        event.as_ref().map(|event| schemas.require_event_columns(event, settings)).transpose()?;

        match (row, key, plan.sole_key) {
            (Some(row), ..) => rows.read(row, is_key_only)?,
            (None, Some(key), _) if key.is_record() => rows.read(key, true)?,
            (None, Some(key), Some(column)) => rows.read_one(column, key)?,
            _ => return Err(DecodeError::new("a tombstone needs a key that holds the record key's fields").into()),
        }
        let mut spelled = String::new();
        for (column, filling, orders) in &plan.fillings {
            let value = match filling {
                Filling::Operand(Operand::Constant(text)) => Some(Node::Raw(text.as_bytes())),
                Filling::Operand(Operand::Path(Path::Value(_))) if *orders && is_key_only => None,
                Filling::Operand(Operand::Path(path)) => parts.find(path)?,
                Filling::Event(which) => {
                    event.as_ref().map(|event| event.value(*which, &mut spelled)).transpose()?.flatten()
                }
            };
            rows.assign(*column, value)?;
        }
        let conditions = &settings.transform.delete_when;
        let is_delete = is_key_only || (!conditions.is_empty() && parts.meet(conditions.iter())?);
        if is_delete || rows.is_marked_deleted() {
            locators.require_in(rows, row.or(key))?;
        } else if let Some(row) = row {
            plan.require_filled(rows, row)?;
        }
        if event.is_some() && !is_delete {
            rows.take_placeholders(unchanged);
        }
        if let Some(&column) = unchanged.first().filter(|_| plan.writes_logs) {
            let why = "PostgreSQL left its unchanged value out, and a MergeOnRead log needs whole rows: set REPLICA IDENTITY FULL";
            return Err(DecodeError::new(why).under(&schemas.definition.schema.fields()[column].name).into());
        }
        rows.end(Ending {
            is_delete,
            may_delete_unordered: plan.is_global || (is_key_only && !plan.writes_logs),
            unchanged,
        })?;
        Ok(true)
    }
}

impl Plan {
    /// A record that has just been read and has filled no column would become a row of nulls and defaults.
    #[inline]
    fn require_filled(&self, rows: &RowBuilder, record: Node<'_>) -> Result<(), DecodeError> {
        if rows.has_filled_a_column() || !self.reads_values {
            return Ok(());
        }
        for path in self.settings.transform.assigned_value_paths() {
            if !record.omits(path)? {
                return Ok(());
            }
        }
        Err(DecodeError::new("none of its fields is a column of the table").of_what(likeness::of_record(record)))
    }
}

impl<'a> Parts<'a> {
    fn meet<'c>(&self, conditions: impl Iterator<Item = &'c Condition>) -> Result<bool, DecodeError> {
        for condition in conditions {
            if !condition.holds(self.find(&condition.path)?)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn find(&self, path: &Path) -> Result<Option<Node<'a>>, DecodeError> {
        let within = |node: Option<Node<'a>>, fields| node.map_or(Ok(None), |node| node.at(fields));
        Ok(match path {
            Path::Value(fields) => within(self.row, fields)?,
            Path::Key(fields) => within(self.key, fields)?,
            Path::Debezium(fields) => within(self.envelope, fields)?,
            Path::Header(name) => {
                let header = self.chunk.headers_of(self.message).rfind(|(known, _)| *known == name.as_bytes());
                header.and_then(|(_, value)| value).map(Node::Raw)
            }
            Path::Topic => Some(Node::Raw(self.topic.as_bytes())),
            Path::Partition => Some(Node::Integer(self.partition.into())),
            Path::Offset => Some(Node::Integer(self.message.offset)),
            Path::Timestamp => self.message.timestamp.map(Node::Millis),
        })
    }
}

impl Schemas {
    #[inline]
    fn require_held(&mut self, offered: Option<&Offered>, settings: &RecordSettings) -> Result<(), Halt> {
        const MAX_HELD: usize = 256;
        let Some(offered) = offered.filter(|offered| !self.held.iter().rev().any(|held| held.is(offered))) else {
            return Ok(());
        };
        let known = self.definition.schema.fields();
        let mut fields = evolution::with_offered(known, offered, settings)?;
        // A new field would belong to no group, so a group's writer could not fill it.
        fields.truncate(if self.is_group { known.len() } else { fields.len() });
        if let Some(grown) = evolution::grown(&self.definition, &fields, settings)? {
            return Err(Halt::Evolve(grown.into()));
        }
        self.require_required(offered, settings)?;
        self.held.drain(..self.held.len().saturating_sub(MAX_HELD));
        self.held.push(offered.clone());
        Ok(())
    }

    /// A schema without a required column would make every one of its records a bad one.
    fn require_required(&self, offered: &Offered, settings: &RecordSettings) -> Result<()> {
        let (Offered::Wire(wire), false) = (offered, self.is_group) else { return Ok(()) };
        let row = if settings.is_debezium { wire.field("after").unwrap_or(wire) } else { wire };
        let fields = self.definition.schema.fields();
        let mut names = Names::new(fields, &[]);
        let filled: BTreeSet<_> =
            row.fields().iter().filter_map(|it| names.find_with_aliases(&it.name).column()).collect();
        let mut unfilled = (0..fields.len()).filter(|place| !filled.contains(place)).map(|place| &fields[place]);
        match unfilled.find(|field| !field.nullable && field.default.is_none() && !settings.assigns(&field.name)) {
            Some(field) => Err(Reason::SchemaIncompatible.because(format_args!(
                "field `{}` is required in the table, and a record's schema lacks it",
                field.name
            ))),
            None => Ok(()),
        }
    }

    fn require_event_columns(&mut self, event: &Event, settings: &RecordSettings) -> Result<(), Halt> {
        if !self.has_event_columns && !self.is_group && !settings.is_schema_fixed {
            let fields = evolution::adding(self.definition.schema.fields(), columns_of(&event.connector()?), settings);
            if let Some(grown) = evolution::grown(&self.definition, &fields, settings)? {
                return Err(Halt::Evolve(grown.into()));
            }
        }
        self.has_event_columns = true;
        Ok(())
    }
}
