//! The Kubernetes controllers for `HudiTable`, `StreamWriter` and `TableSet`.
//!
//! Start reading at `controllers.rs`. Each reconcile turns a resource into the objects that it stands for (`desired`),
//! applies them and prunes the rest (`apply`), gathers what the pods say (`observe`), turns that into status
//! (`status`), and writes it (`publish`). A set (`set`) also makes tables and writers, and runs them in shared pods.
//!
//! # Invariants
//!
//! - A reconcile reads only caches: the watches in `cluster`, and the pods' `reports`, which are polled apart. So it
//!   never waits for a pod.
//! - The operator reaches neither a table's storage nor Kafka. All that it knows of them comes from the pods.
//! - All that it remembers may be lost, since another operator can be elected at any time.

#![warn(missing_docs)]

mod apply;
mod cluster;
mod context;
mod controllers;
mod desired;
#[cfg(test)]
mod fixtures;
mod hosting;
mod labels;
mod ledger_upgrade;
mod metrics;
mod observe;
mod options;
mod policy;
mod publish;
mod reports;
mod rollout;
mod set;
mod state;
mod status;
mod wave;

use std::net::SocketAddr;
use std::sync::Weak;
use std::time::Duration;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use kube::{Api, Client};
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tributary_api::{HEALTH_PATH, METRICS_PATH, OPEN_METRICS};
use tributary_lease::LeaseLock;

use crate::context::Active;
pub use crate::options::Options;

const ELECTION_DURATION: Duration = Duration::from_secs(15);

/// Why the operator cannot run.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Neither a kubeconfig nor a pod's service account is usable.
    #[error("cannot configure a Kubernetes client")]
    Kubernetes(#[source] Box<kube::Error>),
    /// The client that polls the pods cannot be built.
    #[error("cannot configure an HTTP client")]
    Http(#[source] reqwest::Error),
    /// The address for health and metrics cannot be served.
    #[error("cannot serve on {0}")]
    Serve(SocketAddr, #[source] std::io::Error),
}

/// Reconciles whenever this operator is the elected one, until `shutdown`.
pub async fn run(options: Options, shutdown: CancellationToken) -> Result<(), Error> {
    let client = Client::try_default().await.map_err(|error| Error::Kubernetes(error.into()))?;
    let http = reports::http_client().map_err(Error::Http)?;
    let (active, seen) = watch::channel(Weak::new());
    let serve = async {
        let measure = async move || {
            let context = seen.borrow().upgrade();
            ([(CONTENT_TYPE, OPEN_METRICS)], metrics::scrape(context.as_deref()).text())
        };
        let routes = Router::new().route(HEALTH_PATH, get(async || "ok")).route(METRICS_PATH, get(measure));
        axum::serve(TcpListener::bind(options.listen).await?, routes).await
    };
    tokio::select! {
        served = serve => served.map_err(|error| Error::Serve(options.listen, error)),
        () = lead(&options, client, http, &active, shutdown) => Ok(()),
    }
}

async fn lead(options: &Options, client: Client, http: reqwest::Client, active: &Active, shutdown: CancellationToken) {
    let leases = Api::default_namespaced(client.clone());
    let election = LeaseLock::new(leases, &options.election_lease, &options.identity, ELECTION_DURATION);
    while let Some(term) = shutdown.run_until_cancelled(election.elect()).await {
        tracing::info!(identity = options.identity, "elected");
        tokio::select! {
            () = controllers::run(options.clone(), client.clone(), http.clone(), active) => {}
            () = term.lost() => {}
            () = shutdown.cancelled() => {}
        }
        term.release().await;
    }
}
