//! `tributary reset`

use std::process::Stdio;

use anyhow::Result;
use serde_json::json;
use tributary_commit::{Move, ROWS_PER_FILE, SourceKind};
use tributary_runtime::reset::{Preview, Request, preview};

use crate::arguments::{Format, ResetArguments};
use crate::kubectl::Kubectl;
use crate::output;

pub async fn execute(arguments: ResetArguments, kubectl: &Kubectl, format: Format) -> Result<()> {
    let ResetArguments { writer, to, allow_duplicates, apply } = arguments;
    let preview = match super::subject(&writer, kubectl)? {
        Some(subject) => preview(&subject, Request { to, allow_duplicates }).await?,
        None => serde_json::from_slice(&kubectl.repeat_for_writer(&writer.name, Stdio::piped())?)?,
    };
    if writer.in_pod {
        return output::print_json(&preview);
    }
    if apply {
        kubectl.patch(
            "streamwriters",
            &writer.name,
            &json!([{"op": "add", "path": "/spec/reset", "value": preview.reset}]),
        )?;
    }
    print(&preview, apply, format)
}

fn print(Preview { source, moves, reset }: &Preview, is_applied: bool, format: Format) -> Result<()> {
    let (unit, per_unit) = if *source == SourceKind::Files { ("files", ROWS_PER_FILE) } else { ("offsets", 1) };
    let distance = |step: &Move| step.from.map_or(0, |from| step.to / per_unit - from / per_unit);
    let replayed: i64 = moves.iter().map(|step| (-distance(step)).max(0)).sum();
    let skipped: i64 = moves.iter().map(|step| distance(step).max(0)).sum();
    let patch = json!({"spec": {"reset": reset}});
    if format == Format::Json {
        let shown =
            json!({"moves": moves, "replayed": replayed, "skipped": skipped, "patch": patch, "applied": is_applied});
        return output::print_json(&shown);
    }
    let row = |Move { partition, from, to }: &Move| {
        let from = from.map(|from| (from / per_unit).to_string()).unwrap_or_default();
        [partition.topic.clone(), partition.partition.to_string(), from, (to / per_unit).to_string()]
    };
    let table = output::table(["TOPIC", "PARTITION", "FROM", "TO"], moves.iter().map(row));
    let next = if is_applied { "Applied" } else { "To do it, add this to the StreamWriter" };
    let patch = serde_yaml::to_string(&patch)?;
    Ok(output::print(&format!("{table}\nIt replays {replayed} {unit} and skips {skipped}. {next}:\n\n{patch}"))?)
}
