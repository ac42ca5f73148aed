//! Says where a keeper or a worker runs: in a pod of its own, or in one of a set's shared pods.
//!
//! One that moves starts in its new place only once the old place no longer answers for it. Overlap would be safe, but
//! the newcomer would abort its predecessor's last commit.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::{Resource, ResourceExt};
use tributary_api::{HudiTable, StreamWriter};

use crate::cluster::Family;
use crate::context::Context;
use crate::desired::{SharedPods, Workload};
use crate::labels::{self, label};
use crate::observe;
use crate::reports::SharedAnswer;

/// Returns the name of the set that has made a table or a writer.
pub fn maker_of(resource: &impl Resource) -> Option<&str> {
    let mut owners = resource.owner_references().iter();
    owners.find(|owner| owner.kind == "TableSet" && owner.controller == Some(true)).map(|owner| owner.name.as_str())
}

/// Returns the name of the set whose pods run a table's keeper.
pub fn host_of_keeper(table: &HudiTable) -> Option<&str> {
    maker_of(table).filter(|_| label(table, labels::DEDICATED).is_none())
}

/// Returns the name of the set whose pods run a writer's workers. Another's writer on a set's table has its own.
pub fn host_of_workers<'a>(writer: &StreamWriter, table: &'a HudiTable) -> Option<&'a str> {
    host_of_keeper(table).filter(|set| maker_of(writer) == Some(set))
}

/// Returns the name of the shared Deployment that is to run a table, unless it has its own or the set has none.
pub fn shared_deployment(context: &Context, table: &HudiTable) -> Option<String> {
    let set = context.cluster.set(&table.namespace()?, host_of_keeper(table)?)?;
    Some(SharedPods::name(&set.name_any(), SharedPods::home_of(&set, &table.name_any())?))
}

/// Returns a set's pods that answer, each with its answer.
pub fn shared_answers(context: &Context, namespace: &str, set: &str) -> Vec<(Arc<Pod>, Arc<SharedAnswer>)> {
    let mut pods = observe::pods(context, namespace, &Family::Set(set.into()));
    pods.retain(|pod| observe::why_not_running(pod).is_none());
    pods.into_iter().filter_map(|pod| Some((Arc::clone(&pod), context.reports.of_shared(&pod)?))).collect()
}

/// Tells whether a shared pod still runs a workload that is to have a pod of its own.
pub fn is_in_a_shared_pod(context: &Context, workload: &Workload) -> bool {
    let (Some(set), table) = (maker_of(workload.table), workload.table.name_any()) else { return false };
    let answers = shared_answers(context, &workload.namespace(), set);
    answers.iter().any(|(_, answer)| answer.unit(&table, &workload.name).is_some())
}

/// Tells whether a pod of its own still runs a workload that is to be in a shared pod.
pub fn is_in_its_own_pod(context: &Context, workload: &Workload) -> bool {
    let pods = observe::pods(context, &workload.namespace(), &workload.family());
    pods.iter().any(|pod| workload.selects(pod.labels()) && context.reports.of(pod).is_some())
}
