//! Reads from a change event where it stands in its database's log, whichever connector sent it.

use tributary_ledger::Offset;

use super::clock::LastEvent;
use super::columns::Source;
use super::event::Event;
use super::order::Scale;
use crate::error::DecodeError;

/// The end of the year 9999.
const LATEST_MILLIS: i64 = 253_402_300_800_000;

/// Returns what a clock needs to know of the event, with the event's own value on the scale.
pub(super) fn summarize(event: &Event<'_>, scale: Scale, offset: Offset) -> Result<LastEvent, DecodeError> {
    let occurred_millis = event.number(Source::Time)?.unwrap_or_default().clamp(0, LATEST_MILLIS);
    let (lsn, sequence) = (event.number(Source::Lsn)?, sequence(event)?);
    let value = match scale {
        Scale::Time => occurred_millis,
        Scale::Lsn if event.connector()? == "postgresql" => {
            lsn.or(sequence.map(|[_, lsn]| lsn.cast_signed())).unwrap_or_default()
        }
        Scale::Lsn => occurred_millis * 1000,
    };
    let gtid = event.text(Source::Gtid)?.unwrap_or_default();
    let origin = gtid.trim_end_matches(|last: char| last.is_ascii_digit());
    let processed = event.processed_at.map(|node| node.text()).transpose()?.flatten();
    Ok(LastEvent {
        offset,
        value: value.max(LastEvent::NO_VALUE),
        position: if is_snapshot(event)? { None } else { position(event, lsn, sequence)? },
        database: digest(&event.text(Source::Name)?.unwrap_or_default(), ""),
        server: digest(&event.text(Source::ServerId)?.unwrap_or_default(), origin),
        transaction: last_number(&gtid).unwrap_or_default(),
        occurred_millis,
        processed_millis: processed.and_then(|text| text.parse().ok()).unwrap_or_default(),
    })
}

/// Older connectors send a snapshot's rows as creations.
fn is_snapshot(event: &Event<'_>) -> Result<bool, DecodeError> {
    let is_read = event.operation.map(|node| node.text()).transpose()?.flatten().is_some_and(|op| op == "r");
    Ok(is_read || event.text(Source::Snapshot)?.is_some_and(|snapshot| snapshot != "false"))
}

/// Returns two numbers that never fall from one streamed event to the next, while the log is the same.
fn position(event: &Event<'_>, lsn: Option<i64>, sequence: Option<[u64; 2]>) -> Result<Option<[u64; 2]>, DecodeError> {
    Ok(if let Some(file) = event.text(Source::File)? {
        let offset = event.number(Source::Position)?.unwrap_or_default();
        last_number(&file).map(|file| [file, offset.max(0).cast_unsigned()])
    } else if let Some(lsn) = lsn {
        sequence.or(Some([0, lsn.max(0).cast_unsigned()]))
    } else if let Some(commit) = event.text(Source::CommitLsn)? {
        // SQL Server and Db2 spell it as groups of hexadecimal digits.
        let number = u128::from_str_radix(&commit.replace(':', ""), 16).ok();
        number.map(|number| [(number >> 64) as u64, number as u64])
    } else {
        event.text(Source::CommitScn)?.and_then(|scn| scn.parse().ok()).map(|scn| [0, scn])
    })
}

/// PostgreSQL's events come in the order of their commits, so their own LSNs go up and down. This is the LSN of the
/// commit before the event's, and then its own.
fn sequence(event: &Event<'_>) -> Result<Option<[u64; 2]>, DecodeError> {
    let Some(text) = event.text(Source::Sequence)? else { return Ok(None) };
    let Ok([commit, Some(own)]) = serde_json::from_str::<[Option<&str>; 2]>(&text) else { return Ok(None) };
    let commit = commit.and_then(|commit| commit.parse().ok()).unwrap_or_default();
    Ok(own.parse().ok().map(|own| [commit, own]))
}

/// Parses the digits at the end of a name such as `binlog.000412`, or of a GTID.
fn last_number(text: &str) -> Option<u64> {
    text.rsplit(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// It is stored, so it must be the same in every release.
fn digest(first: &str, second: &str) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(first.as_bytes());
    hasher.update(second.as_bytes());
    hasher.finalize()
}
