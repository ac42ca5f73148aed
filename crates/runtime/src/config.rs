//! From a resource's spec to the configuration of a keeper, a worker, its source and its store.

use std::fmt::{self, Display};

use tributary_api as api;
use tributary_commit::{Policy, Problem, Reason, Result, Service, Setting, TableSpec, TopicPartition};
use tributary_hudi::config::{
    ColumnGroup, Compression, DateFormat, EpochUnit, FileOptions, Index, PartitionField, TableConfig, TableType,
};
use tributary_hudi::schema::TableSchema;
use tributary_writer::source::kafka::KafkaSettings;
use tributary_writer::{Position, Reset, WorkerConfig};

use crate::store::{Credentials, Location, SecretKeys, StoreConfig, StoreSettings};

/// A resource's identity, which the ledger records as an owner.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Name {
    pub namespace: String,
    pub name: String,
}

impl Name {
    /// Another resource in the same namespace.
    pub(crate) fn sibling(&self, name: &str) -> Self {
        Self { namespace: self.namespace.clone(), name: name.into() }
    }
}

impl Display for Name {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}/{}", self.namespace, self.name)
    }
}

pub(crate) fn invalid(message: impl Display) -> Problem {
    Reason::InvalidSpec.because(message)
}

/// `secret` finds a Secret by its name.
pub(crate) fn store(spec: &api::HudiTableSpec, secret: impl FnOnce(&str) -> Result<SecretKeys>) -> Result<StoreConfig> {
    let location = Location::parse(&spec.location)?;
    let credentials = match spec.storage_secret() {
        _ if spec.local_path().is_some() => None,
        Some(name) => Some(Credentials::Keys(secret(name)?)),
        None => spec.uses_ambient_credentials().then_some(Credentials::Ambient),
    };
    let storage = spec.storage.as_ref();
    let settings = StoreSettings {
        endpoint: storage.and_then(|storage| storage.endpoint.clone()),
        region: storage.and_then(|storage| storage.region.clone()),
        kms_key_id: storage.and_then(|storage| storage.kms_key_id.clone()),
        credentials,
    };
    StoreConfig::new(location, settings)
}

pub(crate) fn table_spec(name: &Name, spec: &api::HudiTableSpec) -> Result<TableSpec> {
    spec.validate().map_err(invalid)?;
    let schema = spec.avro_schema().map(TableSchema::parse).transpose();
    let column_groups = spec.column_groups.iter().map(|group| ColumnGroup {
        name: group.name.clone(),
        fields: group.fields.clone(),
        ordering_fields: group.ordering_fields.clone(),
    });
    Ok(TableSpec {
        owner: name.to_string(),
        config: table(&name.name, spec)?,
        unset: unset(spec),
        schema: schema.map_err(|error| invalid(format!("schema.avro: {error}")))?,
        column_groups: column_groups.collect(),
    })
}

fn table(name: &str, spec: &api::HudiTableSpec) -> Result<TableConfig> {
    let index = match spec.index_type() {
        None => None,
        Some(api::IndexType::Simple) => Some(Index::Simple { global: spec.index_is_global() }),
        Some(api::IndexType::Bucket) => Some(Index::Bucket {
            buckets: spec.buckets().ok_or_else(|| invalid("a Bucket index needs index.buckets"))?,
            hash_fields: spec.hash_fields().to_vec(),
        }),
    };
    Ok(TableConfig {
        name: name.replace(['-', '.'], "_"),
        table_type: match spec.table_type() {
            api::TableType::CopyOnWrite => TableType::CopyOnWrite,
            api::TableType::MergeOnRead => TableType::MergeOnRead,
        },
        version: spec.table_version().try_into().map_err(invalid)?,
        record_key: spec.record_key.clone(),
        ordering_fields: spec.ordering_fields.clone(),
        partition_by: spec.partition_by.iter().map(partition_field).collect(),
        hive_style: spec.hive_style(),
        url_encode: spec.url_encode(),
        index,
    })
}

/// The fixed settings that the spec leaves to an existing table.
fn unset(spec: &api::HudiTableSpec) -> Vec<Setting> {
    let path = spec.partition_path.as_ref();
    let settings = [
        (Setting::Type, spec.table_type.is_none()),
        (Setting::Version, spec.table_version.is_none()),
        (Setting::RecordKey, spec.record_key.is_empty()),
        (Setting::OrderingFields, spec.ordering_fields.is_empty()),
        (Setting::PartitionBy, spec.partition_by.is_empty()),
        (Setting::HiveStyle, path.is_none_or(|path| path.hive_style.is_none())),
        (Setting::UrlEncode, path.is_none_or(|path| path.url_encode.is_none())),
        (Setting::Index, spec.index.is_none() && spec.write_mode.is_none()),
    ];
    settings.into_iter().filter_map(|(setting, is_unset)| is_unset.then_some(setting)).collect()
}

