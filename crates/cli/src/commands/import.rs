//! `tributary import`

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use tributary_hudi::Storage;
use tributary_runtime::import::{Import, import};

use crate::arguments::Format;
use crate::output;

const MAX_PROPERTIES_BYTES: u64 = 4 << 20;

pub async fn print(storage: &Storage, props: Option<&Path>, zone: Option<&str>, format: Format) -> Result<()> {
    let job = props.map(|path| read(path).with_context(|| format!("InvalidSpec: {}", path.display()))).transpose()?;
    let Import { manifests, notes } = import(storage, &job.unwrap_or_default(), zone).await?;
    if format == Format::Json {
        return output::print_json(&json!({"manifests": manifests, "notes": notes}));
    }
    let mut text = String::from("# Check these, and the settings that were not carried over:\n");
    text.extend(notes.iter().map(|note| format!("# - {}\n", note.replace(|it: char| !matches!(it, ' '..='~'), "?"))));
    for manifest in manifests {
        text += &format!("---\n{}", serde_yaml::to_string(&manifest)?);
    }
    Ok(output::print(&text)?)
}

fn read(path: &Path) -> Result<String> {
    ensure!(std::fs::metadata(path)?.len() <= MAX_PROPERTIES_BYTES, "it is larger than the limit of 4 MiB");
    let text = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
    ensure!(!text.contains('\0'), "it is not UTF-8 or Latin-1 text");
    Ok(text)
}
