//! Moves keepers and workers to a new image a few at a time, by holding back the Deployments whose turn has not come.

use kube::ResourceExt;

use crate::context::Context;
use crate::desired::{Kind, Object, Workload};
use crate::reports::Report;
use crate::wave::{DeploymentName, Health};
use crate::{labels, observe};

/// Returns a workload's objects. Until its turn comes, its Deployment is left as it is.
pub fn objects(context: &Context, workload: &Workload) -> [Object; 2] {
    let [config_map, mut deployment] = workload.objects(&context.options);
    deployment.is_held = must_wait(context, workload);
    [config_map, deployment]
}

/// Counts the keepers and workers that still have another image.
pub fn outdated(context: &Context) -> usize {
    context.cluster.owned(Kind::Deployment).state_filter(|live| context.is_outdated(live)).len()
}

/// Also takes a slot in the wave for a workload whose turn has come, and frees that of one which has been moved.
fn must_wait(context: &Context, workload: &Workload) -> bool {
    let Context { cluster, options, wave, .. } = context;
    let namespace = workload.namespace();
    let Some(live) = cluster.find_owned(Kind::Deployment, &namespace, &workload.name) else { return false };
    let pod = observe::current_pod(context, workload);
    let report = pod.as_ref().and_then(|pod| context.reports.of(pod)).map(|answer| answer.report);
    let health = match report.as_ref().and_then(Report::problem) {
        None => Health::Well,
        Some(problem) if problem.stalled => Health::Stalled,
        Some(_) => Health::Troubled,
    };
    let name = DeploymentName { namespace: namespace.clone(), name: workload.name.clone() };
    if !context.is_outdated(&live) {
        let image = pod.as_ref().and_then(|pod| pod.annotations().get(labels::IMAGE));
        if image == Some(&options.image) && report.as_ref().is_some_and(Report::has_started) {
            wave.leave(&name, health);
        }
        return false;
    }
    // A changed spec restarts the pod anyway, and may be more than the old release can read.
    let has_changed =
        live.data["configHash"] != *workload.config_hash || live.data["settingsHash"] != *workload.settings_hash();
    if has_changed || pod.is_none_or(|pod| observe::why_not_running(&pod).is_some()) {
        return false;
    }
    // The keeper reads what every worker writes, so it goes first.
    let keeper = DeploymentName { namespace, name: Workload::keeper_name(workload.table) };
    if name != keeper && is_behind(context, &keeper) {
        return true;
    }
    !wave.join(name, health, options.upgrade_wave as usize)
}

/// Tells whether a Deployment has yet to be moved, or is being moved.
fn is_behind(context: &Context, deployment: &DeploymentName) -> bool {
    let live = context.cluster.find_owned(Kind::Deployment, &deployment.namespace, &deployment.name);
    live.is_some_and(|live| context.is_outdated(&live)) || context.wave.contains(deployment)
}
