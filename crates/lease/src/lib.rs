//! A lock on a Kubernetes Lease.
//!
//! Every write is a compare-and-swap on `resourceVersion`, so of several contenders one wins. The times in the record
//! are for people: a holder has expired only once the observer has seen the record unchanged for a whole duration on
//! its own monotonic clock. It needs the verbs get, watch and update on one name.
//!
//! # Invariants
//!
//! - Nobody takes the Lease from a holder who keeps renewing it, whatever the clocks of the two say.
//! - A Lease cannot stop a frozen holder, so what it protects must be fenced elsewhere.

#![warn(missing_docs)]

mod guard;
mod lock;
mod queue;
mod record;

pub use guard::LeaseGuard;
pub use lock::LeaseLock;

/// Why a request for the Lease has failed.
#[derive(Debug, thiserror::Error)]
pub enum LeaseError {
    /// The API server refused the request, or could not be reached.
    #[error("the Kubernetes API failed a request for Lease {name}: {}", describe(.source))]
    Api {
        /// The name of the Lease.
        name: String,
        /// The failure as the client reports it.
        source: Box<kube::Error>,
    },
    /// No answer came within a third of the Lease's duration.
    #[error("the Kubernetes API did not answer a request for Lease {name}")]
    Timeout {
        /// The name of the Lease.
        name: String,
    },
}

impl LeaseError {
    fn is_conflict(&self) -> bool {
        matches!(self, Self::Api { source, .. } if matches!(&**source, kube::Error::Api(status) if status.is_conflict()))
    }
}

fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}
