//! The checks that keep a commit from hiding rows or doubling keys. Claims should make them pass; nothing relies on it.

use std::collections::BTreeSet;

use futures::{StreamExt, TryStreamExt, stream};
use tributary_hudi::config::{Index, TableConfig};
use tributary_hudi::file::{FileKind, FileName, ParquetFile, bucket_of_file_id, join};
use tributary_hudi::metadata::{ClusteringGroup, WriteStat};
use tributary_hudi::view::TableView;
use tributary_hudi::{CONCURRENT_REQUESTS, Storage};

use crate::{Claims, Problem, Proposal, Reason, Result, Write};

fn refused(stat: &WriteStat, why: impl std::fmt::Display) -> Problem {
    Reason::CommitRefused.because(format_args!("{} {why}", stat.path))
}

fn changed(stat: &WriteStat) -> Problem {
    Reason::Superseded.because(format_args!("the file group of {} changed meanwhile", stat.path))
}

/// For each base file, rows out = rows in + inserts - deletes. Rows in are counted from the replaced file's own
/// footer, so a merge that lost rows cannot vouch for itself.
pub(super) async fn rows_are_conserved(storage: &Storage, write: &Write, proposal: &Proposal) -> Result<()> {
    clustering_conserves_rows(storage, proposal).await?;
    let bases = proposal.stats.iter().filter(|stat| stat.file_name().is_some_and(|name| name.kind == FileKind::Base));
    let checks: Vec<_> = bases.map(|stat| conserves_rows(storage, write, stat)).collect();
    stream::iter(checks).buffer_unordered(CONCURRENT_REQUESTS / 4).try_collect().await
}

async fn conserves_rows(storage: &Storage, write: &Write, stat: &WriteStat) -> Result<()> {
    #[cfg(feature = "sabotage")]
    if crate::sabotage::Sabotage::NoRowConservation.is_active() {
        return Ok(());
    }
    let mut rows_in = 0;
    if let Some(previous) = &stat.prev_base_file {
        rows_in = ParquetFile::open_whole(storage, &join(&stat.partition_path, previous)).await?.rows();
    }
    let WriteStat { num_writes, num_inserts, num_deletes, .. } = stat;
    if rows_in + num_inserts != num_writes + num_deletes {
        let why =
            format!("has {num_writes} rows, after {rows_in} rows, {num_inserts} inserts and {num_deletes} deletes");
        tracing::error!(instant = %write.time(), file = stat.path, "refusing a commit: the file {why}");
        return Err(refused(stat, why));
    }
    Ok(())
}

async fn clustering_conserves_rows(storage: &Storage, Proposal { replaced, stats, .. }: &Proposal) -> Result<()> {
    let count = async |path: String, size| ParquetFile::open(storage, &path, 0..size).await.map(|file| file.rows());
    let inputs = replaced
        .iter()
        .flat_map(|group| group.files.iter().map(|file| (join(&group.partition, &file.name), file.size)));
    let counts: Vec<_> = inputs.map(|(path, size)| count(path, size)).collect();
    let counts: Vec<u64> = stream::iter(counts).buffered(CONCURRENT_REQUESTS).try_collect().await?;
    let (rows_in, rows_out) = (counts.iter().sum::<u64>(), stats.iter().map(|stat| stat.num_writes).sum::<u64>());
    if !replaced.is_empty() && rows_in != rows_out {
        return Err(Reason::CommitRefused.because(format_args!("a clustering made {rows_out} rows of {rows_in}")));
    }
    Ok(())
}

/// The files that a clustering read are still their groups' only ones.
pub(super) async fn replaced_are_live(view: &mut TableView, replaced: &[ClusteringGroup]) -> Result<()> {
    for ClusteringGroup { partition, files } in replaced {
        view.load(&[partition]).await?;
        for file in files {
            let slice = view.partition(partition).and_then(|partition| partition.slice(&file.name.file_id));
            if !slice.is_some_and(|slice| slice.files().map(|live| &live.name).eq([&file.name])) {
                return Err(
                    Reason::Superseded.because(format_args!("{} changed meanwhile", join(partition, &file.name)))
                );
            }
        }
    }
    Ok(())
}

/// Each file follows the committed state of its group, and the keys were looked up in the files that are still there.
pub(super) async fn files_fit(
    view: &mut TableView,
    config: &TableConfig,
    claims: &Claims,
    write: &Write,
    stats: &[WriteStat],
) -> Result<()> {
    // Appends only make new groups, under random ids.
    let Some(index) = &config.index else { return Ok(()) };
    if !config.writes_logs() && claims.base_files(view).await? != write.basis {
        return Err(Reason::Superseded.because("the files that the keys were looked up in changed meanwhile"));
    }

    let mut files = Vec::new();
    for stat in stats {
        files.push((stat, stat.file_name().ok_or_else(|| refused(stat, "is not a data file's name"))?));
    }
    let bases = files.iter().filter(|(_, name)| name.kind == FileKind::Base);
    let based: BTreeSet<_> = bases.map(|(stat, _)| (&stat.partition_path, &stat.file_id)).collect();
    // A group never loses its first file, so for logs an old view is as good as a new one.
    if !based.is_empty() || !files.iter().all(|(stat, _)| group_exists(view, stat)) {
        view.load(&stats.iter().map(|stat| stat.partition_path.as_str()).collect::<Vec<_>>()).await?;
    }
    for (stat, name) in &files {
        let is_based = based.contains(&(&stat.partition_path, &stat.file_id));
        match name.kind {
            _ if view.is_replaced(&stat.partition_path, &stat.file_id) => return Err(changed(stat)),
            FileKind::Base => base_fits(view, index, stat, name)?,
            FileKind::Log { .. } if is_based || group_exists(view, stat) => {}
            FileKind::Log { .. } => return Err(refused(stat, "has no base file to follow")),
        }
    }
    Ok(())
}

fn base_fits(view: &TableView, index: &Index, stat: &WriteStat, name: &FileName) -> Result<()> {
    let partition = view.partition(&stat.partition_path);
    let current = committed_base(view, stat);
    match (&stat.prev_base_file, current) {
        (None, _) if group_exists(view, stat) => Err(refused(stat, "would hide the rows of its existing file group")),
        (Some(previous), Some(current)) if *previous == current.to_string() && current.instant < name.instant => Ok(()),
        (Some(_), _) => Err(changed(stat)),
        (None, _) => {
            let bucket = bucket_of_file_id(&stat.file_id).filter(|_| matches!(index, Index::Bucket { .. }));
            match bucket.and_then(|bucket| partition?.bucket(bucket)) {
                Some((id, _)) if id != stat.file_id => {
                    Err(refused(stat, format_args!("would share a bucket with {id}")))
                }
                _ => Ok(()),
            }
        }
    }
}

fn group_exists(view: &TableView, stat: &WriteStat) -> bool {
    view.partition(&stat.partition_path).is_some_and(|partition| partition.slice(&stat.file_id).is_some())
}

fn committed_base<'a>(view: &'a TableView, stat: &WriteStat) -> Option<&'a FileName> {
    Some(&view.partition(&stat.partition_path)?.slice(&stat.file_id)?.base.as_ref()?.name)
}
