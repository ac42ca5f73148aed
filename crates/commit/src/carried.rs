//! What every commit carries in `extraMetadata`: enough to read checkpoints, or rebuild the ledger, from it alone.

use serde::{Deserialize, Serialize};
use tributary_hudi::metadata::{CommitMetadata, SCHEMA_KEY};
use tributary_hudi::timeline::InstantTime;

use crate::ledger::to_json;
use crate::{
    Checkpoints, Definition, Deletes, FORMAT_VERSION, Features, Ledger, Move, MoveKind, Progress, RecordCounts, Result,
    SourceKind, from_versioned_json,
};

const CHECKPOINTS_KEY: &str = "tributary.checkpoints";
/// It stands alone, so that a table has it before its ledger is upgraded, and any tool can read it.
const RECORDS_KEY: &str = "tributary.records";
const DEFINITION_KEY: &str = "tributary.table";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Carried {
    pub(crate) format_version: u32,
    #[serde(default, skip_serializing_if = "Features::is_empty")]
    pub(crate) features: Features,
    /// Of the ledger step that decided the commit. The highest has the current checkpoints; the latest start may not.
    pub(crate) sequence: u64,
    pub(crate) writers: Checkpoints,
    pub(crate) batch: Option<BatchRecord>,
    #[serde(default, skip_serializing_if = "Deletes::is_empty")]
    pub(crate) deletes: Deletes,
    /// A list that is named for an earlier time, and is not in `deletes`, is of no use to this commit or a later one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lists_complete_before: Option<InstantTime>,
}

/// What one commit did to one checkpoint.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BatchRecord {
    pub writer_id: String,
    pub number: u64,
    pub kind: MoveKind,
    pub source: SourceKind,
    pub moves: Vec<Move>,
}

/// `ledger` is the state that the commit leads to.
pub(crate) fn attach(metadata: &mut CommitMetadata, ledger: &Ledger, progress: Option<&Progress>) -> Result<()> {
    let batch = progress.and_then(|Progress { writer_id, kind, source, moves, .. }| {
        let number = ledger.checkpoints.get(writer_id)?.batch;
        Some(BatchRecord { writer_id: writer_id.clone(), number, kind: *kind, source: *source, moves: moves.clone() })
    });
    let carried = Carried {
        format_version: ledger.format_version,
        features: ledger.features.clone(),
        sequence: ledger.sequence,
        writers: ledger.checkpoints.clone(),
        batch,
        deletes: ledger.deletes.clone(),
        lists_complete_before: ledger.remembers_deletes().then(|| ledger.lists_complete_before()),
    };
    let definition = &ledger.definition;
    metadata.extra_metadata.extend([
        (SCHEMA_KEY.to_owned(), definition.schema.stored_avro(&definition.config.name, false)),
        (CHECKPOINTS_KEY.to_owned(), to_json(&carried)?),
        (DEFINITION_KEY.to_owned(), to_json(definition)?),
    ]);
    if let Some(progress) = progress.filter(|progress| progress.kind == MoveKind::Read) {
        metadata.extra_metadata.insert(RECORDS_KEY.to_owned(), to_json(&progress.tally.records)?);
    }
    metadata.extra_metadata.extend(ledger.outside.entries_for_streamer(&ledger.checkpoints));
    Ok(())
}

impl Carried {
    /// When its checkpoints last moved.
    pub(crate) fn last_completion(&self) -> Option<InstantTime> {
        self.writers.values().map(|checkpoint| checkpoint.completed).max()
    }

    /// `None` for another engine's commit.
    pub(crate) fn of(file: &str, metadata: &CommitMetadata) -> Result<Option<Self>> {
        let json = metadata.extra_metadata.get(CHECKPOINTS_KEY);
        json.map(|json| from_versioned_json(file, json.as_bytes(), FORMAT_VERSION)).transpose()
    }
}

pub(crate) fn definition(file: &str, metadata: &CommitMetadata) -> Result<Definition> {
    let json = metadata.extra_metadata.get(DEFINITION_KEY).map_or("", String::as_str);
    Ok(serde_json::from_str(json).map_err(|error| tributary_hudi::Error::damaged(file, error))?)
}

/// `None` for a commit that read no records, and for one of the first release.
pub(crate) fn record_counts(metadata: &CommitMetadata) -> Option<RecordCounts> {
    serde_json::from_str(metadata.extra_metadata.get(RECORDS_KEY)?).ok()
}
