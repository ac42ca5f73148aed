//! Which cached objects belong to which table or set, so that a reconcile costs the same in a fleet of any size.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use kube::ResourceExt;

use crate::desired::Kind;
use crate::labels::{self, label};

/// The kinds of object that belong to a table or a set.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Member {
    /// The table itself.
    Table,
    /// The set itself.
    Set,
    Writer,
    Pod,
    Owned(Kind),
}

/// The table or the set that an object belongs to, by its name. A writer's objects belong to its table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Family {
    Table(String),
    Set(String),
}

impl Family {
    /// Reads it from the labels of an object that the operator has made.
    pub fn of(object: &impl ResourceExt) -> Option<Self> {
        let named = |name| label(object, name).map(str::to_owned);
        named(labels::TABLE).map(Self::Table).or_else(|| named(labels::SET).map(Self::Set))
    }
}

/// The objects of one kind that belong to one table or set.
#[derive(PartialEq, Eq, Hash)]
pub struct Group {
    pub member: Member,
    pub namespace: String,
    pub family: Family,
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
