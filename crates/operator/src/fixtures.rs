//! Small resources for the unit tests.

use serde_json::json;
use tributary_api::{HudiTable, StreamWriter};

use crate::Options;

pub fn options() -> Options {
    Options {
        image: "localhost/tributary:dev".into(),
        image_pull_policy: "IfNotPresent".into(),
        allowed_service_accounts: vec!["ingest".into()],
        election_lease: "tributary-operator".into(),
        watch_namespace: None,
        upgrade_wave: 2,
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
