//! Hudi Streamer's checkpoint, as it keeps it in a commit's `extraMetadata`.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tributary_storage::Storage;

use crate::metadata::CommitMetadata;
use crate::timeline::{InstantTime, Timeline};
use crate::{Result, archive};

/// The key of the checkpoint that every release of Streamer reads.
pub const CHECKPOINT_KEY: &str = "deltastreamer.checkpoint.key";
/// This key wins where a commit has both.
const CHECKPOINT_KEY_V2: &str = "streamer.checkpoint.key.v2";
/// A Streamer that no longer finds these applies its old `--checkpoint` or `--ignore-checkpoint` again.
const FLAG_KEYS: [&str; 3] =
    ["deltastreamer.checkpoint.reset_key", "streamer.checkpoint.reset.key.v2", "deltastreamer.checkpoint.ignore_key"];

/// How far Hudi Streamer had read at one commit. The ledger stores it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct StreamerCheckpoint {
    /// The commit that holds the checkpoint.
    pub instant: InstantTime,
    /// The checkpoint, in the form of Streamer's source.
    pub value: String,
    /// The commit's record of Streamer's `--checkpoint` and `--ignore-checkpoint`.
    pub flags: BTreeMap<String, String>,
}

impl StreamerCheckpoint {
    /// Returns a commit's checkpoint, if it has one.
    pub fn of(instant: InstantTime, metadata: &CommitMetadata) -> Option<Self> {
        let get = |key: &str| metadata.extra_metadata.get(key).filter(|value| !value.is_empty()).cloned();
        let flags = FLAG_KEYS.into_iter().filter_map(|key| Some((key.to_owned(), get(key)?))).collect();
        Some(Self { instant, value: get(CHECKPOINT_KEY_V2).or_else(|| get(CHECKPOINT_KEY))?, flags })
    }

    /// Returns the checkpoint of the latest commit on the active timeline which has one.
    pub async fn latest_active(storage: &Storage, timeline: &Timeline) -> Result<Option<Self>> {
        CommitMetadata::find_latest(storage, timeline, |instant, metadata| Self::of(instant.time, metadata)).await
    }

    /// Returns the latest checkpoint. Unlike Streamer itself, it also looks in the archive.
    pub async fn latest(storage: &Storage, timeline: &Timeline) -> Result<Option<Self>> {
        let mut latest = Self::latest_active(storage, timeline).await?;
        if latest.is_none() {
            let mut keep_later = |time, metadata| {
                if latest.as_ref().is_none_or(|latest| latest.instant < time)
                    && let Some(found) = Self::of(time, &metadata)
                {
                    latest = Some(found);
                }
            };
            archive::visit_commits(storage, timeline.version(), &mut keep_later).await?;
        }
        Ok(latest)
    }
}

/// A checkpoint of Streamer's Kafka source: `topic,0:120,1:98`, with the next offset to read in each partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KafkaOffsets {
    /// The topic's name.
    pub topic: String,
    /// The next offset to read, by partition.
    pub offsets: BTreeMap<i32, i64>,
}

impl FromStr for KafkaOffsets {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "it is not of the form topic,0:120,1:98";
        let (topic, entries) = text.trim().split_once(',').filter(|(topic, _)| !topic.is_empty()).ok_or(FORM)?;
        let mut offsets = BTreeMap::new();
        for entry in entries.split(',') {
            let (partition, offset) = entry.split_once(':').ok_or(FORM)?;
            let partition = partition.trim().parse().ok().filter(|partition| *partition >= 0).ok_or(FORM)?;
            let offset = offset.trim().parse().ok().filter(|offset| *offset >= 0).ok_or(FORM)?;
            if offsets.insert(partition, offset).is_some() {
                return Err("it names a partition twice");
            }
        }
        Ok(Self { topic: topic.to_owned(), offsets })
    }
}

impl Display for KafkaOffsets {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.topic)?;
        self.offsets.iter().try_for_each(|(partition, offset)| write!(formatter, ",{partition}:{offset}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn offsets_survive_a_round_trip_and_other_sources_checkpoints_are_refused() {
        let text = "pg.public.orders,0:5000000000,2:0";
        assert_eq!(text.parse::<KafkaOffsets>().unwrap().to_string(), text);
        for other in ["", "1767225600000", "orders", "orders,", ",0:1", "a,0:-1", "a,0:1,0:2", "a,0:1:2", "a,x:1"] {
            assert!(other.parse::<KafkaOffsets>().is_err(), "{other}");
        }
    }

    #[test]
    fn the_second_generation_of_the_key_wins() {
        let keys = [(CHECKPOINT_KEY, "a,0:1"), (CHECKPOINT_KEY_V2, "a,0:2"), (FLAG_KEYS[0], "a,0:0")];
        let extra_metadata = keys.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
        let metadata = CommitMetadata { extra_metadata, ..Default::default() };
        let found = StreamerCheckpoint::of(InstantTime::from_millis(1), &metadata).unwrap();
        assert_eq!((found.value.as_str(), found.flags.len()), ("a,0:2", 1));
    }
}
