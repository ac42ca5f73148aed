//! The checkpoints and the remembered deletes that are true of a table which has lost its latest commits.
//!
//! A commit that survives may carry the offsets of one that began later, completed sooner, and is gone. So each
//! partition goes back to its own last surviving commit.

use tributary_base::Result;
use tributary_hudi::timeline::{InstantTime, Timeline};
use tributary_ledger::{CarriedState, Checkpoints, Deletes, Notes, Partition, PartitionPosition};
use tributary_storage::Storage;

use crate::own_commits::{HistoryPart, visit_carried};

/// A partition whose last commit is gone.
struct Rewound {
    writer_id: String,
    partition: Partition,
    /// An earlier position counts only if it is of the very same stream.
    stream_id: String,
    /// The latest surviving position that has been found so far.
    survivor: Option<PartitionPosition>,
}

/// Takes each partition back to its last surviving commit. Batch numbers and reset sequences stay as they are, so
/// neither is ever used twice.
pub(crate) async fn checkpoints(storage: &Storage, timeline: &Timeline, mut all: Checkpoints) -> Result<Checkpoints> {
    let mut rewound = partitions_of_lost_commits(&all, timeline);
    for part in [HistoryPart::Active, HistoryPart::Archive] {
        if rewound.iter().all(|partition| partition.survivor.is_some()) {
            break;
        }
        let mut consider = |carried: CarriedState| {
            for partition in &mut rewound {
                partition.consider(&carried.writers, timeline);
            }
        };
        visit_carried(storage, timeline, part, &mut consider).await?;
    }

    for Rewound { writer_id, partition, survivor, .. } in rewound {
        let Some(checkpoint) = all.get_mut(&writer_id) else { continue };
        checkpoint.last_segment = None;
        let Some(position) = checkpoint.position.get_mut(&partition) else { continue };
        let origin = position.origin;
        *position = match survivor {
            Some(survivor) => PartitionPosition { origin, ..survivor },
            None => {
                let before_all = InstantTime::from_millis(0);
                PartitionPosition { offset: origin, instant: before_all, origin, notes: Notes::default() }
            }
        };
    }
    Ok(all)
}

fn partitions_of_lost_commits(all: &Checkpoints, timeline: &Timeline) -> Vec<Rewound> {
    let mut rewound = Vec::new();
    for (writer_id, checkpoint) in all {
        for (partition, position) in checkpoint.position.partitions() {
            if timeline.visible_since(position.instant).is_none() {
                let stream_id = checkpoint.position.streams[&partition.stream].id.clone();
                rewound.push(Rewound { writer_id: writer_id.clone(), partition, stream_id, survivor: None });
            }
        }
    }
    rewound
}

impl Rewound {
    fn consider(&mut self, carried: &Checkpoints, timeline: &Timeline) {
        if let Some(checkpoint) = carried.get(&self.writer_id)
            && let Some(earlier) = checkpoint.position.get(&self.partition)
            && checkpoint.position.streams[&self.partition.stream].id == self.stream_id
            && timeline.visible_since(earlier.instant).is_some()
            && self.survivor.as_ref().is_none_or(|survivor| earlier.instant >= survivor.instant)
        {
            self.survivor = Some(earlier.clone());
        }
    }
}

/// Returns what a surviving commit carries, without the lists of the commits that are gone. The keeper merges only
/// lists that are older than every unfinished commit, so a merged list holds no deletes of those.
pub(crate) fn deletes(timeline: &Timeline, mut carried: Deletes) -> Deletes {
    carried.lists.retain(|list| list.commit.is_none_or(|commit| timeline.visible_since(commit).is_some()));
    for truncation in &mut carried.truncations {
        truncation.swept.take_if(|commit| timeline.visible_since(*commit).is_none());
    }
    carried
}
