//! What the timeline's files hold.

mod avro;
mod commit;

pub use commit::{CommitMetadata, SCHEMA_KEY, WriteStat};
use serde::{Deserialize, Deserializer};

/// Hudi writes null where it means empty.
fn null_as_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}
