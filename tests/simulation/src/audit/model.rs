//! The rows that the table should hold: the committed records, applied one at a time to a map.
//!
//! A delete outranks older records only for as long as it is remembered: to the end of its batch on copy-on-write, and
//! until compaction on merge-on-read. That is why the model is told where commits and compactions fall.

use std::collections::BTreeMap;

use super::names::{Name, partition_number};
use super::{Commit, Row, Time};
use crate::shape::{BUCKETS, GROUP};
use crate::{Record, Shape};

/// A record, and its serial number.
pub(super) type Message = (Record, i64);

pub(super) struct Model {
    shape: Shape,
    appended: Vec<Row>,
    stored: Rows,
    /// Merge-on-read batches that are not compacted, by when they began, with when they completed.
    logged: BTreeMap<Time, (Time, Vec<Message>)>,
}

/// A partition, unless keys are global; and a key.
type Identity = (u8, u32);
type Rows = BTreeMap<Identity, Row>;

impl Model {
    pub(super) fn new(shape: &Shape) -> Self {
        Self { shape: shape.clone(), appended: Vec::new(), stored: Rows::new(), logged: BTreeMap::new() }
    }

    pub(super) fn commit(&mut self, commit: &Commit, writer: &str, mut messages: Vec<Message>) {
        if !self.shape.is_partitioned {
            messages.iter_mut().for_each(|(record, _)| record.part = 0);
        }
        if self.shape.is_append() {
            self.appended.extend(messages.iter().map(|&(Record { key, part, ts, .. }, serial)| Row {
                partition: part,
                key,
                ts,
                serial: Some(serial),
                ..Row::default()
            }));
        } else if self.shape.has_logs() {
            self.logged.insert(commit.time, (commit.completed, messages));
        } else if writer == GROUP {
            apply_to_group(&self.shape, &mut self.stored, &messages);
        } else {
            apply(&self.shape, &mut self.stored, &messages);
        }
    }

    /// A compaction absorbs, in the buckets that it wrote, all that completed before it began.
    pub(super) fn compact(&mut self, commit: &Commit) {
        let bucket_of_file = |path: &String| match Name::parse(path) {
            Name::Data(name) => Some((partition_number(&name.group.0), name.group.1.get(..8)?.parse().ok()?)),
            _ => None,
        };
        let buckets: Vec<(u8, u32)> = commit.files.iter().filter_map(bucket_of_file).collect();
        let mut absorbed = Vec::new();
        for (_, messages) in self.logged.values_mut().filter(|(completed, _)| *completed < commit.time) {
            absorbed
                .extend(messages.extract_if(.., |(record, _)| buckets.contains(&(record.part, bucket(record.key)))));
        }
        apply(&self.shape, &mut self.stored, &absorbed);
    }

    pub(super) fn rows(&self) -> Vec<Row> {
        let mut rows = self.stored.clone();
        apply(&self.shape, &mut rows, self.logged.values().flat_map(|(_, messages)| messages));
        self.sorted(&rows)
    }

    /// What the base files alone hold.
    pub(super) fn compacted_rows(&self) -> Vec<Row> {
        self.sorted(&self.stored)
    }

    fn sorted(&self, rows: &Rows) -> Vec<Row> {
        let mut rows: Vec<Row> = rows.values().chain(&self.appended).copied().collect();
        rows.sort_unstable();
        rows
    }
}

/// Java's hash of a list that holds the key.
fn bucket(key: u32) -> u32 {
    let text = format!("k{key}").bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    (text.wrapping_add(31) & i32::MAX as u32) % BUCKETS
}

fn identity(shape: &Shape, record: &Record) -> Identity {
    (if shape.is_global() { 0 } else { record.part }, record.key)
}

fn apply<'a>(shape: &Shape, rows: &mut Rows, messages: impl IntoIterator<Item = &'a Message>) {
    let mut deleted: BTreeMap<Identity, Option<i64>> = BTreeMap::new();
    for (record, serial) in messages {
        let id = identity(shape, record);
        let rank = rows.get(&id).map_or_else(|| deleted.get(&id).copied().flatten(), |row| row.ts);
        if shape.is_ordered && record.ts.is_some() && record.ts < rank {
            continue;
        }
        if record.is_delete {
            rows.remove(&id);
            deleted.insert(id, record.ts);
        } else {
            let row = rows.entry(id).or_default();
            *row = Row { partition: record.part, key: record.key, ts: record.ts, serial: Some(*serial), ..*row };
        }
    }
}

/// A column group's writer fills or blanks its own columns. It never moves or removes a committed row.
fn apply_to_group(shape: &Shape, rows: &mut Rows, messages: &[Message]) {
    let committed = rows.clone();
    let mut deleted: BTreeMap<Identity, Option<i64>> = BTreeMap::new();
    for (record, serial) in messages {
        let id = identity(shape, record);
        let rank = rows.get(&id).and_then(|row| row.side_ts).or(deleted.get(&id).copied().flatten());
        if record.ts.is_some() && record.ts < rank {
            continue;
        }
        let new = Row { partition: record.part, key: record.key, ..Row::default() };
        let row = committed.get(&id).copied();
        if record.is_delete {
            deleted.insert(id, record.ts);
            rows.remove(&id);
            rows.extend(row.map(|row| (id, Row { side_ts: None, side_serial: None, ..row })));
        } else {
            rows.insert(id, Row { side_ts: record.ts, side_serial: Some(*serial), ..row.unwrap_or(new) });
        }
    }
}
