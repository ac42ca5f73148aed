//! The columns that are made of a change event's metadata. All but the topic's have Hudi Streamer's names.

use strum::{EnumCount, EnumString};
use tributary_hudi::config::TableConfig;
use tributary_hudi::schema::{Field, TableSchema, Type};

/// The column that holds an event's position in PostgreSQL's log.
pub const LSN_COLUMN: &str = "_event_lsn";
/// The column that holds the time at which the database made a change.
pub const TIME_COLUMN: &str = "_event_origin_ts_ms";
/// The column that holds an event's time and position, as text that sorts.
pub const SEQUENCE_COLUMN: &str = "_event_seq";
/// The column that holds the topic which a row came from.
pub const TOPIC_COLUMN: &str = "_event_source_topic";
/// The column that holds Debezium's letter for the kind of change.
pub(crate) const OPERATION_COLUMN: &str = "_change_operation_type";

/// Where in a change event a column's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventValue {
    /// It is the event's `op`.
    Operation,
    /// It is the event's own `ts_ms`, the time at which the connector read it.
    ProcessedAt,
    /// It is a field of the event's `source`.
    Source(Source),
    /// It is MySQL's log file and position, as text that sorts.
    Sequence,
    /// It is the topic of the event's message.
    Topic,
}

/// The fields of an event's `source` that are read. Each connector has some of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Source {
    /// `connector` names the kind of database.
    Connector,
    /// `name` is what the connector calls the database.
    Name,
    /// `db` names the database within its server.
    #[strum(serialize = "db")]
    Database,
    /// `schema` names the table's schema, where the database has such a level.
    Schema,
    /// `table` names the table, and `collection` does so in MongoDB.
    #[strum(serialize = "table", serialize = "collection")]
    Table,
    /// `ts_ms` is when the database made the change.
    #[strum(serialize = "ts_ms")]
    Time,
    /// `snapshot` tells a snapshot's row from a change.
    Snapshot,
    /// `txId` names PostgreSQL's transaction.
    #[strum(serialize = "txId")]
    TransactionId,
    /// `lsn` is the position in PostgreSQL's log.
    Lsn,
    /// `sequence` holds the LSN of the commit before, and the event's own.
    Sequence,
    /// `xmin` is the oldest transaction that PostgreSQL's slot retains.
    Xmin,
    /// `server_id` names MySQL's server.
    ServerId,
    /// `gtid` names MySQL's transaction.
    Gtid,
    /// `file` names MySQL's log file.
    File,
    /// `pos` is the position in that file.
    #[strum(serialize = "pos")]
    Position,
    /// `row` counts the rows at that position.
    Row,
    /// `commit_lsn` is the commit's position in the log of SQL Server or Db2.
    CommitLsn,
    /// `commit_scn` is the commit's position in Oracle's log. A row of a file has its offset there.
    CommitScn,
}

/// A column that is filled from an event's metadata.
struct EventColumn {
    name: &'static str,
    ty: Type,
    value: EventValue,
    added_by: AddedBy,
}

/// The connectors whose events add a column to a table. Any event fills it where a table has it.
#[derive(Clone, Copy)]
enum AddedBy {
    Nobody,
    Everyone,
    Postgres,
    MySql,
}

const fn column(name: &'static str, ty: Type, value: EventValue, added_by: AddedBy) -> EventColumn {
    EventColumn { name, ty, value, added_by }
}

static COLUMNS: [EventColumn; 12] = [
    column(OPERATION_COLUMN, Type::String, EventValue::Operation, AddedBy::Nobody),
    column("_upstream_event_processed_ts_ms", Type::Long, EventValue::ProcessedAt, AddedBy::Nobody),
    column("db_shard_source_partition", Type::String, EventValue::Source(Source::Name), AddedBy::Nobody),
    column(TIME_COLUMN, Type::Long, EventValue::Source(Source::Time), AddedBy::Everyone),
    column("_event_tx_id", Type::Long, EventValue::Source(Source::TransactionId), AddedBy::Postgres),
    column(LSN_COLUMN, Type::Long, EventValue::Source(Source::Lsn), AddedBy::Postgres),
    column("_event_xmin", Type::Long, EventValue::Source(Source::Xmin), AddedBy::Postgres),
    column("_event_bin_file", Type::String, EventValue::Source(Source::File), AddedBy::MySql),
    column("_event_pos", Type::Long, EventValue::Source(Source::Position), AddedBy::MySql),
    column("_event_row", Type::Int, EventValue::Source(Source::Row), AddedBy::MySql),
    column(SEQUENCE_COLUMN, Type::String, EventValue::Sequence, AddedBy::MySql),
    column(TOPIC_COLUMN, Type::String, EventValue::Topic, AddedBy::Nobody),
];

impl EventColumn {
    fn field(&self) -> Field {
        Field::new(self.name, self.ty.clone(), true)
    }
}

/// Adds to a schema those of the events' columns that the table is keyed or ordered by, which it needs from the start.
pub fn with_event_columns(schema: TableSchema, config: &TableConfig) -> tributary_hudi::Result<TableSchema> {
    let is_needed = |name: &str| config.record_key.iter().chain(&config.ordering_fields).any(|it| it == name);
    let is_lacking = |name: &str| is_needed(name) && schema.position(name).is_none();
    let lacking = COLUMNS.iter().filter(|column| is_lacking(column.name)).map(EventColumn::field);
    let fields: Vec<Field> = schema.fields().iter().cloned().chain(lacking).collect();
    if fields.len() == schema.fields().len() { Ok(schema) } else { schema.evolve(&TableSchema::from_fields(&fields)?) }
}

/// Returns what an event holds for the column of this name, if that is one of the events' columns.
pub(crate) fn event_value(name: &str) -> Option<EventValue> {
    COLUMNS.iter().find(|column| column.name == name).map(|column| column.value)
}

/// Returns the type of the column of this name, if that is one of the events' columns.
pub(crate) fn event_type(name: &str) -> Option<Type> {
    COLUMNS.iter().find(|column| column.name == name).map(|column| column.ty.clone())
}

/// Lists the columns that the events of this connector add to a table.
pub(crate) fn columns_of(connector: &str) -> impl Iterator<Item = Field> {
    let added = COLUMNS.iter().filter(move |column| match column.added_by {
        AddedBy::Nobody => false,
        AddedBy::Everyone => true,
        AddedBy::Postgres => connector == "postgresql",
        AddedBy::MySql => matches!(connector, "mysql" | "mariadb"),
    });
    added.map(EventColumn::field)
}
