//! Moves keepers and workers to a new image a few at a time.
//!
//! A pod keeps its place in the wave until its successor is as well as it was. So an image that does not start, or
//! that brings a problem, stops the upgrade after one wave. An operator that takes over starts with an empty wave.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use kube::ResourceExt;
use kube::api::DynamicObject;

use crate::controllers::Context;
use crate::desired::{Kind, Object, Workload};
use crate::reports::Report;
use crate::{labels, observe};

/// A Deployment's namespace and name.
type Name = (String, String);

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Health {
    Stalled,
    Troubled,
    Well,
}

/// The pods that are being replaced, each with how well it was before.
#[derive(Default)]
pub struct Wave(Mutex<HashMap<Name, Health>>);

impl Wave {
    /// Returns whether the pod has a place.
    fn join(&self, name: Name, before: Health, size: usize) -> bool {
        let mut places = self.places();
        let has_place = places.len() < size || places.contains_key(&name);
        if has_place {
            places.entry(name).or_insert(before);
        }
        has_place
    }

    /// For a pod that runs the new image.
    fn leave(&self, name: &Name, now: Health) {
        let mut places = self.places();
        if places.get(name).is_some_and(|before| now >= *before) {
            places.remove(name);
        }
    }

    /// Frees the places of Deployments that are gone.
    pub fn keep_only(&self, exists: impl Fn(&str, &str) -> bool) {
        self.places().retain(|(namespace, name), _| exists(namespace, name));
    }

    fn places(&self) -> MutexGuard<'_, HashMap<Name, Health>> {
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
    let problem = report.as_ref().and_then(Report::problem);
    let health = problem.map_or(Health::Well, |it| if it.stalled { Health::Stalled } else { Health::Troubled });
    let name = (namespace, workload.name.clone());
    if !is_outdated(context, &live) {
        let image = pod.as_ref().and_then(|pod| pod.annotations().get(labels::IMAGE));
        if image == Some(&options.image) && report.as_ref().is_some_and(Report::has_started) {
            wave.leave(&name, health);
        }
        return false;
    }
    // A changed spec restarts the pod anyway, and may be more than the old release can read.
    let has_changed = live.data["configHash"] != *workload.config_hash
        || live.data["settingsHash"].as_str().is_some_and(|hash| hash != workload.settings_hash());
    if has_changed || pod.is_none_or(|pod| observe::obstacle(&pod).is_some()) {
        return false;
    }
    // The keeper reads what every worker writes, so it goes first.
    let keeper = (name.0.clone(), Workload::keeper_name(workload.table));
    let is_keeper_behind = || {
        let live = cluster.find_owned(Kind::Deployment, &keeper.0, &keeper.1);
        live.is_some_and(|live| is_outdated(context, &live)) || wave.places().contains_key(&keeper)
    };
    (name != keeper && is_keeper_behind()) || !wave.join(name, health, options.upgrade_wave as usize)
}

pub fn outdated(context: &Context) -> usize {
    context.cluster.owned(Kind::Deployment).state_filter(|live| is_outdated(context, live)).len()
}

pub fn is_outdated(context: &Context, deployment: &DynamicObject) -> bool {
    deployment.data["image"] != *context.options.image
}

#[cfg(test)]
mod tests {
    use super::Health::{Stalled, Troubled, Well};
    use super::*;

    #[test]
    fn a_place_comes_free_only_when_the_new_pod_is_as_well_as_the_old() {
        let (wave, name) = (Wave::default(), |name: &str| ("lake".to_owned(), name.to_owned()));
        let joined = [("a", Well), ("b", Troubled), ("a", Well), ("c", Well)];
        assert_eq!(joined.map(|(it, before)| wave.join(name(it), before, 2)), [true, true, true, false]);
        for (it, worse) in [("a", Troubled), ("a", Stalled), ("b", Stalled)] {
            wave.leave(&name(it), worse);
            assert!(!wave.join(name("c"), Well, 2));
        }
        wave.leave(&name("b"), Troubled);
        assert!(wave.join(name("c"), Well, 2) && !wave.join(name("d"), Well, 2));
        wave.keep_only(|_, name| name != "a");
        assert!(wave.join(name("d"), Well, 2));
    }
}
