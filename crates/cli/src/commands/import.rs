//! `tributary import`

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use tributary_runtime::import::{Import, import, read_job};
use tributary_storage::Storage;

use crate::arguments::Format;
use crate::output;

pub async fn print(storage: &Storage, props: Option<&Path>, zone: Option<&str>, format: Format) -> Result<()> {
    let job = props.map(read_job).transpose()?.unwrap_or_default();
    let Import { manifests, notes } = import(storage, job, zone).await?;
    let mut text = String::from("# Check these, and the settings that were not carried over:\n");
    text.extend(notes.iter().map(|note| format!("# - {}\n", note.replace(|it: char| !matches!(it, ' '..='~'), "?"))));
    for manifest in &manifests {
        text += &format!("---\n{}", serde_yaml::to_string(manifest)?);
    }
    output::print_as(format, &text, &json!({"manifests": manifests, "notes": notes}))
}
