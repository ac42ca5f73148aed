//! Follows which source tables a writer's change events are from, so that it never merges two by accident.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tributary_base::{Reason, Result};
use tributary_decode::changes::{EventValue, Source};
use tributary_decode::{ColumnPlan, Origin, Path, RecordSettings};
use tributary_hudi::config::TableConfig;
use tributary_hudi::kind::Layout;
use tributary_ledger::{Notes, Position};

/// The name under which a position stores the tables of its stream.
const NOTE: &str = "sourceTables";
/// It matters only whether a stream has had one table or several.
const MAX_NOTED: usize = 2;

/// The source tables whose events a writer has kept.
#[derive(Clone)]
pub(crate) struct SourceTables {
    by_stream: BTreeMap<String, BTreeSet<Arc<str>>>,
    merging: Merging,
}

/// Which source tables may fill one table.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Merging {
    Any,
    /// The key holds the topic, so each topic may bring one.
    OneForEachStream,
    None,
}

impl SourceTables {
    pub(crate) fn new(config: &TableConfig, plans: &[ColumnPlan], settings: &RecordSettings) -> Self {
        let key = || plans.iter().filter(|plan| config.is_in_key(&plan.field.name)).map(|plan| &plan.origin);
        let may_name_source = |origin: &Origin| match origin {
            Origin::Path(path) => !matches!(path, Path::Value(_) | Path::Topic),
            Origin::Event(which) => *which == EventValue::Source(Source::Name),
            _ => false,
        };
        let merging = if settings.shares_keys || config.kind().layout == Layout::NewFile || key().any(may_name_source) {
            Merging::Any
        } else if key().any(|origin| matches!(origin, Origin::Path(Path::Topic))) {
            Merging::OneForEachStream
        } else {
            Merging::None
        };
        Self { by_stream: BTreeMap::new(), merging }
    }

    /// Takes in what a checkpoint has noted of the streams that are still read.
    pub(crate) fn recall(&mut self, position: &Position, is_read: impl Fn(&str) -> bool) -> Result<()> {
        for (stream, table) in noted(position)?.into_iter().filter(|(stream, _)| is_read(stream)) {
            self.by_stream.entry(stream).or_default().insert(table.into());
        }
        Ok(())
    }

    /// Takes in an event of this table, unless its rows could replace those of another.
    pub(crate) fn admit(&mut self, stream: &str, table: &Arc<str>) -> Result<()> {
        let is_rival = |of_stream: &str| match self.merging {
            Merging::Any => false,
            Merging::OneForEachStream => of_stream == stream,
            Merging::None => true,
        };
        let mut rivals = self.by_stream.iter().filter(|(of_stream, _)| is_rival(of_stream)).flat_map(|(_, it)| it);
        if let Some(other) = rivals.find(|other| *other != table) {
            return Err(Reason::SeveralSourceTables.because(format_args!(
                "it is a change of {table:?}, and the table has rows of {other:?}, which those with the same key would \
                 replace. Give each its own topic and table, as in a TableSet. Or filter by table, or set sharedKeys if one key means one row"
            )));
        }
        let known = self.by_stream.entry(stream.to_owned()).or_default();
        if known.len() < MAX_NOTED {
            known.insert(Arc::clone(table));
        }
        Ok(())
    }

    /// Lists the tables that a stream has had.
    pub(crate) fn of_stream(&self, stream: &str) -> Vec<String> {
        self.by_stream.get(stream).into_iter().flatten().take(MAX_NOTED).map(ToString::to_string).collect()
    }
}

/// Lists each stream of a checkpoint with each table that is noted for it.
pub(crate) fn noted(position: &Position) -> Result<BTreeSet<(String, String)>> {
    let mut noted = BTreeSet::new();
    for (partition, position) in position.partitions() {
        let tables: Vec<String> = position.notes.get(NOTE)?.unwrap_or_default();
        noted.extend(tables.into_iter().map(|table| (partition.stream.clone(), table)));
    }
    Ok(noted)
}

/// Replaces the tables that a position has noted.
pub(crate) fn write_note(tables: &[String], notes: &mut Notes) -> Result<()> {
    notes.set(NOTE, (!tables.is_empty()).then_some(tables))
}

/// Removes a position's note, for a table that cannot store it yet.
pub(crate) fn remove_note(notes: &mut Notes) {
    notes.remove(NOTE);
}
