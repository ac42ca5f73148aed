//! Decides what happens to each stored row, and which file each new key goes to.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};
use tributary_base::{Result, compute};
use tributary_hudi::file::{FileName, new_file_id};
use tributary_hudi::ordering::OrderingValue;
use tributary_ledger::{Attempt, Conflict};
use tributary_table::{DeletedKey, Deletion, Table};

use super::super::Job;
use super::super::changes::Change;
use super::super::deletes::{DeletedKeys, Screen};
use super::super::files::Target;
use super::groups::{TakenValue, taken_values, unshared_rows};
use super::lookup::{KeySummaries, Match, Stored};
use super::moves::Moves;
use super::scope::{self, Scope, stored_in};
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
    pub(super) moves: Moves<'a>,
    pub(super) fills: Fills,
    /// How many records have lost neither to another of the batch, nor to a stored row, nor to a delete.
    pub(super) applied: usize,
}

/// For a row that lacks values, each such column and the row of the batch that fills it; `None` for the stored row.
type Fills = HashMap<Row, Vec<(usize, Option<Row>)>>;

struct Planner<'a> {
    job: &'a Job<'a>,
    table: &'a Table,
    /// By partition and file id.
    files: BTreeMap<(&'a str, String), FilePlan<'a>>,
    /// Records that need no new row, since a stored one took them or outranks them.
    settled: HashSet<Row>,
    /// Those among them that a stored row outranks.
    outranked: HashSet<Row>,
    moves: Moves<'a>,
    fills: Fills,
    deleted: DeletedKeys<'a>,
    now_millis: i64,
    has_orphans: bool,
    row_bytes: Option<f64>,
}

/// Also returns the deletes that are to be remembered.
pub(super) async fn make<'a>(
    job: &'a Job<'a>,
    table: &'a Table,
    screen: &Screen<'a>,
    summaries: &KeySummaries,
) -> Attempt<(Plan<'a>, DeletedKeys<'a>)> {
    let mut scopes = scope::search(job, table, screen.reducer, summaries).await?;
    let deleted = compute(|| scopes.iter_mut().flat_map(|scope| scope.screen(screen)).collect());
    let (deleted, now_millis) = ([(job.ownership.group.as_deref(), deleted)].into(), screen.now_millis);

    let (files, settled, outranked, moves, fills) = Default::default();
    let mut planner = Planner {
        job,
        table,
        files,
        settled,
        outranked,
        moves,
        fills,
        deleted,
        now_millis,
        has_orphans: false,
        row_bytes: None,
    };
    for scope in &scopes {
        for (stored, matches) in &scope.files {
            planner.edit(scope, *stored, matches).await?;
        }
    }
    compute(|| scopes.iter().try_for_each(|scope| planner.insert_the_rest(scope)))?;
    if planner.has_orphans {
        return Err(Conflict::BadRecordsFound("updates that lack a value which the table does not have either").into());
    }

    let files: Vec<FilePlan> = planner.files.into_values().collect();
    files.iter().filter_map(|file| file.previous).for_each(|previous| summaries.forget(&previous.path()));
    let applied = scopes.iter().map(|scope| scope.changes.len()).sum::<usize>() - planner.outranked.len();
    Ok((Plan { files, moves: planner.moves, fills: planner.fills, applied }, planner.deleted))
}

impl<'a> Planner<'a> {
    async fn edit(&mut self, scope: &Scope<'a>, stored: Stored<'a>, matches: &[Match<'a>]) -> Result<()> {
        let here = scope.areas.iter().find(|(partition, ..)| *partition == stored.partition);
        let stays =
            |row: &Row| here.is_some_and(|(_, _, rows)| scope.areas.len() == 1 || rows.binary_search(row).is_ok());
        // A key has no change left if all of its records lost to a delete.
        let matches: Vec<(&Match, &Change)> =
            matches.iter().filter_map(|found| Some((found, scope.changes.get(found.key)?))).collect();
        let leaving = matches.iter().filter(|(_, change)| change.is_delete || !stays(&change.row));
        let leaving: Vec<usize> = leaving.map(|(found, _)| found.position).collect();
        let unshared = unshared_rows(self.job, stored, &leaving).await?;
        let deleted = matches.iter().filter(|(found, change)| change.deletes(&found.ordering));
        let deleted: Vec<&Match> = deleted.map(|(found, _)| *found).collect();
        self.remember_taken_values(stored, &deleted).await?;

        let (mut edits, mut moves) = (Vec::new(), Vec::new());
        for (&Match { position, ref ordering, .. }, change) in matches {
            let row = change.row;
            let edit = if !change.clears_stored && !change.ordering.supersedes(ordering) {
                self.outranked.insert(row);
                None
            } else if self.job.ownership.group.is_some() && !unshared.contains(&position) {
                Some(if change.is_delete { Edit::Blank(row) } else { Edit::Update(row) })
            } else if change.is_delete {
                Some(Edit::Remove)
            } else if stays(&change.row) {
                Some(if change.follows_delete(ordering) { Edit::Renew(row) } else { Edit::Update(row) })
            } else {
                edits.push((position, Edit::Remove));
                let is_kept = !change.follows_delete(ordering);
                self.borrow(change, Some(ordering).filter(|_| is_kept));
                if is_kept && (change.debts.is_some() || !self.job.definition.column_groups.is_empty()) {
                    moves.push((position, row));
                }
                continue;
            };
            if let Some(Edit::Update(_) | Edit::Renew(_)) = edit {
                self.borrow(change, Some(ordering).filter(|_| edit == Some(Edit::Update(row))));
            }
            self.settled.insert(row);
            edits.extend(edit.map(|edit| (position, edit)));
        }

        if !moves.is_empty() {
            self.moves.add(self.job, stored, moves).await?;
        }
        if !edits.is_empty() {
            self.rewrite_of(stored).edits = edits;
        }
        Ok(())
    }

    /// Remembers the values that column groups lose with the `deleted` rows.
    async fn remember_taken_values(&mut self, stored: Stored<'a>, deleted: &[&Match<'a>]) -> Result<()> {
        if !self.job.deletes_for_groups() || !self.table.ledger().remembers_deletes() {
            return Ok(());
        }
        let (partition, written_millis) = (self.job.scope_of_keys(stored.partition), self.now_millis);
        for TakenValue { group, key, ordering } in taken_values(self.job, stored, deleted).await? {
            let deletion = Deletion::removal(ordering, None);
            self.deleted.entry(Some(group)).or_default().push(DeletedKey { partition, key, deletion, written_millis });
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
                (Some(_), Some((stored, _))) => self.rewrite_of(*stored).inserts = rows,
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
