//! `tributary check`

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tributary_runtime::check::{Finding, Sample, check};
use tributary_runtime::manifests::Manifests;

use super::dead_letters::{position, reason};
use crate::arguments::Format;
use crate::output;

const SHOWN_BAD_RECORDS: usize = 20;

pub async fn execute(files: &[PathBuf], sample: Option<u32>, format: Format) -> Result<()> {
    let findings = check(&Manifests::load(files)?, sample.map(|count| count as usize)).await;
    let table = output::table(["RESOURCE", "RESULT"], findings.iter().flat_map(rows));
    output::print_as(format, &table, &findings.iter().map(as_json).collect::<Value>())?;
    let faults = findings.iter().filter_map(|finding| Some(format!("{} ({})", finding.problem()?, finding.resource)));
    let faults: Vec<String> = faults.collect();
    ensure!(faults.is_empty(), "{}", faults.join("\n"));
    Ok(())
}

fn rows(finding: &Finding) -> Vec<[String; 2]> {
    let lines = match &finding.outcome {
        Err(problem) => vec![problem.reason.to_string()],
        Ok(None) => vec!["valid".into()],
        Ok(Some(sample @ Sample { records, filtered, bad, unknown_fields, changed_columns, .. })) => {
            let rows = sample.row_count();
            let (bad_count, unknown_count) = (bad.len(), unknown_fields.values().sum::<u64>());
            let counts = format!(
                "{records} records: {rows} rows, {bad_count} bad, {unknown_count} unknown fields, {filtered} filtered"
            );
            let unknown = unknown_fields.keys().map(|path| format!("has no column for the field {path}"));
            let changes = changed_columns.iter().map(|column| format!("would add or widen the column {column}"));
            let bad =
                bad.iter().take(SHOWN_BAD_RECORDS).map(|letter| format!("{} {}", position(letter), reason(letter)));
            [counts].into_iter().chain(changes).chain(unknown).chain(bad).collect()
        }
    };
    lines.into_iter().map(|line| [finding.resource.clone(), line]).collect()
}

fn as_json(finding: &Finding) -> Value {
    let sample = finding.outcome.as_ref().ok().and_then(Option::as_ref).map(|it| {
        let bad: Vec<Value> =
            it.bad.iter().map(|bad| json!({"record": position(bad), "reason": reason(bad)})).collect();
        json!({
            "records": it.records, "rows": it.row_count(), "filtered": it.filtered, "bad": bad,
            "unknownFields": it.unknown_fields.values().sum::<u64>(), "unknownFieldNames": it.unknown_fields,
            "changedColumns": it.changed_columns,
        })
    });
    let problem = finding.problem().map(|it| json!({"reason": it.reason.to_string(), "message": it.message}));
    json!({"resource": finding.resource, "problem": problem, "sample": sample})
}
