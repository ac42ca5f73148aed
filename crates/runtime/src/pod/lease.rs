//! The table's Lease as its commit lock.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use async_trait::async_trait;
use kube::{Api, Client};
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::OnceCell;
use tokio::time::Instant;
use tributary_api::{COMMIT_LEASE_DURATION, POD_NAME_VARIABLE, PodConfig};
use tributary_base::{Reason, Rest, Result};
use tributary_lease::{LeaseGuard, LeaseLock};
use tributary_table::{Lock, LockGuard};

/// A pod's contenders, one for each table. A Lease knows only the pod's name, so its keeper and workers must share one.
pub(super) struct Leases {
    pub(super) pod: String,
    client: OnceCell<Client>,
    by_name: Mutex<BTreeMap<String, Weak<Contender>>>,
}

/// What those who work on one table in one pod have in common.
pub(super) struct Contender {
    pub(super) lease: LeaseLock,
    pub(super) rest: Rest,
}

pub(super) struct CommitLease {
    pub(super) contender: Arc<Contender>,
    waits: Histogram,
}

impl Leases {
    pub(super) fn new() -> Self {
        let pod = std::env::var(POD_NAME_VARIABLE).unwrap_or_else(|_| crate::process_name());
        Self { pod, client: OnceCell::new(), by_name: Mutex::default() }
    }

    pub(super) async fn client(&self) -> Result<Client> {
        let client = self.client.get_or_try_init(Client::try_default).await;
        client.cloned().map_err(|error| Reason::WaitingForLock.because(format!("no Kubernetes client: {error}")))
    }

    pub(super) async fn of(&self, config: &PodConfig, waits: Histogram) -> Result<CommitLease> {
        let api = Api::namespaced(self.client().await?, &config.namespace);
        let mut by_name = self.by_name.lock().unwrap_or_else(PoisonError::into_inner);
        by_name.retain(|_, contender| contender.strong_count() > 0);
        let contender = by_name.get(&config.lease_name).and_then(Weak::upgrade).unwrap_or_else(|| {
            let lease = LeaseLock::new(api, &config.lease_name, &self.pod, COMMIT_LEASE_DURATION);
            Arc::new(Contender { lease, rest: Rest::default() })
        });
        by_name.insert(config.lease_name.clone(), Arc::downgrade(&contender));
        Ok(CommitLease { contender, waits })
    }
}

#[async_trait]
impl Lock for CommitLease {
    async fn acquire(&self) -> Result<Box<dyn LockGuard>> {
        let asked = Instant::now();
        let guard = self.contender.lease.acquire().await.map_err(|error| Reason::WaitingForLock.because(error))?;
        self.waits.observe(asked.elapsed().as_secs_f64());
        Ok(Box::new(Held(guard)))
    }
}

struct Held(LeaseGuard);

#[async_trait]
impl LockGuard for Held {
    async fn release(self: Box<Self>) {
        self.0.release().await;
    }
}
