//! The operator's Prometheus metrics. They cover what no pod can report, such as a pod that does not start.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use tributary_api::Scrape;

use crate::context::Context;
use crate::rollout;
use crate::status::{READY, STALLED, find};

/// Measures the operator as it is now. Only the elected one has a context.
pub fn scrape(context: Option<&Context>) -> Scrape {
    let mut scrape = Scrape::default();
    scrape.gauge(("operator_leader", "1 in the operator that is elected"), Some(context.is_some().into()));
    let Some(context) = context else { return scrape };
    let (tables, writers) = (context.cluster.tables.state(), context.cluster.writers.state());
    let tables =
        tables.iter().filter_map(|table| Some((identity("HudiTable", &**table), &table.status.as_ref()?.conditions)));
    let writers = writers
        .iter()
        .filter_map(|writer| Some((identity("StreamWriter", &**writer), &writer.status.as_ref()?.conditions)));
    let sets = context.cluster.sets.state();
    let sets: Vec<_> =
        sets.iter().filter_map(|set| Some((identity("TableSet", &**set), set.status.as_ref()?))).collect();
    let of_sets = sets.iter().map(|(identity, status)| (identity.clone(), &status.conditions));
    let resources: Vec<_> = tables.chain(writers).chain(of_sets).collect();
    for (named, kind) in [
        (("resource_ready", "1 while a resource's Ready condition is True"), READY),
        (("resource_stalled", "1 while a resource needs somebody to act"), STALLED),
    ] {
        let samples = resources.iter().filter_map(|([of, namespace, name], conditions)| {
            let Condition { status, reason, .. } = find(conditions, kind)?;
            Some(([of.clone(), namespace.clone(), name.clone(), reason.clone()], (status == "True").into()))
        });
        // Prometheus has a `namespace` label of its own, for the operator's.
        scrape.gauges(named, ["kind", "resource_namespace", "name", "reason"], samples);
    }
    let counts = sets.iter().flat_map(|([_, namespace, name], it)| {
        let states = [
            ("all", it.tables),
            ("ready", it.ready_tables),
            ("stalled", it.stalled_tables),
            ("waiting", it.waiting_tables),
        ];
        states.map(|(state, count)| ([namespace.clone(), name.clone(), state.to_owned()], i64::from(count)))
    });
    scrape.gauges(
        ("set_tables", "A TableSet's tables, by their state"),
        ["resource_namespace", "name", "state"],
        counts,
    );
    let outdated = Some(rollout::outdated(context) as i64);
    scrape.gauge(("operator_pods_awaiting_upgrade", "Keepers and workers that still have another image"), outdated);
    scrape
}

fn identity(kind: &str, resource: &impl ResourceExt) -> [String; 3] {
    [kind.into(), resource.namespace().unwrap_or_default(), resource.name_any()]
}
