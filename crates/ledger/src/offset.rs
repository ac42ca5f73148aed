//! A place in one partition of a source.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

/// A place in one partition of a source. Only the source knows what it means, and everybody else only compares it.
///
/// A partition is a row of segments, and a segment is a row of records. A folder has a segment for each file. A source
/// that numbers its records in one run, as Kafka does, uses only segment 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Offset {
    /// The number of the segment.
    pub segment: i64,
    /// The number of the record within the segment.
    pub index: i64,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    InFirstSegment(i64),
    SegmentAndIndex(i64, i64),
}

impl Offset {
    /// No record has an offset this high.
    pub const MAX: Self = Self { segment: i64::MAX, index: i64::MAX };

    /// A source with several segments keeps each below this many records, and has fewer than 900 million segments. Otherwise
    /// [`Self::packed`] would be ambiguous.
    pub const SEGMENT_LIMIT: i64 = 10_000_000_000;

    /// Returns the offset at this index of segment 0.
    pub const fn at(index: i64) -> Self {
        Self { segment: 0, index }
    }

    /// Returns the offset of a segment's first record, which is also the end of the segment before it.
    pub const fn start_of(segment: i64) -> Self {
        Self { segment, index: 0 }
    }

    /// Returns the offset from which to go on after the record at this one.
    pub const fn next(self) -> Self {
        Self { segment: self.segment, index: self.index + 1 }
    }

    /// Returns one number that rises with the offset, for a column of a table or of a list of deleted keys, and for the
    /// ledger's first format.
    pub const fn packed(self) -> i64 {
        self.segment.saturating_mul(Self::SEGMENT_LIMIT).saturating_add(self.index)
    }
}

impl From<Stored> for Offset {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::InFirstSegment(index) => Self::at(index),
            Stored::SegmentAndIndex(segment, index) => Self { segment, index },
        }
    }
}

impl From<Offset> for Stored {
    fn from(Offset { segment, index }: Offset) -> Self {
        if segment == 0 { Self::InFirstSegment(index) } else { Self::SegmentAndIndex(segment, index) }
    }
}

impl Display for Offset {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.segment {
            0 => write!(formatter, "{}", self.index),
            segment => write!(formatter, "{segment}:{}", self.index),
        }
    }
}
