//! The pods that are being moved to a new image at this moment.
//!
//! A pod keeps its slot in the wave until its successor is as well as it was. So an image that does not start, or
//! that brings a problem, stops the upgrade after one wave. An operator that takes over starts with an empty wave.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

/// Identifies the Deployment of a keeper or a worker.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct DeploymentName {
    pub namespace: String,
    pub name: String,
}

/// How well a pod is, from worst to best.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Health {
    Stalled,
    Troubled,
    Well,
}

/// The pods that are being replaced, each with how well it was before.
#[derive(Default)]
pub struct Wave(Mutex<HashMap<DeploymentName, Health>>);

impl Wave {
    /// Gives the pod a slot if one of `size` is free, and returns whether it has one.
    pub fn join(&self, name: DeploymentName, before: Health, size: usize) -> bool {
        let mut slots = self.slots();
        let has_slot = slots.len() < size || slots.contains_key(&name);
        if has_slot {
            slots.entry(name).or_insert(before);
        }
        has_slot
    }

    /// Frees the slot of a pod that runs the new image, unless it is worse off than before.
    pub fn leave(&self, name: &DeploymentName, now: Health) {
        let mut slots = self.slots();
        if slots.get(name).is_some_and(|before| now >= *before) {
            slots.remove(name);
        }
    }

    pub fn contains(&self, name: &DeploymentName) -> bool {
        self.slots().contains_key(name)
    }

    /// Frees the slots of Deployments that are gone.
    pub fn keep_only(&self, exists: impl Fn(&str, &str) -> bool) {
        self.slots().retain(|deployment, _| exists(&deployment.namespace, &deployment.name));
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<DeploymentName, Health>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[cfg(test)]
mod tests {
    use super::Health::{Stalled, Troubled, Well};
    use super::*;

    #[test]
    fn a_slot_comes_free_only_when_the_new_pod_is_as_well_as_the_old() {
        let wave = Wave::default();
        let name = |name: &str| DeploymentName { namespace: "lake".into(), name: name.into() };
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
