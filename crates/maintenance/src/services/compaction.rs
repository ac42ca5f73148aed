//! Merges the logs of merge-on-read file groups into new base files.
//!
//! Writers go on meanwhile: a log that completes after the plan joins the new slice. The plan fixes each file's name
//! and rows, and no file is replaced or deleted, so any keeper may resume it, and two may run it at once.

use std::collections::BTreeSet;

use tributary_base::{Reason, Result};
use tributary_hudi::file::{FileName, ParquetFile, Upload, join};
use tributary_hudi::merge::{Counts, Merger};
use tributary_hudi::metadata::{CompactionOperation, CompactionPlan, WriteStat};
use tributary_hudi::slice::FileSlice;
use tributary_hudi::timeline::{Action, Instant, InstantTime};
use tributary_hudi::view::TableView;
use tributary_hudi::{Error, inventory};
use tributary_ledger::{Attempt, Completion, Conflict, Ledger, Pending, Service};

use super::{Services, Shape, Trigger};

const SHAPE_KEY: &str = "tributary.shape";

/// The file groups that have at least `min_bytes` of logs.
fn with_logs(view: &TableView, min_bytes: u64) -> impl Iterator<Item = (&str, &str, &FileSlice)> {
    let slices = view.partitions().flat_map(|(path, files)| files.slices().map(move |(id, slice)| (path, id, slice)));
    slices.filter(move |(_, _, slice)| !slice.logs.is_empty() && slice.log_bytes() >= min_bytes)
}

/// A write that may have missed a delete is refused once that delete is compacted. So that slow writers make progress,
/// a compaction waits for an atomic run, and for the writes that were under way when it fell due.
fn awaited_write(ledger: &Ledger, due_since: Option<InstantTime>) -> Option<&Pending> {
    let writes = ledger.pending.iter().filter(|(_, pending)| pending.author.writer_id.is_some());
    let mut at_risk = writes.filter(|(time, _)| ledger.deletes.added_after(**time).next().is_some());
    at_risk.find(|(time, pending)| !pending.has_deadline || Some(**time) <= due_since).map(|(_, pending)| pending)
}

/// Another engine's plan is its own to finish, and two plans may not share a group.
fn has_plan(view: &TableView) -> bool {
    view.timeline().pending().any(|instant| instant.action == Action::Compaction)
}

fn plan_of(operations: Vec<CompactionOperation>, shape: &Shape) -> Result<CompactionPlan> {
    let shape = serde_json::to_string(shape).map_err(Error::encoding)?;
    Ok(CompactionPlan { operations, extra_metadata: [(SHAPE_KEY.into(), shape)].into() })
}

/// The slice without the logs that completed after a compaction began at `time`.
fn as_of(slice: &FileSlice, time: InstantTime) -> FileSlice {
    let logs = slice.logs.iter().filter(|log| log.visible_since < time).cloned().collect();
    FileSlice { base: slice.base.clone(), logs }
}

impl Services {
    pub(super) async fn compact(&mut self, trigger: Trigger) -> Attempt<usize> {
        let is_resumed = self.table.ledger().maintenance.planned(Action::Compaction).is_some();
        let planned = match self.table.ledger().maintenance.planned(Action::Compaction) {
            None => self.plan_compaction(trigger).await?,
            planned => planned,
        };
        let Some(time) = planned else { return Ok(0) };

        self.table.load_all().await?;
        let [path, _] = Instant::pending_paths(time, Action::Compaction, self.table.view().timeline().version());
        let mut stats = Vec::new();
        if self.table.view().timeline().visible_since(time).is_none() {
            let plan = self.compaction_plan(time).await?;
            // Its files may have gone missing since it was made, or have been written off.
            if is_resumed {
                self.require_intact(&plan.operations.iter().map(|it| it.partition_path.clone()).collect()).await?;
            }
            let shape = match plan.extra_metadata.get(SHAPE_KEY) {
                Some(json) => serde_json::from_str(json).map_err(|error| Error::damaged(&path, error))?,
                None => self.shape(self.table.ledger()),
            };
            for (done, operation) in plan.operations.iter().enumerate() {
                (self.on_progress)(done, plan.operations.len());
                stats.extend(self.compact_group(time, operation, &shape).await?);
            }
        }
        let groups = stats.len();
        tributary_table::complete(&mut self.table, time, &Completion::Compaction(stats)).await?.done()?;
        self.table.load_all().await?;
        Ok(groups)
    }

