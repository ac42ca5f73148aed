//! A `TableSet`'s status, which sums up that of its tables and writers.

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use tributary_api::{Attention, Discovery, HudiTable, Lag, ProblemReport, StreamWriter, TableSet, TableSetStatus};

use super::{Change, MAX_REASON_BYTES, READY, STALLED, SUSPENDED, Stamp, Status, Verdict, classify, find, fitted};
use crate::labels;

const MAX_ATTENTION: usize = 20;
const AWAITING_SCHEMA: &str = "AwaitingSchema";
const UNUSED_OVERRIDE: &str = "UnusedOverride";
/// A part with one of these reasons may well be as it is meant to be.
const AT_REST: [&str; 4] = [AWAITING_SCHEMA, SUSPENDED, "ScaledToZero", UNUSED_OVERRIDE];

/// All that is known of a set's parts.
pub struct SetParts<'a> {
    pub tables: &'a [Arc<HudiTable>],
    pub writers: &'a [Arc<StreamWriter>],
    /// What keeps the whole set from going on.
    pub problem: Option<ProblemReport>,
    /// Why a topic has no table, or why a table's or a writer's spec is not applied, by `topic/NAME` and the like.
    pub obstacles: BTreeMap<String, ProblemReport>,
    /// How many shared pods exist.
    pub pods: u32,
    /// For each replica that does not answer, why that is.
    pub silent: Vec<String>,
    /// Whether a pod has said which topics there are under this spec.
    pub knows_topics: bool,
}

/// Returns the set's next status.
pub fn of_set(set: &TableSet, parts: &SetParts<'_>, now: Timestamp) -> TableSetStatus {
    let troubles = troubles(parts);
    let count = |is_counted: fn(&Attention) -> bool| troubles.values().filter(|all| all.iter().any(is_counted)).count();
    let unready = parts.tables.iter().filter(|table| troubles.contains_key(&format!("table/{}", table.name_any())));
    let lags = || parts.writers.iter().filter_map(|writer| writer.status.as_ref()?.lag.as_ref());
    let mut status = TableSetStatus {
        observed_generation: set.metadata.generation,
        conditions: Vec::new(),
        replicas: parts.pods,
        ready_replicas: set.spec.replicas() - parts.silent.len() as u32,
        selector: format!("{}={}", labels::SET, set.name_any()),
        tables: parts.tables.len() as u32,
        ready_tables: (parts.tables.len() - unready.count()) as u32,
        stalled_tables: count(|it| it.stalled) as u32,
        waiting_tables: count(|it| it.reason == AWAITING_SCHEMA) as u32,
        worst_lag: lags()
            .map(|lag| lag.records)
            .max()
            .map(|records| Lag { records, seconds: lags().filter_map(|lag| lag.seconds).max() }),
        attention: troubles.into_values().flatten().collect(),
    };
    status.attention.sort_by_key(|it| (!it.stalled, AT_REST.contains(&&*it.reason)));
    let before = set.status.as_ref().map_or(&[][..], |before| &before.conditions);
    let stamp = Stamp { before, generation: set.metadata.generation, now };
    status.conditions = judge(set, parts, &status).conditions(&[], &stamp);
    status.attention.truncate(MAX_ATTENTION);
    status
}

/// Lists the overrides that a pod has found no topic for, as obstacles.
pub fn unused_overrides(set: &TableSet, found: &Discovery) -> Vec<(String, ProblemReport)> {
    let obstacle = |index: &usize| {
        let message = set.spec.unused_override(*index)?;
        Some((format!("override/{index}"), ProblemReport { reason: UNUSED_OVERRIDE.into(), message, stalled: false }))
    };
    found.unused_overrides.iter().filter_map(obstacle).collect()
}

