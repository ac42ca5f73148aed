//! The controllers of tables, writers and sets, and the loop that polls the pods beside them.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use k8s_openapi::jiff::Timestamp;
use kube::runtime::controller::{Action, Config, applier};
use kube::runtime::events::{Recorder, Reporter};
use kube::{Client, Resource, ResourceExt};
use tokio::time::Instant;
use tributary_api::{HudiTable, ProblemReport, StreamWriter};

use crate::apply::{ApplyError, converge};
use crate::cluster::{Cluster, Family, Watches};
use crate::context::{Active, Context};
use crate::desired::{self, Kind, Workload};
use crate::options::Options;
use crate::policy::invalid_spec;
use crate::publish::{advise_snapshot, publish};
use crate::reports::{POLL_INTERVAL, Reports};
use crate::state::ResourceStates;
use crate::status::{self, Gate, WriterCounts};
use crate::wave::Wave;
use crate::{hosting, observe, rollout, set};

const RETRY: Duration = Duration::from_secs(3);
const CONCURRENT_RECONCILES: u16 = 16;

/// Runs the watches, the polls and the controllers until it is dropped.
pub async fn run(options: Options, client: Client, http: reqwest::Client, active: &Active) {
    let (cluster, Watches { running, table_queue, writer_queue, set_queue }) =
        Cluster::watch(&client, options.watch_namespace.as_deref());
    let reporter = Reporter { controller: "tributary.dev/operator".into(), instance: Some(options.identity.clone()) };
    let recorder = Recorder::new(client.clone(), reporter);
    let context = Arc::new(Context {
        options,
        client,
        cluster,
        reports: Reports::new(http),
        states: ResourceStates::default(),
        recorder,
        wave: Wave::default(),
    });
    active.send_replace(Arc::downgrade(&context));
    let control = async {
        let cluster = &context.cluster;
        cluster.until_listed().await;
        // Judged before any pod had been asked, every resource would turn not ready.
        context.reports.poll(cluster).await;
        let config = Config::default().concurrency(CONCURRENT_RECONCILES).debounce(Duration::from_millis(20));
        let tables = applier(
            |table, context| reconcile_table(table, context).boxed(),
            retry,
            Arc::clone(&context),
            cluster.tables.clone(),
            table_queue.map(Ok::<_, Infallible>),
            config.clone(),
        );
        let writers = applier(
            |writer, context| reconcile_writer(writer, context).boxed(),
            retry,
            Arc::clone(&context),
            cluster.writers.clone(),
            writer_queue.map(Ok::<_, Infallible>),
            config.clone(),
        );
        let sets = applier(
            |set, context| set::reconcile(set, context).boxed(),
            retry,
            Arc::clone(&context),
            cluster.sets.clone(),
            set_queue.map(Ok::<_, Infallible>),
            config,
        );
        tokio::join!(tables.count(), writers.count(), sets.count(), keep_polling(&context));
    };
    tokio::join!(running, control);
}

/// Polls the pods, and drops what is remembered about objects that are gone.
async fn keep_polling(context: &Context) {
    let cluster = &context.cluster;
    loop {
        tokio::time::sleep(POLL_INTERVAL).await;
        context.reports.poll(cluster).await;
        let tables = cluster.tables.state().into_iter().filter_map(|table| table.uid());
        let writers = cluster.writers.state().into_iter().filter_map(|writer| writer.uid());
        let sets = cluster.sets.state().into_iter().filter_map(|set| set.uid());
        context.states.keep_only(&tables.chain(writers).chain(sets).collect());
        context.wave.keep_only(|namespace, name| cluster.find_owned(Kind::Deployment, namespace, name).is_some());
    }
}

fn retry<K: Resource>(resource: Arc<K>, error: &ApplyError, _: Arc<Context>) -> Action {
    tracing::warn!(namespace = resource.namespace(), name = resource.name_any(), %error, "reconcile failed");
    Action::requeue(RETRY)
}

