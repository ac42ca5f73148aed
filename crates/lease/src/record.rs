//! The Lease object, and the requests that read and swap it.

use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::Api;
use kube::api::{ObjectMeta, PostParams, WatchEvent, WatchParams};

use crate::{LeaseError, queue};

pub type Changes = BoxStream<'static, kube::Result<WatchEvent<Lease>>>;

/// One contender's access to one Lease.
pub struct Record {
    pub api: Api<Lease>,
    pub name: String,
    pub identity: String,
    pub duration: Duration,
}

pub fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

impl Record {
    pub async fn read(&self) -> Result<Option<Lease>, LeaseError> {
        self.request(self.api.get_opt(&self.name)).await
    }

    /// Brings every change since the record was as `seen`.
    pub async fn watch(&self, seen: Option<&Lease>) -> Result<Changes, LeaseError> {
        // "0" asks for the present state first, which an API server on an older etcd refuses.
        let since = seen.and_then(|lease| lease.metadata.resource_version.as_deref()).unwrap_or("0");
        let only_ours = WatchParams::default().fields(&format!("metadata.name={}", self.name));
        Ok(self.request(self.api.watch(&only_ours, since)).await?.boxed())
    }

    pub async fn create_if_missing(&self) -> Result<(), LeaseError> {
        let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
        let create = async {
            match self.api.create(&PostParams::default(), &Lease { metadata, spec: None }).await {
                Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
                other => other.map(drop),
            }
        };
        self.request(create).await
    }

    pub async fn take(&self, mut lease: Lease, age: u32) -> Result<Lease, LeaseError> {
        let spec = lease.spec.get_or_insert_default();
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = Some(self.duration.as_secs_f64().ceil() as i32);
        spec.lease_transitions = Some(spec.lease_transitions.unwrap_or(0).checked_add(1).unwrap_or(0));
        spec.acquire_time = Some(MicroTime(Timestamp::now()));
        queue::note_winner(&mut lease, age);
        self.renew(lease).await
    }

    pub async fn renew(&self, mut lease: Lease) -> Result<Lease, LeaseError> {
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now()));
        self.swap(lease).await
    }

    pub async fn free(&self, mut lease: Lease) -> Result<Lease, LeaseError> {
        lease.spec.get_or_insert_default().holder_identity = None;
        self.swap(lease).await
    }

    /// Returns the duration that the holder asked for.
    pub fn term(&self, lease: &Lease) -> Duration {
        let seconds = lease.spec.as_ref().and_then(|spec| u64::try_from(spec.lease_duration_seconds?).ok());
        seconds.map_or(self.duration, Duration::from_secs)
    }

    pub fn is_ours(&self, lease: &Lease) -> bool {
        holder(lease) == Some(&self.identity)
    }

    /// `lease` carries the uid and `resourceVersion` that it was read with.
    async fn swap(&self, mut lease: Lease) -> Result<Lease, LeaseError> {
        lease.metadata.managed_fields = None;
        self.request(self.api.replace(&self.name, &PostParams::default(), &lease)).await
    }

    async fn request<T>(&self, call: impl Future<Output = kube::Result<T>>) -> Result<T, LeaseError> {
        match tokio::time::timeout(self.duration / 3, call).await {
            Ok(Ok(answer)) => Ok(answer),
            Ok(Err(source)) => Err(LeaseError::Api { name: self.name.clone(), source: Box::new(source) }),
            Err(_) => Err(LeaseError::Timeout { name: self.name.clone() }),
        }
    }
}
