//! Decides what happens to each stored row whose key the batch has, and which records need a new row.

use foldhash::HashSet;
use tributary_base::{Result, compute};
use tributary_hudi::ordering::OrderingValue;
use tributary_hudi::precedence::Effect;
use tributary_ledger::{Attempt, Conflict};
use tributary_table::{DeletedKey, Deletion, Table};

use super::column_groups::{TakenValue, taken_values, unshared_rows};
use super::lookup::Match;
use super::moves::MovingRow;
use super::placement::Placement;
use super::plan::{Edit, Plan, RowEdit};
use super::scope::{Scope, SearchedFile};
use super::stored::StoredFile;
use crate::rows::Row;
use crate::write::changes::Change;
use crate::write::deletes::DeleteFilter;
use crate::write::job::Job;
use crate::write::missing_values::UnfillableColumn;

struct Planner<'a> {
    job: &'a Job<'a>,
    table: &'a Table,
    /// It gets its files from `placement`, and its count, at the end.
    plan: Plan<'a>,
    placement: Placement<'a>,
    /// The records that need no new row, since a stored one has taken them or has won over them.
    settled: HashSet<Row>,
    /// Those among them that a stored row has won over.
    outdated: HashSet<Row>,
    has_unfillable: bool,
    now_millis: i64,
}

/// A stored row, and the change that the batch has for its key.
struct Upsert<'s, 'a> {
    stored: &'s Match<'a>,
    change: &'s Change,
    effect: Effect,
    /// It is true if the change is a delete, or belongs in another partition.
    leaves_file: bool,
}

pub(super) async fn plan<'a>(
    job: &'a Job<'a>,
    table: &'a Table,
    mut scopes: Vec<Scope<'a>>,
    filter: &DeleteFilter<'a>,
) -> Attempt<Plan<'a>> {
    let deleted = compute(|| scopes.iter_mut().flat_map(|scope| scope.apply(filter)).collect());
    let mut planner = Planner {
        job,
        table,
        plan: Plan { deleted: [(job.ownership.group.as_deref(), deleted)].into(), ..Plan::default() },
        placement: Placement::new(job, table),
        settled: HashSet::default(),
        outdated: HashSet::default(),
        has_unfillable: false,
        now_millis: filter.now_millis,
    };
    for scope in &scopes {
        for file in &scope.files {
            planner.edit_file(file.stored, upserts_in(scope, file)).await?;
        }
    }
    compute(|| scopes.iter().try_for_each(|scope| planner.insert_new_keys(scope)))?;

    if planner.has_unfillable {
        return Err(Conflict::BadRecordsFound("updates that lack a value which the table does not have either").into());
    }
    let applied = scopes.iter().map(|scope| scope.changes.len()).sum::<usize>() - planner.outdated.len();
    Ok(Plan { files: planner.placement.into_files(), applied, ..planner.plan })
}

fn upserts_in<'s, 'a>(scope: &'s Scope<'a>, file: &'s SearchedFile<'a>) -> Vec<Upsert<'s, 'a>> {
    let route = scope.routes.iter().find(|route| route.partition == file.stored.partition);
    let stays = |row| route.is_some_and(|route| scope.routes.len() == 1 || route.rows.binary_search(&row).is_ok());
    let mut upserts = Vec::new();
    for stored in &file.matches {
        // A key has no change left if all of its records have lost to a delete.
        let Some(change) = scope.changes.get(stored.key) else { continue };
        let effect = change.net.effect_on(&stored.ordering);
        upserts.push(Upsert { stored, change, effect, leaves_file: change.is_delete() || !stays(change.row) });
    }
    upserts
}

impl<'a> Planner<'a> {
    async fn edit_file(&mut self, file: StoredFile<'a>, upserts: Vec<Upsert<'_, 'a>>) -> Result<()> {
        let leaving: Vec<usize> = upserts.iter().filter(|it| it.leaves_file).map(|it| it.stored.position).collect();
        let unshared = unshared_rows(self.job, file, &leaving).await?;
        self.remember_taken_values(file, &upserts).await?;

        let mut edits = Vec::new();
        let mut moving = Vec::new();
        for upsert in &upserts {
            let position = upsert.stored.position;
            let is_shared = self.job.ownership.group.is_some() && !unshared.contains(&position);
            if let Some(edit) = self.edit_row(upsert, is_shared, &mut moving) {
                edits.push(RowEdit { position, edit });
            }
        }
        if !moving.is_empty() {
            self.plan.moves.add(self.job, file, &moving).await?;
        }
        if !edits.is_empty() {
            self.placement.rewrite_of(file).edits = edits;
        }
        Ok(())
    }

