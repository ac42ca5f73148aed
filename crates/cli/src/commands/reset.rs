//! `tributary reset`

use std::process::Stdio;

use anyhow::Result;
use serde_json::json;
use tributary_ledger::Move;
use tributary_runtime::reset::{Preview, Renumbered, preview};
use tributary_source::Kind;

use crate::arguments::{Format, ResetArguments};
use crate::kubectl::{Kubectl, WRITERS};
use crate::output;

pub async fn execute(arguments: ResetArguments, kubectl: &Kubectl, format: Format) -> Result<()> {
    let ResetArguments { writer, to, allow_duplicates, apply } = arguments;
    let preview = match super::find_writer(&writer, kubectl).await? {
        Some(found) => preview(&found, to, allow_duplicates).await?,
        None => serde_json::from_slice(&kubectl.repeat_for_writer(&writer.name, Stdio::piped())?)?,
    };
    if writer.in_pod {
        return output::print_json(&preview);
    }
    if apply {
        kubectl.set_in_spec(WRITERS, &writer.name, "reset", json!(preview.reset))?;
    }
    print(&preview, apply, format)
}

fn print(preview: &Preview, is_applied: bool, format: Format) -> Result<()> {
    let Preview { source, moves, renumbered, reset } = preview;
    let (replayed, skipped) = replayed_and_skipped(preview);
    let patch = json!({"spec": {"reset": reset}});
    if format == Format::Json {
        let shown = json!({
            "moves": moves, "replayed": replayed, "skipped": skipped, "exact": renumbered.is_none(),
            "patch": patch, "applied": is_applied,
        });
        return output::print_json(&shown);
    }
    let table = match source {
        Kind::Kafka => {
            let row = |Move { partition, from, to }: &Move| {
                let from = from.map(|from| from.to_string()).unwrap_or_default();
                [partition.stream.clone(), partition.number.to_string(), from, to.to_string()]
            };
            output::table(["TOPIC", "PARTITION", "FROM", "TO"], moves.iter().map(row))
        }
        Kind::Files => {
            let row = |Move { partition, from, to }: &Move| {
                let from = from.or(renumbered.map(|earlier| earlier.read));
                [partition.stream.clone(), from.map(|from| source.spell(from)).unwrap_or_default(), source.spell(*to)]
            };
            output::table(["FOLDER", "FROM", "TO"], moves.iter().map(row))
        }
    };
    let effect = match (renumbered, &moves[..]) {
        (Some(_), _) => {
            format!("The files were numbered anew, so it may replay up to {replayed} and skip up to {skipped}")
        }
        // Whole files are the unit, which would hide a move within one of them.
        (None, [Move { from: Some(from), to, .. }]) if *source == Kind::Files && from.segment == to.segment => {
            let rows = to.index - from.index;
            format!("Within one file, it replays {} rows and skips {}", (-rows).max(0), rows.max(0))
        }
        (None, _) => format!("It replays {replayed} {} and skips {skipped}", source.unit()),
    };
    let next = if is_applied { "Applied" } else { "To do it, add this to the StreamWriter" };
    output::print(&format!("{table}\n{effect}. {next}:\n\n{}", serde_yaml::to_string(&patch)?))
}

/// Counts offsets or whole files. Of files that were numbered anew, any may be one that has been read.
fn replayed_and_skipped(Preview { source, moves, renumbered, .. }: &Preview) -> (i64, i64) {
    let units = |offset| source.units_before(offset);
    if let Some(Renumbered { end, .. }) = renumbered {
        let passed: i64 = moves.iter().map(|step| units(step.to)).sum();
        return (units(*end) - passed, passed);
    }
    let distances = moves.iter().map(|step| step.from.map_or(0, |from| units(step.to) - units(from)));
    (distances.clone().map(|distance| (-distance).max(0)).sum(), distances.map(|distance| distance.max(0)).sum())
}
