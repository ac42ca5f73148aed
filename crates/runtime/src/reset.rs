//! Works out what a reset would do. It moves nothing: only the writer does, when its spec asks.

use serde::{Deserialize, Serialize};
use tributary_api as api;
use tributary_base::Result;
use tributary_ledger::Move;
pub use tributary_source::Renumbered;
use tributary_source::{Kind, Resolver};
use tributary_table::{read_checkpoints, require_ledger};

use crate::config::invalid;
use crate::writers::Writer;

/// What a reset would do. A pod prints it as JSON for the command that asked.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Preview {
    /// The kind of source, which says what the offsets count.
    pub source: Kind,
    /// Where each partition is, and where it would be.
    pub moves: Vec<Move>,
    /// This is set if the files of a folder have been numbered anew since the checkpoint.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renumbered: Option<Renumbered>,
    /// What to put in the writer's spec.
    pub reset: api::Reset,
}

/// Resolves a reset to the position `to` against the source and the checkpoint, and refuses it as the writer would.
/// With `allow_duplicates` it may move backwards on an append table.
pub async fn preview(writer: &Writer, to: api::Position, allow_duplicates: bool) -> Result<Preview> {
    let (table, id) = (writer.stores.table()?, writer.id());
    let layout = require_ledger(&table).await?.definition.config.kind().layout;
    let checkpoint = read_checkpoints(&table).await?.remove(id);
    let checkpoint = checkpoint.ok_or_else(|| invalid(format!("{id} has no checkpoint yet: set startFrom instead")))?;

    let sequence = writer.spec.reset.as_ref().map_or(0, |reset| reset.sequence).max(checkpoint.epoch) + 1;
    let reset = api::Reset { sequence, to, allow_duplicates: allow_duplicates.then_some(true) };
    api::StreamWriterSpec { reset: Some(reset.clone()), ..writer.spec.clone() }.validate().map_err(invalid)?;

    let source = writer.source()?;
    let state = source.describe().await?;
    let now_millis = chrono::Utc::now().timestamp_millis();
    let resolver =
        Resolver { source: &*source, state: &state, table: &table, folders: &writer.folder_opener(), now_millis };
    let moves = resolver.preview_reset(&writer.reset(&reset)?, &checkpoint.position, layout).await?;
    Ok(Preview { source: state.kind, moves, renumbered: resolver.renumbered(&checkpoint.position), reset })
}
