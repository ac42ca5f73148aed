//! Keeps the inventory, looks for damage, and mends what needs no person.

use std::collections::BTreeSet;

use tributary_commit::Result;
use tributary_hudi::Error;
use tributary_hudi::file::partition_metadata;
use tributary_hudi::view::{Flaw, FlawKind};

use super::Services;

/// How many partitions each survey lists, in turn, so that damage shows also where no service has work.
const PATROLLED_PARTITIONS: usize = 8;

impl Services {
    /// Lists the whole timeline and the next few partitions.
    pub(crate) async fn survey(&mut self) -> Result<()> {
        // The next archival then looks for what a thawed process has put back before the timeline's start.
        self.archived_round = None;
        self.table.reload_timeline().await?;
        let all = || self.table.view().partitions().map(|(path, _)| path);
        let later = all().filter(|path| Some(*path) > self.patrolled.as_deref());
        let next: BTreeSet<String> = later.take(PATROLLED_PARTITIONS).map(str::to_owned).collect();
        self.patrolled = next.last().filter(|last| Some(last.as_str()) != all().last()).cloned();
        self.table.inspect(&next).await?;
        self.tend().await
    }

    pub(super) async fn tend(&mut self) -> Result<()> {
        self.table.adopt_lost_plans().await?;
        self.mend_flaws().await?;
        self.table.take_inventory().await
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
        self.table.inspect(&mended).await
    }

    /// Lists the partitions, and fails at a file that a snapshot needs but that is gone or cut short. It also fails if
    /// any partition has a file whose commit is lost.
    pub(super) async fn require_intact(&mut self, partitions: &BTreeSet<String>) -> Result<()> {
        let orphans = self.table.view().flaws().filter(|(_, flaw)| matches!(flaw.kind, FlawKind::Orphan(_)));
        let mut suspect: BTreeSet<String> = orphans.map(|(partition, _)| partition.to_owned()).collect();
        suspect.extend(partitions.iter().cloned());
        self.table.inspect(&suspect).await?;
        let damage = self.damage().find(|(partition, _)| suspect.contains(*partition));
        damage.map_or(Ok(()), |(_, flaw)| Err(Error::from(flaw).into()))
    }

    /// Fails for as long as a partition that was found damaged stays so. On a healthy table it makes no request.
    pub(super) async fn require_no_damage(&mut self) -> Result<()> {
        loop {
            let Some(partition) = self.damage().next().map(|(partition, _)| partition.to_owned()) else {
                return Ok(());
            };
            self.table.reload_timeline().await?;
            self.require_intact(&[partition].into()).await?;
        }
    }

    fn damage(&self) -> impl Iterator<Item = (&str, &Flaw)> {
        self.table.view().flaws().filter(|(_, flaw)| !flaw.kind.can_be_mended())
    }
}
