//! What the timeline's files hold.

pub(crate) mod avro;
mod clean;
mod clustering;
mod commit;
mod compaction;

pub use avro::require_whole;
pub use clean::CleanPlan;
pub use clustering::{ClusteringGroup, encode_clustering_plan};
pub use commit::{CommitMetadata, SCHEMA_KEY, WriteStat};
pub use compaction::{CompactionOperation, CompactionPlan};
use serde::{Deserialize, Deserializer};

/// Reads null as the type's default, since Hudi writes null where it means empty.
fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
