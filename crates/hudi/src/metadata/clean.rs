//! The plan of a clean, and the record of it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use apache_avro::Schema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::avro::{self, embedded_schema};
use crate::file::{FileName, join};
use crate::timeline::{Instant, InstantTime};
use crate::{Error, Result};

static PLAN: LazyLock<Schema> = LazyLock::new(|| embedded_schema(include_str!("schemas/clean_plan.avsc")));
static RESULT: LazyLock<Schema> = LazyLock::new(|| embedded_schema(include_str!("schemas/clean.avsc")));

const POLICY: &str = "KEEP_LATEST_BY_HOURS";

/// The files that a clean deletes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CleanPlan {
    /// The earliest commit whose snapshot stays whole. Hudi refuses time travel to anything earlier.
    pub retain_from: InstantTime,
    /// The newest commit when the plan was made.
    pub last_commit: InstantTime,
    /// The names of the files, by partition.
    pub files: BTreeMap<String, Vec<FileName>>,
}

impl CleanPlan {
    /// Returns the content of the clean's pending files. `retained` is the commit at `retain_from`, and `location` is
    /// the table's URL.
    pub fn encode(&self, retained: &Instant, location: &str) -> Result<Vec<u8>> {
        let files = self.by_partition(|partition, names| {
            let info = |name| json!({"filePath": format!("{location}/{}", join(partition, name)), "isBootstrapBaseFile": false});
            names.iter().map(info).collect()
        });
        let plan = json!({
            "earliestInstantToRetain": {"timestamp": self.retain_from, "action": retained.action, "state": "COMPLETED"},
            "lastCompletedCommitTimestamp": self.last_commit,
            "policy": POLICY,
            "filesToBeDeletedPerPartition": {},
            "filePathsToBeDeletedPerPartition": files,
            "partitionsToBeDeleted": [],
        });
        avro::encode(&PLAN, &plan)
    }

    /// Returns whether we wrote the plan. Hudi's schema has more fields than ours.
    pub fn is_ours(bytes: &[u8]) -> bool {
        avro::read("", bytes).is_ok_and(|(schema, _)| schema == *PLAN)
    }

    /// Reads a plan. It takes only the files' names from their URLs, so that a copied table's plan deletes nothing of
    /// the original.
    pub fn decode(file: &str, bytes: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Stored {
            earliest_instant_to_retain: Retained,
            last_completed_commit_timestamp: InstantTime,
            file_paths_to_be_deleted_per_partition: BTreeMap<String, Vec<FileInfo>>,
        }
        #[derive(Deserialize)]
        struct Retained {
            timestamp: InstantTime,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct FileInfo {
            file_path: String,
        }

        let stored: Stored = avro::decode(file, bytes)?;
        let mut files = BTreeMap::new();
        for (partition, infos) in stored.file_paths_to_be_deleted_per_partition {
            let names: Option<Vec<FileName>> = infos.iter().map(|info| FileName::of_path(&info.file_path)).collect();
            files.insert(partition, names.ok_or_else(|| Error::damaged(file, "it names no data file"))?);
        }
        Ok(Self {
            retain_from: stored.earliest_instant_to_retain.timestamp,
            last_commit: stored.last_completed_commit_timestamp,
            files,
        })
    }

    /// Returns the completed file of the clean that began at `time` and deleted all of the plan's files.
    pub fn encode_result(&self, time: InstantTime, completed: InstantTime) -> Result<Vec<u8>> {
        let partitions = self.by_partition(|partition, names| {
            let names: Vec<String> = names.iter().map(FileName::to_string).collect();
            json!({
                "partitionPath": partition,
                "policy": POLICY,
                "deletePathPatterns": names,
                "successDeleteFiles": names,
                "failedDeleteFiles": [],
                "isPartitionDeleted": false,
            })
        });
        let result = json!({
            "startCleanTime": time,
            "timeTakenInMillis": completed.to_millis() - time.to_millis(),
            "totalFilesDeleted": self.paths().count(),
            "earliestCommitToRetain": self.retain_from,
            "lastCompletedCommitTimestamp": self.last_commit,
            "partitionMetadata": partitions,
        });
        avro::encode(&RESULT, &result)
    }

    /// Yields each file's path within the table.
    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.files.iter().flat_map(|(partition, names)| names.iter().map(move |name| join(partition, name)))
    }

    /// Returns a JSON object with what `describe` makes of each partition's files.
    fn by_partition(&self, describe: impl Fn(&str, &[FileName]) -> Value) -> Map<String, Value> {
        self.files.iter().map(|(partition, names)| (partition.clone(), describe(partition, names))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timeline::{Action, State};

    #[test]
    fn a_plan_survives_a_round_trip() {
        let [early, late] = [1, 2].map(InstantTime::from_millis);
        let files =
            [("".into(), vec![FileName::log("a-0", early)]), ("c=é".into(), vec![FileName::base("b-0", early)])];
        let plan = CleanPlan { retain_from: late, last_commit: late, files: files.into() };
        let retained = Instant { time: late, action: Action::Commit, state: State::Completed(late) };
        assert_eq!(CleanPlan::decode("f", &plan.encode(&retained, "s3://lake/t").unwrap()).unwrap(), plan);
        let result: Value = avro::decode("f", &plan.encode_result(early, late).unwrap()).unwrap();
        assert_eq!((&result["totalFilesDeleted"], &result["version"]), (&json!(2), &json!(2)));
    }
}
