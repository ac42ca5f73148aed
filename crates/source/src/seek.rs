//! The places in a source that a spec can name, to start at, to stop at or to reset to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tributary_base::{Reason, Result};
use tributary_ledger::{Offset, Partition, Stop};

/// Offsets as a user writes them. Each source says what they mean.
pub type ListedOffsets = BTreeMap<Partition, i64>;

/// A place in a source, before it is resolved to offsets. A stop stores it as JSON, so the names never change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Seek {
    /// The first record that the source still has.
    Earliest,
    /// The source's end.
    Latest,
    /// The next offset to read in each listed partition. A stop stores these among its resolved offsets.
    Offsets(#[serde(skip)] ListedOffsets),
    /// The first record at or after this many milliseconds since the epoch.
    Timestamp(i64),
    /// The offsets that this consumer group has committed.
    ConsumerGroup(String),
    /// The table's latest Hudi Streamer checkpoint.
    HudiStreamer,
    /// The end of the files that a Kafka Connect sink has written at this location.
    ConnectFiles(String),
}

/// A spec's request to move its checkpoint.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reset {
    /// The reset acts only when this is above the checkpoint's epoch.
    pub sequence: u64,
    /// Where it moves to. A partition that this leaves out stays where it is.
    pub to: Seek,
    /// It lets the reset move backwards on an append table.
    pub allow_duplicates: bool,
}

impl Seek {
    /// Returns what a stop was resolved from.
    pub fn of_stop(stop: &Stop) -> Option<Self> {
        match Self::deserialize(&stop.request).ok()? {
            Self::Offsets(_) => Some(Self::Offsets(stop.partitions().map(|(at, offset)| (at, offset.index)).collect())),
            other => Some(other),
        }
    }

    /// Returns a stop that asks for this place, with only the offsets that are listed here.
    pub fn unresolved_stop(&self) -> Result<Stop> {
        let request = serde_json::to_value(self).map_err(|error| Reason::Internal.because(error))?;
        let mut stop = Stop { request, offsets: BTreeMap::new() };
        if let Self::Offsets(listed) = self {
            for (partition, index) in listed {
                stop.set(partition.clone(), Offset::at(*index));
            }
        }
        Ok(stop)
    }
}

/// Spells an offset as `tributary reset --to` takes it.
pub(crate) fn spell_for_reset(partition: &Partition, offset: Offset) -> String {
    format!("{},{}:{offset}", partition.stream, partition.number)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_stop_stores_each_request_as_the_first_release_did() {
        let listed = [(Partition::new("rides", 1), 7)].into();
        for (seek, stored) in [
            (Seek::Latest, json!({"kind": "latest", "offsets": {}})),
            (Seek::Offsets(listed), json!({"kind": "offsets", "offsets": {"rides": {"1": 7}}})),
            (Seek::Timestamp(5), json!({"kind": {"timestamp": 5}, "offsets": {}})),
            (Seek::ConsumerGroup("old".into()), json!({"kind": {"consumerGroup": "old"}, "offsets": {}})),
            (Seek::HudiStreamer, json!({"kind": "hudiStreamer", "offsets": {}})),
            (Seek::ConnectFiles("s3://raw".into()), json!({"kind": {"connectFiles": "s3://raw"}, "offsets": {}})),
        ] {
            let stop = seek.unresolved_stop().unwrap();
            assert_eq!(serde_json::to_value(&stop).unwrap(), stored);
            assert_eq!(Seek::of_stop(&stop), Some(seek));
        }
    }
}
