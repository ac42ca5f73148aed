//! A pod's Prometheus metrics.

use axum::http::header::{CONTENT_TYPE, HeaderName};
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::registry::Registry;
use tributary_writer::WorkerStatus;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub(crate) type Exposition = ([(HeaderName, &'static str); 1], String);

pub(crate) fn of_worker(status: &WorkerStatus) -> Exposition {
    let (mut registry, counters) = (Registry::with_prefix("tributary"), status.counters);
    for (name, help, count) in [
        ("commits", "Batches committed", counters.commits),
        ("records", "Records committed as rows or deletes", counters.rows),
        ("source_bytes", "Bytes of the messages in committed batches", counters.bytes),
        ("dead_letters", "Records set aside", counters.dead_letters),
        ("unknown_fields", "Fields passed over for not being in the table's schema", counters.unknown_fields),
    ] {
        registry.register(name, help, ConstCounter::new(count));
    }
    let mut text = String::new();
    // Writing to a string cannot fail.
    _ = prometheus_client::encoding::text::encode(&mut text, &registry);
    ([(CONTENT_TYPE, OPEN_METRICS)], text)
}
