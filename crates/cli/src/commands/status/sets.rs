//! How a `TableSet` is doing. Its own tables and writers are shown only if they need attention.

use tributary_api::TableSet;

use super::{Diagnosis, Finding, remedies};

pub(super) const KIND: &str = "TableSet";

pub(super) fn diagnose(set: &TableSet) -> Diagnosis {
    let status = set.status.clone().unwrap_or_default();
    let condition = |kind: &str| {
        status.conditions.iter().find(|it| it.type_ == kind && it.observed_generation == set.metadata.generation)
    };
    let holds = |kind| condition(kind).is_some_and(|condition| condition.status == "True");
    let name = set.metadata.name.clone().unwrap_or_default();
    let mut diagnosis = Diagnosis {
        kind: KIND,
        namespace: set.metadata.namespace.clone().unwrap_or_default(),
        set: Some(name.clone()),
        name,
        ready: holds("Ready"),
        stalled: holds("Stalled"),
        reason: condition("Ready").map_or("NotReconciled", |ready| &ready.reason).into(),
        lag: status.worst_lag.clone(),
        tables: Some(Tables {
            all: status.tables,
            ready: status.ready_tables,
            stalled: status.stalled_tables,
            waiting: status.waiting_tables,
        }),
        ..Diagnosis::default()
    };
    let mut troubles = Vec::new();
    match condition("Ready") {
        None => troubles.push(("NotReconciled", "the operator has not described this spec".to_owned())),
        // The tables and topics that are the cause speak for themselves.
        Some(ready) if diagnosis.ready || ready.reason.starts_with("Tables") => {}
        Some(ready) => troubles.push((&ready.reason, ready.message.clone())),
    }
    // A topic has no resource, and a resource whose spec was refused does not show that.
    let is_shown_only_here = |name: &str, reason: &str| {
        name.starts_with("topic/") || ["NameInUse", "ObjectRefused", "UnusedOverride"].contains(&reason)
    };
    let unshown = status.attention.iter().filter(|it| is_shown_only_here(&it.name, &it.reason));
    troubles.extend(unshown.map(|it| (it.reason.as_str(), format!("{}: {}", it.name, it.message))));
    let finding = |(reason, message): (&str, String)| Finding {
        reason: reason.into(),
        message,
        next_step: remedies::next_step(reason, &diagnosis),
    };
    diagnosis.findings = troubles.into_iter().map(finding).collect();
    diagnosis
}

/// How many of a set's tables are in each state.
#[derive(serde::Serialize)]
pub(super) struct Tables {
    pub(super) all: u32,
    pub(super) ready: u32,
    pub(super) stalled: u32,
    pub(super) waiting: u32,
}