    pub(super) fn shape(&self, ledger: &Ledger) -> Shape {
        Shape { schema: ledger.definition.schema.clone(), compression: self.policy.files.compression }
    }

    async fn plan_compaction(&mut self, trigger: Trigger) -> Attempt<Option<InstantTime>> {
        self.list_deletes_of_old_logs().await?;
        let view = self.table.view();
        let mut logs = with_logs(view, 0).flat_map(|(_, _, slice)| &slice.logs);
        let is_stale = || logs.any(|log| self.is_older_than(log.visible_since, self.policy.compaction_interval));
        let min_bytes =
            if self.may_start(Service::Compaction, trigger, is_stale) { 0 } else { self.policy.max_log_bytes };
        drop(logs);
        let partitions: BTreeSet<String> = with_logs(view, min_bytes).map(|(path, ..)| path.to_owned()).collect();
        if partitions.is_empty() || has_plan(view) || !self.may_start(Service::Compaction, trigger, || true) {
            self.compaction_due_since = None;
            return Ok(None);
        }
        let due_since = *self.compaction_due_since.get_or_insert(self.table.ledger().last_time);
        let due_since = Some(due_since).filter(|_| trigger == Trigger::WhenDue);
        if let Some(awaited) = awaited_write(self.table.ledger(), due_since) {
            let why = format!("compacting now would discard the atomic run of {}", awaited.author.pod);
            return if trigger == Trigger::Now { Err(Reason::WaitingForClaim.because(why).into()) } else { Ok(None) };
        }
        // A plan cannot be withdrawn, so one that is sure to fail is not made.
        self.table.load_all().await?;
        self.require_intact(&partitions).await?;

        let compression = self.policy.files.compression;
        let make = |view: &TableView, ledger: &Ledger| {
            if has_plan(view) || ledger.deletes.unlisted_before.is_some() || awaited_write(ledger, due_since).is_some()
            {
                return Ok(None);
            }
            let groups = with_logs(view, min_bytes).map(|(path, id, slice)| CompactionOperation::of(path, id, slice));
            let plan = plan_of(groups.collect(), &Shape { schema: ledger.definition.schema.clone(), compression })?;
            Ok(if plan.operations.is_empty() { None } else { Some(plan.encode()?) })
        };
        let planned = tributary_table::plan(&mut self.table, Action::Compaction, &make).await?.done()?;
        self.compaction_due_since.take_if(|_| planned.is_some());
        Ok(planned)
    }

    /// A plan that is lost or cut short is made again. Its time decides which logs it takes.
    async fn compaction_plan(&mut self, time: InstantTime) -> Attempt<CompactionPlan> {
        let [requested, inflight] =
            Instant::pending_paths(time, Action::Compaction, self.table.view().timeline().version());
        let stored = self.table.storage().get_if_present(&requested).await?;
        if let Ok(plan) = CompactionPlan::decode(&requested, &stored.unwrap_or_default()) {
            return Ok(plan);
        }
        // A restore removes a plan on purpose.
        tributary_table::require_committable(&mut self.table).await?;
        self.table.load_all().await?;
        let slices = with_logs(self.table.view(), 0).map(|(path, id, slice)| (path, id, as_of(slice, time)));
        let groups = slices.filter(|(.., slice)| !slice.logs.is_empty());
        let operations = groups.map(|(path, id, slice)| CompactionOperation::of(path, id, &slice)).collect();
        let plan = plan_of(operations, &self.shape(self.table.ledger()))?;
        self.require_planned(time).await?;
        tracing::warn!(path = requested, "making a compaction's plan again");
        self.table.storage().replace(&requested, plan.encode()?).await?;
        self.table.storage().put_if_absent(&inflight, Vec::new()).await?;
        Ok(plan)
    }

