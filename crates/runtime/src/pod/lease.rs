//! The table's Lease as its commit lock.

use async_trait::async_trait;
use kube::{Api, Client};
use prometheus_client::metrics::histogram::Histogram;
use tokio::time::Instant;
use tributary_api::{COMMIT_LEASE_DURATION, PodConfig};
use tributary_base::{Reason, Result};
use tributary_lease::{LeaseGuard, LeaseLock};
use tributary_table::{Lock, LockGuard};

pub(super) struct CommitLease {
    pub lease: LeaseLock,
    waits: Histogram,
}

impl CommitLease {
    pub(super) async fn connect(config: &PodConfig, pod: &str, waits: Histogram) -> Result<Self> {
        let client = Client::try_default().await;
        let client =
            client.map_err(|error| Reason::WaitingForLock.because(format!("no Kubernetes client: {error}")))?;
        let leases = Api::namespaced(client, &config.namespace);
        Ok(Self { lease: LeaseLock::new(leases, &config.lease_name, pod, COMMIT_LEASE_DURATION), waits })
    }
}

#[async_trait]
impl Lock for CommitLease {
    async fn acquire(&self) -> Result<Box<dyn LockGuard>> {
        let asked = Instant::now();
        let guard = self.lease.acquire().await.map_err(|error| Reason::WaitingForLock.because(error))?;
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
