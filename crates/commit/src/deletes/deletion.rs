//! What is remembered of one key's deletes, and which later records lose to it.

use tributary_hudi::ordering::OrderingValue;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deletion {
    /// The highest ordering value that a delete brought.
    pub ordered: Option<OrderingValue>,
    pub removal: Option<Box<Removal>>,
}

/// A delete that brought no ordering value, such as a tombstone, and that removed a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Removal {
    /// That of the row. Of several removed rows, the highest.
    pub ordering: OrderingValue,
    /// Names the source partition of the delete. Of several deletes, that of the last.
    pub source: String,
    /// -1 if the source has none.
    pub leader_epoch: i32,
    pub offset: i64,
}

impl Deletion {
    /// Takes in the deletes of the same key that were applied after these.
    pub fn absorb(&mut self, later: Self) {
        self.ordered = self.ordered.take().max(later.ordered);
        if let Some(mut removal) = later.removal {
            if let Some(earlier) = self.removal.take() {
                removal.ordering = removal.ordering.max(earlier.ordering);
            }
            self.removal = Some(removal);
        }
    }

    /// Whether an upsert loses. `follows` tells whether it comes after a removal in that removal's source partition.
    ///
    /// A tie with an ordered delete goes to the later write, as every tie does. A tie with a removal is lost, since
    /// such a record is most likely the removed row itself, sent again.
    pub fn outranks(&self, ordering: &OrderingValue, follows: impl FnOnce(&Removal) -> bool) -> bool {
        self.ordered.as_ref().is_some_and(|deleted| ordering < deleted)
            || self.removal.as_ref().is_some_and(|removal| *ordering <= removal.ordering && !follows(removal))
    }

    pub(super) fn values(&self) -> impl Iterator<Item = &OrderingValue> {
        self.ordered.iter().chain(self.removal.iter().map(|removal| &removal.ordering))
    }
}

#[cfg(test)]
mod tests {
    use OrderingValue::Integer;

    use super::*;

    fn removal(ordering: i64, source: &str) -> Deletion {
        let removal = Removal { ordering: Integer(ordering), source: source.into(), leader_epoch: 0, offset: 0 };
        Deletion { ordered: None, removal: Some(removal.into()) }
    }

    #[test]
    fn an_ordered_delete_hides_only_lower_values_whatever_their_source() {
        let mut deletion = Deletion { ordered: Some(Integer(50)), removal: None };
        deletion.absorb(Deletion { ordered: Some(Integer(20)), removal: None });
        assert_eq!([49, 50].map(|value| deletion.outranks(&Integer(value), |_| true)), [true, false]);
    }

    #[test]
    fn removals_keep_the_highest_value_and_excuse_the_last_source() {
        let mut deletion = removal(10, "east");
        deletion.absorb(removal(3, "west"));
        let loses = |value, source: &str| deletion.outranks(&Integer(value), |removal| removal.source == source);
        assert_eq!([loses(10, "east"), loses(11, "east"), loses(1, "west")], [true, false, false]);
    }
}
