//! What a process runs: resources become keepers and workers, with their stores, locks and reports.

mod catalogs;
pub mod check;
mod config;
pub mod dead_letters;
pub mod import;
pub mod manifests;
mod memory;
mod metrics;
pub mod pod;
mod problems;
mod records;
pub mod reset;
mod security;
pub mod standalone;
mod subject;
mod verify;
mod writers;

pub use subject::Subject;
pub use tributary_source::connect_files::ConnectFiles;
pub use tributary_source::kafka::EmbeddedBroker;
pub use verify::verify;

/// Tells this process from others, where no pod's name does.
pub fn process_name() -> String {
    let host = std::env::var("HOSTNAME").or_else(|_| std::fs::read_to_string("/etc/hostname"));
    format!("{}-{}", host.as_deref().map_or("process", str::trim), std::process::id())
}
