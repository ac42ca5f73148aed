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
    let pods = pods(context, table, labels::TABLE);
    let Answer { report: Report::Keeper(report), time, .. } = answer(context, table, &Workload::keeper(table), &pods)?
    else {
        return Err("the keeper's pod answers as a worker".into());
    };
    let blind = report.problem.as_ref().is_some_and(|problem| BLIND.contains(&&*problem.reason));
    let table = report.table.clone().filter(|state| !blind && is_newest(context, table, state));
    Ok(Keeper { problem: report.problem.clone(), table, failing_services: report.failing_services.clone(), time })
}

pub fn workers(context: &Context, writer: &StreamWriter, workloads: &[Workload]) -> Workers {
    let pods = pods(context, writer, labels::WRITER);
    let shard = |workload| match answer(context, writer, workload, &pods)? {
        Answer { report: Report::Worker(report), reason_since, .. } => {
            Ok(Shard { report, reason_age: reason_since.elapsed() })
        }
        _ => Err("a worker's pod answers as a keeper".into()),
    };
    Workers { pods: pods.len() as u32, shards: workloads.iter().map(shard).collect() }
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

fn pods(context: &Context, owner: &impl ResourceExt, name_label: &str) -> Vec<Arc<Pod>> {
    context.cluster.pods.state_filter(|pod| {
        let phase = pod.status.as_ref().and_then(|status| status.phase.as_deref());
        pod.metadata.namespace == owner.meta().namespace
            && label(pod, name_label) == owner.meta().name.as_deref()
            && !matches!(phase, Some("Succeeded" | "Failed"))
    })
}

/// The report of the pod that runs this very configuration, or why there is none.
fn answer(
    context: &Context,
    owner: &impl ResourceExt,
    workload: &Workload,
    pods: &[Arc<Pod>],
) -> Result<Answer, String> {
    let current = |pod: &&Arc<Pod>| {
        pod.metadata.deletion_timestamp.is_none()
            && pod.annotations().get(labels::CONFIG_HASH) == Some(&workload.config_hash)
    };
    let Some(pod) = pods.iter().filter(current).max_by_key(|pod| pod.creation_timestamp()) else {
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
    let conditions = deployment.data["status"]["conditions"].as_array()?;
    let failure = conditions.iter().find(|condition| condition["type"] == "ReplicaFailure")?;
    failure["message"].as_str().map(String::from)
}

/// Why the pod's process is not running.
fn obstacle(pod: &Pod) -> Option<String> {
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
