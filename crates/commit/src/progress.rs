//! How a commit moves its writer's checkpoint, and when it may.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tributary_hudi::timeline::InstantTime;

use crate::checkpoint::{Checkpoint, LogPosition, PartitionPosition, SourceKind, Stop, TopicPartition, TopicPosition};
use crate::{EventClock, Feature, LeaderEpoch, Ledger, Reason, Result, SetAside, Tally};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    pub writer_id: String,
    pub owner: String,
    /// The checkpoint's epoch when the writer sought to it; `None` if there was no checkpoint.
    pub sought_in: Option<u64>,
    /// The epoch afterwards. Only a start or a reset changes it.
    pub epoch: u64,
    pub kind: MoveKind,
    pub source: SourceKind,
    pub cluster_id: String,
    pub topic_ids: BTreeMap<String, String>,
    pub moves: Vec<Move>,
    /// The commit that had last moved each of those partitions, as the writer knew them.
    pub moved_by: BTreeMap<TopicPartition, InstantTime>,
    /// What is known of each moved partition's log, at its new offset.
    pub leader_epochs: BTreeMap<TopicPartition, LeaderEpoch>,
    /// The clock of each partition whose change events have been read, at its new offset.
    pub event_clocks: BTreeMap<TopicPartition, EventClock>,
    /// With [`MoveKind::Bound`], the stop from now on.
    pub stop: Option<Stop>,
    /// Whether `stop` lowers the stop that is in force, because a log no longer reaches it.
    pub shortens_stop: bool,
    /// Whether it is an atomic run, which must leave every partition at the stop.
    pub is_whole_run: bool,
    pub streamer_topic: Option<String>,
    pub last_path: Option<String>,
    pub set_aside: Option<SetAside>,
    /// What became of the records that it read.
    pub tally: Tally,
    /// With [`MoveKind::Read`], the transform's names that have matched so far.
    pub matched_names: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MoveKind {
    /// Partitions get their first position.
    Start,
    /// The records in between are in this commit.
    Read,
    /// The records in between were gone from the source. It goes backwards where Kafka has truncated a log.
    Skip,
    Reset,
    /// No offset moves; the stop is set or lifted.
    Bound,
    /// No offset moves; Hudi Streamer's checkpoint is carried from now on, or no longer.
    Declare,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    #[serde(flatten)]
    pub partition: TopicPartition,
    /// The committed offset that the writer saw, if any.
    pub from: Option<i64>,
    pub to: i64,
}

impl Progress {
    /// The checkpoint after this progress, provided that it continues exactly where the ledger's ends.
    pub(crate) fn apply(&self, ledger: &Ledger, instant: InstantTime, completed: InstantTime) -> Result<Checkpoint> {
        let committed = ledger.checkpoints.get(&self.writer_id);
        if committed.map(|checkpoint| checkpoint.epoch) != self.sought_in {
            return Err(Reason::Superseded.because("the checkpoint was started or reset meanwhile"));
        }
        let mut position = self.same_source(committed.map(Checkpoint::log))?;
        let stop = self.stop_after(committed, &position)?;
        for Move { partition, from, to } in &self.moves {
            let current = position.get(partition);
            #[cfg(feature = "sabotage")]
            let from =
                &if crate::sabotage::Sabotage::NoOffsetCheck.is_active() { position.offset(partition) } else { *from };
            if current.map(|current| current.offset) != *from {
                return Err(Reason::Superseded.because(format_args!("another process moved {partition} meanwhile")));
            }
            // A skip goes backwards in a truncated log, so a checkpoint can come to one offset twice.
            let has_returned = current.is_some_and(|current| self.moved_by.get(partition) != Some(&current.instant));
            #[cfg(feature = "sabotage")]
            let has_returned = has_returned && !crate::sabotage::Sabotage::NoOffsetCheck.is_active();
            if has_returned {
                return Err(Reason::Superseded.because(format_args!("another process moved {partition} and came back")));
            }
            if self.kind == MoveKind::Read && current.is_some_and(|current| current.parted_at.is_some()) {
                return Err(Reason::Superseded.because(format_args!("{partition} was found truncated meanwhile")));
            }
            // Logs replay in the order their commits began, which must therefore be the source's order.
            if current.is_some_and(|current| current.instant >= instant) {
                return Err(Reason::Superseded.because(format_args!("a later commit has written {partition}")));
            }
            let id = self.topic_ids.get(&partition.topic).cloned().unwrap_or_default();
            let topic = position.topics.entry(partition.topic.clone()).or_default();
            topic.id = id;
            let origin = current.map_or(*to, |current| current.origin);
            let leader_epoch = self.leader_epochs.get(partition).copied().filter(|_| ledger.has(Feature::LeaderEpochs));
            let event_clock = match (self.event_clocks.get(partition), current) {
                (Some(clock), _) => Some(*clock),
                (None, Some(current)) => current.event_clock_at(*to),
                (None, None) => {
                    committed.and_then(|it| it.log().topics.get(&partition.topic)?.clock_of_new_partition())
                }
            };
            let event_clock = event_clock.filter(|_| ledger.has(Feature::EventClocks));
            let moved = PartitionPosition { offset: *to, instant, origin, leader_epoch, parted_at: None, event_clock };
            topic.partitions.insert(partition.partition, moved);
        }
        let earlier_reset = committed.and_then(|checkpoint| checkpoint.reset_at);
        let mut dead_letters = committed.and_then(|checkpoint| checkpoint.dead_letters.clone());
        if let Some(set_aside) = &self.set_aside {
            dead_letters = set_aside.apply(dead_letters, completed);
        } else if let Some(dead_letters) = dead_letters.as_mut().filter(|_| self.kind == MoveKind::Reset) {
            dead_letters.recent.clear();
        }
        let mut tally = committed.map(|checkpoint| checkpoint.tally.clone()).unwrap_or_default();
        let mut matched_names = committed.map(|checkpoint| checkpoint.matched_names.clone()).unwrap_or_default();
        if self.kind == MoveKind::Read && ledger.has(Feature::Tallies) {
            tally.add(&self.tally);
            matched_names.clone_from(&self.matched_names);
        }
        let next = Checkpoint {
            dead_letters,
            tally,
            matched_names,
            owner: self.owner.clone(),
            batch: committed.map_or(0, |checkpoint| checkpoint.batch + 1),
            instant,
            completed,
            epoch: self.epoch,
            reset_at: if self.kind == MoveKind::Reset { Some(completed) } else { earlier_reset },
            position: self.source.at(position),
            stop,
            streamer_topic: self.streamer_topic.clone(),
            last_path: self.last_path.clone().or_else(|| committed.and_then(|checkpoint| checkpoint.last_path.clone())),
        };
        // A skip in a truncated log can take back a partition that the run found at its stop.
        if self.is_whole_run && !next.has_stopped() {
            return Err(Reason::Superseded.because("the atomic run no longer reaches stopAt in every partition"));
        }
        Ok(next)
    }

