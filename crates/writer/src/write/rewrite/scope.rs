//! Splits a batch into the sets of records among which keys are unique, and finds the stored rows of each set's keys.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::HashMap;
use tributary_base::{Result, compute};
use tributary_table::{DeletedKey, Table};

use super::key_summaries::KeySummaries;
use super::lookup::{Match, find};
use super::stored::{StoredFile, files_at_once, latest_files};
use crate::rows::{Route, Row};
use crate::write::changes::{Changes, Reducer};
use crate::write::concurrency::run_all;
use crate::write::deletes::{DeleteFilter, Filtered, StoredRow};
use crate::write::job::Job;

/// The records of one route, or with global keys those of the whole batch.
pub(super) struct Scope<'a> {
    pub(super) routes: Vec<Route<'a>>,
    /// The rows of all its routes, in the order they arrived.
    rows: Cow<'a, [Row]>,
    /// The files that may hold its keys.
    pub(super) files: Vec<SearchedFile<'a>>,
    pub(super) changes: Changes<'a>,
}

pub(super) struct SearchedFile<'a> {
    pub(super) stored: StoredFile<'a>,
    pub(super) matches: Vec<Match<'a>>,
}

impl<'a> Scope<'a> {
    fn new(routes: Vec<Route<'a>>, rows: Cow<'a, [Row]>, files: Vec<StoredFile<'a>>, reducer: &Reducer<'a>) -> Self {
        let files = files.into_iter().map(|stored| SearchedFile { stored, matches: Vec::new() }).collect();
        Self { routes, changes: reducer.reduce(&rows), rows, files }
    }

    /// Takes the records that lose to a delete out of the changes, and returns the deletes to remember.
    pub(super) fn apply(&mut self, filter: &DeleteFilter<'a>) -> Vec<DeletedKey<&'a str>> {
        // Most batches never ask for a stored row, so the map is made only when one does.
        let by_key = OnceCell::<HashMap<&str, &Match>>::new();
        let stored = |key: &str| {
            let matches = self.files.iter().flat_map(|file| &file.matches);
            let found = by_key.get_or_init(|| matches.map(|found| (found.key, found)).collect()).get(key)?;
            Some(StoredRow { ordering: found.ordering.clone(), is_main_filled: found.is_main_filled })
        };
        let partition = self.routes.first().map_or("", |route| route.partition);
        let Filtered { kept, deleted } = filter.apply(partition, &self.rows, stored);
        if kept.len() < self.rows.len() {
            self.changes = filter.reducer.reduce(&kept);
        }
        deleted
    }
}

/// Returns the batch's scopes, each with the stored rows of its keys.
pub(super) async fn search<'a>(
    job: &Job<'a>,
    table: &'a Table,
    reducer: &Reducer<'a>,
    summaries: &KeySummaries,
) -> Result<Vec<Scope<'a>>> {
    let mut scopes = compute(|| split(job, table, reducer));
    let at_once = files_at_once(scopes.iter().flat_map(|scope| &scope.files).map(|it| it.stored.file.size / 4));
    let mut work = Vec::new();
    for scope in &scopes {
        for file in &scope.files {
            work.push(find(job, summaries, file.stored, &scope.changes));
        }
    }
    let found = run_all(work, at_once).await?;
    for (file, matches) in scopes.iter_mut().flat_map(|scope| &mut scope.files).zip(found) {
        file.matches = matches;
    }
    Ok(scopes)
}

fn split<'a>(job: &Job<'a>, table: &'a Table, reducer: &Reducer<'a>) -> Vec<Scope<'a>> {
    if !job.strategy.has_global_keys {
        let scope_of = |route: Route<'a>| {
            let files = latest_files(job, table, route.partition, route.bucket);
            Scope::new(vec![route], route.rows.into(), files, reducer)
        };
        return job.rows.routes().map(scope_of).collect();
    }
    let mut rows: Vec<Row> = job.rows.all().collect();
    rows.sort_unstable();
    let committed = table.view().partitions().map(|(partition, _)| partition);
    let partitions: BTreeSet<&str> = committed.chain(job.draft.partitions()).collect();
    let files = partitions.into_iter().flat_map(|partition| latest_files(job, table, partition, None)).collect();
    vec![Scope::new(job.rows.routes().collect(), rows.into(), files, reducer)]
}
