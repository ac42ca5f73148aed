//! Rewrites the small files of an append table as fewer, larger ones. Rows keep their commit times and keys.

use std::collections::BTreeSet;

use arrow::array::RecordBatch;
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use tributary_hudi::file::{FileName, ParquetFile, Upload, join, new_file_id};
use tributary_hudi::markers::Marker;
use tributary_hudi::metadata::{ClusteringGroup, WriteStat, encode_clustering_plan};
use tributary_hudi::schema::TableSchema;
use tributary_hudi::slice::{DataFile, Partition};
use tributary_ledger::{Attempt, Proposal, Service};
use tributary_storage::Storage;
use tributary_table::Write;

use super::{Services, Shape, Trigger, sorting};

/// Of input in one commit, so that it ends well before a write's deadline. A backlog takes several.
const MAX_BYTES: u64 = 4 << 30;
const MAX_FILES: usize = 10_000;

impl Services {
    pub(super) async fn cluster(&mut self, trigger: Trigger) -> Attempt<usize> {
        let is_due = || {
            let files = self.table.view().partitions().flat_map(|(_, files)| files.base_files());
            let since = self.last_completed(Service::Clustering).or_else(|| files.map(|file| file.visible_since).min());
            since.is_some_and(|since| self.is_older_than(since, self.policy.clustering_interval))
        };
        if !self.table.ledger().definition.config.is_append() || !self.may_start(Service::Clustering, trigger, is_due) {
            return Ok(0);
        }
        let mut clustered = 0;
        let mut is_cut_short = !self.choose_groups().0.is_empty();
        while is_cut_short {
            self.table.load_all().await?;
            let groups;
            (groups, is_cut_short) = self.choose_groups();
            clustered += groups.iter().map(|group| group.files.len()).sum::<usize>();
            if !groups.is_empty() {
                self.rewrite(groups).await?;
            }
        }
        Ok(clustered)
    }

    /// Also whether there are more than one commit may take.
    fn choose_groups(&self) -> (Vec<ClusteringGroup>, bool) {
        let (mut groups, mut bytes, mut count) = (Vec::new(), 0, 0);
        for (path, partition) in self.table.view().partitions() {
            for files in bins(partition, self.policy.files.target_size) {
                if bytes >= MAX_BYTES || count >= MAX_FILES {
                    return (groups, true);
                }
                bytes += files.iter().map(|file| file.size).sum::<u64>();
                count += files.len();
                groups.push(ClusteringGroup { partition: path.to_owned(), files });
            }
        }
        (groups, false)
    }

    async fn rewrite(&mut self, groups: Vec<ClusteringGroup>) -> Attempt {
        let (shape, revision) = (self.shape(self.table.ledger()), self.table.ledger().definition.revision);
        sorting::check(&shape.schema, &self.policy.sort_by)?;
        self.require_intact(&groups.iter().map(|group| group.partition.clone()).collect::<BTreeSet<_>>()).await?;

        let plan = encode_clustering_plan(&groups, &self.policy.sort_by, self.table.storage().location())?;
        let write = tributary_table::begin_clustering(&mut self.table, &self.author, plan).await?.done()?;
        let new_name = |_| FileName::base(&new_file_id(self.table.host().random(), None), write.time());
        let names: Vec<FileName> = groups.iter().map(new_name).collect();
        let marker =
            |(group, name): (&ClusteringGroup, _)| Marker { path: join(&group.partition, name), merges: false };
        write.mark(&groups.iter().zip(&names).map(marker).collect::<Vec<_>>()).await?;

        let mut stats = Vec::new();
        for (group, name) in groups.iter().zip(&names) {
            (self.on_progress)(stats.len(), groups.len());
            stats.push(self.rewrite_group(&write, group, name, &shape).await?);
        }
        let proposal = Proposal { revision, stats, replaced: groups, ..Proposal::default() };
        Ok(tributary_table::commit(&mut self.table, write, &proposal).await?.done()?)
    }

    async fn rewrite_group(
        &self,
        write: &Write,
        group: &ClusteringGroup,
        name: &FileName,
        shape: &Shape,
    ) -> Attempt<WriteStat> {
        let _memory = self.reserve_memory().await;
        let read = || rows_of(write.storage(), group, &shape.schema);
        let rows = match self.policy.sort_by.as_slice() {
            [] => read(),
            fields => sorting::sorted(&read, fields, self.working_memory()),
        };
        let upload = Upload::new(write.storage(), join(&group.partition, name));
        let (upload, rows) = self.copy_rows(rows, shape, &group.partition, name, upload).await?;
        let stat = WriteStat::new(&group.partition, name, write.store(upload).await?, None);
        Ok(WriteStat { num_writes: rows, num_inserts: rows, ..stat })
    }
}

/// A partition's small files, oldest first, in sets that together are no larger than `target`.
pub(super) fn bins(partition: &Partition, target: u64) -> Vec<Vec<DataFile>> {
    let whole =
        partition.slices().filter(|(_, slice)| slice.logs.is_empty()).filter_map(|(_, slice)| slice.base.as_ref());
    let mut small: Vec<&DataFile> = whole.filter(|file| file.size <= target / 2).collect();
    small.sort_by_key(|file| (file.size, file.name.instant));

    let mut bins: Vec<Vec<DataFile>> = Vec::new();
    let mut bytes = 0;
    for file in small {
        // A sizeable file is rewritten only to grow by a quarter, which bounds how often a row is copied.
        let is_worthwhile = file.size <= target / 64 || file.size <= 4 * bytes;
        match bins.last_mut() {
            Some(bin) if is_worthwhile && bytes + file.size <= target && bin.len() < MAX_FILES => {
                bin.push(file.clone())
            }
            _ => {
                bins.push(vec![file.clone()]);
                bytes = 0;
            }
        }
        bytes += file.size;
    }
    bins.retain(|bin| bin.len() > 1);
    bins.iter_mut().for_each(|bin| bin.sort_by_key(|file| file.name.instant));
    bins
}

fn rows_of(
    storage: &Storage,
    group: &ClusteringGroup,
    schema: &TableSchema,
) -> BoxStream<'static, tributary_hudi::Result<RecordBatch>> {
    /// Opening a small file fetches all of it, so this many are fetched ahead.
    const FILES_AHEAD: usize = 8;
    let (storage, partition, columns) = (storage.clone(), group.partition.clone(), schema.arrow_with_meta());
    let open = move |file: DataFile| {
        let (storage, path, columns) = (storage.clone(), join(&partition, &file.name), columns.clone());
        async move { ParquetFile::open_base(&storage, &path, file.size).await?.read(columns) }
    };
    stream::iter(group.files.clone()).map(open).buffered(FILES_AHEAD).try_flatten().boxed()
}
