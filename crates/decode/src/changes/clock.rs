//! What a checkpoint knows of the change events in one partition, so that later ones get higher ordering values.

use serde::{Deserialize, Serialize};
use tributary_base::{Result, sabotaged};
use tributary_ledger::{Notes, Offset};

/// The name under which a position stores its clock.
const NOTE: &str = "eventClock";

/// Where the order of one partition's change events stands. A checkpoint stores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct EventClock {
    /// The latest event that was not a repeat of an earlier one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last: Option<LastEvent>,
    /// What newer events must go above, after a replay or a change of partitions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub floor: Option<Floor>,
}

/// What a clock remembers of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct LastEvent {
    /// The offset of its message.
    pub offset: Offset,
    /// The ordering value that it got.
    pub value: i64,
    /// Where it is in the database's log. A snapshot's row is nowhere.
    pub position: Option<[u64; 2]>,
    /// A digest of the name that its connector gives the database.
    pub database: u32,
    /// A digest of MySQL's server id, and of the server that its GTID names.
    pub server: u32,
    /// The number in MySQL's GTID, or 0.
    pub transaction: u64,
    /// When the database made the change.
    pub occurred_millis: i64,
    /// When the connector read it.
    pub processed_millis: i64,
}

/// A value that the table has from events which this clock has not followed. Events that are newer go above it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Floor {
    /// The highest ordering value among those events.
    pub value: i64,
    /// An event before this offset is not newer.
    pub offset: Offset,
    /// Nor is one that occurred before this time.
    pub occurred_millis: i64,
    /// Nor is one that occurred at that very time, and is no later in the log than this.
    pub position: Option<[u64; 2]>,
}

impl LastEvent {
    /// The own value of an event that brings none. It is above the 0 that the first release stored for such an event.
    pub const NO_VALUE: i64 = 1;

    /// Tells whether the event brought no value of its own, and its clock has not raised it.
    pub fn has_no_value(&self) -> bool {
        self.value == Self::NO_VALUE
    }
}

impl EventClock {
    /// Reads the clock that a position keeps, if it has one.
    pub fn read(notes: &Notes) -> Result<Option<Self>> {
        notes.get(NOTE)
    }

    /// Replaces the clock that a position keeps.
    pub fn write(clock: Option<Self>, notes: &mut Notes) -> Result<()> {
        notes.set(NOTE, clock)
    }

    /// Removes a position's clock, for a table that cannot store it yet.
    pub fn remove_from(notes: &mut Notes) {
        notes.remove(NOTE);
    }

    /// Returns the clock of a partition that is read again, up to `offset` and beyond. Its events get their values as
    /// they did the first time, and those from `offset` on go above all that have been given, wherever the replay
    /// began.
    pub fn rewound_from(self, offset: Offset) -> Self {
        if sabotaged!(NoClockFloor) {
            return Self::default();
        }
        let Some(last) = self.last else { return self };
        let (value, offset) = match self.floor {
            Some(floor) => (floor.value.max(last.value), floor.offset.max(offset)),
            None => (last.value, offset),
        };
        Self { last: None, floor: Some(Floor { value, offset, occurred_millis: i64::MIN, position: None }) }
    }

    /// Returns the clock of a partition that takes over keys from those of these clocks, so that all of its events are
    /// newer than theirs.
    pub fn succeeding(earlier: &[Self]) -> Option<Self> {
        let values =
            earlier.iter().flat_map(|clock| [clock.last.map(|last| last.value), clock.floor.map(|floor| floor.value)]);
        let value = values.flatten().max()?;
        let floor = Floor { value, offset: Offset::default(), occurred_millis: i64::MIN, position: None };
        Some(Self { last: None, floor: Some(floor) })
    }
}