fn partition_field(level: &api::PartitionField) -> PartitionField {
    let date = level.date_format.as_ref().map(|pattern| DateFormat {
        pattern: pattern.clone(),
        time_zone: level.time_zone().into(),
        epoch_unit: level.epoch_unit.map(|unit| match unit {
            api::EpochUnit::Seconds => EpochUnit::Seconds,
            api::EpochUnit::Milliseconds => EpochUnit::Milliseconds,
            api::EpochUnit::Microseconds => EpochUnit::Microseconds,
        }),
    });
    PartitionField { field: level.field.clone(), from: level.from.clone(), date }
}

/// A worker that runs for ever and takes its writer id from nobody. The caller may change either.
pub(crate) fn worker(
    name: &Name,
    spec: &api::StreamWriterSpec,
    table: &api::HudiTableSpec,
    shard: u32,
    shards: u32,
) -> Result<WorkerConfig> {
    spec.validate().map_err(invalid)?;
    if shard >= shards {
        return Err(invalid(format!("there is no shard {shard} among {shards}")));
    }
    let reset = spec.reset.as_ref().map(|reset| Reset {
        sequence: reset.sequence,
        to: position(&reset.to),
        allow_duplicates: reset.allows_duplicates(),
    });
    Ok(WorkerConfig {
        table: table_spec(&name.sibling(&spec.table_ref.name), table)?,
        writer_id: spec.writer_id(&name.name).into(),
        owner: name.to_string(),
        take_over: false,
        shard,
        shards,
        column_group: spec.column_group.clone(),
        start_from: spec.start_from.as_ref().map(position),
        stop_at: spec.stop_at.as_ref().map(position),
        is_atomic: spec.is_atomic(),
        reset,
        skip_lost_offsets: spec.on_data_loss() == api::OnDataLoss::Skip,
        commit_interval: spec.commit_interval().map_err(invalid)?,
        max_batch_bytes: spec.commit_max_bytes().map_err(invalid)?.try_into().map_err(invalid)?,
        files: file_options(table)?,
        until_caught_up: false,
    })
}

pub(crate) fn policy(spec: &api::HudiTableSpec) -> Result<Policy> {
    let (settings, usual) = (spec.maintenance.clone().unwrap_or_default(), Policy::default());
    let suspensions = [
        (Service::Compaction, settings.compaction.as_ref().and_then(|it| it.suspend)),
        (Service::Clustering, settings.clustering.as_ref().and_then(|it| it.suspend)),
        (Service::Cleaning, settings.cleaning.as_ref().and_then(|it| it.suspend)),
        (Service::Archival, settings.archival.as_ref().and_then(|it| it.suspend)),
    ];
    let keep_commits = settings.archival.as_ref().and_then(|archival| archival.keep_commits);
    Ok(Policy {
        suspended: suspensions.into_iter().filter(|(_, is)| *is == Some(true)).map(|(service, _)| service).collect(),
        compaction_interval: settings.compaction_interval().map_err(invalid)?.unwrap_or(usual.compaction_interval),
        max_log_bytes: settings.max_log_size().map_err(invalid)?.unwrap_or(usual.max_log_bytes),
        clustering_interval: settings.clustering_interval().map_err(invalid)?.unwrap_or(usual.clustering_interval),
        retention: settings.retention().map_err(invalid)?.unwrap_or(usual.retention),
        keep_commits: keep_commits.map_or(usual.keep_commits, |count| count as usize),
        grace_period: settings.grace_period().map_err(invalid)?.unwrap_or(usual.grace_period),
        files: file_options(spec)?,
        memory_budget: settings.memory_budget().map_err(invalid)?.map_or(usual.memory_budget, |bytes| bytes as usize),
        sort_by: settings.clustering.map(|clustering| clustering.sort_by).unwrap_or_default(),
    })
}

fn file_options(spec: &api::HudiTableSpec) -> Result<FileOptions> {
    let compression = match spec.compression() {
        api::Compression::Zstd => Compression::Zstd,
        api::Compression::Snappy => Compression::Snappy,
        api::Compression::Gzip => Compression::Gzip,
    };
    Ok(FileOptions { target_size: spec.target_file_size().map_err(invalid)?, compression })
}

fn position(position: &api::Position) -> Position {
    let entry =
        |at: &api::PartitionOffset| (TopicPartition { topic: at.topic.clone(), partition: at.partition }, at.offset);
    match position.position_type {
        api::PositionType::Earliest => Position::Earliest,
        api::PositionType::Latest => Position::Latest,
        api::PositionType::Offsets => Position::Offsets(position.offsets.iter().map(entry).collect()),
    }
}

