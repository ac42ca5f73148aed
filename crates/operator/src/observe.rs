//! Gathers what the caches say about a resource's pods, for [`status`](crate::status) to judge.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tributary_api::{HudiTable, StreamWriter, TableReport};

use crate::controllers::Context;
use crate::desired::{Kind, Workload};
use crate::labels::{self, label};
use crate::ledger_upgrade::{Member, Running, Seat};
use crate::reports::{Answer, Report};
use crate::status::{self, Keeper, Shard, Workers};
use crate::waves;

/// With these, what a keeper last read is out of date, or is somebody else's table.
const BLIND: [&str; 3] = ["LocationInUse", "StorageDenied", "StorageUnreachable"];

pub fn keeper(context: &Context, table: &HudiTable) -> Result<Keeper, String> {
    let Answer { report: Report::Keeper(report), pod, time, .. } = answer(context, table, &Workload::keeper(table))?
    else {
        return Err("the keeper's pod answers as a worker".into());
    };
    let blind = report.problem.as_ref().is_some_and(|problem| BLIND.contains(&&*problem.reason));
    let table = report.table.clone().filter(|state| !blind && is_newest(context, table, state));
    let (failing_services, catalogs) = (report.failing_services.clone(), report.catalogs.clone());
    let known_features = report.known_features.clone();
    Ok(Keeper { pod, known_features, problem: report.problem.clone(), table, failing_services, catalogs, time })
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

/// Every pod of the table, also one that is stopping, and every Deployment that is yet to have its pod.
pub fn members(context: &Context, table: &HudiTable) -> Vec<Member> {
    let (namespace, name) = (table.namespace().unwrap_or_default(), table.name_any());
    let of_pod = |pod: &Arc<Pod>| Member {
        label: format!("pod {}", pod.name_any()),
        seat: seat(&**pod),
        has_new_image: pod.annotations().get(labels::IMAGE) == Some(&context.options.image),
        state: answer_of(context, pod).map(running),
    };
    let mut members: Vec<Member> = pods(context, &namespace, &name).iter().map(of_pod).collect();
    let taken: HashSet<Seat> = members.iter().map(|member| member.seat.clone()).collect();
    let deployments = context.cluster.owned_of(Kind::Deployment, &namespace, &name);
    let vacant =
        deployments.iter().filter(|it| it.metadata.deletion_timestamp.is_none() && !taken.contains(&seat(&***it)));
    members.extend(vacant.map(|deployment| Member {
        label: format!("Deployment {}", deployment.name_any()),
        seat: seat(&**deployment),
        has_new_image: !waves::is_outdated(context, deployment),
        state: Err("has no pod".into()),
    }));
    members
}

fn seat(object: &impl ResourceExt) -> Seat {
    (label(object, labels::WRITER).map(String::from), label(object, labels::SHARD).map(String::from))
}

fn running(Answer { report, reason_since, .. }: Answer) -> Running {
    let (known_features, failing_services) = match &report {
        Report::Keeper(keeper) => (&keeper.known_features, &keeper.failing_services[..]),
        Report::Worker(worker) => (&worker.known_features, &[][..]),
    };
    let serious = report.problem().filter(|problem| status::is_serious(problem, reason_since.elapsed()));
    Running {
        known_features: known_features.clone(),
        has_started: report.has_started(),
        troubles: serious.into_iter().chain(failing_services).map(|problem| problem.reason.clone()).collect(),
    }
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
    answer_of(context, pod).map_err(|why| format!("pod {} {why}", pod.name_any()))
}

fn answer_of(context: &Context, pod: &Pod) -> Result<Answer, String> {
    match (obstacle(pod), context.reports.of(pod)) {
        (None, Some(answer)) => Ok(answer),
        (obstacle, _) => Err(obstacle.unwrap_or("does not answer".into())),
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
