//! Gathers what the caches say about a resource's pods, for [`status`](crate::status) to judge.

use std::collections::HashSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use tributary_api::{HudiTable, StreamWriter, TableReport, TableSet};

use crate::cluster::Family;
use crate::context::Context;
use crate::desired::{Kind, SharedPods, Workload};
use crate::hosting;
use crate::labels::{self, label};
use crate::ledger_upgrade::{Member, Replica, Running};
use crate::reports::{Answer, Report, SharedAnswer};
use crate::state::LedgerStep;
use crate::status::{self, Keeper, Shard, Workers};

/// With these reasons, what a keeper last read is out of date, or is somebody else's table.
const UNRELIABLE_READING: [&str; 3] = ["LocationInUse", "StorageDenied", "StorageUnreachable"];

/// Returns the fresh report of the table's keeper, or why there is none.
pub fn keeper(context: &Context, table: &HudiTable) -> Result<Keeper, String> {
    let Answer { report: Report::Keeper(report), pod, time, .. } = answer(context, &Workload::keeper(table))? else {
        return Err("the keeper's pod answers as a worker".into());
    };
    let is_unreliable = report.problem.as_ref().is_some_and(|problem| UNRELIABLE_READING.contains(&&*problem.reason));
    let mut report = Arc::unwrap_or_clone(report);
    report.table = report.table.filter(|reading| !is_unreliable && is_newest(context, table, reading));
    Ok(Keeper { pod, report, time })
}

/// Returns what is known of a writer's pods, with one entry for each of its workloads.
pub fn workers(context: &Context, writer: &StreamWriter, workloads: &[Workload]) -> Workers {
    let (namespace, table) = (writer.namespace().unwrap_or_default(), &writer.spec.table_ref.name);
    let pods = pods(context, &namespace, &Family::Table(table.clone()));
    let own = pods.iter().filter(|pod| label(&***pod, labels::WRITER) == writer.metadata.name.as_deref()).count();
    let units = units(context, &namespace, hosting::maker_of(writer), table);
    let shared = units.iter().filter(|unit| unit.replica.writer == writer.metadata.name).count();
    let shard = |workload| match answer(context, workload)? {
        Answer { report: Report::Worker(report), reason_since, .. } => {
            Ok(Shard { report, reason_age: reason_since.elapsed() })
        }
        _ => Err("a worker's pod answers as a keeper".into()),
    };
    Workers { pods: (own + shared) as u32, shards: workloads.iter().map(shard).collect() }
}

/// Returns every pod of the table, also one that is stopping, and every Deployment that is yet to have its pod.
pub fn members(context: &Context, table: &HudiTable) -> Vec<Member> {
    let (namespace, name) = (table.namespace().unwrap_or_default(), table.name_any());
    let mut members = Vec::new();
    for unit in units(context, &namespace, hosting::maker_of(table), &name) {
        members.push(member(context, &unit.pod, unit.replica, Ok(unit.answer)));
    }
    let family = Family::Table(name);
    for pod in pods(context, &namespace, &family) {
        members.push(member(context, &pod, replica(&*pod), answer_of(context, &pod)));
    }
    let with_pods: HashSet<Replica> = members.iter().map(|member| member.replica.clone()).collect();
    for deployment in context.cluster.owned_of(Kind::Deployment, &namespace, &family) {
        let replica = replica(&*deployment);
        if deployment.metadata.deletion_timestamp.is_none() && !with_pods.contains(&replica) {
            members.push(Member {
                label: format!("Deployment {}", deployment.name_any()),
                replica,
                has_new_image: !context.is_outdated(&deployment),
                state: Err("has no pod".into()),
            });
        }
    }
    members
}

fn member(context: &Context, pod: &Pod, replica: Replica, answer: Result<Answer, String>) -> Member {
    let has_new_image = pod.annotations().get(labels::IMAGE) == Some(&context.options.image);
    Member { label: format!("pod {}", pod.name_any()), replica, has_new_image, state: answer.map(running) }
}

/// A keeper or a worker that a shared pod reports.
struct ReportedUnit {
    pod: Arc<Pod>,
    replica: Replica,
    answer: Answer,
}

/// Returns a table's keeper and workers in the pods of the set that has made it, if one has.
fn units(context: &Context, namespace: &str, set: Option<&str>, table: &str) -> Vec<ReportedUnit> {
    let mut units = Vec::new();
    for (pod, shared) in set.map(|set| hosting::shared_answers(context, namespace, set)).unwrap_or_default() {
        for (name, unit) in shared.tables.get(table).into_iter().flatten() {
            let parts = name.rsplit_once("-worker-").filter(|_| matches!(unit.answer.report, Report::Worker(_)));
            let (writer, shard) = parts.map(|(writer, shard)| (writer.to_owned(), shard.to_owned())).unzip();
            units.push(ReportedUnit {
                pod: Arc::clone(&pod),
                replica: Replica { writer, shard },
                answer: unit.answer.clone(),
            });
        }
    }
    units
}

