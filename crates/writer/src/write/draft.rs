//! A write that has begun, and the files that its batches have made so far.

use std::collections::BTreeMap;

use tributary_base::Result;
use tributary_hudi::file::FileKind;
use tributary_hudi::markers;
use tributary_hudi::metadata::WriteStat;
use tributary_hudi::slice::DataFile;
use tributary_hudi::timeline::InstantTime;
use tributary_ledger::{Attempt, Proposal, ProposedDeletes};
use tributary_table::Write;

pub(crate) struct Draft {
    pub(super) write: Write,
    /// It is true if a later batch may rewrite the base files of an earlier one.
    stages_base_files: bool,
    /// How many batches have been added.
    pub(super) batches: u32,
    /// How many files have been written, which numbers the next.
    pub(super) tasks: usize,
    logs: Vec<WriteStat>,
    /// The latest base file of each group, by partition and then by file id.
    bases: BTreeMap<String, BTreeMap<String, DraftBase>>,
    pub(super) deletes: ProposedDeletes,
}

pub(super) struct DraftBase {
    stat: WriteStat,
    pub(super) file: DataFile,
    /// Where it is until the commit, if a later batch may rewrite it.
    pub(super) staged_at: Option<String>,
}

impl Draft {
    pub(super) fn new(write: Write, stages_base_files: bool) -> Self {
        Self {
            write,
            stages_base_files,
            batches: 0,
            tasks: 0,
            logs: Vec::new(),
            bases: BTreeMap::new(),
            deletes: ProposedDeletes::default(),
        }
    }

    pub(crate) fn time(&self) -> InstantTime {
        self.write.time()
    }

    /// Says where the current batch puts a base file that a later one may rewrite. A commit has one file for each
    /// group, and no name is ever written twice, since a request that lands late would bring the earlier content back.
    pub(super) fn staging_path(&self, path: &str) -> Option<String> {
        self.stages_base_files.then(|| format!("{}/{}/{path}", markers::scratch_folder(self.time()), self.batches))
    }

    /// Returns the partitions in which earlier batches have made base files.
    pub(super) fn partitions(&self) -> impl Iterator<Item = &str> {
        self.bases.keys().map(String::as_str)
    }

    pub(super) fn bases_in(&self, partition: &str) -> impl Iterator<Item = &DraftBase> + use<'_> {
        self.bases.get(partition).into_iter().flat_map(BTreeMap::values)
    }

    /// Takes note of a batch's files, and deletes the staged files that they replace.
    pub(super) async fn end_batch(&mut self, stats: Vec<WriteStat>) -> Result<()> {
        let mut replaced = Vec::new();
        self.tasks += stats.len();
        for mut stat in stats {
            let Some(name) = stat.file_name().filter(|name| name.kind == FileKind::Base) else {
                self.logs.push(stat);
                continue;
            };
            let staged_at = self.staging_path(&stat.path);
            let groups = self.bases.entry(stat.partition_path.clone()).or_default();
            if let Some(earlier) = groups.remove(&stat.file_id) {
                carry_over(earlier.stat, &mut stat);
                if let Some(path) = earlier.staged_at {
                    replaced.push(path);
                }
            }
            let file = DataFile { visible_since: name.instant, name, size: stat.file_size_in_bytes };
            groups.insert(stat.file_id.clone(), DraftBase { stat, file, staged_at });
        }
        self.batches += 1;
        if !replaced.is_empty() {
            self.write.storage().delete(replaced).await?;
        }
        Ok(())
    }

    /// Copies each staged file to its own path, and returns a proposal to commit all the files.
    pub(crate) async fn finish(self) -> Attempt<(Write, Proposal)> {
        let mut stats = Vec::new();
        for groups in self.bases.into_values() {
            for DraftBase { stat, staged_at, .. } in groups.into_values() {
                if let Some(staged_at) = staged_at {
                    self.write.store_copy(&staged_at, &stat.path).await?;
                }
                stats.push(stat);
            }
        }
        stats.extend(self.logs);
        Ok((self.write, Proposal { stats, deletes: self.deletes, ..Proposal::default() }))
    }
}

/// The commit describes a group's last file as if it had been made from the committed one in a single step.
fn carry_over(earlier: WriteStat, later: &mut WriteStat) {
    later.prev_commit = earlier.prev_commit;
    later.prev_base_file = earlier.prev_base_file;
    later.num_inserts += earlier.num_inserts;
    later.num_update_writes += earlier.num_update_writes;
    later.num_deletes += earlier.num_deletes;
}
