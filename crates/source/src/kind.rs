//! The kinds of source, and what must be known of each without connecting to it.

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};
use tributary_ledger::{Feature, Move, Offset, Partition};

/// A kind of source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "camelCase")]
#[strum(serialize_all = "camelCase")]
pub enum Kind {
    /// A stream is a topic, and an offset's index is Kafka's offset.
    #[default]
    Kafka,
    /// The one stream is a folder, which has one partition. An offset's segment is a file, and its index is a row.
    Files,
}

impl Kind {
    /// Returns the name under which checkpoints store the kind. It never changes.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Returns the kind that a checkpoint names. A later release's kind comes with a ledger feature, which stops this
    /// release before it gets here.
    pub fn named(name: &str) -> Self {
        name.parse().unwrap_or_default()
    }

    /// Returns the feature that a table must have before a checkpoint may name this kind. Without that, an earlier release
    /// would take the checkpoint for Kafka's. Every release knows Kafka and files.
    pub fn required_feature(self) -> Option<Feature> {
        match self {
            Self::Kafka | Self::Files => None,
        }
    }

    /// Returns the unit in which distances are counted, such as a lag or the effect of a reset.
    pub fn unit(self) -> &'static str {
        match self {
            Self::Kafka => "offsets",
            Self::Files => "files",
        }
    }

    /// Returns how many whole units lie before an offset.
    pub fn units_before(self, offset: Offset) -> i64 {
        match self {
            Self::Kafka => offset.index,
            Self::Files => offset.segment,
        }
    }

    /// Spells an offset for people.
    pub fn spell(self, offset: Offset) -> String {
        match self {
            Self::Kafka => offset.index.to_string(),
            Self::Files if offset.index == 0 => counted(offset.segment, "file"),
            Self::Files => format!("{} and {}", counted(offset.segment, "file"), counted(offset.index, "row")),
        }
    }

    /// Spells a partition for people.
    pub fn spell_partition(self, partition: &Partition) -> String {
        match self {
            Self::Kafka => partition.to_string(),
            Self::Files => partition.stream.clone(),
        }
    }

    /// Spells how a commit has moved a partition, for a list of commits. `has_passed_records` is false for a jump.
    pub fn spell_move(self, Move { partition, from, to }: &Move, has_passed_records: bool) -> String {
        match (self, from) {
            (Self::Kafka, Some(from)) if has_passed_records => format!("{partition}:{from}..{to}"),
            (Self::Kafka, _) => format!("{partition}:{to}"),
            (Self::Files, Some(from)) if has_passed_records => format!("{} to {}", self.spell(*from), self.spell(*to)),
            (Self::Files, _) => self.spell(*to),
        }
    }

    /// Tells whether somebody can correct a bad record in its place, so that it is worth reading again.
    pub fn can_be_corrected(self) -> bool {
        match self {
            Self::Kafka => false,
            Self::Files => true,
        }
    }

    /// Tells whether a partition can lose its latest records in ordinary operation. Otherwise a partition that has
    /// shrunk is another source.
    pub(crate) fn can_be_truncated(self) -> bool {
        match self {
            Self::Kafka => true,
            Self::Files => false,
        }
    }
}

fn counted(count: i64, noun: &str) -> String {
    if count == 1 { format!("1 {noun}") } else { format!("{count} {noun}s") }
}
