//! `tributary status`

mod remedies;
mod text;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use serde::Serialize;
use tributary_api::{BlockedBy, FRESHNESS_INTERVAL, HudiTable, Lag, PendingInstant, RecordCounts, StreamWriter};

use crate::arguments::Format;
use crate::kubectl::Kubectl;
use crate::output;
use crate::resources::{Named, Resource};

/// How one resource is doing.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Diagnosis {
    kind: &'static str,
    namespace: String,
    name: String,
    table: String,
    ready: bool,
    stalled: bool,
    reason: String,
    /// What is wrong, the gravest first.
    findings: Vec<Finding>,
    checkpoint: Option<String>,
    lag: Option<Lag>,
    records: Option<RecordCounts>,
    unknown_fields: BTreeMap<String, u64>,
    last_commit: Option<Time>,
    blocked_by: Option<BlockedBy>,
    /// The format of the table's ledger.
    ledger_version: Option<u32>,
    /// Of the table's Lease.
    lock_holder: Option<String>,
    /// False if the Lease could not be read.
    lock_known: bool,
    pending: Vec<PendingInstant>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding {
    reason: String,
    message: String,
    next_step: String,
}

pub fn execute(name: Option<&str>, all_namespaces: bool, kubectl: &Kubectl, format: Format) -> Result<()> {
    let named = name.map(Named::parse).transpose()?;
    let scope: &[&str] = if all_namespaces { &["--all-namespaces"] } else { &[] };
    let tables: Vec<HudiTable> = kubectl.list("huditables.tributary.dev", scope)?;
    let writers: Vec<StreamWriter> = kubectl.list("streamwriters.tributary.dev", scope)?;
    // The rest is worth showing to somebody who may not read Leases.
    let leases = kubectl.list("leases", &[scope, &["--selector=app.kubernetes.io/managed-by=tributary"]].concat());
    let (leases, now) = (leases.ok(), Timestamp::now());

    let resources = tables.iter().map(|it| Resource::Table(it.clone().into()));
    let resources = resources.chain(writers.into_iter().map(|it| Resource::Writer(it.into())));
    let mut all: Vec<Diagnosis> =
        resources.map(|resource| diagnose(&resource, &tables, leases.as_deref(), now)).collect();
    if let Some(named) = &named {
        let is_writer = |it: &Diagnosis| it.kind == "StreamWriter" && it.name == named.name;
        all.retain(|it| (named.may_be_table && it.table == named.name) || (named.may_be_writer && is_writer(it)));
        ensure!(!all.is_empty(), named.not_found());
    }
    all.sort_by_cached_key(|it| (it.namespace.clone(), it.table.clone(), it.kind, it.name.clone()));
    match format {
        Format::Json => output::print_json(&all)?,
        Format::Text => output::print(&text::render(&all, named.is_some(), all_namespaces, now))?,
    }
    let stalled = all.iter().filter(|it| it.stalled).map(|it| {
        let name = if all_namespaces { format!("{}/{}", it.namespace, it.name) } else { it.name.clone() };
        format!("{}: {} {name} is stalled", it.reason, it.kind)
    });
    let stalled: Vec<String> = stalled.collect();
    ensure!(stalled.is_empty(), "{}", output::harmless(&stalled.join("; ")));
    Ok(())
}

fn diagnose(resource: &Resource, tables: &[HudiTable], leases: Option<&[Lease]>, now: Timestamp) -> Diagnosis {
    let (metadata, ready) = (resource.metadata(), resource.condition("Ready"));
    let name = metadata.name.clone().unwrap_or_default();
    let mut it = Diagnosis {
        kind: resource.kind(),
        namespace: metadata.namespace.clone().unwrap_or_default(),
        table: name.clone(),
        name,
        ready: resource.is("Ready"),
        stalled: resource.is("Stalled"),
        reason: ready.map_or("NotReconciled", |ready| &ready.reason).into(),
        ..Diagnosis::default()
    };
    let observed = match resource {
        Resource::Table(table) => {
            let status = table.status.clone().unwrap_or_default();
            it.last_commit = status.last_commit.map(|commit| commit.time);
            status.observed_time
        }
        Resource::Writer(writer) => {
            let status = writer.status.clone().unwrap_or_default();
            (it.checkpoint, it.last_commit) = status.checkpoint.map(|it| (it.summary, it.time)).unzip();
            (it.table, it.lag, it.blocked_by) = (writer.spec.table_ref.name.clone(), status.lag, status.blocked_by);
            (it.records, it.unknown_fields) = (status.records, status.unknown_fields);
            status.observed_time
        }
    };
    let table = tables.iter().find(|table| is_named(&table.metadata, &it.namespace, &it.table));
    it.pending = table.and_then(|table| Some(table.status.as_ref()?.pending.clone())).unwrap_or_default();
    it.ledger_version = table.and_then(|table| table.status.as_ref()?.ledger_version);
    it.lock_known = leases.is_some();
    let lease = leases
        .into_iter()
        .flatten()
        .find(|lease| is_named(&lease.metadata, &it.namespace, &format!("{}-commit", it.table)));
    it.lock_holder = lease.and_then(|lease| lease.spec.as_ref()?.holder_identity.clone()).filter(|it| !it.is_empty());

    let stale = observed.filter(|time| it.ready && now.duration_since(time.0).unsigned_abs() > 2 * FRESHNESS_INTERVAL);
    // A writer's time is that of its keeper's last answer.
    let mut of_table = table.iter().flat_map(|table| &table.status).flat_map(|status| &status.conditions);
    let is_keeper_down = of_table.any(|it| it.type_ == "Ready" && it.reason == "PodsNotReady");
    let mut found = match (ready, stale) {
        (None, _) => vec![(it.reason.clone(), "the operator has not described this spec".into())],
        (_, Some(time)) => {
            let reason = if is_keeper_down { "TableNotReady" } else { "NotReconciled" };
            vec![(reason.into(), format!("this status dates from {}", time.0))]
        }
        (Some(ready), _) if !it.ready || !ready.message.is_empty() => {
            vec![(ready.reason.clone(), ready.message.clone())]
        }
        _ => Vec::new(),
    };
    let aside = ["MaintenanceCurrent", "CatalogsSynced", "LedgerCurrent"]
        .into_iter()
        .filter_map(|kind| resource.condition(kind));
    found.extend(aside.filter(|it| it.status == "False").map(|it| (it.reason.clone(), it.message.clone())));
    let finding =
        |(reason, message): (String, String)| Finding { next_step: remedies::next_step(&reason, &it), reason, message };
    it.findings = found.into_iter().map(finding).collect();
    it
}

fn is_named(
    metadata: &k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta,
    namespace: &str,
    name: &str,
) -> bool {
    metadata.namespace.as_deref() == Some(namespace) && metadata.name.as_deref() == Some(name)
}