pub(crate) fn kafka(name: &Name, spec: &api::StreamWriterSpec) -> KafkaSettings {
    let kafka = &spec.source.kafka;
    KafkaSettings {
        bootstrap_servers: kafka.bootstrap_servers.clone(),
        topics: kafka.topics.clone(),
        group_id: spec.group_id(&name.namespace, &name.name),
        config: kafka.config.clone(),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tributary_hudi::config::TableVersion;

    use super::*;

    const SOURCE: &str = "tableRef: {name: trips}, format: {type: Json}, \
                          source: {kafka: {bootstrapServers: '127.0.0.1:1', topics: [web]}}";

    fn name(name: &str) -> Name {
        Name { namespace: "sales".into(), name: name.into() }
    }

    fn resource(fields: &str) -> api::HudiTableSpec {
        serde_yaml::from_str(&format!("{{location: 'file:///data/trips', {fields}}}")).unwrap()
    }

    fn worker_config(fields: &str, table: &str) -> WorkerConfig {
        let spec = serde_yaml::from_str(&format!("{{{SOURCE}, {fields}}}")).unwrap();
        worker(&name("web"), &spec, &resource(table), 1, 2).unwrap()
    }

    #[test]
    fn a_bare_table_is_an_append_table_on_version_9() {
        let TableSpec { owner, config, .. } = table_spec(&name("my-trips.v2"), &resource("")).unwrap();
        assert_eq!((owner.as_str(), config.name.as_str()), ("sales/my-trips.v2", "my_trips_v2"));
        assert_eq!((config.table_type, config.version), (TableType::CopyOnWrite, TableVersion::V9));
        assert!(config.is_append() && config.hive_style && config.url_encode);
    }

    #[test]
    fn the_index_follows_the_type_and_the_key() {
        let index = |fields| table_spec(&name("trips"), &resource(fields)).unwrap().config.index;
        assert_eq!(index("recordKey: [id]"), Some(Index::Simple { global: false }));
        assert_eq!(index("recordKey: [id], index: {scope: Global}"), Some(Index::Simple { global: true }));
        assert_eq!(index("recordKey: [id], writeMode: Append"), None);
        assert_eq!(
            index("recordKey: [a, b], type: MergeOnRead, index: {buckets: 4}"),
            Some(Index::Bucket { buckets: 4, hash_fields: vec!["a".into(), "b".into()] })
        );
    }

    #[test]
    fn only_what_is_left_out_is_left_to_an_existing_table() {
        let spec = resource("tableVersion: 9, recordKey: [id], writeMode: Append, partitionPath: {hiveStyle: true}");
        assert_eq!(unset(&spec), [Setting::Type, Setting::OrderingFields, Setting::PartitionBy, Setting::UrlEncode]);
    }

    #[test]
    fn a_date_partition_is_in_utc() {
        let spec = resource("partitionBy: [{field: day, from: ts, dateFormat: yyyy, epochUnit: Seconds}]");
        let date = DateFormat { pattern: "yyyy".into(), time_zone: "UTC".into(), epoch_unit: Some(EpochUnit::Seconds) };
        let expected = PartitionField { field: "day".into(), from: Some("ts".into()), date: Some(date) };
        assert_eq!(table_spec(&name("trips"), &spec).unwrap().config.partition_by, [expected]);
    }

    #[test]
    fn a_bad_schema_names_its_field() {
        let problem = table_spec(&name("trips"), &resource("schema: {avro: '{'}")).err().unwrap();
        assert!(problem.reason == Reason::InvalidSpec && problem.message.starts_with("schema.avro: "), "{problem}");
    }

    #[test]
    fn a_bare_writer_gets_the_defaults() {
        let config = worker_config("", "");
        assert_eq!([config.table.owner, config.owner, config.writer_id], ["sales/trips", "sales/web", "web"]);
        assert_eq!((config.commit_interval, config.max_batch_bytes), (Duration::from_secs(60), 128 << 20));
        assert_eq!((config.files, config.shard, config.shards), (FileOptions::default(), 1, 2));
        assert!(config.start_from.is_none() && !config.skip_lost_offsets && !config.take_over);
    }

    #[test]
    fn a_writer_takes_its_positions_and_its_tables_file_options() {
        let config = worker_config(
            "writerId: old, startFrom: {type: Latest}, \
             reset: {sequence: 3, to: {type: Offsets, offsets: [{topic: web, partition: 1, offset: 7}]}}",
            "files: {targetSize: 1Mi, compression: Snappy}",
        );
        assert_eq!(config.writer_id, "old");
        assert_eq!(config.files, FileOptions { target_size: 1 << 20, compression: Compression::Snappy });
        assert!(matches!(config.start_from, Some(Position::Latest)));
        let Some(Reset { sequence: 3, to: Position::Offsets(offsets), allow_duplicates: false }) = config.reset else {
            panic!("the reset is lost");
        };
        assert_eq!(offsets, [(TopicPartition { topic: "web".into(), partition: 1 }, 7)].into());
    }
}
