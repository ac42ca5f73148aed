//! A model of a database and its connector sends change events. The highest ordering value must be each key's last.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};
use tributary_decode::RecordSettings;
use tributary_decode::changes::Envelope;

use super::{optional, rows_of, table, take_json};

const KEYS: u64 = 4;
const CONNECTORS: [&str; 5] = ["postgresql", "mysql", "sqlserver", "oracle", "vitess"];

struct Database {
    connector: &'static str,
    random: Rng,
    /// By key, the number of its last change.
    versions: BTreeMap<u64, u64>,
    changes: u64,
    position: u64,
    /// By key, that of its last change in this log.
    lsns: [u64; KEYS as usize],
    server: u64,
    now_millis: u64,
    sent: Vec<Value>,
    /// How many of the sent events the connector will not send again.
    confirmed: usize,
}

impl Database {
    fn step(&mut self) {
        self.now_millis += self.random.u64(1..400);
        match self.random.u32(..14) {
            0 => self.fail_over(),
            1 => self.restart_connector(),
            2 => self.confirmed = self.sent.len(),
            3 | 4 => self.snapshot(),
            _ => self.change(),
        }
    }

    fn fail_over(&mut self) {
        self.position = self.random.u64(100..=self.position);
        self.lsns = Default::default();
        self.server += self.random.u64(..2);
        self.now_millis += 2000;
        self.confirmed = self.sent.len();
    }

    fn restart_connector(&mut self) {
        let mut again = self.sent[self.confirmed..].to_vec();
        again.iter_mut().for_each(|event| event["ts_ms"] = self.now_millis.into());
        self.confirmed = self.sent.len();
        self.sent.extend(again);
    }

    /// Its rows have the time of the connector's clock, which is not the database's.
    fn snapshot(&mut self) {
        let source = match self.random.bool() {
            true => {
                json!({"connector": self.connector, "snapshot": "incremental", "file": (self.connector == "mysql").then_some("")})
            }
            false => self.source(self.position + 50),
        };
        let occurred = self.now_millis + self.random.u64(..6000) - 3000;
        for (key, version) in self.versions.clone() {
            self.send("r", key, version, source.clone(), occurred);
        }
    }

