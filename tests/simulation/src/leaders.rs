//! Each partition's leaders: when one is down, and where each began to write. An unclean one begins before the end.

use std::collections::BTreeMap;
use std::time::Duration;

use tributary_ledger::{Feature, LEDGER_PATH, Ledger, Offset, Partition};
use tributary_source::{EpochEnd, LeaderEpoch, LogNotes};

use crate::World;

/// By topic and partition. One that is not listed still has its first leader.
#[derive(Default)]
pub(crate) struct Leaders(BTreeMap<(String, usize), Leadership>);

#[derive(Clone, Debug, Default)]
pub(crate) struct Leadership {
    /// The offset at which each leader after the first took over. The first has epoch 0.
    pub(crate) takeovers: Vec<usize>,
    /// The partition does not answer until the run has lasted this long.
    pub(crate) down_until: Duration,
}

impl Leaders {
    pub(crate) fn of(&self, topic: &str, partition: usize) -> Leadership {
        self.0.get(&(topic.into(), partition)).cloned().unwrap_or_default()
    }
}

/// The epoch of the leader that wrote an offset, in the log as it is after these takeovers.
pub(crate) fn epoch_at(takeovers: &[usize], offset: usize) -> usize {
    takeovers.iter().rposition(|start| *start <= offset).map_or(0, |place| place + 1)
}

impl Leadership {
    /// As Kafka answers it, for a log of this length.
    pub(crate) fn end_of(&self, epoch: usize, length: usize) -> EpochEnd {
        let Some(later) = self.takeovers.get(epoch..) else { return EpochEnd::Unknown };
        let (epoch, end) = match later.iter().min() {
            None => (epoch, length),
            Some(0) => (epoch, 0),
            Some(&end) => (epoch_at(&self.takeovers[..epoch], end - 1), end),
        };
        EpochEnd::At { epoch: epoch as i32, offset: Offset::at(end as i64) }
    }
}

impl World {
    /// Gives a partition a new leader, which lacks up to `lost` of its last entries.
    pub fn elect(&self, topic: &str, partition: usize, lost: usize) {
        let kept = {
            let state = &mut *self.state();
            let entries = &mut state.topics.get_mut(topic).expect("the topic exists")[partition];
            let kept = entries.len().saturating_sub(lost);
            state.auditor.on_election(topic, partition, entries, kept);
            entries.truncate(kept);
            state.leaders.0.entry((topic.into(), partition)).or_default().takeovers.push(kept);
            kept
        };
        self.note(topic, format_args!("partition {partition} gets a leader that has {kept} entries"));
        self.produced().notify_waiters();
    }

    pub fn take_down(&self, topic: &str, partition: usize, duration: Duration) {
        self.note(topic, format_args!("partition {partition} is down for {duration:?}"));
        let until = self.elapsed() + duration;
        self.state().leaders.0.entry((topic.into(), partition)).or_default().down_until = until;
        self.produced().notify_waiters();
    }

    /// Nothing can find a truncation under a checkpoint that an earlier release wrote, until it has an epoch.
    pub(crate) fn can_detect_truncation(&self, writer: &str, partition: usize) -> bool {
        let ledger = self.read(LEDGER_PATH).and_then(|json| serde_json::from_slice::<Ledger>(&json).ok());
        let Some(ledger) = ledger.filter(|ledger| ledger.has(Feature::LeaderEpochs)) else { return false };
        let at = Partition { stream: writer.into(), number: partition as i32 };
        let position = ledger.checkpoints.get(writer).and_then(|checkpoint| checkpoint.position.get(&at));
        // An epoch that was only noted in the ledger is lost again if an earlier ledger is put back.
        let has_read_record = |epoch: LeaderEpoch| epoch.from < epoch.to;
        let epoch = position.map(|it| LogNotes::read(&it.notes).ok().and_then(|notes| notes.leader_epoch));
        !self.setup().starts_in_format_1 || epoch.is_none_or(|epoch| epoch.is_some_and(has_read_record))
    }
}
