//! Deletes the files that have been superseded for longer than the retention, and that no savepoint needs.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tributary_base::Result;
use tributary_hudi::file::{FileName, ParquetFile, join};
use tributary_hudi::metadata::CleanPlan;
use tributary_hudi::slice::Retired;
use tributary_hudi::timeline::{Action, Instant, InstantTime};
use tributary_ledger::{Attempt, Completion, Conflict, Service};

use super::{Services, Trigger};

/// In one plan. A backlog takes several.
const MAX_FILES: usize = 50_000;
const DELETES_AT_ONCE: usize = 1000;

impl Services {
    pub(super) async fn clean(&mut self, trigger: Trigger) -> Attempt<usize> {
        let cleaned = self.clean_data_files(trigger).await?;
        self.merge_delete_lists().await?;
        Ok(cleaned)
    }

    async fn clean_data_files(&mut self, trigger: Trigger) -> Attempt<usize> {
        let is_resumed = self.table.ledger().maintenance.planned(Action::Clean).is_some();
        let planned = match self.table.ledger().maintenance.planned(Action::Clean) {
            None => self.plan_clean(trigger).await?,
            planned => planned,
        };
        let Some(time) = planned else { return Ok(0) };

        let mut plan = self.clean_plan(time).await?;
        // The files that hold the rows now may have gone missing since another keeper made the plan.
        if is_resumed {
            self.table.load_all().await?;
            self.require_intact(&plan.files.keys().cloned().collect()).await?;
        }
        // If one of those was written off, an old file has taken its place.
        for (path, names) in &mut plan.files {
            names.retain(|name| !self.table.view().partition(path).is_some_and(|partition| partition.is_live(name)));
        }
        let paths: Vec<String> = plan.paths().collect();
        for (step, some) in paths.chunks(DELETES_AT_ONCE).enumerate() {
            (self.on_progress)(step * DELETES_AT_ONCE, paths.len());
            self.table.storage().delete(some).await?;
        }
        tributary_table::complete(&mut self.table, time, &Completion::Clean(&plan)).await?.done()?;
        self.forget(&plan.files);
        Ok(paths.len())
    }

    /// Both of the clean's files hold its plan. Where neither does, it becomes a clean of nothing.
    async fn clean_plan(&mut self, time: InstantTime) -> Attempt<CleanPlan> {
        let paths = Instant::pending_paths(time, Action::Clean, self.table.view().timeline().version());
        let mut stored = Vec::new();
        for path in &paths {
            let bytes = self.table.storage().get_if_present(path).await?.unwrap_or_default();
            stored.push(CleanPlan::decode(path, &bytes).ok().map(|plan| (plan, bytes.to_vec())));
        }
        let is_whole = stored.iter().all(Option::is_some);
        if !is_whole {
            // A restore removes a plan on purpose.
            tributary_table::require_committable(&mut self.table).await?;
            self.require_planned(time).await?;
        }
        let (plan, bytes) = match stored.into_iter().flatten().next() {
            Some(found) => found,
            None => self.empty_clean_plan(time)?,
        };
        for path in paths.iter().filter(|_| !is_whole) {
            tracing::warn!(path, "writing a clean's plan again");
            self.table.storage().replace(path, bytes.clone()).await?;
        }
        Ok(plan)
    }

    /// The lost plan may have been carried out in part, so this one promises no snapshot from before the clean.
    fn empty_clean_plan(&self, time: InstantTime) -> Attempt<(CleanPlan, Vec<u8>)> {
        let retained = self.table.view().timeline().commits().rfind(|commit| commit.time < time);
        let retained = retained.ok_or_else(|| Conflict::FilesChanged("the timeline".into()))?;
        let plan = CleanPlan { retain_from: retained.time, last_commit: retained.time, files: BTreeMap::new() };
        let bytes = plan.encode(retained, self.table.storage().location())?;
        Ok((plan, bytes))
    }

