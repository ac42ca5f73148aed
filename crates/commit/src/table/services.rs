//! The ledger steps of table services.

use std::collections::BTreeSet;

use tributary_hudi::file::FileName;
use tributary_hudi::metadata::{CleanPlan, CommitMetadata, WriteStat};
use tributary_hudi::slice::Detail;
use tributary_hudi::timeline::{Action, Instant, InstantTime, State};
use tributary_hudi::view::TableView;

use super::{Attempts, Table};
use crate::{Ledger, Maintenance, Result, Service, carried};

/// Holds plans and results too large for the ledger, each named for the time that its step handed out.
const STAGING_FOLDER: &str = ".hoodie/.aux/tributary/staged";

/// What a planned service did.
pub enum Completion<'a> {
    Compaction(Vec<WriteStat>),
    Clean(&'a CleanPlan),
}

impl Table {
    /// Makes the view keep every file of the table, retired ones too, as services need.
    pub fn keep_history(&mut self) {
        self.view = TableView::new(self.storage.clone(), self.ledger.definition.config.version, Detail::History);
    }

    /// Brings the whole view up to the ledger as it is now.
    pub async fn load_all(&mut self) -> Result<()> {
        self.sync().await?;
        self.refresh_view().await?;
        Ok(self.view.load_all().await?)
    }

    /// As [`Self::load_all`], but lists the timeline from its start, where savepoints appear.
    pub async fn reload_timeline(&mut self) -> Result<()> {
        self.relist_from = None;
        self.load_all().await
    }

    /// Lists these partitions again, so that the view's flaws are those that they have now.
    pub async fn inspect(&mut self, partitions: &BTreeSet<String>) -> Result<()> {
        Ok(self.view.inspect(partitions).await?)
    }

    /// Records the files of the partitions that have changed, so that their loss shows after their commits are archived.
    pub async fn take_inventory(&mut self) -> Result<()> {
        #[cfg(feature = "sabotage")]
        if crate::sabotage::Sabotage::NoInventory.is_active() {
            return Ok(());
        }
        self.load_all().await?;
        let is_alive = |time: &InstantTime| !self.ledger.aborted.contains_key(time);
        let pending = self.view.timeline().pending().map(|instant| instant.time).find(is_alive);
        let settled = self.ledger.settled_before().min(self.ledger.last_commit.completed);
        Ok(self.view.take_inventory(pending.map_or(settled, |pending| pending.min(settled))).await?)
    }

    /// A new folder for intermediate files. The next service to complete removes what a crash leaves in it.
    pub fn scratch_folder(&self) -> String {
        format!("{STAGING_FOLDER}/{}/{}", self.ledger.last_time, self.host.unique_id())
    }

    pub fn forget_retired(&mut self, partition: &str, name: &FileName) {
        self.view.forget_retired(partition, name);
    }

    /// Decides and publishes the plan of a compaction or clean, unless one is decided already. Returns its instant.
    ///
    /// `make` runs inside the step, on a view that has every commit decided before it. So no log can commit between a
    /// compaction's listing and its plan. It gives `None` if there is nothing to do.
    pub async fn plan(
        &mut self,
        action: Action,
        make: impl Fn(&TableView, &Ledger) -> Result<Option<Vec<u8>>> + Sync,
    ) -> Result<Option<InstantTime>> {
        let guard = self.take_lock().await?;
        let planned = self.decide_plan(action, &make).await;
        self.release_lock(guard, planned).await
    }