async fn reconcile_table(table: Arc<HudiTable>, context: Arc<Context>) -> Result<Action, ApplyError> {
    if table.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let writers = context.cluster.writers_of(&table.namespace().unwrap_or_default(), &table.name_any());
    let invalid = context.table_fault(&table).map(invalid_spec);
    let keeper = observe::keeper(&context, &table);
    let members = observe::members(&context, &table);
    let upgrade = context.states.with(&*table, |state| {
        state.ledger_upgrade.judge(keeper.as_ref().ok(), &members, context.options.hold_ledger_upgrades, Instant::now())
    });
    let family = Family::Table(table.name_any());
    let mut objects = vec![desired::lease(&table, upgrade.permit())];
    // In a set, only a table that has a pod of its own needs an account for it.
    let has_own_pods = hosting::host_of_keeper(&table).is_none()
        || writers.iter().any(|writer| hosting::host_of_workers(writer, &table).is_none())
        || !observe::pods(&context, &table.namespace().unwrap_or_default(), &family).is_empty();
    if has_own_pods {
        objects.extend(desired::access(&table, &writers, &context.options));
    }
    if invalid.is_none() {
        objects.extend(rollout::objects(&context, &Workload::keeper(&table)));
    }
    let refused = refusal(converge(&context, &*table, &family, &objects).await)?;
    let mut status = status::of_table(&table, &writers, invalid.or(refused), &keeper, &upgrade, Timestamp::now());
    status.shared_deployment = hosting::shared_deployment(&context, &table);
    let pace = writers.iter().map(|writer| status::pace(writer)).min().unwrap_or(status::SLOWEST_PACE);
    publish(&context, &*table, status, pace, Duration::ZERO).await
}

async fn reconcile_writer(writer: Arc<StreamWriter>, context: Arc<Context>) -> Result<Action, ApplyError> {
    if writer.metadata.deletion_timestamp.is_some() {
        return Ok(Action::await_change());
    }
    let namespace = writer.namespace().unwrap_or_default();
    let table_name = &writer.spec.table_ref.name;
    let table = context.cluster.table(&namespace, table_name);
    let siblings = context.cluster.writers_of(&namespace, table_name);
    let keeper = table.as_ref().and_then(|table| observe::keeper(&context, table).ok());
    let faults = context.faults(&writer, table.as_deref());
    let mut gate = Gate::of(&writer, table.as_deref(), &siblings, keeper.as_ref(), faults);
    let workloads = match (&gate, &table) {
        (Gate::Open, Some(table)) => Workload::workers(&writer, table),
        _ => Vec::new(),
    };
    let objects: Vec<_> = workloads.iter().flat_map(|workload| rollout::objects(&context, workload)).collect();
    if let Some(refused) = refusal(converge(&context, &*writer, &Family::Table(table_name.clone()), &objects).await)? {
        gate = Gate::Closed(refused);
    }
    let workers = observe::workers(&context, &writer, &workloads);
    let mut status = status::of_writer(&writer, &gate, keeper.as_ref(), &workers, Timestamp::now());
    let shared_table = table.as_deref().filter(|table| hosting::host_of_workers(&writer, table).is_some());
    status.shared_deployment = shared_table.and_then(|table| hosting::shared_deployment(&context, table));
    advise_snapshot(&context, &writer, &workers).await;
    let before = writer.status.as_ref().map_or(&[][..], |before| &before.conditions);
    let counts = WriterCounts { of_table: siblings.len(), in_all: context.cluster.writers.len() };
    let least = counts.least_pace(&status.conditions, before);
    publish(&context, &*writer, status, status::pace(&writer), least).await
}

/// Separates the failures that belong in status from those to retry.
pub fn refusal(outcome: Result<(), ApplyError>) -> Result<Option<ProblemReport>, ApplyError> {
    match outcome {
        Err(ApplyError::Refused(problem)) => Ok(Some(problem)),
        other => other.map(|()| None),
    }
}
