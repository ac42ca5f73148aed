//! Which cached objects belong to which table, so that a reconcile costs the same in a fleet of any size.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::desired::Kind;

/// The kinds of object that belong to a table.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Member {
    /// The table itself.
    Table,
    Writer,
    Pod,
    Owned(Kind),
}

/// The objects of one kind that belong to one table.
#[derive(PartialEq, Eq, Hash)]
pub struct Group {
    pub member: Member,
    pub namespace: String,
    pub table: String,
}

/// The names of the objects in each group.
#[derive(Default)]
pub struct Index(Mutex<HashMap<Group, BTreeSet<String>>>);

impl Index {
    pub fn names(&self, group: &Group) -> BTreeSet<String> {
        self.lock().get(group).cloned().unwrap_or_default()
    }

    pub fn insert(&self, group: Group, name: String) {
        self.lock().entry(group).or_default().insert(name);
    }

    pub fn remove(&self, group: &Group, name: &str) {
        let mut groups = self.lock();
        let Some(names) = groups.get_mut(group) else { return };
        names.remove(name);
        if names.is_empty() {
            groups.remove(group);
        }
    }

    /// Replaces all objects of one kind by those of a whole listing.
    pub fn replace(&self, member: Member, listed: impl Iterator<Item = (Group, String)>) {
        let mut groups = self.lock();
        groups.retain(|group, _| group.member != member);
        for (group, name) in listed {
            groups.entry(group).or_default().insert(name);
        }
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Group, BTreeSet<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
