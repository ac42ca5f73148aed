//! `tributary forget`

use std::io::{self, IsTerminal};

use anyhow::{Result, bail, ensure};
use serde_json::json;
use tributary_api::StreamWriter;
use tributary_storage::Storage;

use crate::arguments::Format;
use crate::kubectl::{Kubectl, WRITERS};
use crate::output;

pub async fn here(storage: Storage, writer_id: &str, is_sure: bool, format: Format) -> Result<()> {
    confirm(writer_id, is_sure)?;
    super::require_done(tributary_maintenance::forget(storage, writer_id, tributary_runtime::host()).await?)?;
    output::print_as(format, &format!("Forgot the checkpoint of {writer_id}\n"), &json!({"forgotten": writer_id}))
}

pub fn on_cluster(kubectl: &Kubectl, table: &str, writer_id: &str, is_sure: bool) -> Result<()> {
    for writer in kubectl.select::<StreamWriter>(WRITERS, "spec.tableRef.name", table)? {
        let name = writer.metadata.name.unwrap_or_default();
        if writer.spec.writer_id(&name) == writer_id {
            bail!("WriterIdInUse: StreamWriter {name} uses {writer_id}, and would start again: delete it first");
        }
    }
    confirm(writer_id, is_sure)?;
    kubectl.repeat_in_keeper(table, if is_sure { &["--in-pod"] } else { &["--in-pod", "--yes"] })
}

fn confirm(writer_id: &str, is_sure: bool) -> Result<()> {
    if is_sure {
        return Ok(());
    }
    ensure!(io::stdin().is_terminal(), "Not confirmed: with no terminal to ask on, pass --yes");
    eprint!("A new writer with the id {writer_id} would read its source again. Forget the checkpoint? [y/N] ");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    ensure!(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"), "Not confirmed");
    Ok(())
}
