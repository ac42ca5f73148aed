//! The Kubernetes controllers for `HudiTable` and `StreamWriter`.
//!
//! Start reading at `controllers.rs`. Each reconcile turns a resource into the objects that it stands for (`desired`),
//! applies them and prunes the rest (`apply`), gathers what the pods say (`observe`), turns that into status
//! (`status`), and writes it (`publish`).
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
mod labels;
mod ledger_upgrade;
mod metrics;
mod observe;
mod policy;
mod publish;
mod reports;
mod rollout;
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
use tributary_api::{HEALTH_PATH, METRICS_PATH, OPEN_METRICS, POD_NAME_VARIABLE, STATUS_PORT};
use tributary_lease::LeaseLock;

use crate::context::Active;

const ELECTION_DURATION: Duration = Duration::from_secs(15);

/// The operator's command line.
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The image that keepers and workers run
    #[arg(long)]
    pub image: String,
    /// Its pull policy
    #[arg(long, default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub image_pull_policy: String,
    /// A service account that resources may name in spec.pod.serviceAccountName; may be repeated
    #[arg(long = "allow-service-account", value_name = "NAME")]
    pub allowed_service_accounts: Vec<String>,
    /// The Lease, in the operator's own namespace, that elects the active operator
    #[arg(long, default_value = "tributary-operator", value_name = "NAME")]
    pub election_lease: String,
    /// This operator's unique name in the election
    #[arg(long, env = POD_NAME_VARIABLE)]
    pub identity: String,
    /// The only namespace whose resources it serves; the default is all
    #[arg(long, value_name = "NAME")]
    pub watch_namespace: Option<String>,
    /// How many keepers and workers are restarted at once when the image changes
    #[arg(long, default_value_t = 10, value_name = "PODS", value_parser = clap::value_parser!(u32).range(1..))]
    pub upgrade_wave: u32,
    /// Leave every table's ledger in the format that it has, so that the previous release can still be restored
    #[arg(long)]
    pub hold_ledger_upgrades: bool,
    /// Where to serve /healthz and /metrics
    #[arg(long, default_value_t = SocketAddr::from(([0, 0, 0, 0], STATUS_PORT)), value_name = "ADDRESS")]
    pub listen: SocketAddr,
}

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