    async fn decide_plan(
        &mut self,
        action: Action,
        make: &(impl Fn(&TableView, &Ledger) -> Result<Option<Vec<u8>>> + Sync),
    ) -> Result<Option<InstantTime>> {
        let mut attempts = Attempts::default();
        loop {
            self.check_outsiders().await?;
            if let Some(time) = self.ledger.maintenance.planned(action) {
                return Ok(Some(time));
            }
            self.view.load_all().await?;
            self.view.require_no_orphan()?;
            let Some(plan) = make(&self.view, &self.ledger)? else { return Ok(None) };
            let mut next = self.draft();
            let time = self.next_time(&mut next);
            next.maintenance.planned.insert(time, action);
            let [requested, inflight] = Instant::pending_paths(time, action, next.definition.config.version);
            let staging = format!("{STAGING_FOLDER}/{time}");
            // Hudi 0.15 reads a clean's plan from both files when it archives them.
            let repeated = if action == Action::Clean { plan.clone() } else { Vec::new() };
            next.publications = vec![
                self.publication(requested, plan, &staging).await?,
                self.publication(inflight, repeated, &staging).await?,
            ];
            if self.replace(next, &mut attempts).await? {
                return Ok(Some(time));
            }
        }
    }

    /// Completes the planned instant, unless somebody has.
    pub async fn complete(&mut self, time: InstantTime, completion: &Completion<'_>) -> Result<()> {
        let guard = self.take_lock().await?;
        let decided = self.decide_completion(time, completion).await;
        self.release_lock(guard, decided).await?;

        // Every step that handed out an earlier time than our last is over, and published if it was decided.
        let staged = self.storage.list_all(STAGING_FOLDER).await?;
        let over = format!("{STAGING_FOLDER}/{}", self.ledger.last_time.next());
        let paths = staged.iter().map(|object| self.storage.relative(&object.location));
        Ok(self.storage.delete(paths.filter(|path| *path < over.as_str()).collect::<Vec<_>>()).await?)
    }

    async fn decide_completion(&mut self, time: InstantTime, completion: &Completion<'_>) -> Result<()> {
        let mut attempts = Attempts::default();
        loop {
            self.check_outsiders().await?;
            let mut next = self.draft();
            let Some(action) = next.maintenance.planned.remove(&time) else { return Ok(()) };
            let completed = self.next_time(&mut next);
            next.note_completion(time, action, completed);
            let instant = Instant { time, action: action.completes_as(), state: State::Completed(completed) };
            let version = next.definition.config.version;
            // Hudi runs a plan that it finds pending, and then there is nothing left to publish.
            if self.view.timeline().visible_since(time).is_none() {
                let bytes = match completion {
                    Completion::Clean(plan) => plan.encode_result(time, completed)?,
                    Completion::Compaction(stats) => {
                        describe_compaction(&next, stats)?.encode(version, instant.action)?
                    }
                };
                let staging = format!("{STAGING_FOLDER}/{completed}");
                next.publications = vec![self.publication(instant.path(version), bytes, &staging).await?];
            }
            if self.replace(next, &mut attempts).await? {
                return Ok(());
            }
        }
    }

    /// `change` is given the time, and may be called more than once.
    pub async fn update_maintenance(&mut self, change: impl Fn(&mut Maintenance, InstantTime)) -> Result<()> {
        self.amend(|ledger, now| {
            let before = ledger.maintenance.clone();
            change(&mut ledger.maintenance, now);
            ledger.maintenance != before
        })
        .await
    }
}

fn describe_compaction(next: &Ledger, stats: &[WriteStat]) -> Result<CommitMetadata> {
    let mut metadata = CommitMetadata { operation_type: "COMPACT".into(), compacted: true, ..Default::default() };
    stats.iter().for_each(|stat| metadata.add(stat.clone()));
    carried::attach(&mut metadata, next, None)?;
    Ok(metadata)
}

impl Ledger {
    /// Records that the instant at `time` has completed.
    pub(super) fn note_completion(&mut self, time: InstantTime, action: Action, completed: InstantTime) {
        let service = Service::of(action);
        self.maintenance.last_completed.extend(service.map(|service| (service, completed)));
        if !action.writes_data() {
            return;
        }
        self.last_commit = crate::CommitSummary { instant: time, completed, revision: self.definition.revision };
        if time > self.newest_commit.instant {
            // Some Hudi releases look past a service's commit for the schema, so it settles nothing.
            let revision = if service.is_some() { self.newest_commit.revision } else { self.definition.revision };
            self.newest_commit = crate::CommitSummary { revision, ..self.last_commit };
        }
    }
}
