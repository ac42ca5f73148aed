//! Decides whether, and as what, a table that Hudi created can be taken over. Nothing here writes.

use tributary_base::{Host, Problem, Reason, Result};
use tributary_hudi::config::{Index, TableConfig, TableType, TableVersion};
use tributary_hudi::foreign::ForeignTable;
use tributary_hudi::properties::Properties;
use tributary_hudi::streamer::StreamerCheckpoint;
use tributary_hudi::timeline::{Instant, InstantTime, Zone};
use tributary_hudi::{Error, rules};
use tributary_ledger::{Adoption, Definition, Setting, TableSpec};
use tributary_storage::Storage;

use crate::consistency::last_recorded_time;

/// A timeline further ahead than this is on another zone's clock.
const MAX_LEAD_MILLIS: i64 = 5 * 60_000;

/// A table that can be taken over.
pub struct Adoptable {
    /// What the table is, in our terms.
    pub definition: Definition,
    /// The properties that it is to have.
    pub(crate) properties: Properties,
    /// The latest time on its timeline.
    pub(crate) last_time: Option<InstantTime>,
    /// The last checkpoint that a Hudi Streamer has left in it.
    pub streamer: Option<StreamerCheckpoint>,
}

fn refuse<T>(why: impl ToString) -> tributary_hudi::Result<T> {
    Err(Error::Invalid(why.to_string()))
}

/// Says that the table cannot be adopted, where that is what the error means.
pub fn refusal(storage: &Storage, error: Error) -> Problem {
    match error {
        Error::Invalid(why) => Reason::ForeignTable.because(format_args!("cannot adopt {}: {why}", storage.location())),
        other => other.into(),
    }
}

/// Describes the table as it would be adopted, or says why it cannot be.
pub async fn examine(storage: &Storage, spec: &TableSpec, adoption: &Adoption, host: &Host) -> Result<Adoptable> {
    let adoptable = describe(storage, spec, adoption, host).await.map_err(|error| refusal(storage, error))?;
    spec.extend(&adoptable.definition)?;
    Ok(adoptable)
}

async fn describe(
    storage: &Storage,
    spec: &TableSpec,
    adoption: &Adoption,
    host: &Host,
) -> tributary_hudi::Result<Adoptable> {
    let table = ForeignTable::open(storage).await?;
    let config = configure(&table, spec, timeline_zone(&table, adoption)?)?;
    let Some(schema) = table.schema().await?.or_else(|| spec.schema.clone()) else {
        return refuse("it has no schema yet, so schema.avro is required");
    };
    let schema = schema.with_derived_columns(&config)?;
    rules::check(&config, &schema, &[])?;
    let config = table.confirm(config, &schema).await?;

    if let Some(Instant { time, action, .. }) = table.timeline().pending().next() {
        return refuse(format_args!("its {action} {time} is unfinished: let Hudi finish it or roll it back"));
    }
    if table.properties.has_metadata_table() && !adoption.disables_metadata_table {
        return refuse("its metadata table would hide our commits from readers: set adopt.metadataTable to Disable");
    }
    let last_time = table.timeline().instants().map(|it| last_recorded_time(config.version, it)).max();
    let latest_possible = config.timeline_zone().instant_at(host.clock.now_millis() + MAX_LEAD_MILLIS);
    if let Some(time) = last_time.filter(|time| *time > latest_possible) {
        return refuse(format_args!("its instant {time} lies in the future: check adopt.timelineTimeZone"));
    }

    let streamer = StreamerCheckpoint::latest(storage, table.timeline()).await?;
    let mut properties = table.properties;
    properties.take_over(&config);
    let definition = Definition::new(config, schema);
    Ok(Adoptable { definition, properties, last_time, streamer })
}

fn timeline_zone<'a>(table: &ForeignTable, adoption: &'a Adoption) -> tributary_hudi::Result<&'a str> {
    match (adoption.timeline_zone.as_deref(), table.has_utc_timeline()) {
        (None | Some("UTC"), true) => Ok("UTC"),
        (Some(zone), true) => refuse(format_args!("its timeline is in UTC, not in {zone}")),
        (Some(zone), false) if Zone::named(zone).is_some() => Ok(zone),
        (Some(zone), false) => refuse(format_args!("adopt.timelineTimeZone {zone} is not an IANA name")),
        (None, false) => refuse("its timeline is in local time: set adopt.timelineTimeZone to its writers' zone"),
    }
}

/// Returns the table's own settings, with the spec's where Hudi records none.
fn configure(table: &ForeignTable, spec: &TableSpec, timeline_zone: &str) -> tributary_hudi::Result<TableConfig> {
    let mut config = table.config(timeline_zone)?;
    let is_merge_on_read = config.table_type == TableType::MergeOnRead;
    if is_merge_on_read && config.version == TableVersion::V6 {
        return refuse("it is MergeOnRead on table version 6, which cannot merge the logs of several writers");
    }
    if spec.unset.contains(&Setting::Index) && !config.record_key.is_empty() {
        return refuse("Hudi does not record how keys are looked up: set index, or set writeMode to Append");
    }
    config.index = spec.index_for(&config.record_key);
    match &config.index {
        Some(Index::Simple { .. }) if is_merge_on_read && !table.has_buckets() => {
            return refuse("it is MergeOnRead without a bucket index, which several writers need");
        }
        None if table.has_logs() => return refuse("it has log files, which an append table cannot merge"),
        None => config.ordering_fields.clear(),
        // On CopyOnWrite only writers merge, so the spec may make the precombine field decide against stored rows too.
        Some(_) if !is_merge_on_read && spec.config.ordering_fields == table.properties.declared_ordering_fields() => {
            config.ordering_fields.clone_from(&spec.config.ordering_fields);
        }
        Some(_) => {}
    }
    for (level, wanted) in config.partition_by.iter_mut().zip(&spec.config.partition_by) {
        if level.field == wanted.field && level.date.is_none() {
            level.clone_from(wanted);
        }
    }
    Ok(config)
}
