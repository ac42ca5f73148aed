//! Checks that on the active timeline each batch starts where its writer's last one ended, and that the last ends at
//! the checkpoint.

use std::collections::BTreeMap;

use tributary_base::Result;
use tributary_hudi::inventory;
use tributary_ledger::{BatchRecord, Ledger, MoveKind, Offset, Partition};
use tributary_source::Kind;
use tributary_storage::Storage;
use tributary_table::history;

pub(crate) struct Continuity {
    pub(crate) commits: usize,
    /// Without those that are written off.
    pub(crate) breaks: Vec<Break>,
}

pub(crate) struct Break {
    pub(crate) message: String,
    /// Where a commit is missing, the name by which it is written off.
    pub(crate) gap: Option<String>,
}

pub(crate) async fn check(storage: &Storage, ledger: &Ledger) -> Result<Continuity> {
    let mut commits = history(storage).await?;
    commits.retain(|commit| commit.sequence.is_some_and(|sequence| sequence <= ledger.sequence));
    // An archived commit that has come back is followed by a gap, although nothing is lost.
    commits.retain(|commit| Some(commit.instant.time) >= ledger.maintenance.archived_before);
    commits.sort_by_key(|commit| commit.sequence);
    // Archival goes by start time, so among a writer's shards it leaves holes in the batch numbers. So does a restore.
    let is_whole = ledger.maintenance.archived_before.is_none() && ledger.other_engines.restored_at.is_none();

    let mut breaks = Vec::new();
    let mut numbers: BTreeMap<&str, u64> = BTreeMap::new();
    let mut offsets: BTreeMap<(&str, &Partition), (Offset, Kind)> = BTreeMap::new();
    for commit in &commits {
        let Some(BatchRecord { writer_id, number, kind, source, moves }) = &commit.batch else { continue };
        let source = Kind::named(source);
        let time = commit.instant.time;
        let gap = |is_gap: bool| is_gap.then(|| format!("a commit of {writer_id} before {time}"));
        // A writer id that was forgotten starts again from 0.
        if *number == 0 {
            offsets.retain(|(id, _), _| id != writer_id);
        }
        let last = numbers.insert(writer_id, *number).filter(|_| *number > 0);
        if let Some(last) = last.filter(|last| last >= number || (is_whole && last + 1 < *number)) {
            let message = format!("{writer_id}: batch {number} at {time} follows batch {last}");
            breaks.push(Break { message, gap: gap(last < *number) });
        }
        for step in moves {
            let reached = offsets.insert((writer_id, &step.partition), (step.to, source)).map(|(offset, _)| offset);
            if let Some(reached) = reached.filter(|reached| *kind != MoveKind::Reset && step.from != Some(*reached)) {
                let from = step.from.unwrap_or(step.to);
                let (name, [start, end]) =
                    (source.spell_partition(&step.partition), [from, reached].map(|it| source.spell(it)));
                let message = format!("{writer_id}: {time} reads {name} from {start}, after a commit up to {end}");
                breaks.push(Break { message, gap: gap(from > reached) });
            }
        }
    }
    for ((writer_id, partition), (reached, source)) in offsets {
        let position = ledger.checkpoints.get(writer_id).and_then(|checkpoint| checkpoint.position.get(partition));
        // The ledger's latest commit may be decided and not yet published.
        let is_unpublished = |instant| !ledger.publications.is_empty() && instant == ledger.last_commit.instant;
        if let Some(position) = position.filter(|it| it.offset != reached && !is_unpublished(it.instant)) {
            let (name, [end, stored]) =
                (source.spell_partition(partition), [reached, position.offset].map(|it| source.spell(it)));
            let message = format!("{writer_id}: commits reach {end} of {name}, the checkpoint {stored}");
            breaks.push(Break { message, gap: None });
        }
    }
    let written_off = inventory::written_off(storage).await?;
    breaks.retain(|found| found.gap.as_ref().is_none_or(|gap| !written_off.contains(gap)));
    Ok(Continuity { commits: commits.len(), breaks })
}
