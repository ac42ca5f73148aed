//! Which cached objects belong to which table, so that a reconcile costs the same in a fleet of any size.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::desired::Kind;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Member {
    Writer,
    Pod,
    Owned(Kind),
}

/// By kind, namespace and table.
type Names = HashMap<(Member, String, String), BTreeSet<String>>;

#[derive(Default)]
pub struct Index(Mutex<Names>);

impl Index {
    pub fn names(&self, member: Member, namespace: &str, table: &str) -> BTreeSet<String> {
        self.lock().get(&(member, namespace.into(), table.into())).cloned().unwrap_or_default()
    }

    pub fn set(&self, member: Member, (namespace, table): (&str, &str), name: String, exists: bool) {
        let (mut all, key) = (self.lock(), (member, namespace.to_owned(), table.to_owned()));
        let mut names = all.remove(&key).unwrap_or_default();
        _ = if exists { names.insert(name) } else { names.remove(&name) };
        all.extend((!names.is_empty()).then_some((key, names)));
    }

    /// Takes a whole listing, as each object's namespace, table and name.
    pub fn replace(&self, member: Member, listed: impl Iterator<Item = (String, String, String)>) {
        let mut all = self.lock();
        all.retain(|(of, ..), _| *of != member);
        for (namespace, table, name) in listed {
            all.entry((member, namespace, table)).or_default().insert(name);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Names> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
