//! Decides what happens to each stored row, and which file each new key goes to.

use std::collections::{BTreeMap, BTreeSet};

use arrow::array::RecordBatch;
use arrow::compute::concat_batches;
use foldhash::{HashMap, HashSet};
use tributary_commit::{Reason, Result, Table};
use tributary_hudi::compute;
use tributary_hudi::config::Index;
use tributary_hudi::file::{FileName, bucket_of_file_id, new_file_id};
use tributary_hudi::ordering::OrderingValue;
use tributary_hudi::slice::DataFile;

use super::super::changes::{Change, Changes, Reducer};
use super::super::files::Target;
use super::super::{Job, run_all};
use super::lookup::{KeySummaries, Match, Stored, find};
use crate::batch::Row;

/// A file at least this full is not rewritten just to take new keys.
const FULL_ENOUGH: f64 = 0.8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Edit {
    Remove,
    /// The writer's columns take this row's values.
    Update(Row),
    /// The writer's columns become null.
    Blank(Row),
    /// The row was deleted and written anew within the batch, so nothing of it stays.
    Renew(Row),
}

pub(super) struct FilePlan<'a> {
    pub(super) target: Target<'a>,
    pub(super) previous: Option<Stored<'a>>,
    /// By rising position in the previous file.
    pub(super) edits: Vec<(usize, Edit)>,
    pub(super) inserts: Vec<Row>,
}

pub(super) struct Plan<'a> {
    pub(super) files: Vec<FilePlan<'a>>,
    /// The stored rows that move to another partition, kept for the column groups that move with them.
    pub(super) moved: RecordBatch,
    /// For the record that moves each, its place in `moved`.
    pub(super) place_of_moved: HashMap<Row, u32>,
    pub(super) fills: Fills,
}

/// For a row that lacks values, each such column and the row of the batch that fills it; `None` for the stored row.
type Fills = HashMap<Row, Vec<(usize, Option<Row>)>>;

/// Records among which keys are unique, and the files that may hold those keys.
struct Scope<'a> {
    areas: Vec<(&'a str, Option<u32>, &'a [Row])>,
    files: Vec<Stored<'a>>,
    changes: Changes<'a>,
}

struct Planner<'a> {
    job: &'a Job<'a>,
    table: &'a Table,
    /// By partition and file id.
    files: BTreeMap<(&'a str, String), FilePlan<'a>>,
    /// Records that need no new row, since a stored one took them or outranks them.
    settled: HashSet<Row>,
    moved: Vec<RecordBatch>,
    place_of_moved: HashMap<Row, u32>,
    fills: Fills,
    has_orphans: bool,
    row_bytes: Option<f64>,
}

pub(super) async fn make<'a>(job: &'a Job<'a>, table: &'a Table, summaries: &KeySummaries) -> Result<Plan<'a>> {
    let scopes = compute(|| scopes(job, table))?;
    let searches: Vec<(&Scope, Stored)> =
        scopes.iter().flat_map(|scope| scope.files.iter().map(move |stored| (scope, *stored))).collect();
    let work = searches.iter().map(|(scope, stored)| find(job, table.storage(), summaries, *stored, &scope.changes));
    let found =
        run_all(work.collect(), super::at_once(searches.iter().map(|(_, stored)| stored.file.size / 4))).await?;

    let (files, settled, moved, place_of_moved, fills) = Default::default();
    let mut planner =
        Planner { job, table, files, settled, moved, place_of_moved, fills, has_orphans: false, row_bytes: None };
    for ((scope, stored), matches) in searches.into_iter().zip(found) {
        planner.edit(scope, stored, matches).await?;
    }
    compute(|| scopes.iter().try_for_each(|scope| planner.insert_the_rest(scope)))?;
    if planner.has_orphans {
        return Err(Reason::Superseded.because("some updates lack a value that the table does not have either"));
    }

    let files: Vec<FilePlan> = planner.files.into_values().collect();
    files.iter().filter_map(|file| file.previous).for_each(|previous| summaries.forget(&previous.path()));
    let moved = concat_batches(&job.definition.schema.arrow(), &planner.moved).map_err(tributary_hudi::Error::from)?;
    Ok(Plan { files, moved, place_of_moved: planner.place_of_moved, fills: planner.fills })
}

fn scopes<'a>(job: &'a Job<'a>, table: &'a Table) -> Result<Vec<Scope<'a>>> {
    let (view, reducer) = (table.view(), Reducer::new(job)?);
    if job.definition.config.index == Some(Index::Simple { global: true }) {
        let mut rows: Vec<Row> = job.batch.areas().flat_map(|(_, _, rows)| rows).copied().collect();
        rows.sort_unstable();
        let drafted = job.draft.bases().map(|(partition, _)| partition);
        let partitions: BTreeSet<&str> = view.partitions().map(|(partition, _)| partition).chain(drafted).collect();
        let files = partitions.into_iter().flat_map(|partition| stored_in(job, table, partition, None)).collect();
        return Ok(vec![Scope { areas: job.batch.areas().collect(), files, changes: reducer.reduce(&rows) }]);
    }
    let scope = |(partition, bucket, rows)| Scope {
        areas: vec![(partition, bucket, rows)],
        files: stored_in(job, table, partition, bucket),
        changes: reducer.reduce(rows),
    };
    Ok(job.batch.areas().map(scope).collect())
}

/// The latest base file of each group in a partition, or of one bucket's.
fn stored_in<'a>(job: &Job<'a>, table: &'a Table, partition: &'a str, bucket: Option<u32>) -> Vec<Stored<'a>> {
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

