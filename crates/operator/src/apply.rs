//! Makes the cluster hold a resource's desired objects, and no others of its own.

use std::fmt::Display;
use std::time::Duration;

use kube::api::{DeleteParams, DynamicObject, Patch, PatchParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use tokio::time::Instant;
use tributary_api::{ProblemReport, digest};

use crate::cluster::Family;
use crate::context::Context;
use crate::desired::{Kind, Object};
use crate::labels::{self, label};
use crate::state::Applied;

/// A new object that the cache lacks for longer than this may have been deleted.
pub const CACHE_LAG: Duration = Duration::from_secs(5);

/// Why an object could not be applied or deleted, or status could not be written.
#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// Somebody must act, so status shows it.
    #[error("{}", .0.message)]
    Refused(ProblemReport),
    /// It is only retried.
    #[error(transparent)]
    Transient(Box<kube::Error>),
}

impl ApplyError {
    pub fn refused(reason: &str, message: String) -> Self {
        Self::Refused(ProblemReport { reason: reason.into(), message, stalled: true })
    }

    /// Tells a refusal of one object from a failure that passes.
    pub fn new(kind: impl Display, name: &str, error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if matches!(status.code, 400 | 403 | 422) && !is_namespace_ending(&status) => {
                // That is how the API server begins the message of a rule about a whole spec.
                let why = status.message.replace("<nil>: ", "").replace(r#"Invalid value: "object": "#, "");
                Self::refused("ObjectRefused", format!("the API server refused {kind} {name}: {why}"))
            }
            other => Self::Transient(other.into()),
        }
    }
}

/// The resource is about to go too, so this is not worth showing.
fn is_namespace_ending(status: &kube::core::Status) -> bool {
    status.details.iter().flat_map(|details| &details.causes).any(|cause| cause.reason == "NamespaceTerminating")
}

/// Applies the desired objects and prunes the others. `family` is the owner's own, or that of the table that it writes.
pub async fn converge(
    context: &Context,
    owner: &impl Resource,
    family: &Family,
    desired: &[Object],
) -> Result<(), ApplyError> {
    for object in desired.iter().filter(|object| !object.is_held) {
        apply(context, owner, object).await?;
    }
    prune(context, owner, family, desired).await
}

/// Deletes the owner's objects that are not desired, in the opposite order to that in which they were made.
async fn prune(
    context: &Context,
    owner: &impl Resource,
    family: &Family,
    desired: &[Object],
) -> Result<(), ApplyError> {
    let is_desired = |kind, name: &str| desired.iter().any(|object| object.kind == kind && object.name == name);
    context.states.with(owner, |state| state.applied.retain(|(kind, name), _| is_desired(*kind, name)));
    for kind in Kind::ALL.into_iter().rev() {
        for live in context.cluster.owned_of(kind, &owner.namespace().unwrap_or_default(), family) {
            let name = live.name_any();
            let is_owned =
                live.owner_references().iter().any(|reference| Some(&reference.uid) == owner.meta().uid.as_ref());
            if !is_owned || live.metadata.deletion_timestamp.is_some() || is_desired(kind, &name) {
                continue;
            }
            let this_one = Preconditions { uid: live.uid(), resource_version: None };
            match api(context, owner, kind).delete(&name, &DeleteParams::background().preconditions(this_one)).await {
                Ok(_) => {}
                Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => {}
                Err(error) => return Err(ApplyError::new(kind, &name, error)),
            }
        }
    }
    Ok(())
}

/// Applies one object, unless that would change nothing.
async fn apply(context: &Context, owner: &impl Resource, object: &Object) -> Result<(), ApplyError> {
    let Object { kind, name, manifest, .. } = object;
    let key = (*kind, name.clone());
    let desired_hash = digest(&manifest.to_string());
    let cached = context.cluster.find_owned(*kind, &owner.namespace().unwrap_or_default(), name);
    let is_current =
        |applied: &mut Applied| applied.desired_hash == desired_hash && is_untouched(applied, *kind, cached.as_deref());
    if context.states.with(owner, |state| state.applied.get_mut(&key).is_some_and(is_current)) {
        return Ok(());
    }
    let api = api(context, owner, *kind);
    let failed = |error| ApplyError::new(*kind, name, error);
    if cached.is_none()
        && let Some(live) = api.get_metadata_opt(name).await.map_err(failed)?
        && label(&live, labels::MANAGED_BY) != Some(labels::MANAGER)
    {
        // Taking it over would hand the resource's author a service account or a role that is not theirs.
        let message = format!("{kind} {name} exists and is not Tributary's; remove it, or rename this resource");
        return Err(ApplyError::refused("NameInUse", message));
    }
    let parameters = PatchParams::apply(labels::MANAGER).force();
    let live = api.patch(name, &parameters, &Patch::Apply(manifest)).await.map_err(failed)?;
    let unseen_since = cached.is_none().then(Instant::now);
    let applied = Applied { desired_hash, live_version: version(*kind, &live), unseen_since };
    context.states.with(owner, |state| state.applied.insert(key, applied));
    Ok(())
}

/// Tells whether the live object is still as it was applied, and notes when the cache first shows it.
fn is_untouched(applied: &mut Applied, kind: Kind, cached: Option<&DynamicObject>) -> bool {
    let Some(live) = cached else { return applied.unseen_since.is_some_and(|since| since.elapsed() < CACHE_LAG) };
    applied.unseen_since = None;
    applied.live_version == version(kind, live)
}

fn api(context: &Context, owner: &impl Resource, kind: Kind) -> Api<DynamicObject> {
    Api::namespaced_with(context.client.clone(), &owner.namespace().unwrap_or_default(), &kind.resource())
}

/// Returns a text that changes whenever somebody may have edited a field of ours.
fn version(kind: Kind, live: &DynamicObject) -> String {
    let uid = live.uid().unwrap_or_default();
    match kind {
        Kind::Lease => uid,
        Kind::Deployment => format!("{uid}/{}", live.metadata.generation.unwrap_or_default()),
        _ => format!("{uid}/{}", live.resource_version().unwrap_or_default()),
    }
}
