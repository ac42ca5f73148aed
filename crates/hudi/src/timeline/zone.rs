//! The clock that a timeline shows. Ours show UTC; Hudi's default is the zone of whichever JVM wrote them.

use chrono::{DateTime, Offset, TimeZone, Utc};
use chrono_tz::Tz;

use super::InstantTime;

/// A timeline's time zone. The default is UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Zone(Tz);

impl Zone {
    /// Looks a zone up by a name such as `Europe/Oslo`.
    pub fn named(iana_name: &str) -> Option<Self> {
        iana_name.parse().ok().map(Self)
    }

    /// Returns what the zone's clock shows, this many milliseconds after the epoch.
    pub fn instant_at(self, millis: i64) -> InstantTime {
        let utc = DateTime::from_timestamp_millis(millis).unwrap_or_default().naive_utc();
        let ahead_seconds = self.0.offset_from_utc_datetime(&utc).fix().local_minus_utc();
        InstantTime::from_millis(millis + i64::from(ahead_seconds) * 1000)
    }

    /// Returns when the clock showed `time`. In the hour that the clock repeats, that is the first such moment.
    pub fn moment_of(self, time: InstantTime) -> DateTime<Utc> {
        let shown = time.to_datetime();
        self.0.from_local_datetime(&shown.naive_utc()).earliest().map_or(shown, |moment| moment.to_utc())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_instant_shows_the_zones_clock() {
        let new_year = 1_767_225_600_000;
        for (name, shown) in [("UTC", "20260101000000000"), ("America/Chicago", "20251231180000000")] {
            let zone = Zone::named(name).unwrap();
            assert_eq!(zone.instant_at(new_year).to_string(), shown);
            assert_eq!(zone.moment_of(shown.parse().unwrap()).timestamp_millis(), new_year);
        }
        assert_eq!(Zone::named("Central"), None);
    }
}
