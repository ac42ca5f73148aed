//! Manifests for a table that Hudi Streamer feeds, from the table and the job's properties. Nothing is written.

mod deciding;
mod job;
mod rows;
mod settings;
#[cfg(test)]
mod tests;

use serde_json::{Value, json};
use tributary_api::HudiTableSpec;
use tributary_base::{Host, Result};
use tributary_hudi::config::TableConfig;
use tributary_hudi::foreign::ForeignTable;
use tributary_hudi::metadata::CommitMetadata;
use tributary_hudi::properties::Properties;
use tributary_hudi::streamer::{KafkaOffsets, StreamerCheckpoint};
use tributary_hudi::timeline::Timeline;
use tributary_storage::Storage;
use tributary_storage::config::Location;
use tributary_table::{examine, refusal};

pub use self::job::read_job;
use self::settings::Settings;
use crate::config::{Name, invalid, table_spec};

/// The manifests that take over a table and its Streamer job.
pub struct Import {
    /// The `HudiTable`, then the `StreamWriter` if the topic is known.
    pub manifests: Vec<Value>,
    /// What was not carried over, and what a person must fill in.
    pub notes: Vec<String>,
}

/// Describes the table in `storage`. `job` is Streamer's properties, and `timeline_zone` is for a table that records
/// none.
pub async fn import(storage: &Storage, job: Properties, timeline_zone: Option<&str>) -> Result<Import> {
    let table = ForeignTable::open(storage).await.map_err(|error| refusal(storage, error))?;
    let zone = timeline_zone.unwrap_or("UTC");
    let config = table.config(zone).map_err(|error| refusal(storage, error))?;
    let mut settings = Settings::new(job);
    let name = resource_name(&config.name);

    let mut spec = describe_adoption(storage, &table, &config, timeline_zone, &mut settings)?;
    let last_operation = last_operation(storage, table.timeline()).await?;
    settings.assume_operation(last_operation.as_deref());
    rows::describe(&mut spec, &table, &config, zone, &mut settings).map_err(|error| refusal(storage, error))?;
    settings.describe_services(&mut spec);
    // A refused setting would otherwise show as rows that do not fit the spec.
    settings.require_same_rows()?;

    let parsed: HudiTableSpec = serde_json::from_value(spec.clone()).map_err(invalid)?;
    let owner = Name { namespace: "default".into(), name: name.clone() };
    // The table's own reason says more than that the spec would be refused.
    let wanted =
        table_spec(&owner, &parsed).or_else(|problem| table_spec(&owner, &bare_spec(&parsed)).or(Err(problem)))?;
    let adoption = wanted.adoption.clone().unwrap_or_default();
    let checkpoint = examine(storage, &wanted, &adoption, &Host::system("import")).await?.streamer;
    parsed.validate().map_err(invalid)?;

    let topic = checkpoint.and_then(|it| it.value.parse().ok()).map(|offsets: KafkaOffsets| offsets.topic);
    let writer = settings.describe_writer(&name, topic);
    settings.require_same_rows()?;
    let resource = |kind: &str, spec| json!({"apiVersion": "tributary.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let mut manifests = vec![resource("HudiTable", spec)];
    if let Some(writer) = writer {
        manifests.push(resource("StreamWriter", writer));
    }
    Ok(Import { manifests, notes: settings.into_notes() })
}

/// Starts the table's spec with where the table is, and how it is taken over.
fn describe_adoption(
    storage: &Storage,
    table: &ForeignTable,
    config: &TableConfig,
    timeline_zone: Option<&str>,
    settings: &mut Settings,
) -> Result<Value> {
    let mut spec =
        json!({"location": storage.location(), "adopt": {}, "type": config.table_type, "tableVersion": config.version});
    if *Location::parse(storage.location())?.service() != tributary_storage::config::Service::Local {
        spec["storage"] = json!({"credentials": {"ambient": true}});
        settings.note(
            "storage: the pods' own identity is assumed; set region, endpoint or credentials.secretRef if need be",
        );
    }
    if !table.has_utc_timeline() {
        spec["adopt"]["timelineTimeZone"] = timeline_zone.unwrap_or("UTC").into();
        if timeline_zone.is_none() {
            settings.note("adopt.timelineTimeZone: the table does not record its writers' zone, and UTC is assumed");
        }
    }
    if table.properties.has_metadata_table() {
        spec["adopt"]["metadataTable"] = "Disable".into();
        settings.note("adopt.metadataTable: Hudi's metadata table will be removed, and readers will list the files");
    }
    Ok(spec)
}

/// Returns the operation of Streamer's latest commit. The job gives its `--op` on the command line, so the properties
/// seldom have it.
async fn last_operation(storage: &Storage, timeline: &Timeline) -> Result<Option<String>> {
    let checkpoint = StreamerCheckpoint::latest_active(storage, timeline).await?;
    let Some(instant) = checkpoint.and_then(|it| timeline.get(it.instant)) else { return Ok(None) };
    Ok(Some(CommitMetadata::read(storage, timeline.version(), instant).await?.operation_type))
}

fn bare_spec(spec: &HudiTableSpec) -> HudiTableSpec {
    let HudiTableSpec { location, storage, adopt, record_key, .. } = spec.clone();
    let index = if record_key.is_empty() { None } else { serde_json::from_value(json!({"type": "Simple"})).ok() };
    HudiTableSpec { location, storage, adopt, index, ..HudiTableSpec::default() }
}

fn resource_name(table: &str) -> String {
    let letter = |letter: char| if letter.is_ascii_alphanumeric() { letter.to_ascii_lowercase() } else { '-' };
    let name: String = table.chars().map(letter).take(63).collect();
    match name.trim_matches('-') {
        "" => "table".into(),
        name => name.into(),
    }
}
