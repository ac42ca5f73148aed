//! Polls the pods' reports into a cache, so that no reconcile ever waits for a pod.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use tokio::time::Instant;
use tributary_api::{Activity, KeeperReport, ProblemReport, REPORT_PATH, STATUS_PORT, WorkerReport};

use crate::cluster::Cluster;
use crate::labels::{self, label};

pub const POLL_INTERVAL: Duration = Duration::from_secs(1);
const TIMEOUT: Duration = Duration::from_secs(2);
/// A busy pod may miss some polls before it counts as silent.
const STALE_AFTER: Duration = Duration::from_secs(15);
const CONCURRENT_POLLS: usize = 256;
const MAX_REPORT_BYTES: usize = 8 << 20;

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

/// The latest answer of each pod.
pub struct Reports {
    http: reqwest::Client,
    /// The key is the pod's uid.
    answers: Mutex<HashMap<String, Answer>>,
}

pub fn http_client() -> reqwest::Result<reqwest::Client> {
    reqwest::Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT).build()
}

impl Reports {
    pub fn new(http: reqwest::Client) -> Self {
        Self { http, answers: Mutex::default() }
    }

    /// Returns the pod's latest report, unless that is stale.
    pub fn of(&self, pod: &Pod) -> Option<Answer> {
        let answers = self.answers();
        answers.get(pod.metadata.uid.as_ref()?).filter(|answer| answer.received.elapsed() < STALE_AFTER).cloned()
    }

    /// Asks every running pod once, and wakes the controllers for each report that changed.
    pub async fn poll(&self, cluster: &Cluster) {
        let pods = cluster.pods.state();
        let uids: HashSet<_> = pods.iter().filter_map(|pod| pod.uid()).collect();
        self.answers().retain(|uid, _| uids.contains(uid));
        futures::stream::iter(pods)
            .for_each_concurrent(CONCURRENT_POLLS, async |pod| self.poll_pod(&pod, cluster).await)
            .await;
    }

    async fn poll_pod(&self, pod: &Pod, cluster: &Cluster) {
        let (Some(address), Some(uid)) = (address(pod), pod.uid()) else { return };
        let report = match self.fetch(address, label(pod, labels::WRITER).is_some()).await {
            Ok(report) => report,
            Err(error) => return tracing::debug!(pod = pod.name_any(), %error, "no report"),
        };
        let before = self.of(pod);
        let received = Instant::now();
        let has_changed = before.as_ref().is_none_or(|before| before.report != report);
        let reason_since = match before {
            Some(before) if before.report.reason() == report.reason() => before.reason_since,
            _ => received,
        };
        let answer = Answer { pod: pod.name_any(), report, time: Timestamp::now(), reason_since, received };
        self.answers().insert(uid, answer);
        if has_changed && let (Some(namespace), Some(table)) = (&pod.metadata.namespace, label(pod, labels::TABLE)) {
            cluster.wake(namespace, table);
        }
    }

    async fn fetch(&self, address: SocketAddr, is_worker: bool) -> Result<Report, Box<dyn std::error::Error>> {
        let mut response = self.http.get(format!("http://{address}{REPORT_PATH}")).send().await?.error_for_status()?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPORT_BYTES {
                return Err(format!("the report is over {MAX_REPORT_BYTES} bytes").into());
            }
        }
        if is_worker {
            Ok(Report::Worker(Arc::new(serde_json::from_slice(&body)?)))
        } else {
            Ok(Report::Keeper(Arc::new(serde_json::from_slice(&body)?)))
        }
    }

    fn answers(&self) -> MutexGuard<'_, HashMap<String, Answer>> {
        self.answers.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn address(pod: &Pod) -> Option<SocketAddr> {
    // Ours never share the node's network, whatever labels another pod wears.
    if pod.spec.as_ref()?.host_network == Some(true) {
        return None;
    }
    let status = pod.status.as_ref().filter(|status| status.phase.as_deref() == Some("Running"))?;
    Some((status.pod_ip.as_ref()?.parse::<IpAddr>().ok()?, STATUS_PORT).into())
}
