//! Reads the kinds of value that several flags take.

use std::time::Duration;

use jiff::SignedDuration;

const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Reads a number from 0 to 1.
pub fn share(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|share| (0.0..=1.0).contains(share)).ok_or("it must be a number from 0 to 1, such as 0.01")
}

/// Reads a time, such as `500ms`, `30s` or `1h30m`.
pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let time = text.trim().parse::<SignedDuration>().ok().and_then(|time| Duration::try_from(time).ok());
    time.filter(|time| *time <= LONGEST)
        .ok_or_else(|| "give a time such as 500ms, 30s, 10m or 24h, up to a year".into())
}

/// Likewise, for a time that cannot be zero.
pub fn period(text: &str) -> Result<Duration, String> {
    at_least(Duration::from_millis(1), text)
}

/// Likewise, for a second or more.
pub(super) fn expiry(text: &str) -> Result<Duration, String> {
    at_least(Duration::from_secs(1), text)
}

fn at_least(least: Duration, text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|time| *time >= least).ok_or_else(|| format!("it must be at least {least:?}"))
}