/// Lists what is not ready, under the table or the topic that it counts for. A table's own trouble hides its writers'.
fn troubles(parts: &SetParts<'_>) -> BTreeMap<String, Vec<Attention>> {
    let mut troubles: BTreeMap<String, Vec<Attention>> = BTreeMap::new();
    let mut obstacles = parts.obstacles.clone();
    for table in parts.tables {
        let name = format!("table/{}", table.name_any());
        let problem = obstacles.remove(&name).or_else(|| problem_of(&**table, table.status.as_ref()));
        troubles.extend(problem.map(|problem| (name.clone(), vec![attention(name, &problem)])));
    }
    for writer in parts.writers {
        let (name, table) = (format!("writer/{}", writer.name_any()), format!("table/{}", writer.spec.table_ref.name));
        let Some(problem) = obstacles.remove(&name).or_else(|| problem_of(&**writer, writer.status.as_ref())) else {
            continue;
        };
        let of_table = troubles.entry(table.clone()).or_default();
        // A table waits for its schema for as long as its writer cannot bring one.
        of_table.retain(|it| it.name != table || it.reason != AWAITING_SCHEMA || problem.reason == AWAITING_SCHEMA);
        if of_table.iter().all(|it| it.name != table) {
            of_table.push(attention(name, &problem));
        }
    }
    troubles.extend(obstacles.into_iter().map(|(name, problem)| (name.clone(), vec![attention(name, &problem)])));
    troubles
}

/// Says why a table or a writer is not ready under its present spec, unless it is.
fn problem_of(resource: &impl Resource, status: Option<&impl Status>) -> Option<ProblemReport> {
    let conditions = status.map_or(&[][..], Status::conditions);
    let Some(ready) = find(conditions, READY).filter(|it| it.observed_generation == resource.meta().generation) else {
        return Some(ProblemReport { reason: "PodsNotReady".into(), message: "it is starting".into(), stalled: false });
    };
    let stalled = find(conditions, STALLED).is_some_and(|stalled| stalled.status == "True");
    (ready.status != "True").then(|| ProblemReport {
        reason: ready.reason.clone(),
        message: ready.message.clone(),
        stalled,
    })
}

fn attention(name: String, ProblemReport { reason, message, stalled }: &ProblemReport) -> Attention {
    let reason = reason[..reason.floor_char_boundary(MAX_REASON_BYTES)].to_owned();
    Attention { name, reason, message: fitted(message).into(), stalled: *stalled }
}

fn judge(set: &TableSet, parts: &SetParts<'_>, status: &TableSetStatus) -> Verdict {
    let first = status.attention.first().filter(|it| !AT_REST.contains(&&*it.reason));
    let spelled = |it: &Attention| format!("{}: {}: {}", it.name, it.reason, it.message);
    if let Some(problem) = parts.problem.as_ref().filter(|problem| problem.stalled) {
        Verdict::troubled(problem)
    } else if set.spec.replicas() == 0 {
        Verdict::waiting("ScaledToZero", "spec.replicas is 0")
    } else if let Some(first) = first.filter(|first| first.stalled) {
        let others = match status.stalled_tables - 1 {
            0 => String::new(),
            more => format!(" (and {more} more)"),
        };
        Verdict { stalled: Some(true), ..Verdict::waiting("TablesStalled", &(spelled(first) + &others)) }
    } else if let Some(why) = parts.silent.first() {
        Verdict::waiting("PodsNotReady", why)
    } else if let Some(problem) = &parts.problem {
        Verdict::troubled(problem)
    } else if !parts.knows_topics {
        Verdict::waiting("PodsNotReady", "the first pod has yet to list the topics")
    } else if let Some(first) = first {
        Verdict::waiting("TablesNotReady", &spelled(first))
    } else if status.tables == 0 {
        Verdict::waiting(AWAITING_SCHEMA, "no topic has had a change of a row yet")
    } else {
        Verdict::ready("TablesReady")
    }
}

impl Status for TableSetStatus {
    fn conditions(&self) -> &[Condition] {
        &self.conditions
    }

    fn observed_time(&self) -> Option<&Time> {
        None
    }

    fn change_from(&self, before: &Self) -> Change {
        classify(self, before, self == before)
    }
}
