//! Polls the pods' reports into a cache, so that no reconcile ever waits for a pod.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tributary_api::{
    Activity, KeeperReport, ProblemReport, REPORT_PATH, RoleReport, STATUS_PORT, SetReport, UnitReport, WorkerReport,
};

use crate::cluster::{Cluster, Family};
use crate::labels::{self, label};

pub const POLL_INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
/// A busy pod may miss some polls before it counts as silent.
const STALE_AFTER: Duration = Duration::from_secs(15);
const CONCURRENT_POLLS: usize = 256;
/// A shared pod reports on thousands of tables.
const MAX_REPORT_BYTES: usize = 32 << 20;

/// What a pod of either role has said.
#[derive(Clone, PartialEq)]
pub enum Report {
    Keeper(Arc<KeeperReport>),
    Worker(Arc<WorkerReport>),
}

impl Report {
    pub fn problem(&self) -> Option<&ProblemReport> {
        match self {
            Self::Keeper(report) => report.problem.as_ref(),
            Self::Worker(report) => report.problem.as_ref(),
        }
    }

    pub fn has_started(&self) -> bool {
        self.problem().is_some()
            || match self {
                Self::Keeper(keeper) => keeper.table.is_some(),
                Self::Worker(worker) => worker.activity != Activity::Starting,
            }
    }

    fn reason(&self) -> Option<&str> {
        self.problem().map(|problem| &*problem.reason)
    }
}

/// A report, with where and when it came from.
#[derive(Clone)]
pub struct Answer {
    pub pod: String,
    pub report: Report,
    pub time: Timestamp,
    /// When the pod began to report its present reason, or none.
    pub reason_since: Instant,
    received: Instant,
}

/// What one of a set's shared pods has said.
pub struct SharedAnswer {
    /// Its report, without the units.
    pub own: SetReport,
    /// The units by their tables' names, and then by their own.
    pub tables: BTreeMap<String, BTreeMap<String, UnitAnswer>>,
    received: Instant,
}

/// What one keeper or worker in a shared pod has said.
pub struct UnitAnswer {
    pub config_hash: String,
    pub answer: Answer,
}

/// The latest answer of each pod, by the pod's uid.
pub struct Reports {
    http: reqwest::Client,
    answers: Mutex<HashMap<String, Answer>>,
    shared_answers: Mutex<HashMap<String, Arc<SharedAnswer>>>,
}

impl Answer {
    fn new(pod: &Pod, report: Report, before: Option<&Self>) -> Self {
        let received = Instant::now();
        let before = before.filter(|before| before.report.reason() == report.reason());
        let reason_since = before.map_or(received, |before| before.reason_since);
        Self { pod: pod.name_any(), report, time: Timestamp::now(), reason_since, received }
    }
}

impl SharedAnswer {
    pub fn unit(&self, table: &str, name: &str) -> Option<&UnitAnswer> {
        self.tables.get(table)?.get(name)
    }

    pub fn reports(&self) -> impl Iterator<Item = &Report> {
        self.tables.values().flat_map(BTreeMap::values).map(|unit| &unit.answer.report)
    }

    fn says_of<'a>(&'a self, table: &str) -> impl Iterator<Item = (&'a String, &'a String, &'a Report)> {
        self.tables.get(table).into_iter().flatten().map(|(name, unit)| (name, &unit.config_hash, &unit.answer.report))
    }
}

pub fn http_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()
}

impl Reports {
    pub fn new(http: reqwest::Client) -> Self {
        Self { http, answers: Mutex::default(), shared_answers: Mutex::default() }
    }

    /// Returns the latest report of a keeper's or a worker's own pod, unless that is stale.
    pub fn of(&self, pod: &Pod) -> Option<Answer> {
        let answers = lock(&self.answers);
        answers.get(pod.metadata.uid.as_ref()?).filter(|answer| answer.received.elapsed() < STALE_AFTER).cloned()
    }

    /// Returns the latest report of a set's shared pod, unless that is stale.
    pub fn of_shared(&self, pod: &Pod) -> Option<Arc<SharedAnswer>> {
        let answers = lock(&self.shared_answers);
        answers.get(pod.metadata.uid.as_ref()?).filter(|answer| answer.received.elapsed() < STALE_AFTER).cloned()
    }