impl<'a> Planner<'a> {
    async fn edit(&mut self, scope: &Scope<'a>, stored: Stored<'a>, matches: Vec<Match<'_>>) -> Result<()> {
        let here = scope.areas.iter().find(|(partition, ..)| *partition == stored.partition);
        let stays =
            |row: &Row| here.is_some_and(|(_, _, rows)| scope.areas.len() == 1 || rows.binary_search(row).is_ok());
        let is_group = self.job.ownership.is_group;
        let (mut edits, mut moves) = (Vec::new(), Vec::new());
        for Match { position, ordering, change } in matches {
            let row = change.row;
            let edit = if !change.clears_stored && !change.ordering.supersedes(&ordering) {
                None
            } else if is_group {
                Some(if change.is_delete { Edit::Blank(row) } else { Edit::Update(row) })
            } else if change.is_delete {
                Some(Edit::Remove)
            } else if stays(&change.row) {
                Some(if change.follows_delete(&ordering) { Edit::Renew(row) } else { Edit::Update(row) })
            } else {
                edits.push((position, Edit::Remove));
                let is_kept = !change.follows_delete(&ordering);
                self.borrow(change, Some(&ordering).filter(|_| is_kept));
                if is_kept && (change.debts.is_some() || !self.job.definition.column_groups.is_empty()) {
                    moves.push((position, row));
                }
                continue;
            };
            if let Some(Edit::Update(_) | Edit::Renew(_)) = edit {
                self.borrow(change, Some(&ordering).filter(|_| edit == Some(Edit::Update(row))));
            }
            self.settled.insert(row);
            edits.extend(edit.map(|edit| (position, edit)));
        }

        if !moves.is_empty() {
            let first: usize = self.moved.iter().map(RecordBatch::num_rows).sum();
            let (positions, rows): (Vec<usize>, Vec<Row>) = moves.into_iter().unzip();
            self.moved.push(stored.rows_at(self.job, self.table.storage(), &positions).await?);
            self.place_of_moved.extend(rows.into_iter().zip(first as u32..));
        }
        if !edits.is_empty() {
            self.rewrite_of(stored).edits = edits;
        }
        Ok(())
    }

    /// Finds the values that a change lacks. `stored` is the ordering value of the row that it may take them from.
    fn borrow(&mut self, change: &Change, stored: Option<&OrderingValue>) {
        let Some(debts) = change.debts.as_ref().filter(|_| !self.fills.contains_key(&change.row)) else { return };
        match debts.settle(stored) {
            Ok(fills) => _ = self.fills.insert(change.row, fills),
            Err(column) => {
                let field = &self.job.definition.schema.fields()[column].name;
                self.job.orphans.add(self.job.batch, change.row, debts, field);
                self.has_orphans = true;
            }
        }
    }

    fn insert_the_rest(&mut self, scope: &Scope<'a>) -> Result<()> {
        let new = scope.changes.values().filter(|change| !change.is_delete && !self.settled.contains(&change.row));
        let new: Vec<&Change> = new.collect();
        new.iter().for_each(|change| self.borrow(change, None));
        let new: HashSet<Row> = new.iter().map(|change| change.row).collect();
        for &(partition, bucket, rows) in &scope.areas {
            let rows: Vec<Row> = rows.iter().filter(|row| new.contains(row)).copied().collect();
            match (bucket, scope.files.first()) {
                _ if rows.is_empty() => {}
                (Some(_), Some(stored)) => self.rewrite_of(*stored).inserts = rows,
                (Some(_), None) => self.new_group(partition, bucket, rows),
                (None, _) => self.fill(partition, &rows)?,
            }
        }
        Ok(())
    }

    /// New keys go first to files that are rewritten anyway, then to the smallest, and only then to new groups.
    fn fill(&mut self, partition: &'a str, mut rows: &[Row]) -> Result<()> {
        let row_bytes = match self.row_bytes {
            Some(known) => known,
            None => *self.row_bytes.insert(self.job.stored_row_bytes(rows)?),
        };
        let is_untouched =
            |stored: &Stored<'a>| !self.files.contains_key(&(partition, stored.file.name.file_id.clone()));
        let is_full = |stored: &Stored| stored.file.size as f64 >= self.job.options.target_size as f64 * FULL_ENOUGH;
        let mut candidates = stored_in(self.job, self.table, partition, None);
        candidates.retain(|stored| !(is_full(stored) && is_untouched(stored)));
        candidates.sort_by_cached_key(|stored| (is_untouched(stored), stored.file.size));
        for stored in candidates {
            let (taken, rest) = rows.split_at(rows.len().min(self.job.room(stored.file.size, row_bytes)));
            if !taken.is_empty() {
                self.rewrite_of(stored).inserts = taken.to_vec();
            }
            rows = rest;
        }
        for rows in self.job.split(rows, row_bytes) {
            self.new_group(partition, None, rows.to_vec());
        }
        Ok(())
    }

    fn rewrite_of(&mut self, stored: Stored<'a>) -> &mut FilePlan<'a> {
        let Stored { partition, file, .. } = stored;
        self.files.entry((partition, file.name.file_id.clone())).or_insert_with(|| {
            let name = FileName::base(&file.name.file_id, self.job.time());
            let target = Target { partition, name, previous: Some(file.name.clone()) };
            FilePlan { target, previous: Some(stored), edits: Vec::new(), inserts: Vec::new() }
        })
    }

    fn new_group(&mut self, partition: &'a str, bucket: Option<u32>, inserts: Vec<Row>) {
        let file_id = new_file_id(self.table.host().random(), bucket);
        let target = Target { partition, name: FileName::base(&file_id, self.job.time()), previous: None };
        self.files.insert((partition, file_id), FilePlan { target, previous: None, edits: Vec::new(), inserts });
    }
}