    /// Decides what happens to one stored row. A row `is_shared` if this is a column group's writer and the row has
    /// other writers' values. This writer then never removes or moves it.
    fn edit_row(&mut self, upsert: &Upsert<'_, 'a>, is_shared: bool, moving: &mut Vec<MovingRow>) -> Option<Edit> {
        let row = upsert.change.row;
        let edit = match upsert.effect {
            Effect::Outdated => {
                self.outdated.insert(row);
                None
            }
            Effect::Delete if is_shared => Some(Edit::Blank(row)),
            Effect::Delete => Some(Edit::Remove),
            Effect::Update | Effect::Recreate if is_shared => Some(Edit::Update(row)),
            Effect::Update | Effect::Recreate if upsert.leaves_file => {
                // The record is not settled, so it gets a new row in its own partition.
                self.move_row(upsert, moving);
                return Some(Edit::Remove);
            }
            Effect::Update => Some(Edit::Update(row)),
            Effect::Recreate => Some(Edit::Recreate(row)),
        };
        match edit {
            Some(Edit::Update(_)) => self.find_missing_values(upsert.change, Some(&upsert.stored.ordering)),
            Some(Edit::Recreate(_)) => self.find_missing_values(upsert.change, None),
            _ => {}
        }
        self.settled.insert(row);
        edit
    }

    /// A row that moves takes with it the values that its record does not bring, unless it was deleted on the way.
    fn move_row(&mut self, &Upsert { stored, change, effect, .. }: &Upsert<'_, 'a>, moving: &mut Vec<MovingRow>) {
        if effect == Effect::Recreate {
            return self.find_missing_values(change, None);
        }
        self.find_missing_values(change, Some(&stored.ordering));
        if change.missing.is_some() || !self.job.definition.column_groups.is_empty() {
            moving.push(MovingRow { position: stored.position, record: change.row });
        }
    }

    /// Remembers the values that column groups lose with the rows that are deleted.
    async fn remember_taken_values(&mut self, file: StoredFile<'a>, upserts: &[Upsert<'_, 'a>]) -> Result<()> {
        if !self.job.deletes_for_groups() || !self.table.ledger().remembers_deletes() {
            return Ok(());
        }
        let is_deleted = |upsert: &&Upsert| matches!(upsert.effect, Effect::Delete | Effect::Recreate);
        let deleted: Vec<&Match> = upserts.iter().filter(is_deleted).map(|upsert| upsert.stored).collect();
        let partition = self.job.listed_partition(file.partition);
        for TakenValue { group, key, ordering } in taken_values(self.job, file, &deleted).await? {
            let deletion = Deletion::removal(ordering, None);
            let deleted = DeletedKey { partition, key, deletion, written_millis: self.now_millis };
            self.plan.deleted.entry(Some(group)).or_default().push(deleted);
        }
        Ok(())
    }

    /// `stored` is the ordering value of the row that the values may be taken from.
    fn find_missing_values(&mut self, change: &Change, stored: Option<&OrderingValue>) {
        let Some(missing) = &change.missing else { return };
        if self.plan.fills.contains_key(&change.row) {
            return;
        }
        match missing.resolve(stored) {
            Ok(fills) => {
                self.plan.fills.insert(change.row, fills);
            }
            Err(UnfillableColumn(column)) => {
                self.has_unfillable = true;
                for &row in missing.replaced.iter().chain([&change.row]) {
                    self.report_unfillable(row, column);
                }
            }
        }
    }

    fn report_unfillable(&self, row: Row, column: usize) {
        let Job { rows, definition, unfillable, .. } = self.job;
        if rows.missing_columns(row).is_some() {
            let origin = rows.origin(row);
            let partition = &rows.source_partitions()[origin.partition()];
            unfillable.add(partition, origin.sequence_number().offset, &definition.schema.fields()[column].name);
        }
    }

    fn insert_new_keys(&mut self, scope: &Scope<'a>) -> Result<()> {
        let is_new = |change: &&Change| !change.is_delete() && !self.settled.contains(&change.row);
        let new: Vec<&Change> = scope.changes.values().filter(is_new).collect();
        for change in &new {
            self.find_missing_values(change, None);
        }
        let new: HashSet<Row> = new.iter().map(|change| change.row).collect();
        for route in &scope.routes {
            let rows: Vec<Row> = route.rows.iter().filter(|row| new.contains(row)).copied().collect();
            if rows.is_empty() {
                continue;
            }
            if route.bucket.is_none() {
                self.placement.spread(route.partition, &rows)?;
            } else if let Some(file_of_bucket) = scope.files.first() {
                self.placement.rewrite_of(file_of_bucket.stored).inserts = rows;
            } else {
                self.placement.start_group(route.partition, route.bucket, rows);
            }
        }
        Ok(())
    }
}
