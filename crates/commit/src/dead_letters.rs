//! What a checkpoint knows of the records that its writer set aside.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tributary_hudi::timeline::InstantTime;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeadLetters {
    pub count: u64,
    /// When the latest commit with any completed.
    pub last: InstantTime,
    /// The files that are committed, and may not have been published yet.
    pub staged: BTreeSet<String>,
    /// By shard, how many of its last 1,000 records were bad.
    pub recent: BTreeMap<u32, u32>,
}

/// What one commit changes in them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SetAside {
    pub count: u64,
    pub staged: Vec<String>,
    /// Files of earlier commits that the writer has seen published.
    pub published: Vec<String>,
    pub shard: u32,
    pub recent: u32,
}

impl SetAside {
    pub(crate) fn apply(&self, earlier: Option<DeadLetters>, completed: InstantTime) -> Option<DeadLetters> {
        let first = || DeadLetters { count: 0, last: completed, staged: BTreeSet::new(), recent: BTreeMap::new() };
        let mut all = earlier.or_else(|| (self.count > 0).then(first))?;
        if self.count > 0 {
            (all.count, all.last) = (all.count + self.count, completed);
        }
        all.staged.retain(|name| !self.published.contains(name));
        all.staged.extend(self.staged.iter().cloned());
        all.recent.insert(self.shard, self.recent);
        all.recent.retain(|_, count| *count > 0);
        Some(all)
    }
}
