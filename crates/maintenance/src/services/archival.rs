//! Keeps the active timeline short.
//!
//! Hudi's readers take any file older than the active timeline as committed, and a late publish would move that
//! timeline's start back. So archival goes in order: record a watermark, wait the grace period, sweep, and then delete.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::sleep;
use tributary_base::Result;
use tributary_hudi::archive::archive;
use tributary_hudi::config::TableType;
use tributary_hudi::file::FileKind;
use tributary_hudi::timeline::{Action, InstantTime};
use tributary_ledger::{Amendment, Service, Watermark};

use super::{Services, Trigger};
use crate::rollback::sweep_for_good;

/// In one round, which bounds its time and memory.
const MAX_INSTANTS: usize = 10_000;

impl Services {
    pub(super) async fn archive(&mut self, trigger: Trigger) -> Result<usize> {
        // An interrupted round is finished before the next begins.
        let mut archived = self.move_to_archive().await?;
        if self.table.ledger().maintenance.watermark.is_none() {
            self.record_watermark(trigger).await?;
        }
        let Some(watermark) = self.table.ledger().maintenance.watermark else { return Ok(archived) };
        while !self.is_older_than(watermark.recorded, self.policy.grace_period) {
            if trigger == Trigger::WhenDue {
                return Ok(archived);
            }
            let waited = self.table.age_of(watermark.recorded);
            (self.on_progress)(waited.as_secs() as usize, self.policy.grace_period.as_secs() as usize);
            sleep(Duration::from_millis(250)).await;
        }
        self.pass(watermark).await?;
        archived += self.move_to_archive().await?;
        Ok(archived)
    }

    async fn record_watermark(&mut self, trigger: Trigger) -> Result<()> {
        let batch = self.policy.keep_commits.div_ceil(2);
        let is_due = || self.archivable().is_some_and(|(_, count)| count >= batch);
        if !self.may_start(Service::Archival, trigger, is_due) {
            return Ok(());
        }
        self.table.reload_all().await?;
        let Some((before, _)) = self.archivable() else { return Ok(()) };
        // Another keeper may have begun a round meanwhile, which is to be finished first.
        let Some(finished_rounds) = self.archived_round else { return Ok(()) };
        self.table.amend(Amendment::AnnounceArchival { before, finished_rounds }).await
    }

    /// The commit that could become the timeline's first, and how many instants are before it.
    fn archivable(&self) -> Option<(InstantTime, usize)> {
        let (ledger, timeline) = (self.table.ledger(), self.table.view().timeline());
        let write = Action::for_writes(ledger.definition.config.table_type);
        let mut writes = timeline.commits().rev().filter(|commit| commit.action == write);
        let kept = writes.nth(self.policy.keep_commits.max(1) - 1)?.time;
        let unsettled =
            timeline.instants().find(|instant| instant.completed().is_none() || instant.action == Action::Savepoint);
        let limit = [
            // A lost ledger is rebuilt from the last commit.
            Some(kept.min(ledger.last_commit.instant)),
            Some(self.retained_commit()?.time),
            unsettled.map(|instant| instant.time),
            timeline.instants().nth(MAX_INSTANTS).map(|instant| instant.time),
            self.first_needed_by_files(),
            // The store may yet take a request that the write's process has signed, however long it then stood still.
            ledger
                .aborted
                .iter()
                .find(|(_, it)| !self.is_older_than(it.at, self.policy.retention))
                .map(|(time, _)| *time),
        ];
        let limit = limit.into_iter().flatten().min()?;
        let before = timeline.commits().take_while(|commit| commit.time <= limit).last()?.time;
        let count = timeline.instants().take_while(|instant| instant.time < before).count();
        (count > 0).then_some((before, count))
    }

    /// The first instant without which a stored file would be misread or cleaned too soon.
    fn first_needed_by_files(&self) -> Option<InstantTime> {
        let view = self.table.view();
        let is_merge_on_read = self.table.ledger().definition.config.table_type == TableType::MergeOnRead;
        let instants = view.timeline().instants().filter(|_| is_merge_on_read);
        let compactions = instants.filter(|instant| instant.action.completes_as() == Action::Commit);
        let compactions: Vec<InstantTime> = compactions.map(|instant| instant.time).collect();

        let needed = view.partitions().flat_map(|(_, partition)| {
            // Only the active timeline hides a replaced group, and only it tells when a file was superseded.
            let superseders = partition.retired().map(|retired| retired.by);
            // Only its completion time puts a log that straddled a compaction after it, and hudi-rs reads no archive.
            let files = partition.live_files().chain(partition.retired().map(|retired| &retired.file));
            let straddlers = files.filter(|file| {
                let next = compactions.get(compactions.partition_point(|time| *time <= file.name.instant));
                file.name.kind != FileKind::Base && next.is_some_and(|compaction| *compaction < file.visible_since)
            });
            superseders.chain(straddlers.map(|log| log.name.instant))
        });
        needed.min()
    }

    /// Sweeps the aborted writes before the watermark, and decides that all before it is to be archived.
    async fn pass(&mut self, watermark: Watermark) -> Result<()> {
        self.table.reload_all().await?;
        // The step below must follow a listing from after the watermark, or the view would have to be listed anew.
        tributary_table::require_committable(&mut self.table).await?;
        let aborted: Vec<InstantTime> =
            self.table.ledger().aborted.range(..watermark.before).map(|(time, _)| *time).collect();
        sweep_for_good(&mut self.table, &aborted).await?;
        // From here on, only the inventory knows the files of these commits, and an orphan would look committed.
        self.take_inventory().await?;
        self.require_intact(&BTreeSet::new()).await?;
        // Somebody may have made a savepoint during the grace period.
        let mut earlier = self.table.view().timeline().instants().take_while(|instant| instant.time < watermark.before);
        let is_saved = earlier.any(|instant| instant.action == Action::Savepoint);
        drop(earlier);
        let amendment =
            if is_saved { Amendment::CancelArchival(watermark) } else { Amendment::ConfirmArchival(watermark) };
        self.table.amend(amendment).await
    }

    async fn move_to_archive(&mut self) -> Result<usize> {
        let maintenance = &self.table.ledger().maintenance;
        let (before, round) = (maintenance.archived_before, maintenance.archival_rounds);
        let mut archived = 0;
        if let Some(before) = before.filter(|_| self.archived_round != Some(round)) {
            let (version, scratch) =
                (self.table.view().timeline().version(), tributary_table::scratch_folder(&self.table));
            archived = archive(self.table.storage(), version, before, round, &scratch).await?;
            self.table.load_all().await?;
            if self.table.ledger().remembers_deletes() {
                self.sweep_lists().await?;
            }
        }
        self.archived_round = Some(round);
        Ok(archived)
    }
}
