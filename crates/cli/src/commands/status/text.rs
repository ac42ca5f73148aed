//! Status for a person: a line for each resource, and then a paragraph for each that needs one.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use tributary_api::{PendingInstant, RecordCounts};

use super::Diagnosis;
use crate::output;

/// With `is_asked_for`, a resource that is well gets a paragraph too.
pub(super) fn render(all: &[Diagnosis], is_asked_for: bool, with_namespace: bool, now: Timestamp) -> String {
    if all.is_empty() {
        return "No tables or writers found\n".into();
    }
    let title = |it: &Diagnosis| {
        let name = format!("{}/{}", if it.kind == "HudiTable" { "table" } else { "writer" }, it.name);
        if with_namespace { format!("{} {name}", it.namespace) } else { name }
    };
    let rows = all.iter().map(|it| {
        let lag = it.lag.as_ref().map(|lag| lag.records.to_string()).unwrap_or_default();
        let last_commit = it.last_commit.as_ref().map(|time| age(time, now)).unwrap_or_default();
        [title(it), if it.ready { "True" } else { "False" }.into(), it.reason.clone(), lag, last_commit]
    });
    let mut text = output::table(["RESOURCE", "READY", "REASON", "LAG", "LAST COMMIT"], rows);
    for it in all.iter().filter(|it| is_asked_for || !it.findings.is_empty()) {
        text += &format!("\n{}\n", title(it));
        text.extend(details(it, now).iter().map(|(label, line)| format!("  {label:<12}{}\n", output::harmless(line))));
    }
    text
}

fn details(it: &Diagnosis, now: Timestamp) -> Vec<(&'static str, String)> {
    let mut lines: Vec<_> = it.findings.iter().map(|it| ("Why", format!("{}: {}", it.reason, it.message))).collect();
    lines.extend(it.checkpoint.clone().map(|summary| ("Checkpoint", summary)));
    lines.extend(it.lag.as_ref().and_then(|lag| lag.seconds).filter(|it| *it > 0).map(|it| ("Behind by", span(it))));
    lines.extend(it.records.map(|RecordCounts { applied, outdated, filtered, dead_lettered, .. }| {
        ("Records", format!("{applied} applied, {outdated} outdated, {filtered} filtered, {dead_lettered} set aside"))
    }));
    lines.extend(it.unknown_fields.iter().map(|(path, count)| ("No column", format!("{path}, {count} times"))));
    lines.extend(it.blocked_by.as_ref().map(|blocker| {
        ("Blocked by", format!("{}, for {}", author(&blocker.writer_id, &blocker.pod), age(&blocker.since, now)))
    }));
    lines.extend(it.ledger_version.filter(|_| it.kind == "HudiTable").map(|it| ("Ledger", format!("format {it}"))));
    let unheld = if it.lock_known { "free" } else { "unknown: Leases could not be listed" };
    lines.push(("Lock", it.lock_holder.as_ref().map_or(unheld.into(), |holder| format!("held by {holder}"))));
    lines.extend(it.pending.iter().map(|PendingInstant { instant, action, writer_id, pod, claims }| {
        let claims = claims.as_ref().map(|claims| format!(", claiming {claims}")).unwrap_or_default();
        ("Pending", format!("{action} {instant} of {}{claims}", author(writer_id, pod)))
    }));
    lines.extend(it.findings.iter().map(|finding| ("Next", finding.next_step.clone())));
    lines
}

fn author(writer_id: &Option<String>, pod: &Option<String>) -> String {
    let pod = pod.as_ref().map(|pod| format!(" in {pod}")).unwrap_or_default();
    format!("{}{pod}", writer_id.as_deref().unwrap_or("the keeper"))
}

fn age(time: &Time, now: Timestamp) -> String {
    span(now.duration_since(time.0).as_secs())
}

fn span(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..7200 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}
