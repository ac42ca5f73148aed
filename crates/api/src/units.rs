//! Parses the durations and sizes of a spec. The parsers accept every value that the validation rules accept.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::api::resource::Quantity;

const SIZE_SUFFIXES: [(&str, u64); 6] =
    [("Ki", 1 << 10), ("Mi", 1 << 20), ("Gi", 1 << 30), ("k", 1_000), ("M", 1_000_000), ("G", 1_000_000_000)];

/// Parses a size from 1 byte to 16Gi.
pub fn bytes(Quantity(text): &Quantity) -> Option<u64> {
    let size = quantity(text)?;
    (1.0..=(16u64 << 30) as f64).contains(&size).then_some(size.ceil() as u64)
}

/// Parses a plain decimal number with one of the suffixes that a size may have.
pub fn quantity(text: &str) -> Option<f64> {
    let (number, unit) =
        SIZE_SUFFIXES.iter().find_map(|(suffix, unit)| Some((text.strip_suffix(suffix)?, *unit))).unwrap_or((text, 1));
    if !number.split('.').all(|digits| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())) {
        return None;
    }
    Some(number.parse::<f64>().ok()? * unit as f64)
}

/// Parses a duration as [`period`] does, up to 24 hours.
pub fn duration(text: &str) -> Option<Duration> {
    period(text).filter(|duration| *duration <= Duration::from_hours(24))
}

/// Parses a Go duration, which may also start with whole days as `90d` or `1d12h` do, from 1 ms to ten years.
pub fn period(text: &str) -> Option<Duration> {
    let duration = match text.split_once('d') {
        None => go_duration(text)?,
        Some((days, _)) if days.len() > 4 || text.contains(['+', '-']) => return None,
        Some((days, "")) => Duration::from_hours(24 * days.parse::<u64>().ok()?),
        Some((days, rest)) => Duration::from_hours(24 * days.parse::<u64>().ok()?) + go_duration(rest)?,
    };
    (Duration::from_millis(1)..=Duration::from_hours(87_600)).contains(&duration).then_some(duration)
}

/// Parses a Go duration that is not negative.
pub fn go_duration(text: &str) -> Option<Duration> {
    let parsed: kube::core::Duration = text.parse().ok()?;
    (!parsed.is_negative()).then(|| parsed.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes() {
        let size = |text: &str| bytes(&Quantity(text.into()));
        assert_eq!(size("128Mi"), Some(134_217_728));
        assert_eq!(size("1.5Gi"), Some(1_610_612_736));
        assert_eq!(size("2k"), Some(2_000));
        assert_eq!(size("17"), Some(17));
        for refused in ["", "0", "-1", "Mi", "1MB", "100m", "17Gi", "1.2.3", "inf", "1e3"] {
            assert_eq!(size(refused), None, "{refused}");
        }
    }

    #[test]
    fn durations() {
        assert_eq!(duration("1m30s"), Some(Duration::from_secs(90)));
        assert_eq!(duration("250ms"), Some(Duration::from_millis(250)));
        for refused in ["", "10", "0s", "-5s", "2d", "25h", "99999999999999999999999999999h"] {
            assert_eq!(duration(refused), None, "{refused}");
        }
    }

    #[test]
    fn periods_take_days() {
        assert_eq!(period("90d"), Some(Duration::from_hours(2160)));
        assert_eq!(period("1d12h"), Some(Duration::from_hours(36)));
        for refused in ["d", "0d", "-1d", "+1d", "1.5d", "1d-1h", "1h1d", "1dd", "3651d", "99999999999999999999d"] {
            assert_eq!(period(refused), None, "{refused}");
        }
    }
}
