//! Gathers what the caches say about a resource's pods, for [`status`](crate::status) to judge.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tributary_api::{HudiTable, StreamWriter, TableReport};

use crate::controllers::Context;
use crate::desired::{Kind, Workload};
use crate::labels::{self, label};
use crate::reports::{Answer, Report};
use crate::status::{Keeper, Shard, Workers};

/// With these, what a keeper last read is out of date, or is somebody else's table.
const BLIND: [&str; 3] = ["LocationInUse", "StorageDenied", "StorageUnreachable"];

pub fn keeper(context: &Context, table: &HudiTable) -> Result<Keeper, String> {
    let Answer { report: Report::Keeper(report), time, .. } = answer(context, table, &Workload::keeper(table))? else {
        return Err("the keeper's pod answers as a worker".into());
    };
    let blind = report.problem.as_ref().is_some_and(|problem| BLIND.contains(&&*problem.reason));
    let table = report.table.clone().filter(|state| !blind && is_newest(context, table, state));
    let (failing_services, catalogs) = (report.failing_services.clone(), report.catalogs.clone());
    Ok(Keeper { problem: report.problem.clone(), table, failing_services, catalogs, time })
}

pub fn workers(context: &Context, writer: &StreamWriter, workloads: &[Workload]) -> Workers {
    let pods = pods(context, &writer.namespace().unwrap_or_default(), &writer.spec.table_ref.name);
    let pods = pods.iter().filter(|pod| label(&***pod, labels::WRITER) == writer.metadata.name.as_deref());
    let shard = |workload| match answer(context, writer, workload)? {
        Answer { report: Report::Worker(report), reason_since, .. } => {
            Ok(Shard { report, reason_age: reason_since.elapsed() })
        }
        _ => Err("a worker's pod answers as a keeper".into()),
    };
    Workers { pods: pods.count() as u32, shards: workloads.iter().map(shard).collect() }
}

fn is_newest(context: &Context, table: &HudiTable, state: &TableReport) -> bool {
    let shown = table.status.as_ref().and_then(|status| status.table_id.clone().zip(status.ledger_sequence));
    context.memory.with(table, |notes| {
        let mut known = shown.iter().chain(&notes.newest_ledger);
        let newest = !known.any(|(id, sequence)| *id == state.table_id && *sequence > state.ledger_sequence);
        if newest {
            notes.newest_ledger = Some((state.table_id.clone(), state.ledger_sequence));
        }
        newest
    })
}

/// A table's keeper and workers, but for those that have ended.
fn pods(context: &Context, namespace: &str, table: &str) -> Vec<Arc<Pod>> {
    let mut pods = context.cluster.pods_of(namespace, table);
    pods.retain(|pod| {
        !matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
    });
    pods
}

/// The pod that runs this very configuration.
pub fn current_pod(context: &Context, namespace: &str, workload: &Workload) -> Option<Arc<Pod>> {
    let is_current = |pod: &Arc<Pod>| {
        pod.metadata.deletion_timestamp.is_none()
            && workload.selects(pod.labels())
            && pod.annotations().get(labels::CONFIG_HASH) == Some(&workload.config_hash)
    };
    let pods = pods(context, namespace, &workload.table.name_any());
    pods.into_iter().filter(is_current).max_by_key(|pod| pod.creation_timestamp())
}

/// The current pod's report, or why there is none.
fn answer(context: &Context, owner: &impl ResourceExt, workload: &Workload) -> Result<Answer, String> {
    let Some(pod) = &current_pod(context, &owner.namespace().unwrap_or_default(), workload) else {
        let cause = creation_failure(context, owner, workload).map(|cause| format!(": {cause}"));
        return Err(format!("Deployment {} has no current pod{}", workload.name, cause.unwrap_or_default()));
    };
    match (obstacle(pod), context.reports.of(pod)) {
        (None, Some(answer)) => Ok(answer),
        (obstacle, _) => Err(format!("pod {} {}", pod.name_any(), obstacle.unwrap_or("does not answer".into()))),
    }
}

fn creation_failure(context: &Context, owner: &impl ResourceExt, workload: &Workload) -> Option<String> {
    let deployment = context.cluster.find_owned(Kind::Deployment, &owner.namespace()?, &workload.name)?;
    deployment.data["failure"].as_str().map(String::from)
}

/// Why the pod's process is not running.
pub fn obstacle(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let mut conditions = status.conditions.iter().flatten();
    if let Some(unscheduled) = conditions.find(|found| found.type_ == "PodScheduled" && found.status == "False") {
        return Some(format!("cannot be scheduled: {}", unscheduled.message.as_deref().unwrap_or_default()));
    }
    let container =
        status.container_statuses.iter().flatten().find(|found| matches!(&*found.name, "keeper" | "worker"))?;
    let state = container.state.as_ref()?;
    let waiting = state.waiting.as_ref().and_then(|waiting| waiting.reason.as_ref());
    let ended = state.terminated.as_ref().and_then(|ended| ended.reason.as_ref());
    waiting.or(ended).map(|reason| format!("is not running: {reason}"))
}
