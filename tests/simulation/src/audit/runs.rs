//! Checks bounded runs: a stop is one that was asked for, no commit reads past it, and an atomic run is one commit.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use serde_json::Value;
use tributary_source::Seek;
use tributary_writer::WorkerConfig;

use super::decode::Batch;
use super::names::{Name, Stage};
use super::{Commit, Time};
use crate::record::Topics;
use crate::{Call, Verb};

/// By partition.
type Offsets = BTreeMap<usize, i64>;

#[derive(Default)]
pub(super) struct Runs {
    /// By writer, every `stopAt` that a pod of it has had.
    asked: BTreeMap<String, Vec<Seek>>,
    /// By writer, the stop that is in force.
    stops: BTreeMap<String, Offsets>,
    /// By writer, every stop that has been in force. A run may commit just after its own was changed.
    all_stops: BTreeMap<String, Vec<Offsets>>,
    atomic_pods: BTreeSet<String>,
    /// The writes that those pods began.
    atomic_writes: BTreeSet<Time>,
    atomic_commits: usize,
}

impl Runs {
    pub(super) fn expect(&mut self, pod: &str, config: &WorkerConfig) {
        self.asked.entry(config.writer_id.clone()).or_default().extend(config.stop_at.clone());
        if config.is_atomic {
            self.atomic_pods.insert(pod.into());
        }
    }

    pub(super) fn on_call(&mut self, call: Call) {
        if call.verb == Verb::Put
            && self.atomic_pods.contains(call.pod)
            && let Name::Timeline(name) = Name::parse(call.path)
            && name.stage == Stage::Requested
        {
            self.atomic_writes.insert(name.time);
        }
    }

    pub(super) fn on_commit(&mut self, commit: &Commit, topics: &Topics) -> Result<()> {
        let Some(Batch { writer, kind, moves, .. }) = &commit.batch else { return Ok(()) };
        let carried = &commit.writers[writer];
        let stop = carried.get("stop").map(|stop| by_partition(&stop["offsets"][writer], Value::as_i64));
        if kind == "bound" {
            ensure!(moves.is_empty(), "it moves offsets as it sets a stop");
            self.stops.remove(writer);
            let Some(stop) = stop else { return Ok(()) };
            let lengths = topics[writer].iter().map(|entries| entries.len() as i64);
            let ends: Offsets = lengths.enumerate().collect();
            ensure!(self.asked[writer].iter().any(|asked| answers(asked, &stop, &ends)), "nobody asked for {stop:?}");
            self.all_stops.entry(writer.clone()).or_default().push(stop.clone());
            self.stops.insert(writer.clone(), stop);
            return Ok(());
        }
        ensure!(stop.as_ref() == self.stops.get(writer), "it changes the stop to {stop:?}");
        if kind != "read" {
            return Ok(());
        }
        for (partition, _, to) in moves {
            let limit = stop.as_ref().map(|stop| stop.get(partition).copied().unwrap_or(0));
            ensure!(limit.is_none_or(|limit| *to <= limit), "it reads {writer}/{partition} past its stop, to {to}");
        }
        if self.atomic_writes.contains(&commit.time) {
            let partitions = &carried["position"]["kafka"]["topics"][writer]["partitions"];
            let reached = by_partition(partitions, |position| position["offset"].as_i64());
            let is_reached = |stop: &Offsets| {
                stop.iter().all(|(partition, offset)| reached.get(partition) >= Some(offset))
                    && moves.iter().all(|(partition, _, to)| stop.get(partition) == Some(to))
            };
            let is_whole = self.all_stops.get(writer).is_some_and(|stops| stops.iter().any(is_reached));
            ensure!(is_whole, "it is part of an atomic run: it reaches {reached:?} of {stop:?}");
            self.atomic_commits += 1;
        }
        Ok(())
    }

    pub(super) fn stop(&self, writer: &str) -> Option<&Offsets> {
        self.stops.get(writer)
    }

    pub(super) fn atomic_commits(&self) -> usize {
        self.atomic_commits
    }
}

/// Whether `stop` can be what `asked` came to, in a topic that now has these ends.
fn answers(asked: &Seek, stop: &Offsets, ends: &Offsets) -> bool {
    match asked {
        Seek::Latest => stop.iter().all(|(partition, offset)| Some(offset) <= ends.get(partition)),
        Seek::Offsets(listed) => {
            listed.iter().map(|(at, offset)| (at.number as usize, *offset)).collect::<Offsets>() == *stop
        }
        _ => false,
    }
}

fn by_partition(json: &Value, offset: impl Fn(&Value) -> Option<i64>) -> Offsets {
    let entries = json.as_object().into_iter().flatten();
    entries.filter_map(|(partition, value)| Some((partition.parse().ok()?, offset(value)?))).collect()
}
