//! Serves a pod's report, health and metrics.

use std::net::SocketAddr;

use axum::Router;
use axum::http::header::CONTENT_TYPE;
use axum::response::Response;
use axum::routing::get;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;
use tributary_api::{HEALTH_PATH, METRICS_PATH, OPEN_METRICS, REPORT_PATH};
use tributary_base::{Reason, Result};

/// Does `work`, and meanwhile answers requests. A pod that cannot report ends, so that it is started again.
pub(super) async fn serve_during(
    address: SocketAddr,
    report: impl Fn() -> Response + Clone + Send + Sync + 'static,
    metrics: impl Fn() -> String + Clone + Send + Sync + 'static,
    work: impl Future<Output = Result<()>>,
) -> Result<()> {
    let listener = TcpListener::bind(address).await;
    let listener = listener.map_err(|error| Reason::Internal.because(format!("{address}: {error}")))?;
    let routes = Router::new()
        .route(REPORT_PATH, get(async move || report()))
        .route(HEALTH_PATH, get(async || "ok"))
        .route(METRICS_PATH, get(async move || ([(CONTENT_TYPE, OPEN_METRICS)], metrics())));
    let server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));
    tokio::select! {
        outcome = work => outcome,
        ended = server => Err(Reason::Internal.because(format_args!("the server of reports has stopped: {ended:?}"))),
    }
}