    /// `None` for a group that has been dropped since the plan.
    async fn compact_group(
        &mut self,
        time: InstantTime,
        operation: &CompactionOperation,
        shape: &Shape,
    ) -> Attempt<Option<WriteStat>> {
        let CompactionOperation { partition_path: partition, file_id, .. } = operation;
        if self.table.view().is_replaced(partition, file_id) {
            return Ok(None);
        }
        let slice = self.planned_slice(time, operation).await?;
        let storage = self.table.storage().clone();
        let ordering_fields = self.table.ledger().definition.config.ordering_fields.clone();
        let merger = Merger::new(storage.clone(), shape.schema.clone(), ordering_fields, self.working_memory());
        let _memory = self.reserve_memory().await;
        let merged = merger.merge(partition, &slice).await?;
        let Counts { kept, updates, inserts, deletes } = merged.counts;

        let name = FileName::base(file_id, time);
        let path = join(partition, &name);
        let size = match storage.head_if_present(&path).await? {
            Some(done) => done.size,
            None => {
                // Another keeper may store the file meanwhile and commit its size, so it is never replaced.
                let upload = Upload::exclusive(
                    &storage,
                    path.clone(),
                    format!("{}/{name}", tributary_table::scratch_folder(&self.table)),
                );
                let (upload, _) = self.copy_rows(merged.rows(), shape, partition, &name, upload).await?;
                self.require_planned(time).await?;
                upload.create().await?
            }
        };
        let rows = match ParquetFile::open_base(&storage, &path, size).await {
            Ok(file) => file.rows(),
            Err(Error::Damaged { detail, .. }) => {
                return Err(Error::damaged(path, format_args!("{detail}. Delete it, and it is made again")).into());
            }
            Err(error) => return Err(error.into()),
        };
        if rows != kept + updates + inserts {
            let why = format!("{path} has {rows} rows, after {kept} kept, {updates} updated and {inserts} inserted");
            return Err(Reason::CommitRefused.because(why).into());
        }
        let stat = WriteStat::new(partition, &name, size, slice.base.as_ref().map(|base| &base.name));
        Ok(Some(WriteStat {
            num_writes: rows,
            num_update_writes: updates,
            num_inserts: inserts,
            num_deletes: deletes,
            ..stat
        }))
    }

    /// The plan's files, with their sizes. If one of them was written off, it is what the group has instead.
    async fn planned_slice(&self, time: InstantTime, operation: &CompactionOperation) -> Result<FileSlice> {
        let partition = &operation.partition_path;
        let live = self.table.view().partition(partition).and_then(|files| files.slice(&operation.file_id));
        let slice = live.map(|live| as_of(live, time)).unwrap_or_default();
        let names: BTreeSet<String> = slice.files().map(|file| file.name.to_string()).collect();
        let planned = operation.data_file_path.iter().chain(&operation.delta_file_paths);
        for path in planned.filter(|name| !names.contains(*name)).map(|name| join(partition, name)).collect::<Vec<_>>()
        {
            if !inventory::written_off(self.table.storage()).await?.contains(&path) {
                return Err(Error::damaged(path, "it is missing, or its commit is").into());
            }
        }
        Ok(slice)
    }

    pub(super) async fn require_planned(&mut self, time: InstantTime) -> Attempt {
        self.table.sync().await?;
        if !self.table.ledger().maintenance.planned.contains_key(&time) {
            return Err(Conflict::OtherService(format!("another keeper has finished {time}")).into());
        }
        Ok(())
    }
}
