//! Whether a writer may have pods.

use std::sync::Arc;

use kube::ResourceExt;
use tributary_api::{HudiTable, InvalidSpec, ProblemReport, StreamWriter};

use super::{COMPLETE, Keeper, READY, find};
use crate::policy::invalid_spec;

const WRITER_ID_IN_USE: &str = "WriterIdInUse";

/// Whether a writer may have pods, and if not, why.
#[derive(Debug, PartialEq)]
pub enum Gate {
    Open,
    Suspended,
    /// The checkpoint has reached `stopAt`.
    Complete,
    /// The checkpoint is another StreamWriter's, so this one does not show it.
    Displaced(ProblemReport),
    /// The writer or its table has a problem.
    Closed(ProblemReport),
}

/// Why the specs of a writer and of its table cannot run.
#[derive(Default)]
pub struct SpecFaults {
    pub writer: Option<InvalidSpec>,
    pub table: Option<InvalidSpec>,
}

impl Gate {
    /// Decides for one writer. `siblings` are all the writers of the table.
    pub fn of(
        writer: &StreamWriter,
        table: Option<&HudiTable>,
        siblings: &[Arc<StreamWriter>],
        keeper: Option<&Keeper>,
        faults: SpecFaults,
    ) -> Self {
        let name = writer.name_any();
        let id = writer.spec.writer_id(&name);
        if let Some(owner) = owner_of(id, siblings).map(ResourceExt::name_any).filter(|owner| *owner != name) {
            let message = format!("StreamWriter {owner} already uses writerId {id} on this table");
            return Self::Displaced(ProblemReport { reason: WRITER_ID_IN_USE.into(), message, stalled: true });
        }
        if is_complete(writer, id, keeper) {
            return Self::Complete;
        }
        if writer.spec.is_suspended() || table.is_some_and(|table| table.spec.is_suspended()) {
            return Self::Suspended;
        }
        if let Some(error) = faults.writer {
            return Self::Closed(invalid_spec(error));
        }
        match why_unusable(table, faults.table) {
            None => Self::Open,
            Some(why) => Self::Closed(ProblemReport {
                reason: "TableNotReady".into(),
                message: format!("HudiTable {} {why}", writer.spec.table_ref.name),
                stalled: false,
            }),
        }
    }
}

/// Storage decides. While the keeper is silent, what was true of this very spec stays true.
fn is_complete(writer: &StreamWriter, id: &str, keeper: Option<&Keeper>) -> bool {
    let Some(stop) = &writer.spec.stop_at else { return false };
    let Some(table) = keeper.and_then(|keeper| keeper.report.table.as_ref()) else {
        let shown = writer.status.as_ref().and_then(|status| find(&status.conditions, COMPLETE));
        return shown.is_some_and(|it| it.status == "True" && it.observed_generation == writer.metadata.generation);
    };
    table.checkpoints.iter().any(|checkpoint| {
        checkpoint.writer_id == id
            && checkpoint.stopped_at.as_ref().is_some_and(|reached| reached.is_same_as(stop))
            && writer.spec.reset.as_ref().is_none_or(|reset| reset.sequence <= checkpoint.epoch)
    })
}

/// Returns the oldest StreamWriter with this id. Creation times are whole seconds, so a tie goes to the one that has it
/// now.
pub fn owner_of<'a>(id: &str, writers: &'a [Arc<StreamWriter>]) -> Option<&'a StreamWriter> {
    let users = writers.iter().map(Arc::as_ref).filter(|writer| writer.spec.writer_id(&writer.name_any()) == id);
    users.min_by_key(|writer| {
        let ready = writer.status.as_ref().and_then(|status| find(&status.conditions, READY));
        (writer.creation_timestamp(), ready.is_none_or(|ready| ready.reason == WRITER_ID_IN_USE), writer.name_any())
    })
}

/// Once its keeper has opened a table, workers run even while that keeper is down.
fn why_unusable(table: Option<&HudiTable>, fault: Option<InvalidSpec>) -> Option<String> {
    let Some(table) = table else { return Some("does not exist".into()) };
    if let Some(error) = fault {
        return Some(format!("is invalid: {error}"));
    }
    let status = table.status.as_ref();
    if status.is_some_and(|status| status.table_id.is_some()) {
        return None;
    }
    Some(match status.and_then(|status| find(&status.conditions, READY)) {
        Some(ready) if ready.reason == "AwaitingSchema" => return None,
        Some(ready) => format!("is not ready ({}): {}", ready.reason, ready.message),
        None => "is not ready".into(),
    })
}
