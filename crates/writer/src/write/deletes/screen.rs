//! Takes out of a batch the upserts that lose to a delete, so that the rows are the same wherever a batch ends.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use tributary_commit::{DeletedKey, Deletion, Removal, Result, Table};
use tributary_hudi::compute;
use tributary_hudi::ordering::OrderingValue;

use super::super::Job;
use super::super::changes::Reducer;
use super::recall::{Recalled, recall};
use crate::batch::Row;

pub(in crate::write) struct Screen<'a> {
    job: &'a Job<'a>,
    pub(in crate::write) reducer: &'a Reducer<'a>,
    /// `None` where deletes are not remembered.
    recalled: Option<Recalled>,
    pub(in crate::write) lowest_upsert: Option<OrderingValue>,
    now_millis: i64,
}

pub(in crate::write) struct Screened<'a, 'r> {
    /// Borrowed if all are kept.
    pub(in crate::write) kept: Cow<'r, [Row]>,
    /// The deletes to remember, in the order in which they arrived.
    pub(in crate::write) deleted: Vec<DeletedKey<&'a str>>,
}

/// A key whose records must be followed one at a time, since it has a remembered delete or one without a value.
struct Followed {
    deletion: Deletion,
    /// The ordering value of the key's row, while it has one.
    row: Option<OrderingValue>,
}

impl<'a> Screen<'a> {
    pub(in crate::write) async fn new(job: &'a Job<'a>, table: &Table, reducer: &'a Reducer<'a>) -> Result<Self> {
        let now_millis = table.host().clock.now_millis();
        let mut screen = Self { job, reducer, recalled: None, lowest_upsert: None, now_millis };
        if table.ledger().remembers_deletes() && !job.ownership.ordering_fields.is_empty() {
            screen.lowest_upsert = compute(|| reducer.lowest_upsert());
            screen.recalled = Some(match &screen.lowest_upsert {
                Some(lowest) => recall(job, table, reducer, lowest).await?,
                None => Recalled::default(),
            });
        }
        Ok(screen)
    }

    /// `rows` are in the order they arrived, and their keys are unique within `partition`. `stored` gives the ordering
    /// value of a key's stored row, and matters only for deletes without one.
    pub(in crate::write) fn apply<'r>(
        &self,
        partition: &'a str,
        rows: &'r [Row],
        stored: impl Fn(&str) -> Option<OrderingValue>,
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
            let start = || Followed { deletion: remembered.cloned().unwrap_or_default(), row: stored(key) };
            let state =
                (remembered.is_some() || unordered.contains(key)).then(|| followed.entry(key).or_insert_with(start));
            if batch.is_delete(row) {
                let deletion = self.delete(row, state);
                let listed = |deletion| DeletedKey { partition, key, deletion, written_millis: self.now_millis };
                screened.deleted.extend(deletion.map(listed));
            } else if state.is_some_and(|state| !self.admit(row, state)) {
                lost.insert(row);
            }
        }
        if !lost.is_empty() {
            screened.kept = rows.iter().copied().filter(|row| !lost.contains(row)).collect();
        }
        screened
    }

    /// What is to be remembered of a delete. One with an ordering value counts even where it loses to the row, since
    /// that row may itself be removed later. One without counts only if it removes a row.
    fn delete(&self, row: Row, state: Option<&mut Followed>) -> Option<Deletion> {
        if self.reducer.is_unordered_delete(row) {
            let state = state?;
            let (ordering, (source, offset)) = (state.row.take()?, self.job.origin_of(row));
            let removal = Removal { ordering, source, leader_epoch: self.job.batch.leader_epoch(row), offset };
            let deletion = Deletion { ordered: None, removal: Some(removal.into()) };
            state.deletion.absorb(deletion.clone());
            return Some(deletion);
        }
        let ordering = self.reducer.ordering(row);
        if let Some(state) = state {
            state.row.take_if(|stored| ordering.supersedes(stored));
            state.deletion.absorb(Deletion { ordered: Some(ordering.clone()), removal: None });
        }
        Some(Deletion { ordered: Some(ordering), removal: None })
    }

    /// Whether an upsert gets past its key's deletes.
    fn admit(&self, row: Row, state: &mut Followed) -> bool {
        let ordering = self.reducer.ordering(row);
        let follows = |removal: &Removal| {
            let (source, offset) = self.job.origin_of(row);
            // After a truncation, a later leader gives lower offsets to later records.
            source == removal.source
                && (self.job.batch.leader_epoch(row), offset) > (removal.leader_epoch, removal.offset)
        };
        let is_admitted = !state.deletion.outranks(&ordering, follows);
        if is_admitted && state.row.as_ref().is_none_or(|stored| ordering.supersedes(stored)) {
            state.row = Some(ordering);
        }
        is_admitted
    }
}

impl Job<'_> {
    /// The partition under which a key is listed: none, if keys are unique in the whole table.
    pub(super) fn scope_of_keys<'p>(&self, partition: &'p str) -> &'p str {
        if self.definition.config.has_global_index() { "" } else { partition }
    }

    /// The name of a row's source partition, which is the same for every writer that reads it, and the row's offset.
    fn origin_of(&self, row: Row) -> (String, i64) {
        let (at, offset) = self.batch.origin(row);
        let topic_id = self.source.topics.get(&at.topic).map_or("", |topic| &topic.id);
        (format!("{}/{topic_id}/{at}", self.source.cluster_id), offset)
    }
}
