//! Takes out of a batch the records that lose to a delete, so that the rows are the same wherever a batch ends and
//! however often it is read.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use tributary_base::{Result, compute, sabotaged};
use tributary_hudi::ordering::OrderingValue;
use tributary_table::{DeletedKey, Deletion, Table};

use super::super::Job;
use super::super::changes::Reducer;
use super::recall::{Recalled, recall};
use super::sources::Sources;
use crate::batch::Row;

pub(in crate::write) struct Screen<'a> {
    job: &'a Job<'a>,
    pub(in crate::write) reducer: &'a Reducer<'a>,
    sources: Sources<'a>,
    /// `None` where deletes are not remembered.
    recalled: Option<Recalled>,
    /// The lowest ordering value among the records that are judged by theirs.
    pub(in crate::write) lowest: Option<OrderingValue>,
    pub(in crate::write) now_millis: i64,
}

pub(in crate::write) struct Screened<'a, 'r> {
    /// Borrowed if all are kept.
    pub(in crate::write) kept: Cow<'r, [Row]>,
    /// The deletes to remember.
    pub(in crate::write) deleted: Vec<DeletedKey<&'a str>>,
}

pub(in crate::write) struct StoredRow {
    /// By this writer's ordering fields.
    pub(in crate::write) ordering: OrderingValue,
    /// Whether a writer without a column group has filled it. If the table has no ordering fields, that is assumed.
    pub(in crate::write) is_main_filled: bool,
}

/// A key whose records must be followed one at a time, since it has a remembered delete or one without a value.
struct Followed {
    deletion: Deletion,
    /// The ordering value of the key's row, while it has one.
    row: Option<OrderingValue>,
}

impl Followed {
    /// What a column group lost with a deleted row keeps only that row from coming back. Once the row is written anew,
    /// a replay may fill it: the group's record may have been meant for that version, and only come too early.
    fn new(remembered: Option<&Deletion>, stored: Option<StoredRow>) -> Self {
        let mut deletion = remembered.cloned().unwrap_or_default();
        if stored.as_ref().is_some_and(|stored| stored.is_main_filled) {
            deletion.forget_taken_values();
        }
        Self { deletion, row: stored.map(|stored| stored.ordering).filter(|value| *value != OrderingValue::Null) }
    }
}

/// What becomes of one record.
struct Verdict {
    is_kept: bool,
    to_remember: Option<Deletion>,
}

impl<'a> Screen<'a> {
    pub(in crate::write) async fn new(job: &'a Job<'a>, table: &Table, reducer: &'a Reducer<'a>) -> Result<Self> {
        let now_millis = table.host().clock.now_millis();
        let sources = Sources::new(job, &table.ledger().deletes.last_removals);
        let mut screen = Self { job, reducer, sources, recalled: None, lowest: None, now_millis };
        if table.ledger().remembers_deletes() && !job.ownership.ordering_fields.is_empty() {
            let rows = job.batch.areas().flat_map(|(_, _, rows)| rows).filter(|&&row| reducer.is_judged_by_value(row));
            screen.lowest = compute(|| rows.map(|&row| reducer.ordering(row)).min());
            screen.recalled = Some(recall(job, table, reducer, &screen.sources, screen.lowest.as_ref()).await?);
        }
        Ok(screen)
    }

