//! The rule that decides which of a key's records wins.
//!
//! Writers apply it within a batch and against stored rows, and readers and compactions apply it to logs and base
//! files. They must all agree, or the rows would depend on where a batch ends and on when a compaction runs.
//!
//! - The higher ordering value wins, whether it is a row's or a delete's.
//! - Of equal values, the later record wins.
//! - A delete without an ordering value wins over all that came before it, and loses to all that comes after it.

use std::mem::replace;

use crate::ordering::OrderingValue;

/// A row or a delete of some key, with all that decides whether it wins.
#[derive(Clone, Debug)]
pub struct Version {
    ordering: OrderingValue,
    is_delete: bool,
    /// It is, or follows, a delete without an ordering value, so the stored row is gone whatever that row's value is.
    clears_stored: bool,
}

impl Version {
    /// A delete that has no ordering value, such as a tombstone.
    pub const UNORDERED_DELETE: Self = Self { ordering: OrderingValue::Null, is_delete: true, clears_stored: true };

    /// Returns a row or a delete that is judged by its ordering value.
    #[inline]
    pub fn new(ordering: OrderingValue, is_delete: bool) -> Self {
        Self { ordering, is_delete, clears_stored: false }
    }

    /// Returns the ordering value, which is null for a delete that has none.
    #[inline]
    pub fn ordering(&self) -> &OrderingValue {
        &self.ordering
    }

    /// Tells whether it deletes its key.
    #[inline]
    pub fn is_delete(&self) -> bool {
        self.is_delete
    }

    /// Tells whether it wins over an earlier record, or a stored row, that has this ordering value.
    #[inline]
    pub fn wins_over(&self, earlier: &OrderingValue) -> bool {
        self.clears_stored || self.ordering.supersedes(earlier)
    }

    /// Gives way to a later version that wins over it, and returns what it was.
    #[inline]
    pub fn give_way_to(&mut self, later: Self) -> Self {
        let clears_stored = self.clears_stored || later.clears_stored;
        replace(self, Self { clears_stored, ..later })
    }
}

/// The sum of a key's records in one batch. Beside the winner, it knows whether a delete came before the winner, which
/// matters where a row has columns that the winner does not bring.
#[derive(Clone, Debug)]
pub struct NetChange {
    winner: Version,
    /// The ordering value of the last delete that has given way. Few keys have one, so it is boxed.
    earlier_delete: Option<Box<OrderingValue>>,
}

/// What a key's records do to its stored row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// The stored row wins, and stays as it is.
    Outdated,
    /// The stored row is deleted.
    Delete,
    /// The winner's values replace the stored ones. The columns that it does not bring stay.
    Update,
    /// The stored row is deleted and the key is written anew, so nothing of the stored row stays.
    Recreate,
}

impl NetChange {
    /// Starts with the key's first record.
    #[inline]
    pub fn new(first: Version) -> Self {
        Self { winner: first, earlier_delete: None }
    }

    /// Returns the version that wins so far.
    #[inline]
    pub fn winner(&self) -> &Version {
        &self.winner
    }

    /// Returns the winner's ordering value.
    #[inline]
    pub fn into_ordering(self) -> OrderingValue {
        self.winner.ordering
    }

    /// Takes a later version that wins over the winner so far.
    #[inline]
    pub fn give_way_to(&mut self, later: Version) {
        let earlier = self.winner.give_way_to(later);
        if earlier.is_delete {
            self.earlier_delete = Some(Box::new(earlier.ordering));
        }
    }

    /// Returns what happens to a stored row that has this ordering value.
    #[inline]
    pub fn effect_on(&self, stored: &OrderingValue) -> Effect {
        if !self.winner.wins_over(stored) {
            Effect::Outdated
        } else if self.winner.is_delete {
            Effect::Delete
        } else if self.winner.clears_stored || self.earlier_delete.as_ref().is_some_and(|it| it.supersedes(stored)) {
            Effect::Recreate
        } else {
            Effect::Update
        }
    }
}

#[cfg(test)]
mod tests {
    use OrderingValue::{Integer, Null};

    use super::*;

    const TOMBSTONE: Version = Version::UNORDERED_DELETE;

    fn row(ordering: i64) -> Version {
        Version::new(Integer(ordering), false)
    }

    fn delete(ordering: i64) -> Version {
        Version::new(Integer(ordering), true)
    }

    /// Returns what the records do to a stored row whose ordering value is 5.
    fn effect_of(records: &[Version]) -> Effect {
        let mut change = NetChange::new(records[0].clone());
        for record in &records[1..] {
            if record.wins_over(change.winner().ordering()) {
                change.give_way_to(record.clone());
            }
        }
        change.effect_on(&Integer(5))
    }

    #[test]
    fn the_higher_value_wins_in_any_order() {
        assert_eq!(effect_of(&[row(4)]), Effect::Outdated);
        assert_eq!(effect_of(&[delete(4)]), Effect::Outdated);
        assert_eq!(effect_of(&[row(7), delete(6)]), Effect::Update);
        assert_eq!(effect_of(&[delete(7), row(6)]), Effect::Delete);
        assert_eq!(effect_of(&[row(6), delete(7)]), Effect::Delete);
    }

    #[test]
    fn the_later_of_equal_values_wins() {
        assert_eq!(effect_of(&[row(5)]), Effect::Update);
        assert_eq!(effect_of(&[row(5), delete(5)]), Effect::Delete);
        assert_eq!(effect_of(&[delete(5), row(5)]), Effect::Recreate);
        assert!(Version::new(Null, false).wins_over(&Null));
    }

    #[test]
    fn a_delete_without_a_value_wins_over_all_before_it_and_loses_to_all_after_it() {
        assert_eq!(effect_of(&[TOMBSTONE]), Effect::Delete);
        assert_eq!(effect_of(&[row(9), TOMBSTONE]), Effect::Delete);
        assert_eq!(effect_of(&[row(9), TOMBSTONE, row(1)]), Effect::Recreate);
        assert_eq!(effect_of(&[TOMBSTONE, row(1), row(2)]), Effect::Recreate);
        assert_eq!(effect_of(&[TOMBSTONE, row(2), delete(1)]), Effect::Recreate);
    }

    #[test]
    fn an_earlier_delete_takes_the_stored_row_only_if_it_wins_over_that_row() {
        assert_eq!(effect_of(&[delete(4), row(6)]), Effect::Update);
        assert_eq!(effect_of(&[delete(6), row(7), row(8)]), Effect::Recreate);
        assert_eq!(effect_of(&[delete(3), row(4)]), Effect::Outdated);
    }
}
