//! Writes status when it has changed, and an event when a resource's health has.

use std::fmt::Debug;
use std::time::Duration;

use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams};
use kube::core::object::HasStatus;
use kube::runtime::controller::Action;
use kube::runtime::events::{Event, EventType};
use kube::{Api, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::time::Instant;
use tributary_api::StreamWriter;

use crate::apply::ApplyError;
use crate::context::Context;
use crate::labels;
use crate::status::{Change, READY, STALLED, Status, Workers, find, fitted, is_starting};

/// How soon a resource is reconciled again. That catches what no watch announces, such as a pod that falls silent.
const RESYNC: Duration = Duration::from_secs(5);
/// An error's text may differ at every poll.
const REWORDING_PACE: Duration = Duration::from_secs(3);
/// Kubernetes keeps an event for this long.
const RECENT: Duration = Duration::from_hours(1);

/// Writes a resource's status if it is due. Changes that are not urgent are written at most once per `pace`, and none
/// sooner than `least` after the last.
pub async fn publish<K>(
    context: &Context,
    resource: &K,
    status: K::Status,
    pace: Duration,
    least: Duration,
) -> Result<Action, ApplyError>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + HasStatus<Status: Status>,
    K: Clone + Debug + DeserializeOwned,
{
    let before = resource.status();
    let pace = match before.map_or(Change::Urgent, |before| status.change_from(before)) {
        Change::None => return Ok(Action::requeue(RESYNC)),
        Change::Routine => pace,
        Change::Reworded => pace.min(REWORDING_PACE),
        Change::Urgent => Duration::ZERO,
    };
    let version = resource.resource_version();
    let (written, is_cache_behind) =
        context.states.with(resource, |state| (state.status_written, state.replaced_version == version));
    if is_cache_behind {
        return Ok(Action::requeue(RESYNC));
    }
    if let Some(wait) = written.and_then(|written| pace.max(least).checked_sub(written.elapsed())) {
        return Ok(Action::requeue(wait.min(RESYNC)));
    }
    let Some(stored) = write_status(context, resource, &status).await? else { return Ok(Action::requeue(RESYNC)) };
    context.states.with(resource, |state| {
        state.status_written = Some(Instant::now());
        // A write that changed nothing keeps its version.
        state.replaced_version = if stored.meta().resource_version == version { None } else { version };
    });
    if let Some(event) = event(before.map_or(&[], Status::conditions), status.conditions()) {
        record(context, resource, &event).await;
    }
    Ok(Action::requeue(RESYNC))
}

/// Returns the resource as it is stored, or `None` if it has changed or gone meanwhile.
async fn write_status<K>(context: &Context, resource: &K, status: &impl Status) -> Result<Option<K>, ApplyError>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + DeserializeOwned,
{
    // The version check refuses a status built on a cache that has not seen our last write. Unlike an apply, this
    // patch also passes CRDs of an earlier release, which drop the fields that they lack.
    let patch = json!([
        {"op": "replace", "path": "/metadata/resourceVersion", "value": resource.resource_version()},
        {"op": "add", "path": "/status", "value": status},
    ]);
    let patch =
        serde_json::from_value(patch).map_err(|error| ApplyError::Transient(kube::Error::SerdeError(error).into()))?;
    let api = Api::<K>::namespaced(context.client.clone(), &resource.namespace().unwrap_or_default());
    let parameters = PatchParams { field_manager: Some(labels::MANAGER.into()), ..PatchParams::default() };
    match api.patch_status(&resource.name_any(), &parameters, &Patch::<()>::Json(patch)).await {
        Ok(stored) => Ok(Some(stored)),
        Err(kube::Error::Api(refusal)) if refusal.is_conflict() || refusal.is_not_found() => Ok(None),
        Err(error) => Err(ApplyError::Transient(error.into())),
    }
}

/// Records an event for a column that needs a snapshot. An operator that takes over tells again of a recent one.
pub async fn advise_snapshot(context: &Context, writer: &StreamWriter, workers: &Workers) {
    let all = workers.reports().filter_map(|worker| worker.snapshot_advice.as_ref());
    let Some(advice) = all.max_by_key(|advice| advice.time_ms) else { return };
    let told = context.states.with(writer, |state| state.advice_told_ms.replace(advice.time_ms));
    let age_ms = Timestamp::now().as_millisecond().saturating_sub(advice.time_ms);
    if told < Some(advice.time_ms) && age_ms < RECENT.as_millis() as i64 {
        let note = Some(fitted(&advice.message).to_owned());
        let (reason, action) = ("SnapshotNeeded".into(), "Reconcile".into());
        record(context, writer, &Event { type_: EventType::Warning, reason, note, action, secondary: None }).await;
    }
}

async fn record<K: Resource<DynamicType = ()>>(context: &Context, resource: &K, event: &Event) {
    let (namespace, name) = (resource.namespace(), resource.name_any());
    tracing::info!(kind = &*K::kind(&()), namespace, name, reason = event.reason, note = event.note, "status changed");
    if let Err(error) = context.recorder.publish(event, &resource.object_ref(&())).await {
        tracing::warn!(namespace, name, %error, "cannot record an event");
    }
}

/// Returns the event that tells of a change of the Ready condition, if the change is news.
fn event(before: &[Condition], now: &[Condition]) -> Option<Event> {
    let ready = find(now, READY)?;
    // A ready writer goes between Committing and Idle all day.
    let same =
        |before: &Condition| before.status == ready.status && (ready.status == "True" || before.reason == ready.reason);
    let was = find(before, READY);
    if was.is_some_and(same) || (is_starting(ready) && was.is_none_or(is_starting)) {
        return None;
    }
    let expected = ["AwaitingSchema", "PodsNotReady", "ScaledToZero", "Suspended", "TableNotReady", "TablesNotReady"]
        .contains(&&*ready.reason);
    let stalled = find(now, STALLED).is_some_and(|stalled| stalled.status == "True");
    Some(Event {
        type_: if stalled || (ready.status != "True" && !expected) { EventType::Warning } else { EventType::Normal },
        reason: ready.reason.clone(),
        note: Some(if ready.message.is_empty() { "Ready".into() } else { ready.message.clone() }),
        action: "Reconcile".into(),
        secondary: None,
    })
}
