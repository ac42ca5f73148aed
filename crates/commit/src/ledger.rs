//! The ledger: one small object that decides every change to the timeline. Replacing it is the commit point.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tributary_hudi::timeline::{Action, InstantTime};

use crate::publication::Publication;
use crate::{Checkpoints, Claims, Definition, Deletes, Features, Maintenance, Outside, Reason, Result};

pub const LEDGER_PATH: &str = ".hoodie/.aux/tributary/ledger.json";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Ledger {
    pub format_version: u32,
    #[serde(default, skip_serializing_if = "Features::is_empty")]
    pub features: Features,
    /// Random. Sequence numbers compare only under one id.
    pub table_id: String,
    /// The `namespace/name` of the table's resource.
    pub owner: String,
    pub definition: Definition,
    /// One more with each step.
    pub sequence: u64,
    /// The last start or completion time handed out.
    pub last_time: InstantTime,
    pub pending: BTreeMap<InstantTime, Pending>,
    /// Instants that can never commit, until their files are swept for the last time, before archival.
    pub aborted: BTreeMap<InstantTime, Aborted>,
    pub checkpoints: Checkpoints,
    #[serde(default, skip_serializing_if = "Deletes::is_empty")]
    pub deletes: Deletes,
    /// By writer id.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub refusals: BTreeMap<String, Refusal>,
    /// The commit that completed last.
    pub last_commit: CommitSummary,
    /// The commit that began last. Hudi's readers take the schema from it.
    pub newest_commit: CommitSummary,
    pub maintenance: Maintenance,
    pub outside: Outside,
    /// The files of the latest decided change. They may not be on the timeline yet.
    pub publications: Vec<Publication>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Pending {
    pub action: Action,
    pub author: Author,
    /// Lets the author recognise its own step when the reply is lost.
    pub token: String,
    pub claims: Claims,
    /// False for a whole run in one commit, which takes as long as it takes.
    pub has_deadline: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Author {
    /// `None` for the keeper.
    pub writer_id: Option<String>,
    pub shard: u32,
    pub pod: String,
    /// Random for each start of a worker or keeper.
    pub incarnation: String,
}

/// A start or a reset to a place that the source had not reached. It stays refused, since it would otherwise take effect
/// by itself some day, and skip all that arrived until then.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Refusal {
    /// A digest of what the spec asked for.
    pub asked: String,
    pub why: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Aborted {
    pub action: Action,
    pub at: InstantTime,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CommitSummary {
    pub instant: InstantTime,
    pub completed: InstantTime,
    /// Of the definition that it carries.
    pub revision: u64,
}

impl Ledger {
    /// Never the same twice, and never backwards, whatever the clocks say.
    pub(crate) fn hand_out_time(&mut self, now_millis: i64) -> InstantTime {
        self.last_time = self.definition.config.timeline_zone().instant_at(now_millis).max(self.last_time.next());
        self.last_time
    }

    /// In milliseconds since the epoch.
    pub fn moment_of(&self, time: InstantTime) -> i64 {
        self.definition.config.timeline_zone().moment_of(time).timestamp_millis()
    }

    /// How long ago the timeline's clock showed `time`. A change of that clock makes it shorter, never longer.
    pub fn age_of(&self, time: InstantTime, now_millis: i64) -> Duration {
        let shown = self.definition.config.timeline_zone().instant_at(now_millis).to_millis() - time.to_millis();
        Duration::from_millis(shown.min(now_millis - self.moment_of(time)).try_into().unwrap_or(0))
    }

    /// Lists the pending writes that `is_doomed` picks as aborted at the time `at`. Returns whether there were any.
    pub(crate) fn abort_pending(&mut self, at: InstantTime, is_doomed: impl Fn(InstantTime, &Pending) -> bool) -> bool {
        let doomed: Vec<_> = self.pending.extract_if(.., |time, pending| is_doomed(*time, pending)).collect();
        self.aborted.extend(doomed.iter().map(|(time, pending)| (*time, Aborted { action: pending.action, at })));
        !doomed.is_empty()
    }

    /// Whether writes have begun since `earlier`, and nothing else has happened.
    pub(crate) fn only_adds_writes_to(&self, earlier: &Self) -> bool {
        let mut without = self.clone();
        without.pending.retain(|time, _| *time <= earlier.last_time);
        let begun = (self.pending.len() - without.pending.len()) as u64;
        (without.sequence, without.last_time) = (earlier.sequence, earlier.last_time);
        without.publications.clone_from(&earlier.publications);
        begun > 0 && self.sequence == earlier.sequence + begun && self.publications.is_empty() && without == *earlier
    }

    /// The earlier write that the one at `time` must wait for before it may use its claims.
    pub(crate) fn claim_holder(&self, time: InstantTime) -> Option<&Pending> {
        let claims = &self.pending.get(&time)?.claims;
        self.pending.range(..time).map(|(_, earlier)| earlier).find(|earlier| earlier.claims.overlap(claims))
    }

    /// The earlier write that must end before the one at `time` may commit.
    pub(crate) fn must_follow(&self, time: InstantTime) -> Option<&Pending> {
        // Clustering adds no rows, so no incremental reader can miss any by its order.
        let is_write = |pending: &&Pending| pending.action != Action::Clustering;
        self.pending.get(&time).filter(is_write).filter(|_| self.definition.config.version.completes_in_order())?;
        self.pending.range(..time).map(|(_, earlier)| earlier).find(is_write)
    }

    /// Whether the write at `time` has an earlier one to wait for.
    pub fn is_queued(&self, time: InstantTime) -> bool {
        self.claim_holder(time).or(self.must_follow(time)).is_some()
    }

    pub(crate) fn require_pending(&self, time: InstantTime) -> Result<&Pending> {
        self.pending.get(&time).ok_or_else(|| Reason::Superseded.because(format_args!("{time} was rolled back")))
    }

    /// Nothing of ours that began before this time can still change on the timeline, but for a rollback.
    pub(crate) fn settled_before(&self) -> InstantTime {
        self.pending.keys().next().copied().unwrap_or(self.last_time)
    }
}

pub(crate) fn to_json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(|error| Reason::Internal.because(error))
}
