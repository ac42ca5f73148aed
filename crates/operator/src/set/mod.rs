//! Reconciles a `TableSet`: makes its tables and writers, and tells each shared pod which of them to run.
//!
//! The tables and writers are ordinary resources, whose own controllers give them their Leases and their status.

mod children;
mod pods;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::runtime::controller::Action;
use tributary_api::{Blueprint, Discovery, Existing, Expansion, InvalidSpec, TableSet, expand};

use self::children::{Children, Sent};
use crate::apply::{ApplyError, converge};
use crate::cluster::Family;
use crate::context::Context;
use crate::controllers::refusal;
use crate::observe;
use crate::policy::{check_set, invalid_spec};
use crate::publish::publish;
use crate::status::{self, SetParts};

/// How soon a set is reconciled again. That reads all of its tables, so a large set waits longer.
const LEAST_PAUSE: Duration = Duration::from_secs(1);
const PAUSE_PER_TABLE: Duration = Duration::from_millis(4);
/// How often the numbers in status are written.
const STATUS_PACE: Duration = Duration::from_secs(2);

/// What is remembered about one set, so that a reconcile which changes nothing costs little.
#[derive(Default)]
pub struct SetState {
    compiled: Option<Compiled>,
    expanded: Option<Expanded>,
    sent: Sent,
}

/// What came of compiling one generation of the spec.
struct Compiled {
    generation: Option<i64>,
    blueprint: Result<Arc<Blueprint>, InvalidSpec>,
}

/// An expansion, with all that it follows from beside the spec.
struct Expanded {
    existing: Existing,
    discovery: Option<Discovery>,
    expansion: Expansion,
}

pub async fn reconcile(set: Arc<TableSet>, context: Arc<Context>) -> Result<Action, ApplyError> {
    if set.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let mut state = context.states.with(&*set, |state| state.of_set.take()).unwrap_or_default();
    let outcome = reconcile_with(&set, &context, &mut state).await;
    context.states.with(&*set, |kept| kept.of_set = Some(state));
    outcome
}

async fn reconcile_with(set: &TableSet, context: &Context, state: &mut SetState) -> Result<Action, ApplyError> {
    let (namespace, family) = (set.namespace().unwrap_or_default(), Family::Set(set.name_any()));
    let children = Children::of(context, set);
    let answers: Vec<_> = (0..set.spec.replicas()).map(|number| observe::shared_pod(context, set, number)).collect();
    let discovery = answers.first().and_then(|first| first.as_ref().ok()?.1.own.discovery.as_ref());
    let discovery = discovery.filter(|found| Some(found.generation) == set.metadata.generation);
    let mut parts = SetParts {
        tables: &children.tables,
        writers: &children.writers,
        problem: answers.iter().flatten().find_map(|(_, answer)| answer.own.problem.clone()),
        obstacles: BTreeMap::new(),
        pods: observe::pods(context, &namespace, &family).len() as u32,
        silent: answers.iter().filter_map(|answer| answer.as_ref().err().cloned()).collect(),
        knows_topics: discovery.is_some(),
    };
    match state.blueprint(set, context) {
        // Whatever runs goes on as it is.
        Err(error) => parts.problem = Some(invalid_spec(error)),
        Ok(blueprint) => {
            let objects = pods::objects(context, set, &blueprint, &children.tables)?;
            let refused = refusal(converge(context, set, &family, &objects).await)?;
            let expansion = Expanded::refresh(&mut state.expanded, &blueprint, children.existing(), discovery);
            parts.problem = refused.or(parts.problem).or(expansion.problem.clone());
            parts.obstacles = children.converge(expansion, &mut state.sent).await?;
            parts.obstacles.extend(expansion.unplaced.iter().map(|(topic, it)| (format!("topic/{topic}"), it.clone())));
            parts.obstacles.extend(discovery.iter().flat_map(|found| status::unused_overrides(set, found)));
        }
    }
    publish(context, set, status::of_set(set, &parts, Timestamp::now()), STATUS_PACE, Duration::ZERO).await?;
    Ok(Action::requeue(LEAST_PAUSE.max(PAUSE_PER_TABLE * children.tables.len() as u32)))
}

impl SetState {
    fn blueprint(&mut self, set: &TableSet, context: &Context) -> Result<Arc<Blueprint>, InvalidSpec> {
        let generation = set.metadata.generation;
        if let Some(compiled) = self.compiled.as_ref().filter(|compiled| compiled.generation == generation) {
            return compiled.blueprint.clone();
        }
        self.expanded = None;
        let blueprint = check_set(&set.name_any(), &set.spec, &context.options).map(Arc::new);
        self.compiled.insert(Compiled { generation, blueprint }).blueprint.clone()
    }
}

impl Expanded {
    fn refresh<'a>(
        kept: &'a mut Option<Self>,
        blueprint: &Blueprint,
        existing: Existing,
        discovery: Option<&Discovery>,
    ) -> &'a Expansion {
        kept.take_if(|kept| kept.existing != existing || kept.discovery.as_ref() != discovery);
        let expanded = kept.get_or_insert_with(|| Self {
            expansion: expand(blueprint, &existing, discovery),
            existing,
            discovery: discovery.cloned(),
        });
        &expanded.expansion
    }
}
