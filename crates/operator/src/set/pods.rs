//! Shares a set's keepers and workers out among its pods.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use kube::ResourceExt;
use tributary_api::{Blueprint, HudiTable, Search, SetAssignment, TableSet, Unit};

use crate::apply::ApplyError;
use crate::cluster::Family;
use crate::context::Context;
use crate::desired::{Object, SharedPods, Workload};
use crate::rollout::{self, CurrentPod};
use crate::status::Gate;
use crate::{hosting, observe};

/// Returns the objects of all the shared pods, with each pod's rights before its assignment.
pub(super) fn objects(
    context: &Context,
    set: &TableSet,
    blueprint: &Blueprint,
    tables: &[Arc<HudiTable>],
) -> Result<Vec<Object>, ApplyError> {
    let (namespace, name) = (set.namespace().unwrap_or_default(), set.name_any());
    // A pod keeps its rights to a table until it has made its last commit there, also while it is being removed.
    let pods = observe::pods(context, &namespace, &Family::Set(name.clone()));
    let mut running: BTreeMap<u32, BTreeSet<String>> =
        pods.iter().filter_map(|pod| Some((observe::number_of(pod)?, BTreeSet::new()))).collect();
    for (pod, answer) in hosting::shared_answers(context, &namespace, &name) {
        if let Some(tables) = observe::number_of(&pod).and_then(|number| running.get_mut(&number)) {
            tables.extend(answer.tables.keys().cloned());
        }
    }

    let shared = SharedPods { set, blueprint, options: &context.options };
    let mut objects = Vec::new();
    for (assignment, number) in assignments(context, set, tables, &running).iter().zip(0..) {
        let mut leases = running.remove(&number).unwrap_or_default();
        leases.extend(assignment.units.values().map(|unit| unit.table.clone()));
        objects.extend(shared.access(number, &leases));
        let made = shared.objects(number, assignment);
        let [config_map, mut deployment] = made.map_err(|error| ApplyError::refused("Internal", error.to_string()))?;
        let current = current_pod(context, set, number, assignment);
        deployment.is_held = rollout::must_wait(context, &namespace, &deployment, current, None);
        objects.extend([config_map, deployment]);
    }
    objects.extend(running.iter().flat_map(|(number, leases)| shared.access(*number, leases)));
    Ok(objects)
}

/// `running` has the tables that each pod still reports, by its number.
fn assignments(
    context: &Context,
    set: &TableSet,
    tables: &[Arc<HudiTable>],
    running: &BTreeMap<u32, BTreeSet<String>>,
) -> Vec<SetAssignment> {
    let mut assignments = vec![SetAssignment::default(); set.spec.replicas() as usize];
    if let Some(first) = assignments.first_mut() {
        let generation = set.metadata.generation.unwrap_or_default();
        first.search = Some(Search { name: set.name_any(), generation, spec: set.spec.clone() });
    }
    for table in tables.iter().filter(|table| hosting::host_of_keeper(table).is_some()) {
        let name = table.name_any();
        let Some(home) = SharedPods::home_of(set, &name) else { break };
        // Where two pods have it, each would otherwise wait for the other.
        let runs_it = |number: &u32| running.get(number).is_some_and(|tables| tables.contains(&name));
        if runs_it(&home) || !running.keys().any(runs_it) {
            assignments[home as usize].units.extend(units_of(context, table));
        }
    }
    assignments
}

/// Lists a table's keeper, and the workers of the set's own writers that may run.
fn units_of(context: &Context, table: &HudiTable) -> Vec<(String, Unit)> {
    if table.metadata.deletion_timestamp.is_some() || context.table_fault(table).is_some() {
        return Vec::new();
    }
    let writers = context.cluster.writers_of(&table.namespace().unwrap_or_default(), &table.name_any());
    let (own, others): (Vec<_>, Vec<_>) = writers.iter().partition(|it| hosting::host_of_workers(it, table).is_some());
    let mut workloads = vec![Workload::keeper(table)];
    for writer in own {
        // Only a writer that has a stop needs to know how far it has come.
        let keeper = writer.spec.stop_at.as_ref().and_then(|_| observe::keeper(context, table).ok());
        if Gate::of(writer, Some(table), &writers, keeper.as_ref(), context.faults(writer, Some(table))) == Gate::Open {
            workloads.extend(Workload::workers(writer, table));
        }
    }
    workloads.retain(|workload| !hosting::is_in_its_own_pod(context, workload));
    workloads.into_iter().map(|workload| workload.into_unit(others.is_empty())).collect()
}

fn current_pod(context: &Context, set: &TableSet, number: u32, assignment: &SetAssignment) -> Option<CurrentPod> {
    let (pod, answer) = observe::shared_pod(context, set, number).ok()?;
    let has_all = assignment.units.iter().all(|(name, unit)| answer.unit(&unit.table, name).is_some());
    Some(CurrentPod { pod, reports: (answer.own.is_assigned && has_all).then(|| answer.reports().cloned().collect()) })
}
