//! The checkpoints and the remembered deletes that are true of a table which has lost its latest commits.
//!
//! A commit that survives may carry the offsets of one that began later, completed sooner, and is gone. So each
//! partition goes back to its own last surviving commit.

use std::collections::BTreeMap;

use tributary_hudi::Storage;
use tributary_hudi::timeline::{InstantTime, Timeline};

use crate::carried::Carried;
use crate::history::{Reach, visit_own_commits};
use crate::{Checkpoints, Deletes, PartitionPosition, Result, TopicPartition};

/// Batch numbers and reset sequences stay as they are, so neither is ever used twice.
pub(crate) async fn checkpoints(storage: &Storage, timeline: &Timeline, mut all: Checkpoints) -> Result<Checkpoints> {
    let survives = |position: &PartitionPosition| timeline.visible_since(position.instant).is_some();
    let mut lost: BTreeMap<(String, TopicPartition), Option<PartitionPosition>> = BTreeMap::new();
    for (id, checkpoint) in &all {
        let positions = checkpoint.log().partitions().filter(|(_, position)| !survives(position));
        lost.extend(positions.map(|(partition, _)| ((id.clone(), partition), None)));
    }
    for reach in [Reach::Active, Reach::Archive] {
        if lost.values().all(Option::is_some) {
            break;
        }
        let mut keep_latest = |carried: Carried| {
            for ((id, partition), best) in &mut lost {
                let topic_id = |from: &Checkpoints| Some(from.get(id)?.log().topics.get(&partition.topic)?.id.clone());
                let earlier = carried.writers.get(id).and_then(|checkpoint| checkpoint.log().get(partition));
                let earlier = earlier.filter(|it| survives(it) && topic_id(&carried.writers) == topic_id(&all));
                *best = best.iter().copied().chain(earlier).max_by_key(|position| position.instant);
            }
        };
        visit_own_commits(storage, timeline, reach, &mut keep_latest).await?;
    }

    let before_all = InstantTime::from_millis(0);
    for ((id, partition), best) in lost {
        let Some(checkpoint) = all.get_mut(&id) else { continue };
        let origin = checkpoint.log().get(&partition).map_or(0, |position| position.origin);
        let (offset, instant) = best.map_or((origin, before_all), |best| (best.offset, best.instant));
        let (leader_epoch, event_clock) = best.map(|best| (best.leader_epoch, best.event_clock)).unwrap_or_default();
        checkpoint.advance(&partition, offset, instant, leader_epoch, event_clock);
        checkpoint.last_path = None;
    }
    Ok(all)
}

/// What a surviving commit carries, without the lists of the commits that are gone. The keeper merges only lists that
/// are older than every unfinished commit, so a merged list holds no deletes of those.
pub(crate) fn deletes(timeline: &Timeline, mut carried: Deletes) -> Deletes {
    carried.lists.retain(|list| list.commit.is_none_or(|commit| timeline.visible_since(commit).is_some()));
    carried
}
