//! Splits a batch into the sets of records among which keys are unique, and finds the stored rows of each set's keys.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use tributary_base::{Result, compute};
use tributary_hudi::file::bucket_of_file_id;
use tributary_hudi::slice::DataFile;
use tributary_table::{DeletedKey, Table};

use super::super::changes::{Changes, Reducer};
use super::super::deletes::{Screen, Screened, StoredRow};
use super::super::{Job, run_all};
use super::lookup::{KeySummaries, Match, Stored, find};
use crate::batch::Row;

pub(super) struct Scope<'a> {
    pub(super) areas: Vec<(&'a str, Option<u32>, &'a [Row])>,
    /// Those of all areas, in the order they arrived.
    rows: Cow<'a, [Row]>,
    /// The files that may hold its keys, each with the rows that do.
    pub(super) files: Vec<(Stored<'a>, Vec<Match<'a>>)>,
    pub(super) changes: Changes<'a>,
}

pub(super) async fn search<'a>(
    job: &'a Job<'a>,
    table: &'a Table,
    reducer: &Reducer<'a>,
    summaries: &KeySummaries,
) -> Result<Vec<Scope<'a>>> {
    let mut scopes = compute(|| scopes(job, table, reducer));
    let searches = scopes.iter().flat_map(|scope| scope.files.iter().map(move |(stored, _)| (scope, *stored)));
    let searches: Vec<(&Scope, Stored)> = searches.collect();
    let at_once = super::at_once(searches.iter().map(|(_, stored)| stored.file.size / 4));
    let work = searches.iter().map(|(scope, stored)| find(job, table.storage(), summaries, *stored, &scope.changes));
    let found = run_all(work.collect(), at_once).await?;
    for ((_, matches), found) in scopes.iter_mut().flat_map(|scope| &mut scope.files).zip(found) {
        *matches = found;
    }
    Ok(scopes)
}

fn scopes<'a>(job: &'a Job<'a>, table: &'a Table, reducer: &Reducer<'a>) -> Vec<Scope<'a>> {
    let scope = |areas, rows: Cow<'a, [Row]>, files: Vec<Stored<'a>>| {
        let files = files.into_iter().map(|stored| (stored, Vec::new())).collect();
        Scope { areas, changes: reducer.reduce(&rows), rows, files }
    };
    if job.definition.config.has_global_index() {
        let mut rows: Vec<Row> = job.batch.areas().flat_map(|(_, _, rows)| rows).copied().collect();
        rows.sort_unstable();
        let drafted = job.draft.bases().map(|(partition, _)| partition);
        let partitions: BTreeSet<&str> =
            table.view().partitions().map(|(partition, _)| partition).chain(drafted).collect();
        let files = partitions.into_iter().flat_map(|partition| stored_in(job, table, partition, None)).collect();
        return vec![scope(job.batch.areas().collect(), rows.into(), files)];
    }
    let of_area = |area @ (partition, bucket, rows): (_, _, &'a [Row])| {
        scope(vec![area], rows.into(), stored_in(job, table, partition, bucket))
    };
    job.batch.areas().map(of_area).collect()
}

/// The latest base file of each group in a partition, or of one bucket's.
pub(super) fn stored_in<'a>(
    job: &Job<'a>,
    table: &'a Table,
    partition: &'a str,
    bucket: Option<u32>,
) -> Vec<Stored<'a>> {
    let committed: Vec<&DataFile> = match (table.view().partition(partition), bucket) {
        (None, _) => Vec::new(),
        (Some(files), None) => files.base_files().collect(),
        (Some(files), Some(bucket)) => files.bucket(bucket).iter().flat_map(|(_, slice)| &slice.base).collect(),
    };
    let drafted = job
        .draft
        .bases_in(partition)
        .filter(|base| bucket.is_none() || bucket_of_file_id(&base.file.name.file_id) == bucket);
    let files = committed
        .into_iter()
        .map(|file| (file, None))
        .chain(drafted.map(|base| (&base.file, base.staged_at.as_deref())));
    let latest: BTreeMap<&str, Stored> =
        files.map(|(file, staged_at)| (file.name.file_id.as_str(), Stored { partition, file, staged_at })).collect();
    latest.into_values().collect()
}

impl<'a> Scope<'a> {
    /// Takes the records that lose to a delete out of the changes, and returns the deletes to remember.
    pub(super) fn screen(&mut self, screen: &Screen<'a>) -> Vec<DeletedKey<&'a str>> {
        let index = OnceCell::new();
        let stored = |key: &str| {
            let matches = self.files.iter().flat_map(|(_, matches)| matches);
            let index: &HashMap<&str, &Match> = index.get_or_init(|| matches.map(|found| (found.key, found)).collect());
            index
                .get(key)
                .map(|found| StoredRow { ordering: found.ordering.clone(), is_main_filled: found.is_main_filled })
        };
        let partition = self.areas.first().map_or("", |(partition, ..)| partition);
        let Screened { kept, deleted } = screen.apply(partition, &self.rows, stored);
        if kept.len() < self.rows.len() {
            self.changes = screen.reducer.reduce(&kept);
        }
        deleted
    }
}
