//! A write that has begun, and the files that its batches have made so far.

use std::collections::BTreeMap;

use tributary_base::Result;
use tributary_hudi::config::TableConfig;
use tributary_hudi::file::FileKind;
use tributary_hudi::markers;
use tributary_hudi::metadata::WriteStat;
use tributary_hudi::slice::DataFile;
use tributary_ledger::{Attempt, Proposal, ProposedDeletes};
use tributary_table::Write;

pub(crate) struct Draft {
    pub(super) write: Write,
    /// Whether more than one batch may come.
    is_atomic: bool,
    /// Those that have been added.
    pub(super) batches: u32,
    /// Files written so far, which numbers the next.
    pub(super) tasks: usize,
    logs: Vec<WriteStat>,
    /// By partition and file id.
    bases: BTreeMap<(String, String), DraftBase>,
    pub(super) deletes: ProposedDeletes,
}

pub(super) struct DraftBase {
    stat: WriteStat,
    pub(super) file: DataFile,
    /// Where it is until the commit, if a later batch may rewrite it.
    pub(super) staged_at: Option<String>,
}

impl Draft {
    pub(super) fn new(write: Write, is_atomic: bool) -> Self {
        let (logs, bases, deletes) = Default::default();
        Self { write, is_atomic, batches: 0, tasks: 0, logs, bases, deletes }
    }

    pub(crate) fn time(&self) -> tributary_hudi::timeline::InstantTime {
        self.write.time()
    }

    /// Where the current batch puts a base file that a later one may rewrite. A commit has one file for each group,
    /// and no name is ever written twice, since a request that lands late would bring the earlier content back.
    pub(super) fn staging_path(&self, config: &TableConfig, path: &str) -> Option<String> {
        let is_rewritten = self.is_atomic && !config.is_append() && !config.writes_logs();
        is_rewritten.then(|| format!("{}/{}/{path}", markers::scratch_folder(self.write.time()), self.batches))
    }

    /// The base files that earlier batches made, each with its partition.
    pub(super) fn bases(&self) -> impl Iterator<Item = (&str, &DraftBase)> {
        self.bases.iter().map(|((partition, _), base)| (partition.as_str(), base))
    }

    pub(super) fn bases_in<'a>(&'a self, partition: &'a str) -> impl Iterator<Item = &'a DraftBase> {
        let from = self.bases.range((partition.to_owned(), String::new())..);
        from.take_while(move |((path, _), _)| path == partition).map(|(_, base)| base)
    }

    /// Ends a batch.
    pub(super) async fn record(&mut self, stats: Vec<WriteStat>, config: &TableConfig) -> Result<()> {
        let mut superseded = Vec::new();
        self.tasks += stats.len();
        for mut stat in stats {
            let Some(name) = stat.file_name().filter(|name| name.kind == FileKind::Base) else {
                self.logs.push(stat);
                continue;
            };
            let group = (stat.partition_path.clone(), stat.file_id.clone());
            if let Some(DraftBase { stat: earlier, staged_at, .. }) = self.bases.remove(&group) {
                (stat.prev_commit, stat.prev_base_file) = (earlier.prev_commit, earlier.prev_base_file);
                stat.num_inserts += earlier.num_inserts;
                stat.num_update_writes += earlier.num_update_writes;
                stat.num_deletes += earlier.num_deletes;
                superseded.extend(staged_at);
            }
            let file = DataFile { visible_since: name.instant, name, size: stat.file_size_in_bytes };
            let staged_at = self.staging_path(config, &stat.path);
            self.bases.insert(group, DraftBase { stat, file, staged_at });
        }
        self.batches += 1;
        if !superseded.is_empty() {
            self.write.storage().delete(superseded).await?;
        }
        Ok(())
    }

    /// Puts every file in its place, and returns a proposal to commit them.
    pub(crate) async fn finish(self) -> Attempt<(Write, Proposal)> {
        for DraftBase { stat, staged_at, .. } in self.bases.values() {
            if let Some(staged_at) = staged_at {
                self.write.store_copy(staged_at, &stat.path).await?;
            }
        }
        let stats = self.bases.into_values().map(|base| base.stat).chain(self.logs).collect();
        Ok((self.write, Proposal { stats, deletes: self.deletes, ..Proposal::default() }))
    }
}