    /// `kept` is what stays of the committed position.
    fn stop_after(&self, committed: Option<&Checkpoint>, kept: &LogPosition) -> Result<Option<Stop>> {
        // A stop in a topic that has been recreated means nothing.
        let stop = committed.filter(|committed| committed.log() == kept).and_then(|committed| committed.stop.as_ref());
        let passes = |stop: &Stop| self.moves.iter().any(|step| step.to > stop.offset(&step.partition));
        match self.kind {
            #[cfg(feature = "sabotage")]
            MoveKind::Read if crate::sabotage::Sabotage::NoStopCheck.is_active() => Ok(stop.cloned()),
            MoveKind::Bound if self.shortens_stop => match stop.zip(self.stop.as_ref()) {
                Some((old, new)) if old.kind == new.kind => Ok(Some(old.shortened_to(new))),
                _ => Err(Reason::Superseded.because("stopAt changed meanwhile")),
            },
            MoveKind::Bound if stop.zip(self.stop.as_ref()).is_some_and(|(old, new)| old.is_asked_as(new)) => {
                Err(Reason::Superseded.because("another shard has resolved stopAt"))
            }
            MoveKind::Bound => Ok(self.stop.clone()),
            MoveKind::Read if stop.is_some_and(passes) => Err(Reason::Superseded.because("the batch runs past stopAt")),
            _ => Ok(stop.cloned()),
        }
    }

    /// The committed offsets that belong to the source that was read. Only a reset may leave others behind.
    fn same_source(&self, committed: Option<&LogPosition>) -> Result<LogPosition> {
        let mut position = LogPosition { cluster_id: self.cluster_id.clone(), topics: BTreeMap::new() };
        for (name, topic) in committed.iter().flat_map(|committed| &committed.topics) {
            let same_cluster = committed.is_some_and(|committed| committed.cluster_id == self.cluster_id);
            if same_cluster && self.topic_ids.get(name).is_none_or(|id| topic.is(id)) {
                position.topics.insert(name.clone(), topic.clone());
            } else if self.kind != MoveKind::Reset {
                return Err(Reason::SourceChanged.because(format_args!("the checkpoint is of another topic {name}")));
            }
        }
        Ok(position)
    }
}

impl TopicPosition {
    /// For a partition that is added to the topic, or that it has once it is recreated.
    fn clock_of_new_partition(&self) -> Option<EventClock> {
        EventClock::succeeding(self.partitions.values().filter_map(|position| position.event_clock))
    }

    /// Whether these offsets are of the topic with this id. A broker's upgrade may give an id to a topic that had none.
    pub fn is(&self, id: &str) -> bool {
        self.id == id || self.id.is_empty()
    }
}
