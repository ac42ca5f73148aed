//! `tributary maintain`, `tributary verify` and `tributary write-off`

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use tributary_ledger::Service;
use tributary_maintenance::{Services, Trigger};
use tributary_storage::Storage;

use crate::arguments::{Format, Table, Task};
use crate::output;

pub async fn maintain(table: &Table, task: Task, format: Format) -> Result<()> {
    let (service, did, what) = match task {
        Task::Compact => (Service::Compaction, "Compacted", "file groups"),
        Task::Cluster => (Service::Clustering, "Clustered", "files"),
        Task::Clean => (Service::Cleaning, "Deleted", "files"),
        Task::Archive => (Service::Archival, "Archived", "instants"),
        Task::Sync => return sync(table, format).await,
    };
    let storage = super::open(table).await?;
    let mut services = Services::by_hand(storage, tributary_runtime::host()).await?;
    let bar = progress_bar(if service == Service::Archival { "grace period".into() } else { service.to_string() })?;
    services.on_progress(showing(bar.clone()));
    let count = services.run(service, Trigger::Now).await.and_then(super::require_done);
    bar.finish_and_clear();
    match format {
        Format::Text => Ok(output::print(&format!("{did} {} {what}\n", count?))?),
        Format::Json => output::print_json(&json!({"service": service, "count": count?})),
    }
}

async fn sync(table: &Table, format: Format) -> Result<()> {
    ensure!(
        table.access.in_pod,
        "InvalidSpec: catalogs are listed in a HudiTable, so give its name and not a location"
    );
    let catalogs = tributary_runtime::pod::own_catalogs()?;
    let outcomes = catalogs.once().await?;
    ensure!(!outcomes.is_empty(), "InvalidSpec: HudiTable {} has no catalogs", table.table);
    let synced = outcomes.iter().filter_map(|(name, outcome)| Some((name, outcome.as_ref().ok()?)));
    match format {
        Format::Text => output::print(
            &synced.map(|(name, added)| format!("Synced {name}, adding {added} partitions\n")).collect::<String>(),
        )?,
        Format::Json => output::print_json(
            &synced.map(|(name, added)| json!({"catalog": name, "count": added})).collect::<Vec<_>>(),
        )?,
    }
    let failed =
        outcomes.iter().filter_map(|(name, outcome)| Some(format!("{} (catalog {name})", outcome.as_ref().err()?)));
    let failed: Vec<String> = failed.collect();
    ensure!(failed.is_empty(), "{}", failed.join("\n"));
    Ok(())
}

pub async fn verify(storage: &Storage, format: Format) -> Result<()> {
    let bar = progress_bar("file groups".into())?;
    let audit = tributary_runtime::verify(storage, &showing(bar.clone())).await;
    bar.finish_and_clear();
    let audit = audit?;
    match format {
        Format::Json => output::print_json(&audit)?,
        Format::Text => {
            let rows = audit.faults.iter().map(|fault| [format!("{:?}", fault.kind), fault.message.clone()]);
            let faults = if audit.faults.is_empty() { String::new() } else { output::table(["FAULT", "DETAIL"], rows) };
            let (commits, files, rows) = (audit.commits, audit.files, audit.rows);
            output::print(&format!("{faults}Checked {commits} commits, {files} files and {rows} rows\n"))?;
        }
    }
    if !audit.faults.is_empty() {
        bail!("TableDamaged: found {} faults", audit.faults.len());
    }
    Ok(())
}

pub async fn write_off(storage: &Storage, is_applied: bool, format: Format) -> Result<()> {
    let paths = tributary_maintenance::write_off(storage, is_applied, tributary_runtime::host()).await?;
    let summary = match (paths.len(), is_applied) {
        (0, _) => "Nothing that was committed is missing".to_owned(),
        (count, true) => format!("Wrote off {count} missing files or commits"),
        (count, false) => format!("With --apply, these {count} missing files or commits are given up"),
    };
    match format {
        Format::Text => {
            Ok(output::print(&paths.iter().chain([&summary]).map(|line| format!("{line}\n")).collect::<String>())?)
        }
        Format::Json => output::print_json(&json!({"missing": paths, "applied": is_applied})),
    }
}

/// Drawn on standard error, and only if that is a terminal.
fn progress_bar(label: String) -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{msg} {wide_bar} {pos}/{len} {elapsed}")?;
    Ok(ProgressBar::no_length().with_style(style).with_message(label))
}

fn showing(bar: ProgressBar) -> impl Fn(usize, usize) + Send + Sync {
    move |done, total| {
        bar.set_length(total as u64);
        bar.set_position(done as u64);
    }
}
