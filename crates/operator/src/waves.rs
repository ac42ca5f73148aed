//! Moves keepers and workers to a new image a few at a time.
//!
//! A pod keeps its place in the wave until its successor is as well as it was. So an image that does not start, or
//! that stalls, stops the upgrade after one wave. An operator that takes over starts with an empty wave.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kube::ResourceExt;
use kube::api::DynamicObject;
use tributary_api::Activity;

use crate::controllers::Context;
use crate::desired::{Kind, Object, Workload};
use crate::observe;
use crate::reports::Report;

/// A Deployment's namespace and name.
type Name = (String, String);

/// The pods that are being replaced, each with whether it was stalled before.
#[derive(Default)]
pub struct Wave(Mutex<HashMap<Name, bool>>);

impl Wave {
    /// Returns whether the pod has a place.
    fn join(&self, name: Name, was_stalled: bool, size: usize) -> bool {
        let mut places = self.places();
        let has_place = places.len() < size || places.contains_key(&name);
        if has_place {
            places.entry(name).or_insert(was_stalled);
        }
        has_place
    }

    /// For a pod that runs the new image.
    fn leave(&self, name: &Name, is_stalled: bool) {
        let mut places = self.places();
        if places.get(name).is_some_and(|was_stalled| *was_stalled || !is_stalled) {
            places.remove(name);
        }
    }

    /// Frees the places of Deployments that are gone.
    pub fn keep_only(&self, exists: impl Fn(&str, &str) -> bool) {
        self.places().retain(|(namespace, name), _| exists(namespace, name));
    }

    fn places(&self) -> MutexGuard<'_, HashMap<Name, bool>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A workload's objects. Until its turn comes, its Deployment is left as it is.
pub fn objects(context: &Context, workload: &Workload) -> [Object; 2] {
    let [config_map, mut deployment] = workload.objects(&context.options);
    deployment.is_held = must_wait(context, workload);
    [config_map, deployment]
}

fn must_wait(context: &Context, workload: &Workload) -> bool {
    let Context { cluster, options, wave, .. } = context;
    let namespace = workload.table.namespace().unwrap_or_default();
    let Some(live) = cluster.find_owned(Kind::Deployment, &namespace, &workload.name) else { return false };
    let pod = observe::current_pod(context, &namespace, workload);
    let report = pod.as_ref().and_then(|pod| context.reports.of(pod)).map(|answer| answer.report);
    let is_stalled = report.as_ref().and_then(Report::problem).is_some_and(|problem| problem.stalled);
    let name = (namespace, workload.name.clone());
    if !is_outdated(context, &live) {
        let image = pod.as_ref().and_then(|pod| pod.spec.as_ref()?.containers.first()?.image.as_ref());
        if image == Some(&options.image) && report.as_ref().is_some_and(has_started) {
            wave.leave(&name, is_stalled);
        }
        return false;
    }
    // A changed spec restarts the pod anyway, and may be more than the old release can read.
    if live.data["configHash"] != *workload.config_hash || pod.is_none_or(|pod| observe::obstacle(&pod).is_some()) {
        return false;
    }
    // The keeper reads what every worker writes, so it goes first.
    let keeper = (name.0.clone(), Workload::keeper_name(workload.table));
    let is_keeper_behind = || {
        let live = cluster.find_owned(Kind::Deployment, &keeper.0, &keeper.1);
        live.is_some_and(|live| is_outdated(context, &live)) || wave.places().contains_key(&keeper)
    };
    (name != keeper && is_keeper_behind()) || !wave.join(name, is_stalled, options.upgrade_wave as usize)
}

fn has_started(report: &Report) -> bool {
    report.problem().is_some()
        || match report {
            Report::Keeper(keeper) => keeper.table.is_some(),
            Report::Worker(worker) => worker.activity != Activity::Starting,
        }
}

pub fn outdated(context: &Context) -> usize {
    context.cluster.owned(Kind::Deployment).state_filter(|live| is_outdated(context, live)).len()
}

fn is_outdated(context: &Context, deployment: &DynamicObject) -> bool {
    deployment.data["image"] != *context.options.image
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_comes_free_only_when_the_new_pod_is_as_well_as_the_old() {
        let (wave, name) = (Wave::default(), |name: &str| ("lake".to_owned(), name.to_owned()));
        let joined = [("a", false), ("b", true), ("a", false), ("c", false)]
            .map(|(it, stalled)| wave.join(name(it), stalled, 2));
        assert_eq!(joined, [true, true, true, false]);
        wave.leave(&name("a"), true);
        assert!(!wave.join(name("c"), false, 2));
        wave.leave(&name("b"), true);
        assert!(wave.join(name("c"), false, 2) && !wave.join(name("d"), false, 2));
        wave.keep_only(|_, name| name != "a");
        assert!(wave.join(name("d"), false, 2));
    }
}
