//! What a writer's `format` says about values that the wire leaves open to two readings.

use chrono_tz::Tz;
use tributary_hudi::schema::TimeUnit;

/// What a JSON string holds that is given for a decimal.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Decimals {
    /// Its digits.
    #[default]
    Text,
    /// Its unscaled value in base64, as Kafka Connect writes it.
    Bytes,
    /// Whichever of those it can be. One that can be both stalls its writer.
    Either,
}

/// How to read the timestamps that do not state their own unit or zone.
#[derive(Clone, Debug, Default)]
pub struct Timestamps {
    pub usual: TimeSettings,
    /// By the dotted path of a column. What one of these leaves unset is as usual.
    pub fields: Vec<(String, TimeSettings)>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct TimeSettings {
    /// Unset, a number is in its column's unit, unless it looks as if it were in another.
    pub unit: Option<EpochUnit>,
    /// Unset, text needs an offset, and a local timestamp of the wire's is in UTC.
    pub zone: Option<Tz>,
}

/// What a number counts since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EpochUnit {
    Seconds,
    Milliseconds,
    Microseconds,
    Nanoseconds,
}

impl Timestamps {
    pub(super) fn of_column(&self, path: &str) -> TimeSettings {
        let own = self.fields.iter().find(|(field, _)| field == path).map(|(_, own)| *own).unwrap_or_default();
        TimeSettings { unit: own.unit.or(self.usual.unit), zone: own.zone.or(self.usual.zone) }
    }
}

impl EpochUnit {
    pub(super) const ALL: [Self; 4] = [Self::Seconds, Self::Milliseconds, Self::Microseconds, Self::Nanoseconds];

    #[inline]
    pub(super) fn per_second(self) -> i64 {
        match self {
            Self::Seconds => 1,
            Self::Milliseconds => 1_000,
            Self::Microseconds => 1_000_000,
            Self::Nanoseconds => 1_000_000_000,
        }
    }
}

impl From<TimeUnit> for EpochUnit {
    fn from(unit: TimeUnit) -> Self {
        match unit {
            TimeUnit::Millis => Self::Milliseconds,
            TimeUnit::Micros => Self::Microseconds,
            TimeUnit::Nanos => Self::Nanoseconds,
        }
    }
}