    /// `rows` are in the order they arrived, and their keys are unique within `partition`. `stored` gives a key's
    /// stored row, and matters only on copy-on-write.
    pub(in crate::write) fn apply<'r>(
        &self,
        partition: &'a str,
        rows: &'r [Row],
        stored: impl Fn(&str) -> Option<StoredRow>,
    ) -> Screened<'a, 'r> {
        let mut screened = Screened { kept: Cow::Borrowed(rows), deleted: Vec::new() };
        let Some(recalled) = &self.recalled else { return screened };
        let (batch, partition) = (self.job.batch, self.job.scope_of_keys(partition));
        let recalled = recalled.get(partition);
        let unordered = rows.iter().filter(|&&row| self.reducer.is_unordered_delete(row));
        let unordered: HashSet<&str> = unordered.map(|&row| batch.key(row)).collect();
        let follows_any = recalled.is_some() || !unordered.is_empty();

        let (mut followed, mut lost) = (HashMap::default(), HashSet::default());
        for &row in rows.iter().filter(|&&row| follows_any || batch.is_delete(row)) {
            let key = batch.key(row);
            let remembered = recalled.and_then(|keys| keys.get(key));
            let Verdict { is_kept, to_remember } = if remembered.is_some() || unordered.contains(key) {
                let start = || Followed::new(remembered, stored(key));
                self.follow(row, followed.entry(key).or_insert_with(start))
            } else {
                let to_remember = batch.is_delete(row).then(|| self.ordered_deletion(row));
                Verdict { is_kept: true, to_remember }
            };
            let listed = |deletion| DeletedKey { partition, key, deletion, written_millis: self.now_millis };
            screened.deleted.extend(to_remember.map(listed));
            if !is_kept {
                lost.insert(row);
            }
        }
        if !lost.is_empty() {
            screened.kept = rows.iter().copied().filter(|row| !lost.contains(row)).collect();
        }
        screened
    }

    fn follow(&self, row: Row, state: &mut Followed) -> Verdict {
        let verdict = if self.reducer.is_unordered_delete(row) {
            self.unordered_delete(row, state)
        } else if self.job.batch.is_delete(row) {
            self.ordered_delete(row, state)
        } else {
            Verdict { is_kept: self.admits(row, state), to_remember: None }
        };
        if let Some(deletion) = &verdict.to_remember {
            state.deletion.absorb(deletion.clone());
        }
        verdict
    }

    /// It acts only the first time that it is read. So it is remembered even if it finds no row.
    fn unordered_delete(&self, row: Row, state: &mut Followed) -> Verdict {
        let origin = self.sources.origin(row);
        let is_repeated = state.deletion.has_passed(&origin);
        let is_repeated = is_repeated && !sabotaged!(RepeatsTombstones);
        if is_repeated {
            return Verdict { is_kept: false, to_remember: None };
        }
        let removed = state.row.take().unwrap_or(OrderingValue::Null);
        Verdict { is_kept: true, to_remember: Some(Deletion::removal(removed, Some(origin))) }
    }

    /// It is remembered even where it loses to the row, since that row may itself be removed later.
    fn ordered_delete(&self, row: Row, state: &mut Followed) -> Verdict {
        let ordering = self.reducer.ordering(row);
        let is_outdated = self.job.deletes_for_groups()
            && match state.row {
                Some(_) => state.deletion.has_passed_in_tie(&ordering, &self.sources.origin(row)),
                None => state.deletion.covers(&ordering),
            };
        state.row.take_if(|stored| !is_outdated && ordering.supersedes(stored));
        Verdict { is_kept: !is_outdated, to_remember: Some(self.ordered_deletion(row)) }
    }

    /// A replay of records that tie ends with the same row. But it would delete that row on the way, and with it the
    /// values of column groups. So where there are any, the delete's place is remembered too.
    fn ordered_deletion(&self, row: Row) -> Deletion {
        let origin = self.job.deletes_for_groups().then(|| self.sources.origin(row));
        let origin = origin.filter(|_| !sabotaged!(RepeatsTies));
        Deletion { ordered_at: Vec::from_iter(origin), ..Deletion::ordered(self.reducer.ordering(row)) }
    }

    /// Whether an upsert gets past its key's deletes.
    fn admits(&self, row: Row, state: &mut Followed) -> bool {
        let ordering = self.reducer.ordering(row);
        let is_admitted = !state.deletion.outranks(&ordering, &self.sources.origin(row));
        if is_admitted && state.row.as_ref().is_none_or(|stored| ordering.supersedes(stored)) {
            state.row = Some(ordering);
        }
        is_admitted
    }
}
