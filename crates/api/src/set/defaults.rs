//! What a set adds to its templates, once it knows a table's key. It leaves alone whatever the spec says.

use super::{FoundKey, Placement};
use crate::{Assignment, HudiTableSpec, Index, IndexScope, StreamWriterSpec, TableType, Truncations, WriteMode};

/// The column that holds the topic which a row came from.
const TOPIC_COLUMN: &str = "_event_source_topic";
const SEQUENCE_COLUMN: &str = "_event_seq";
const TIME_COLUMN: &str = "_event_origin_ts_ms";
const LSN_COLUMN: &str = "_event_lsn";
/// Debezium adds this field to the key, and not to the row, where it routes several tables to one topic.
const ROUTED_TABLE_FIELD: &str = "__dbz__physicalTableIdentifier";
/// Without a key, only the old values tell which row an update has changed.
const BEFORE_COLUMN: &str = "_change_before";

impl Placement {
    /// Tells whether only the stored table or the change events can say what the key is.
    pub fn needs_key(&self) -> bool {
        let Self { table, writer, .. } = self;
        writer.format.has_envelope()
            && table.adopt.is_none()
            && table.record_key.is_empty()
            && table.write_mode != Some(WriteMode::Append)
    }

    /// Returns the table's whole spec. `found` is its key, if it needs one.
    pub(super) fn whole_table(&self, found: Option<&FoundKey>) -> HudiTableSpec {
        let mut table = self.table.clone();
        if table.adopt.is_some() {
            return table;
        }
        let found = found.filter(|_| self.needs_key());
        if let Some(found) = found {
            table.record_key.clone_from(&found.columns);
            if found.columns.is_empty() {
                make_append_table(&mut table);
            }
        }
        if table.write_mode() == WriteMode::Append {
            return table;
        }
        if self.can_merge && !self.keeps_topics_apart(&table) && found.is_none_or(|found| !found.is_stored) {
            table.record_key.push(TOPIC_COLUMN.into());
        }
        if self.writer.format.has_envelope() {
            suit_change_events(&mut table);
        }
        table
    }

    /// Tells whether another topic's rows could join this one's in the table, and replace none by accident.
    pub(super) fn keeps_topics_apart(&self, table: &HudiTableSpec) -> bool {
        self.writer.shared_keys == Some(true)
            || (table.write_mode() == WriteMode::Append && table.adopt.is_none())
            || table.record_key.iter().any(|column| column == TOPIC_COLUMN)
    }

    /// Returns the writer's whole spec, for a table of this whole spec.
    pub(super) fn whole_writer(&self, table: &HudiTableSpec) -> StreamWriterSpec {
        let mut writer = self.writer.clone();
        let is_in_key = |name: &str| table.record_key.iter().any(|column| column == name);
        if !writer.format.has_envelope() {
            if is_in_key(TOPIC_COLUMN) {
                assign(&mut writer, TOPIC_COLUMN, "kafka.topic");
            }
        } else if table.write_mode == Some(WriteMode::Append) {
            // The old row is stored as one text, out of which no field could be dropped.
            if writer.format.is_debezium() && writer.transform.as_ref().is_none_or(|it| it.drop.is_empty()) {
                assign(&mut writer, BEFORE_COLUMN, "event.before");
            }
        } else {
            if is_in_key(ROUTED_TABLE_FIELD) {
                assign(&mut writer, ROUTED_TABLE_FIELD, &format!("key.{ROUTED_TABLE_FIELD}"));
            }
            if self.needs_key() {
                writer.require_source_key.get_or_insert(true);
            }
            let is_of_events = |field: &str| [SEQUENCE_COLUMN, TIME_COLUMN, LSN_COLUMN].contains(&field);
            let has_event_order = matches!(&table.ordering_fields[..], [only] if is_of_events(only));
            if has_event_order && !writer.is_atomic() && writer.column_group.is_none() {
                writer.truncations.get_or_insert(Truncations::Delete);
            }
        }
        writer
    }

    /// Returns it with whole specs, as if its events had a key that suits all of its settings.
    pub(super) fn with_example_key(self) -> Self {
        let hashed = self.table.index.iter().flat_map(|index| &index.hash_fields);
        let mut columns: Vec<String> = hashed.chain(self.table.partition_by.iter().map(source_of)).cloned().collect();
        columns.push("id".into());
        columns.sort();
        columns.dedup();
        let table = self.whole_table(Some(&FoundKey { columns, is_stored: false }));
        Self { writer: self.whole_writer(&table), table, ..self }
    }
}

fn source_of(level: &crate::PartitionField) -> &String {
    level.from.as_ref().unwrap_or(&level.field)
}

/// The templates are written for the tables that have a key.
fn make_append_table(table: &mut HudiTableSpec) {
    table.write_mode = Some(WriteMode::Append);
    (table.index, table.ordering_fields, table.column_groups) = (None, Vec::new(), Vec::new());
}

fn suit_change_events(table: &mut HudiTableSpec) {
    let is_merge_on_read = table.table_type() == TableType::MergeOnRead;
    if table.ordering_fields.is_empty() {
        // Such a table cannot be ordered by text.
        let column = if is_merge_on_read && table.table_version() == 8 { TIME_COLUMN } else { SEQUENCE_COLUMN };
        table.ordering_fields = vec![column.into()];
    }
    // A delete brings only its key, and so cannot name such a partition.
    let is_partitioned_outside_key =
        table.partition_by.iter().any(|level| !table.record_key.contains(source_of(level)));
    if is_partitioned_outside_key && !is_merge_on_read && table.index.is_none() {
        table.index = Some(Index { scope: Some(IndexScope::Global), ..Index::default() });
    }
}

/// A query must select the column itself.
fn assign(writer: &mut StreamWriterSpec, field: &str, path: &str) {
    let transform = writer.transform.get_or_insert_default();
    if transform.sql.is_none() && transform.set.iter().all(|assignment| assignment.field != field) {
        transform.set.push(Assignment { field: field.into(), value: None, path: Some(path.into()) });
    }
}
