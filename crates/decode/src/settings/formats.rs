//! What a writer's `format` says about values that could be read in two ways.

use chrono_tz::Tz;
use tributary_hudi::schema::TimeUnit;

/// What a JSON string holds that is given for a decimal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decimals {
    /// It holds the digits.
    #[default]
    Text,
    /// It holds the unscaled value in base64, as Kafka Connect writes it.
    Bytes,
    /// It holds whichever of those it can be. One that can be both stalls its writer.
    Either,
}

/// How a format holds its values.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Notation {
    /// Text and numbers are told apart, as in JSON.
    #[default]
    Typed,
    /// Every value is text, as in CSV. Without a separator, a number with a comma in it stalls its writer.
    Cells(Option<DecimalSeparator>),
}

/// What stands before the fraction of a number in a CSV file. The other of the two may group the thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DecimalSeparator {
    /// A number looks like `1,234.5`.
    Point,
    /// A number looks like `1.234,5`.
    Comma,
    /// It is not stated, and the delimiter is a semicolon, as it is where `2.000` means two thousand.
    Doubtful,
}

/// How to read the timestamps that do not state their own unit or zone.
#[derive(Clone, Debug, Default)]
pub struct Timestamps {
    /// The settings for all columns.
    pub usual: TimeSettings,
    /// The settings for single columns, by their dotted paths. What one of these leaves unset is as usual.
    pub fields: Vec<(String, TimeSettings)>,
}

/// The unit and the zone of one column's timestamps.
#[derive(Clone, Copy, Debug, Default)]
pub struct TimeSettings {
    /// If it is unset, a number is in its column's unit, unless it looks as if it were in another.
    pub unit: Option<TimestampUnit>,
    /// If it is unset, text needs an offset, and a producer's local timestamp is in UTC.
    pub zone: Option<Tz>,
}

/// What a number counts since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampUnit {
    /// It counts seconds.
    Seconds,
    /// It counts thousandths of a second.
    Milliseconds,
    /// It counts millionths of a second.
    Microseconds,
    /// It counts billionths of a second.
    Nanoseconds,
}

impl Timestamps {
    /// Tells whether there are settings for this very column, which say that it holds timestamps.
    pub(crate) fn names(&self, path: &str) -> bool {
        self.fields.iter().any(|(field, _)| field == path)
    }

    pub(crate) fn of_column(&self, path: &str) -> TimeSettings {
        let own = self.fields.iter().find(|(field, _)| field == path).map(|(_, own)| *own).unwrap_or_default();
        TimeSettings { unit: own.unit.or(self.usual.unit), zone: own.zone.or(self.usual.zone) }
    }
}

impl TimestampUnit {
    pub(crate) const ALL: [Self; 4] = [Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds];

    #[inline]
    pub(crate) fn per_second(self) -> i64 {
        match self {
            Self::Seconds => 1,
            Self::Milliseconds => 1_000,
            Self::Microseconds => 1_000_000,
            Self::Nanoseconds => 1_000_000_000,
        }
    }
}

impl From<TimeUnit> for TimestampUnit {
    fn from(unit: TimeUnit) -> Self {
        match unit {
            TimeUnit::Millis => Self::Milliseconds,
            TimeUnit::Micros => Self::Microseconds,
            TimeUnit::Nanos => Self::Nanoseconds,
        }
    }
}
