//! The custom resources, and the contract between the operator and its pods.
//!
//! Doc comments on the specs and statuses are the CRDs' descriptions and docs/api.md: run `scripts/generate` after
//! changing one.

mod catalog;
mod crd;
mod maintenance;
mod metrics;
mod pod;
mod position;
mod records;
mod report;
mod rules;
mod security;
mod status;
mod table;
mod units;
mod writer;

pub use catalog::*;
pub use crd::{table_crd, writer_crd};
pub use maintenance::*;
pub use metrics::{OPEN_METRICS, Scrape};
pub use pod::*;
pub use position::*;
pub use records::*;
pub use report::*;
pub use rules::{InvalidSpec, KAFKA_PROPERTIES};
pub use security::*;
pub use status::*;
pub use table::*;
pub use units::period as parse_duration;
pub use writer::*;
