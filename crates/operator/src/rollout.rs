//! Moves pods to a new image a few at a time, by holding back the Deployments whose turn has not come.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;

use crate::context::Context;
use crate::desired::{Kind, Object, Workload};
use crate::reports::Report;
use crate::wave::{DeploymentName, Health};
use crate::{hosting, labels, observe};

/// What is known of a Deployment's current pod.
pub struct CurrentPod {
    pub pod: Arc<Pod>,
    /// The reports of all that it is to run, or `None` while one is missing.
    pub reports: Option<Vec<Report>>,
}

/// Returns a workload's objects, of which one in a shared pod has none. Until its turn comes, its Deployment is left as
/// it is.
pub fn objects(context: &Context, workload: &Workload) -> Vec<Object> {
    if workload.host.is_some() {
        return Vec::new();
    }
    let [config_map, mut deployment] = workload.objects(&context.options);
    let current = observe::current_pod(context, workload)
        .map(|pod| CurrentPod { reports: context.reports.of(&pod).map(|answer| vec![answer.report]), pod });
    // The keeper reads what every worker writes, so it goes first.
    let keeper = hosting::shared_deployment(context, workload.table);
    let keeper =
        Some(keeper.unwrap_or_else(|| Workload::keeper_name(workload.table))).filter(|it| *it != workload.name);
    deployment.is_held = hosting::is_in_a_shared_pod(context, workload)
        || must_wait(context, &workload.namespace(), &deployment, current, keeper);
    vec![config_map, deployment]
}

/// Counts the Deployments that still have another image.
pub fn outdated(context: &Context) -> usize {
    context.cluster.owned(Kind::Deployment).state_filter(|live| context.is_outdated(live)).len()
}

/// Tells whether a Deployment must stay as it is for now. `after` names another that is to be moved first. This also
/// takes a slot in the wave for one whose turn has come, and frees that of one which has been moved.
pub fn must_wait(
    context: &Context,
    namespace: &str,
    desired: &Object,
    current: Option<CurrentPod>,
    after: Option<String>,
) -> bool {
    let Context { cluster, options, wave, .. } = context;
    let Some(live) = cluster.find_owned(Kind::Deployment, namespace, &desired.name) else { return false };
    let (pod, reports) = current.map_or((None, None), |current| (Some(current.pod), current.reports));
    let health = match reports.iter().flatten().filter_map(Report::problem).map(|problem| problem.stalled).max() {
        None => Health::Well,
        Some(true) => Health::Stalled,
        Some(false) => Health::Troubled,
    };
    let named = |name| DeploymentName { namespace: namespace.into(), name };
    if !context.is_outdated(&live) {
        let image = pod.as_ref().and_then(|pod| pod.annotations().get(labels::IMAGE));
        if image == Some(&options.image) && reports.is_some_and(|reports| reports.iter().all(Report::has_started)) {
            wave.leave(&named(desired.name.clone()), health);
        }
        return false;
    }
    // A changed spec restarts the pod anyway, and may be more than the old release can read.
    let annotations = &desired.manifest["spec"]["template"]["metadata"]["annotations"];
    let has_changed = live.data["configHash"] != annotations[labels::CONFIG_HASH]
        || live.data["settingsHash"] != annotations[labels::SETTINGS_HASH];
    if has_changed || pod.is_none_or(|pod| observe::why_not_running(&pod).is_some()) {
        return false;
    }
    if after.is_some_and(|first| is_behind(context, &named(first))) {
        return true;
    }
    !wave.join(named(desired.name.clone()), health, options.upgrade_wave as usize)
}

/// Tells whether a Deployment has yet to be moved, or is being moved.
fn is_behind(context: &Context, deployment: &DeploymentName) -> bool {
    let live = context.cluster.find_owned(Kind::Deployment, &deployment.namespace, &deployment.name);
    live.is_some_and(|live| context.is_outdated(&live)) || context.wave.contains(deployment)
}