    /// MySQL stamps a change with the second in which its statement began.
    fn change(&mut self) {
        let key = self.random.u64(..KEYS);
        self.changes += 1;
        self.position += self.random.u64(1..40);
        self.versions.insert(key, self.changes);
        let began = self.now_millis - self.random.u64(..1500);
        let occurred = if self.connector == "mysql" { began / 1000 * 1000 } else { self.now_millis };
        let mut source = self.source(self.position);
        if self.connector == "postgresql" {
            // A change is logged after its row's last one, and some time before its commit.
            let lsn = self.position.saturating_sub(self.random.u64(..90)).max(self.lsns[key as usize] + 1);
            self.lsns[key as usize] = lsn;
            (source["lsn"], source["sequence"]) = (lsn.into(), format!(r#"["{}","{lsn}"]"#, self.position).into());
        }
        self.send("u", key, self.changes, source, occurred);
    }

    fn source(&self, position: u64) -> Value {
        let mut source = match self.connector {
            "postgresql" => json!({"lsn": position}),
            "mysql" => {
                json!({"file": format!("b.{:06}", position / 100), "pos": position % 100, "server_id": self.server})
            }
            "sqlserver" => json!({"commit_lsn": format!("00000027:{position:08x}:0003")}),
            "oracle" => json!({"commit_scn": position.to_string()}),
            _ => json!({}),
        };
        source["connector"] = self.connector.into();
        source
    }

    fn send(&mut self, operation: &str, key: u64, version: u64, mut source: Value, occurred: u64) {
        source["ts_ms"] = occurred.into();
        let after = json!({"id": key, "version": version});
        self.sent.push(json!({"op": operation, "after": after, "source": source, "ts_ms": self.now_millis}));
    }
}

fn debezium() -> RecordSettings {
    RecordSettings { envelope: Some(Envelope::Debezium), ..RecordSettings::default() }
}

fn rows_ordered_by(fields: &[&str], events: &[Value]) -> Vec<Value> {
    let (text, number) = (optional("string"), optional("long"));
    let columns = json!({
        "id": "long", "version": "long", "_event_seq": text, "_event_bin_file": text, "_event_lsn": number,
        "_event_pos": number, "_event_origin_ts_ms": number,
    });
    let sample = take_json(&table(columns, fields), debezium(), events).unwrap();
    assert_eq!(sample.bad, []);
    rows_of(&sample)
}

/// By key, the version that wins.
fn winners(fields: &[&str], events: &[Value]) -> BTreeMap<u64, u64> {
    let mut rows = rows_ordered_by(fields, events);
    let order = |row: &Value, field: &str| (row[field].as_i64(), row[field].as_str().map(str::to_owned));
    rows.sort_by_cached_key(|row| fields.iter().map(|field| order(row, field)).collect::<Vec<_>>());
    rows.iter().map(|row| (row["id"].as_u64().unwrap(), row["version"].as_u64().unwrap())).collect()
}

#[test]
fn each_keys_last_change_wins_through_snapshots_failovers_and_restarts() {
    for seed in 0..250 {
        let connector = CONNECTORS[seed % CONNECTORS.len()];
        let mut database = Database {
            connector,
            random: Rng::with_seed(seed as u64),
            versions: BTreeMap::new(),
            changes: 0,
            position: 5000,
            lsns: Default::default(),
            server: 1,
            now_millis: 1_800_000_000_000,
            sent: Vec::new(),
            confirmed: 0,
        };
        (0..seed / 5 + 5).for_each(|_| database.step());
        let orderings = [
            &["_event_seq"][..],
            &["_event_lsn"],
            &["_event_origin_ts_ms"],
            &["_event_bin_file"],
            &["_event_origin_ts_ms", "_event_lsn"],
        ];
        for fields in orderings {
            assert_eq!(winners(fields, &database.sent), database.versions, "seed {seed}, {connector} by {fields:?}");
        }
    }
}

fn at_lsn(operation: &str, lsn: Option<u64>, millis: u64) -> Value {
    let source = json!({"connector": "postgresql", "lsn": lsn, "ts_ms": millis});
    json!({"op": operation, "after": {"id": 1, "version": millis}, "source": source})
}

#[test]
fn an_lsn_is_stored_as_it_is_unless_it_would_lose_wrongly() {
    let events = [("r", Some(500), 1), ("u", Some(400), 2), ("u", Some(600), 3), ("u", Some(400), 2), ("r", None, 4)];
    let rows = rows_ordered_by(&["_event_lsn"], &events.map(|(operation, lsn, millis)| at_lsn(operation, lsn, millis)));
    assert_eq!(rows.iter().map(|row| &row["_event_lsn"]).collect::<Vec<_>>(), [500, 501, 600, 400, 601]);
}

#[test]
fn a_column_that_does_not_order_holds_what_the_event_says_or_null() {
    let rows = rows_ordered_by(&["version"], &[at_lsn("u", Some(9), 1), at_lsn("r", None, 2), at_lsn("u", Some(3), 3)]);
    assert_eq!(rows.iter().map(|row| row["_event_lsn"].as_i64()).collect::<Vec<_>>(), [Some(9), None, Some(3)]);
}

#[test]
fn a_sequence_sorts_after_the_spellings_of_hudi_streamer_and_the_first_release() {
    let source = json!({"connector": "mysql", "file": "b.000001", "pos": 4, "ts_ms": 0});
    let rows =
        rows_ordered_by(&["_event_seq"], &[json!({"op": "u", "after": {"id": 1, "version": 1}, "source": source})]);
    assert!(
        ["000003.154", "412000.154", "0000000412.0000000000000000154"]
            .iter()
            .all(|it| Some(*it) < rows[0]["_event_seq"].as_str())
    );
}

#[test]
fn a_column_that_cannot_order_is_refused() {
    let table = table(json!({"id": "long", "_event_tx_id": optional("long")}), &["_event_tx_id"]);
    assert!(take_json(&table, debezium(), &[]).err().unwrap().message.contains("order by _event_seq"));
}
