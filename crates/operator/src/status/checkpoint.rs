//! A writer's checkpoint as status shows it, and its lag: the workers' end offsets minus the keeper's offsets.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;
use tributary_api::{
    Checkpoint, CheckpointReport, Lag, PartitionCheckpoint, PartitionReport, TopicCheckpoint, checkpoint_summary,
};

use super::{Workers, time};

const MAX_PARTITIONS: usize = 256;

type ByPartition<'a, T> = BTreeMap<(&'a str, i32), T>;

/// A writer's committed offsets beside the ends of its partitions.
pub struct Progress<'a> {
    report: &'a CheckpointReport,
    offsets: ByPartition<'a, i64>,
    ends: ByPartition<'a, &'a PartitionReport>,
    every_shard_answered: bool,
}

impl<'a> Progress<'a> {
    pub fn new(report: &'a CheckpointReport, workers: &'a Workers) -> Self {
        let offsets = report.topics.iter().flat_map(|topic| {
            topic.offsets.iter().map(|(partition, offset)| ((topic.name.as_str(), *partition), *offset))
        });
        let ends = workers.reports().flat_map(|worker| &worker.partitions);
        Self {
            report,
            offsets: offsets.collect(),
            ends: ends.map(|end| ((end.topic.as_str(), end.partition), end)).collect(),
            every_shard_answered: workers.shards.iter().all(Result::is_ok),
        }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        let (summary, topics) = match &self.report.files {
            Some(files) => (format!("{} files", files.count), Vec::new()),
            None => (checkpoint_summary(&self.report.topics), self.topics()),
        };
        Checkpoint {
            summary,
            batch: self.report.batch,
            instant: self.report.instant.clone(),
            time: time(self.report.time_ms),
            cluster_id: self.report.cluster_id.clone(),
            topics,
            files: self.report.files.clone(),
        }
    }

    /// Lists every topic, but only the partitions that lag most.
    fn topics(&self) -> Vec<TopicCheckpoint> {
        let mut by_lag: Vec<_> = self.offsets.keys().copied().collect();
        by_lag.sort_by_key(|key| Reverse(self.lag_of(*key)));
        let listed: BTreeSet<_> = by_lag.into_iter().take(MAX_PARTITIONS).collect();
        let mut topics = Vec::new();
        for topic in &self.report.topics {
            let mut partitions = Vec::new();
            for (&partition, &offset) in &topic.offsets {
                let key = (topic.name.as_str(), partition);
                if listed.contains(&key) {
                    partitions.push(PartitionCheckpoint { partition, offset, lag: self.lag_of(key) });
                }
            }
            topics.push(TopicCheckpoint { name: topic.name.clone(), id: topic.id.clone(), partitions });
        }
        topics
    }

    /// Returns the lag, if it is known for every partition of `topics`. The checkpoint may also hold topics that were
    /// read before.
    pub fn lag(&self, topics: &[String], now: Timestamp) -> Option<Lag> {
        let every_topic_seen = topics.iter().all(|topic| self.ends.keys().any(|(name, _)| name == topic));
        if !self.every_shard_answered || !every_topic_seen || self.ends.is_empty() {
            return None;
        }
        let read: BTreeSet<&str> = self.ends.keys().map(|(name, _)| *name).collect();
        let checkpointed = self.offsets.keys().filter(|(name, _)| read.contains(name));
        let partitions: BTreeSet<_> = checkpointed.chain(self.ends.keys()).copied().collect();
        let mut records = 0i64;
        let mut oldest: Option<i64> = None;
        for key in partitions {
            let lag = self.lag_of(key)?;
            records = records.saturating_add(lag);
            if lag > 0
                && let Some(time) = self.ends.get(&key)?.oldest_uncommitted_ms
            {
                oldest = Some(oldest.map_or(time, |oldest| oldest.min(time)));
            }
        }
        // Nobody knows how many records the unread files hold.
        if self.report.files.is_some() && records > 0 {
            return None;
        }
        let age = oldest.map(|oldest| now.as_millisecond().saturating_sub(oldest).max(0) / 1000);
        Some(Lag { records, seconds: if records == 0 { Some(0) } else { age } })
    }

    fn lag_of(&self, key: (&str, i32)) -> Option<i64> {
        let end = self.ends.get(&key)?.end_offset;
        // The two reports are moments apart, so the checkpoint may be ahead.
        match self.offsets.get(&key) {
            Some(offset) => Some(end.saturating_sub(*offset).max(0)),
            None => (end == 0).then_some(0),
        }
    }
}
