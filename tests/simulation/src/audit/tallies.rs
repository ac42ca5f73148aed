//! Nothing vanishes uncounted: a commit accounts for every message that it read, and its checkpoint for every commit.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::Commit;
use crate::record::{Entry, Topics};

/// Applied, outdated, filtered and dead-lettered.
type Counts = [u64; 4];

#[derive(Default)]
pub(super) struct Tallies {
    by_writer: BTreeMap<String, Counts>,
}

impl Tallies {
    /// A commit of the first release's format leaves its checkpoint without totals.
    pub(super) fn on_commit(&mut self, commit: &Commit, topics: &Topics, is_of_first_release: bool) -> Result<()> {
        let Some(batch) = commit.batch.as_ref().filter(|batch| batch.kind == "read") else { return Ok(()) };
        let (mut messages, mut tombstones, mut bad) = (0, 0, 0);
        for &(partition, from, to) in &batch.moves {
            for entry in &topics[&batch.writer][partition][from.unwrap_or_default() as usize..to as usize] {
                match entry {
                    Entry::Message(..) | Entry::Truncation(_) => messages += 1,
                    Entry::Tombstone => tombstones += 1,
                    Entry::Bad(_) => bad += 1,
                    Entry::Gap => {}
                }
            }
        }
        let counts @ [applied, outdated, filtered, dead_lettered] = counts_in(&commit.records);
        ensure!(
            (applied + outdated, filtered, dead_lettered) == (messages, tombstones, bad),
            "it counts {counts:?} of {messages} records, {tombstones} tombstones and {bad} bad ones"
        );
        ensure!(applied > 0 || commit.files.is_empty(), "it has files, and counts no record as applied");

        let totals = self.by_writer.entry(batch.writer.clone()).or_default();
        if !is_of_first_release {
            totals.iter_mut().zip(counts).for_each(|(total, count)| *total += count);
        }
        let carried = counts_in(&commit.writers[&batch.writer]["tally"]["records"]);
        ensure!(carried == *totals, "its checkpoint counts {carried:?}, and its writer's commits {totals:?}");
        Ok(())
    }
}

fn counts_in(json: &Value) -> Counts {
    ["applied", "outdated", "filtered", "deadLettered"].map(|name| json[name].as_u64().unwrap_or_default())
}
