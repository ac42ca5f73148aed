//! Keeps the inventory, looks for damage, and mends what needs no person.

use std::collections::BTreeSet;

use tributary_base::{Result, sabotaged};
use tributary_hudi::Error;
use tributary_hudi::file::partition_metadata;
use tributary_hudi::timeline::InstantTime;
use tributary_hudi::view::{Flaw, FlawKind};
use tributary_ledger::Amendment;
use tributary_table::has_our_plan;

use super::Services;

/// How many partitions each survey lists, in turn, so that damage shows also where no service has work.
const PATROLLED_PARTITIONS: usize = 8;

impl Services {
    /// Lists the whole timeline and the next few partitions.
    pub(crate) async fn survey(&mut self) -> Result<()> {
        // The next archival then looks for what a thawed process has put back before the timeline's start.
        self.archived_round = None;
        self.table.reload_all().await?;
        let all = || self.table.view().partitions().map(|(path, _)| path);
        let later = all().filter(|path| Some(*path) > self.patrolled.as_deref());
        let next: BTreeSet<String> = later.take(PATROLLED_PARTITIONS).map(str::to_owned).collect();
        self.patrolled = next.last().filter(|last| Some(last.as_str()) != all().last()).cloned();
        self.table.view_mut().inspect(&next).await?;
        self.tend().await
    }

    pub(super) async fn tend(&mut self) -> Result<()> {
        self.reconcile_plans().await?;
        self.mend_flaws().await?;
        self.take_inventory().await
    }

    /// Takes on the pending plans of ours that the ledger does not list, and drops those that it lists although they
    /// are archived.
    async fn reconcile_plans(&mut self) -> Result<()> {
        let (planned, timeline) = (&self.table.ledger().maintenance.planned, self.table.view().timeline());
        let mut unlisted = Vec::new();
        for instant in timeline.pending().filter(|it| !planned.contains_key(&it.time)).copied().collect::<Vec<_>>() {
            if has_our_plan(self.table.storage(), timeline, &instant).await? {
                unlisted.push(instant);
            }
        }
        let archived: Vec<InstantTime> = planned.keys().copied().filter(|time| timeline.has_archived(*time)).collect();
        if unlisted.is_empty() && archived.is_empty() {
            return Ok(());
        }
        self.table.amend(Amendment::ReconcilePlans { unlisted: &unlisted, archived: &archived }).await
    }

    /// Records the files of the partitions that have changed, so that their loss shows after their commits are archived.
    pub(super) async fn take_inventory(&mut self) -> Result<()> {
        if sabotaged!(NoInventory) {
            return Ok(());
        }
        self.table.load_all().await?;
        let ledger = self.table.ledger();
        let mut settled_before = ledger.settled_before().min(ledger.last_commit.completed);
        if let Some(first) = self.table.view().timeline().pending().find(|it| !ledger.aborted.contains_key(&it.time)) {
            settled_before = settled_before.min(first.time);
        }
        Ok(self.table.view_mut().take_inventory(settled_before).await?)
    }

    async fn mend_flaws(&mut self) -> Result<()> {
        let (storage, mut mended) = (self.table.storage(), BTreeSet::new());
        for (partition, flaw) in self.table.view().flaws().filter(|(_, flaw)| flaw.kind.can_be_mended()) {
            tracing::warn!(path = flaw.path, "mending a file: {}", flaw.kind);
            if flaw.kind == FlawKind::Stray {
                storage.delete([&flaw.path]).await?;
            } else {
                let (path, content) = partition_metadata(partition, self.table.ledger().last_commit.instant);
                storage.replace(&path, content).await?;
            }
            mended.insert(partition.to_owned());
        }
        Ok(self.table.view_mut().inspect(&mended).await?)
    }

    /// Lists the partitions, and fails at a file that a snapshot needs but that is gone or cut short. It also fails if
    /// any partition has a file whose commit is lost.
    pub(super) async fn require_intact(&mut self, partitions: &BTreeSet<String>) -> Result<()> {
        let orphans = self.table.view().flaws().filter(|(_, flaw)| matches!(flaw.kind, FlawKind::Orphan(_)));
        let mut suspect: BTreeSet<String> = orphans.map(|(partition, _)| partition.to_owned()).collect();
        suspect.extend(partitions.iter().cloned());
        self.table.view_mut().inspect(&suspect).await?;
        let damage = self.damage().find(|(partition, _)| suspect.contains(*partition));
        damage.map_or(Ok(()), |(_, flaw)| Err(Error::from(flaw).into()))
    }

    /// Fails for as long as a partition that was found damaged stays so. On a healthy table it makes no request.
    pub(super) async fn require_no_damage(&mut self) -> Result<()> {
        loop {
            let Some(partition) = self.damage().next().map(|(partition, _)| partition.to_owned()) else {
                return Ok(());
            };
            self.table.reload_all().await?;
            self.require_intact(&[partition].into()).await?;
        }
    }

    fn damage(&self) -> impl Iterator<Item = (&str, &Flaw)> {
        self.table.view().flaws().filter(|(_, flaw)| !flaw.kind.can_be_mended())
    }
}