fn replica(object: &impl ResourceExt) -> Replica {
    Replica {
        writer: label(object, labels::WRITER).map(String::from),
        shard: label(object, labels::SHARD).map(String::from),
    }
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

/// Tells whether no later step of the same ledger has been shown or reported, and if so remembers this one.
fn is_newest(context: &Context, table: &HudiTable, reading: &TableReport) -> bool {
    let is_later = |step: &LedgerStep| step.table_id == reading.table_id && step.sequence > reading.ledger_sequence;
    let shown = table
        .status
        .as_ref()
        .and_then(|status| Some(LedgerStep { table_id: status.table_id.clone()?, sequence: status.ledger_sequence? }));
    context.states.with(table, |state| {
        if shown.as_ref().is_some_and(is_later) || state.newest_ledger.as_ref().is_some_and(is_later) {
            return false;
        }
        state.newest_ledger =
            Some(LedgerStep { table_id: reading.table_id.clone(), sequence: reading.ledger_sequence });
        true
    })
}

/// Returns the pods of a table and its writers, or of a set, except those that have ended.
pub fn pods(context: &Context, namespace: &str, family: &Family) -> Vec<Arc<Pod>> {
    let mut pods = context.cluster.pods_of(namespace, family);
    pods.retain(|pod| {
        !matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"))
    });
    pods
}

/// Returns the pod that runs this very configuration.
pub fn current_pod(context: &Context, workload: &Workload) -> Option<Arc<Pod>> {
    let is_current = |pod: &Arc<Pod>| {
        pod.metadata.deletion_timestamp.is_none()
            && workload.selects(pod.labels())
            && pod.annotations().get(labels::CONFIG_HASH) == Some(&workload.config_hash)
    };
    let pods = pods(context, &workload.namespace(), &workload.family());
    pods.into_iter().filter(is_current).max_by_key(|pod| pod.creation_timestamp())
}

/// Returns the current pod's report, or why there is none.
fn answer(context: &Context, workload: &Workload) -> Result<Answer, String> {
    if let Some(set) = workload.host {
        return shared_answer(context, workload, set);
    }
    let pod =
        current_pod(context, workload).ok_or_else(|| without_pod(context, &workload.namespace(), &workload.name))?;
    answer_of(context, &pod).map_err(|why| format!("pod {} {why}", pod.name_any()))
}

fn shared_answer(context: &Context, workload: &Workload, set: &str) -> Result<Answer, String> {
    let (namespace, table) = (workload.namespace(), workload.table.name_any());
    let mut answers = hosting::shared_answers(context, &namespace, set);
    answers.sort_by_key(|(pod, _)| pod.metadata.deletion_timestamp.is_some());
    let mut units = answers.iter().filter_map(|(_, shared)| shared.unit(&table, &workload.name));
    if let Some(unit) = units.find(|unit| unit.config_hash == workload.config_hash) {
        return Ok(unit.answer.clone());
    }
    let set = context.cluster.set(&namespace, set).ok_or_else(|| format!("TableSet {set} does not exist"))?;
    let home =
        SharedPods::home_of(&set, &table).ok_or_else(|| format!("TableSet {} has no replicas", set.name_any()))?;
    let pod = shared_pod(context, &set, home)?.0;
    Err(format!("pod {} has yet to start {}", pod.name_any(), workload.name))
}

/// Returns the current pod of this number in a set, with its answer, or why there is none.
pub fn shared_pod(context: &Context, set: &TableSet, number: u32) -> Result<(Arc<Pod>, Arc<SharedAnswer>), String> {
    let (namespace, name) = (set.namespace().unwrap_or_default(), set.name_any());
    let is_current = |pod: &Arc<Pod>| pod.metadata.deletion_timestamp.is_none() && number_of(pod) == Some(number);
    let pod = pods(context, &namespace, &Family::Set(name.clone())).into_iter().filter(is_current);
    let pod = pod.max_by_key(|pod| pod.creation_timestamp());
    let pod = pod.ok_or_else(|| without_pod(context, &namespace, &SharedPods::name(&name, number)))?;
    match (why_not_running(&pod), context.reports.of_shared(&pod)) {
        (None, Some(answer)) => Ok((pod, answer)),
        (why, _) => Err(format!("pod {} {}", pod.name_any(), why.as_deref().unwrap_or("does not answer"))),
    }
}

/// Returns a shared pod's number in its set.
pub fn number_of(pod: &Pod) -> Option<u32> {
    label(pod, labels::SHARD)?.parse().ok()
}

fn answer_of(context: &Context, pod: &Pod) -> Result<Answer, String> {
    if let Some(why) = why_not_running(pod) {
        return Err(why);
    }
    context.reports.of(pod).ok_or_else(|| "does not answer".into())
}

fn without_pod(context: &Context, namespace: &str, deployment: &str) -> String {
    let live = context.cluster.find_owned(Kind::Deployment, namespace, deployment);
    let cause = live.and_then(|live| Some(format!(": {}", live.data["failure"].as_str()?)));
    format!("Deployment {deployment} has no current pod{}", cause.unwrap_or_default())
}

/// Returns why the pod's process is not running, if Kubernetes knows of a cause.
pub fn why_not_running(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let mut conditions = status.conditions.iter().flatten();
    if let Some(unscheduled) = conditions.find(|found| found.type_ == "PodScheduled" && found.status == "False") {
        return Some(format!("cannot be scheduled: {}", unscheduled.message.as_deref().unwrap_or_default()));
    }
    let container =
        status.container_statuses.iter().flatten().find(|found| matches!(&*found.name, "keeper" | "worker" | "set"))?;
    let state = container.state.as_ref()?;
    let waiting = state.waiting.as_ref().and_then(|waiting| waiting.reason.as_ref());
    let ended = state.terminated.as_ref().and_then(|ended| ended.reason.as_ref());
    waiting.or(ended).map(|reason| format!("is not running: {reason}"))
}
