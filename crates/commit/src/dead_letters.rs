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
    /// By name, the folder that each of those is staged in. The writer's spec may name another by now.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub locations: BTreeMap<String, String>,
    /// By shard, how many of its last 1,000 records were bad.
    pub recent: BTreeMap<u32, u32>,
}

/// What one commit changes in them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SetAside {
    pub count: u64,
    pub staged: Vec<String>,
    /// Where they are staged, if the table can record that.
    pub location: Option<String>,
    pub shard: u32,
    pub recent: u32,
}

impl SetAside {
    pub(crate) fn apply(&self, earlier: Option<DeadLetters>, completed: InstantTime) -> Option<DeadLetters> {
        let (staged, locations, recent) = Default::default();
        let first = || DeadLetters { count: 0, last: completed, staged, locations, recent };
        let mut all = earlier.or_else(|| (self.count > 0).then(first))?;
        if self.count > 0 {
            (all.count, all.last) = (all.count + self.count, completed);
        }
        all.staged.extend(self.staged.iter().cloned());
        if let Some(location) = &self.location {
            all.locations.extend(self.staged.iter().map(|name| (name.clone(), location.clone())));
        }
        all.recent.insert(self.shard, self.recent);
        all.recent.retain(|_, count| *count > 0);
        Some(all)
    }
}
