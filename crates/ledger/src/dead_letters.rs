//! What a checkpoint knows of the bad records that its writer has set aside.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tributary_hudi::timeline::InstantTime;

/// A writer's dead letters. A file of them is staged before its commit, and published after it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DeadLetters {
    /// How many records have been set aside in all.
    pub count: u64,
    /// When the last commit with dead letters completed.
    pub last: InstantTime,
    /// The files that are committed, and may not have been published yet.
    pub staged: BTreeSet<String>,
    /// The folder that each of those files is staged in. The writer's spec may name another by now.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub locations: BTreeMap<String, String>,
    /// For each shard, how many of its last 1,000 records were bad.
    pub recent: BTreeMap<u32, u32>,
}

/// The dead letters of one commit.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NewDeadLetters {
    /// How many records the commit sets aside.
    pub count: u64,
    /// The files that hold them.
    pub staged: Vec<String>,
    /// The folder that they are staged in, if the table can record that.
    pub location: Option<String>,
    /// The shard that read them.
    pub shard: u32,
    /// How many of that shard's last 1,000 records were bad.
    pub recent: u32,
}

impl DeadLetters {
    pub(crate) fn none_yet(now: InstantTime) -> Self {
        Self { count: 0, last: now, staged: BTreeSet::new(), locations: BTreeMap::new(), recent: BTreeMap::new() }
    }

    pub(crate) fn add(&mut self, new: &NewDeadLetters, completed: InstantTime) {
        if new.count > 0 {
            self.count += new.count;
            self.last = completed;
        }
        for name in &new.staged {
            self.staged.insert(name.clone());
            if let Some(location) = &new.location {
                self.locations.insert(name.clone(), location.clone());
            }
        }
        self.recent.insert(new.shard, new.recent);
        self.recent.retain(|_, count| *count > 0);
    }
}
