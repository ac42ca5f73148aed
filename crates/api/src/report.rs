//! What flows up from a pod. Times are milliseconds since the Unix epoch.
//!
//! Unknown fields are ignored and reasons are strings, so that the operator and its pods may differ in release.

use serde::{Deserialize, Serialize};

use crate::{FilesCheckpoint, Position, RecordCounts, TableSettings, TableType};

/// The names of what a ledger holds beyond its first format. A process must know them all to write to the table.
pub type LedgerFeatures = std::collections::BTreeSet<String>;

/// With neither a problem nor a table, the keeper is starting.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct KeeperReport {
    /// Those that the pod's release knows.
    #[serde(default)]
    pub known_features: LedgerFeatures,
    pub problem: Option<ProblemReport>,
    /// What the keeper last read from storage.
    pub table: Option<TableReport>,
    /// Why table services are failing, one entry for each.
    #[serde(default)]
    pub failing_services: Vec<ProblemReport>,
    /// By name, the catalogs that have been tried, each with why its last sync failed.
    #[serde(default)]
    pub catalogs: std::collections::BTreeMap<String, Option<ProblemReport>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProblemReport {
    pub reason: String,
    pub message: String,
    /// Whether somebody must act.
    pub stalled: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TableReport {
    pub table_id: String,
    pub ledger_sequence: u64,
    #[serde(rename = "type")]
    pub table_type: TableType,
    pub table_version: u8,
    /// `None` from a release that does not report them.
    pub settings: Option<TableSettings>,
    pub ledger_version: u32,
    #[serde(default)]
    pub ledger_features: LedgerFeatures,
    pub last_commit: Option<CommitReport>,
    /// Oldest first.
    pub pending: Vec<PendingReport>,
    pub checkpoints: Vec<CheckpointReport>,
    #[serde(default)]
    pub maintenance: MaintenanceReport,
    #[serde(default)]
    pub is_adopted: bool,
    /// Whether the ledger shows the table as suspended, with no service under way.
    #[serde(default)]
    pub is_suspended: bool,
}

/// When each service last completed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MaintenanceReport {
    pub compaction_ms: Option<i64>,
    pub clustering_ms: Option<i64>,
    pub cleaning_ms: Option<i64>,
    pub archival_ms: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommitReport {
    pub instant: String,
    pub time_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PendingReport {
    pub instant: String,
    pub action: String,
    pub writer_id: Option<String>,
    pub pod: Option<String>,
    pub claims: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckpointReport {
    pub writer_id: String,
    pub batch: u64,
    pub instant: String,
    pub time_ms: i64,
    pub cluster_id: Option<String>,
    pub topics: Vec<TopicReport>,
    pub files: Option<FilesCheckpoint>,
    pub last_reset: Option<ResetReport>,
    /// The highest `reset.sequence` that has had its turn.
    #[serde(default)]
    pub epoch: u64,
    /// The `stopAt` that it has reached.
    pub stopped_at: Option<Position>,
    pub dead_letters: Option<DeadLetterReport>,
    pub records: Option<RecordCounts>,
    #[serde(default)]
    pub unknown_fields: std::collections::BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DeadLetterReport {
    pub count: u64,
    pub last_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TopicReport {
    pub name: String,
    pub id: Option<String>,
    /// The next offset to read, by partition.
    pub offsets: std::collections::BTreeMap<i32, i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResetReport {
    pub sequence: u64,
    pub time_ms: i64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkerReport {
    /// Those that the pod's release knows.
    #[serde(default)]
    pub known_features: LedgerFeatures,
    pub activity: Activity,
    pub problem: Option<ProblemReport>,
    pub blocked_by: Option<BlockerReport>,
    /// The partitions that this worker reads, and whose end it knows.
    pub partitions: Vec<PartitionReport>,
    /// Since when it has had records to commit, and has committed none.
    pub waiting_since_ms: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    #[default]
    Starting,
    Committing,
    Idle,
}

/// Whose claim or lock a worker waits for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BlockerReport {
    pub writer_id: Option<String>,
    pub pod: Option<String>,
    pub since_ms: i64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PartitionReport {
    pub topic: String,
    pub partition: i32,
    pub end_offset: i64,
    /// The timestamp of the oldest record that is not committed yet.
    pub oldest_uncommitted_ms: Option<i64>,
}

/// Offsets in the style of `orders,0:91822,1:100`, with `;` between topics. A summary too long for a column of
/// `kubectl get` ends with the number of partitions left out.
pub fn checkpoint_summary(topics: &[TopicReport]) -> String {
    const WIDTH: usize = 50;
    let total: usize = topics.iter().map(|topic| topic.offsets.len()).sum();
    let entries = topics.iter().flat_map(|topic| {
        topic.offsets.iter().enumerate().map(|(place, (partition, offset))| match place {
            0 => format!(";{},{partition}:{offset}", topic.name),
            _ => format!(",{partition}:{offset}"),
        })
    });
    let mut summary = String::new();
    for (shown, entry) in entries.enumerate() {
        if shown == 0 {
            summary.push_str(&entry[1..]);
        } else if summary.len() + entry.len() > WIDTH {
            return format!("{summary},+{} more", total - shown);
        } else {
            summary.push_str(&entry);
        }
    }
    summary
}

#[cfg(test)]
mod tests {
    use super::*;

    fn topic(name: &str, offsets: &[i64]) -> TopicReport {
        TopicReport { name: name.into(), id: None, offsets: (0..).zip(offsets.iter().copied()).collect() }
    }

    #[test]
    fn summaries_fit_a_column() {
        assert_eq!(checkpoint_summary(&[]), "");
        assert_eq!(checkpoint_summary(&[topic("pg.public.orders", &[91822, 100])]), "pg.public.orders,0:91822,1:100");
        assert_eq!(checkpoint_summary(&[topic("a", &[1]), topic("b", &[2, 3])]), "a,0:1;b,0:2,1:3");
        assert_eq!(
            checkpoint_summary(&[topic("orders", &[1_000_000; 12])]),
            "orders,0:1000000,1:1000000,2:1000000,3:1000000,+8 more"
        );
    }
}
