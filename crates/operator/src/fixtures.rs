//! Small resources for the unit tests.

use k8s_openapi::jiff::Timestamp;
use serde_json::json;
use tributary_api::{CheckpointReport, HudiTable, KeeperReport, StreamWriter, TableReport, TableSet, TopicReport};

use crate::options::Options;
use crate::status::Keeper;

pub const NOW: Timestamp = Timestamp::constant(1_000, 0);

pub fn options() -> Options {
    Options {
        image: "localhost/tributary:dev".into(),
        image_pull_policy: "IfNotPresent".into(),
        allowed_service_accounts: vec!["ingest".into()],
        election_lease: "tributary-operator".into(),
        watch_namespace: None,
        upgrade_wave: 2,
        hold_ledger_upgrades: false,
        identity: "operator-0".into(),
        listen: ([127, 0, 0, 1], 0).into(),
    }
}

/// A table whose keeper has opened it.
pub fn table() -> HudiTable {
    let table = json!({
        "metadata": {"name": "trips", "namespace": "lake", "uid": "1", "generation": 1},
        "spec": {"location": "s3://lake/trips", "storage": {"credentials": {"secretRef": {"name": "lake"}}}},
        "status": {"tableId": "t", "ledgerSequence": 1},
    });
    serde_json::from_value(table).unwrap()
}

pub fn writer(name: &str) -> StreamWriter {
    let writer = json!({
        "metadata": {"name": name, "namespace": "lake", "uid": name, "generation": 1},
        "spec": {
            "tableRef": {"name": "trips"},
            "source": {"kafka": {"bootstrapServers": "kafka:9092", "topics": ["rides"]}},
            "format": {"type": "Json"},
        },
    });
    serde_json::from_value(writer).unwrap()
}

pub fn set() -> TableSet {
    let kafka = json!({"bootstrapServers": "kafka:9092", "topicPattern": "shop[.](?P<table>.+)"});
    let set = json!({
        "metadata": {"name": "shop", "namespace": "lake", "uid": "2", "generation": 1},
        "spec": {
            "table": {"location": "s3://lake/{table}", "storage": {"credentials": {"secretRef": {"name": "lake"}}}},
            "writer": {"source": {"kafka": kafka}, "format": {"type": "Json"}},
        },
    });
    serde_json::from_value(set).unwrap()
}

/// It has read a checkpoint of the writer `web`, with these offsets.
pub fn keeper(offsets: &[i64]) -> Keeper {
    let checkpoint = CheckpointReport {
        writer_id: "web".into(),
        batch: 3,
        instant: "20260304030002114".into(),
        time_ms: 900_123,
        topics: vec![TopicReport { name: "rides".into(), id: None, offsets: (0..).zip(offsets.to_vec()).collect() }],
        ..CheckpointReport::default()
    };
    let table = TableReport {
        table_id: "t".into(),
        ledger_sequence: 7,
        table_version: 9,
        ledger_version: 1,
        checkpoints: vec![checkpoint],
        ..TableReport::default()
    };
    let report = KeeperReport { table: Some(table), ..KeeperReport::default() };
    Keeper { pod: "trips-keeper-0".into(), report, time: NOW }
}