    /// The earliest commit whose snapshot must stay whole: the last that readers could see, with all before it, one
    /// retention ago.
    pub(super) fn retained_commit(&self) -> Option<Instant> {
        let ledger = self.table.ledger();
        let first_pending = ledger.pending.keys().chain(ledger.maintenance.planned.keys()).min();
        let timeline = self.table.view().timeline();
        let cutoff = self.table.host().clock.now_millis() - self.policy.retention.as_millis() as i64;
        let is_settled = |instant: &&Instant| {
            first_pending.is_none_or(|pending| instant.time < *pending)
                && timeline.published_millis(instant.time).is_some_and(|published| published <= cutoff)
        };
        let instants = timeline.instants().filter(|instant| instant.action.writes_data());
        instants.filter(|instant| !ledger.aborted.contains_key(&instant.time)).take_while(is_settled).last().copied()
    }

    /// By partition, the files that no snapshot from `retained` on needs.
    fn expired(&self, retained: InstantTime) -> BTreeMap<String, Vec<FileName>> {
        let timeline = self.table.view().timeline();
        let savepoints = timeline.instants().filter(|instant| instant.action == Action::Savepoint);
        // With overlapping writes, a savepoint's snapshot lies somewhere between its commit's start and completion.
        let savepoints: Vec<_> = savepoints.map(|saved| (saved.time, timeline.visible_since(saved.time))).collect();
        let is_saved = |Retired { file, by }: &Retired| {
            let superseded = timeline.visible_since(*by).unwrap_or(*by);
            savepoints.iter().any(|&(began, completed)| {
                file.name.instant <= completed.unwrap_or(began) && superseded > began && *by != began
            })
        };
        let retired =
            self.table.view().partitions().flat_map(|(path, files)| files.retired().map(move |file| (path, file)));
        let mut expired: BTreeMap<String, Vec<FileName>> = BTreeMap::new();
        for (path, Retired { file, .. }) in
            retired.filter(|(_, file)| file.by <= retained && !is_saved(file)).take(MAX_FILES)
        {
            expired.entry(path.to_owned()).or_default().push(file.name.clone());
        }
        expired
    }

    async fn plan_clean(&mut self, trigger: Trigger) -> Attempt<Option<InstantTime>> {
        let pause = (self.policy.retention / 8).min(Duration::from_mins(10));
        let is_due = || {
            self.last_completed(Service::Cleaning).is_none_or(|last| self.is_older_than(last, pause))
                && self.retained_commit().is_some_and(|retained| !self.expired(retained.time).is_empty())
        };
        if !self.may_start(Service::Cleaning, trigger, is_due) {
            return Ok(None);
        }
        self.table.reload_all().await?;
        let Some(retained) = self.retained_commit() else { return Ok(None) };
        // The listing also drops the expired files that are gone already.
        let partitions = self.expired(retained.time).into_keys().collect();
        self.require_intact(&partitions).await?;
        let mut files = self.expired(retained.time);
        files.retain(|partition, _| partitions.contains(partition));
        if files.is_empty() {
            return Ok(None);
        }
        for (partition, names) in &files {
            self.require_readable_successors(partition, names).await?;
        }

        let plan =
            CleanPlan { retain_from: retained.time, last_commit: self.table.ledger().newest_commit.instant, files };
        let bytes = plan.encode(&retained, self.table.storage().location())?;
        Ok(tributary_table::plan(&mut self.table, Action::Clean, &|_, _| Ok(Some(bytes.clone()))).await?.done()?)
    }

    /// An old file may be the last good copy of its rows, so the files that hold them now must open.
    async fn require_readable_successors(&self, path: &str, names: &[FileName]) -> Result<()> {
        let Some(partition) = self.table.view().partition(path) else { return Ok(()) };
        let groups: BTreeSet<&str> = names.iter().map(|name| name.file_id.as_str()).collect();
        let clusterings = partition.retired().filter(|retired| groups.contains(retired.file.name.file_id.as_str()));
        let since = clusterings.filter(|retired| partition.slice(&retired.file.name.file_id).is_none());
        let clusterings: BTreeSet<InstantTime> = since.map(|retired| retired.by).collect();
        for base in partition.base_files() {
            if groups.contains(base.name.file_id.as_str()) || clusterings.contains(&base.name.instant) {
                ParquetFile::open_base(self.table.storage(), &join(path, &base.name), base.size).await?;
            }
        }
        Ok(())
    }

    fn forget(&mut self, files: &BTreeMap<String, Vec<FileName>>) {
        for (partition, names) in files {
            names.iter().for_each(|name| self.table.view_mut().forget_retired(partition, name));
        }
    }
}