    /// Asks every running pod once, and wakes the controllers for each report that changed.
    pub async fn poll(&self, cluster: &Cluster) {
        let pods = cluster.pods.state();
        let uids: HashSet<_> = pods.iter().filter_map(|pod| pod.uid()).collect();
        lock(&self.answers).retain(|uid, _| uids.contains(uid));
        lock(&self.shared_answers).retain(|uid, _| uids.contains(uid));
        let poll = async |pod: Arc<Pod>| {
            let (Some(address), Some(uid), Some(namespace)) = (address(&pod), pod.uid(), pod.namespace()) else {
                return;
            };
            let changed_tables = match Family::of(&*pod) {
                Some(Family::Table(table)) => self.poll_own(&pod, uid, address, table).await,
                Some(Family::Set(_)) => self.poll_shared(&pod, uid, address).await,
                None => return,
            };
            match changed_tables {
                Ok(tables) => tables.iter().for_each(|table| cluster.wake(&namespace, table)),
                Err(error) => tracing::debug!(pod = pod.name_any(), %error, "no report"),
            }
        };
        futures::stream::iter(pods).for_each_concurrent(CONCURRENT_POLLS, poll).await;
    }

    /// Returns the pod's table if its report has changed.
    async fn poll_own(&self, pod: &Pod, uid: String, address: SocketAddr, table: String) -> Polled<Vec<String>> {
        let report = match label(pod, labels::WRITER) {
            Some(_) => Report::Worker(Arc::new(self.fetch(address).await?)),
            None => Report::Keeper(Arc::new(self.fetch(address).await?)),
        };
        let before = self.of(pod);
        let has_changed = before.as_ref().is_none_or(|before| before.report != report);
        lock(&self.answers).insert(uid, Answer::new(pod, report, before.as_ref()));
        Ok(if has_changed { vec![table] } else { Vec::new() })
    }

    /// Returns the tables whose reports have changed.
    async fn poll_shared(&self, pod: &Pod, uid: String, address: SocketAddr) -> Polled<Vec<String>> {
        let mut own: SetReport = self.fetch(address).await?;
        let before = self.of_shared(pod);
        let mut tables: BTreeMap<String, BTreeMap<String, UnitAnswer>> = BTreeMap::new();
        for (name, UnitReport { table, config_hash, report }) in std::mem::take(&mut own.units) {
            let report = match report {
                RoleReport::Keeper(report) => Report::Keeper(report.into()),
                RoleReport::Worker(report) => Report::Worker(report.into()),
            };
            let earlier = before.as_ref().and_then(|before| before.unit(&table, &name));
            let answer = Answer::new(pod, report, earlier.map(|unit| &unit.answer));
            tables.entry(table).or_default().insert(name, UnitAnswer { config_hash, answer });
        }
        let now = Arc::new(SharedAnswer { own, tables, received: Instant::now() });
        let all: BTreeSet<&String> = before.iter().chain([&now]).flat_map(|answer| answer.tables.keys()).collect();
        let has_changed = |table: &&String| before.as_ref().is_none_or(|it| it.says_of(table).ne(now.says_of(table)));
        let changed = all.into_iter().filter(has_changed).cloned().collect();
        lock(&self.shared_answers).insert(uid, now);
        Ok(changed)
    }

    async fn fetch<T: DeserializeOwned>(&self, address: SocketAddr) -> Polled<T> {
        let mut response = self.http.get(format!("http://{address}{REPORT_PATH}")).send().await?.error_for_status()?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPORT_BYTES {
                return Err(format!("the report is over {MAX_REPORT_BYTES} bytes").into());
            }
        }
        Ok(serde_json::from_slice(&body)?)
    }
}

type Polled<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn address(pod: &Pod) -> Option<SocketAddr> {
    // Ours never share the node's network, whatever labels another pod wears.
    if pod.spec.as_ref()?.host_network == Some(true) {
        return None;
    }
    let status = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Running"))?;
    Some((status.pod_ip.as_ref()?.parse::<IpAddr>().ok()?, STATUS_PORT).into())
}
