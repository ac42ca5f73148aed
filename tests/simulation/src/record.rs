//! What the topics hold.

use std::collections::BTreeMap;

use serde_json::json;

use crate::shape::GROUP;

/// By topic, its partitions' entries. An entry's place is its offset.
pub(crate) type Topics = BTreeMap<String, Vec<Vec<Entry>>>;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Entry {
    /// With a serial number that no other message has.
    Message(Record, i64),
    /// A message that cannot be a row, with its serial number.
    Bad(i64),
    /// A truncation of the source table, with its serial number.
    Truncation(i64),
    /// A message with no value.
    Tombstone,
    /// An offset that shows no message, as a transaction marker's does.
    Gap,
}

#[derive(Clone, Copy, Debug)]
pub struct Record {
    pub key: u32,
    /// 1 is the partition `p1`, and 12 is `p1/2`.
    pub part: u8,
    /// Only a delete may lack it, and then removes the row whatever that row's is.
    pub ts: Option<i64>,
    pub is_delete: bool,
}

impl Record {
    pub fn upsert(key: u32, ts: i64) -> Self {
        Self { key, part: 0, ts: Some(ts), is_delete: false }
    }

    pub fn delete(key: u32, ts: i64) -> Self {
        Self { is_delete: true, ..Self::upsert(key, ts) }
    }

    pub(crate) fn to_json(self, topic: &str, serial: i64) -> String {
        let Self { key, part, ts, is_delete } = self;
        let part = if part < 10 { part.to_string() } else { format!("{}/{}", part / 10, part % 10) };
        let side = if topic == GROUP { "side_" } else { "" };
        let ts = ts.map(|ts| format!(r#","{side}ts":{ts}"#)).unwrap_or_default();
        format!(r#"{{"id":"k{key}","part":"p{part}","{side}serial":{serial}{ts},"_hoodie_is_deleted":{is_delete}}}"#)
    }

    /// As a change event of PostgreSQL, whose log starts again at every seventh. Every fifth is a snapshot's row.
    pub(crate) fn to_change_event(self, topic: &str, serial: i64) -> String {
        let (operation, part, lsn) = match (self.is_delete, serial % 5) {
            (true, _) => ("d", "before", Some(100 + serial % 7 * 10)),
            (false, 0) => ("r", "after", None),
            (false, _) => ("u", "after", Some(100 + serial % 7 * 10)),
        };
        let source = json!({"connector": "postgresql", "lsn": lsn, "ts_ms": serial});
        format!(r#"{{"op":"{operation}","source":{source},"{part}":{}}}"#, self.to_json(topic, serial))
    }
}

pub(crate) fn truncation_event(serial: i64) -> String {
    json!({"op": "t", "source": {"connector": "postgresql", "lsn": serial, "ts_ms": serial}}).to_string()
}

/// Some bad messages fail to parse, and the others lack their key.
pub(crate) fn bad_value(serial: i64) -> String {
    if serial % 2 == 0 { format!("junk {serial}") } else { format!(r#"{{"id":null,"serial":{serial}}}"#) }
}
