//! The ledger, checkpoints and the commit protocol.
//!
//! A lock cannot stop a frozen pod from finishing a PUT, and Hudi's timeline has no compare-and-swap. So every change
//! is decided by a conditional write of the [`Ledger`], and only then published. [`Table`] takes those steps.

mod adopt;
mod carried;
mod checkpoint;
mod claims;
mod create;
mod dead_letters;
mod definition;
mod deletes;
mod event_clock;
mod file_memory;
mod format;
mod history;
mod host;
mod ledger;
mod ledger_file;
mod lock;
mod maintenance;
mod outside;
mod panics;
mod probe;
mod problem;
mod progress;
mod publication;
#[cfg(feature = "sabotage")]
pub mod sabotage;
mod storage_lock;
mod storage_problem;
mod surviving;
mod table;
mod tally;
mod write;

pub use adopt::{Adoptable, Adoption, examine, refusal};
pub use carried::BatchRecord;
pub use checkpoint::{
    Checkpoint, Checkpoints, LeaderEpoch, LogPosition, PartitionPosition, ROWS_PER_FILE, SourceKind, SourcePosition,
    Stop, StopKind, TopicPartition, TopicPosition,
};
pub use claims::Claims;
pub use create::ensure_ledger;
pub use dead_letters::{DeadLetters, SetAside};
pub use definition::{Definition, Setting, TableSpec};
pub use deletes::{
    DELETES_FOLDER, DeleteList, DeletedKey, Deletes, Deletion, LastRemovals, ListReader, ListWriter, Origin, Place,
    ProposedDeletes,
};
pub use event_clock::{EventClock, Floor, LastEvent};
pub use file_memory::{FileMemory, Reservation};
pub use format::{FORMAT_VERSION, Feature, Features, from_versioned_json};
pub use history::{HistoryEntry, checkpoints_at, history, read_checkpoints, read_ledger, require_ledger};
pub use host::{Clock, Host};
pub use ledger::{Aborted, Author, CommitSummary, LEDGER_PATH, Ledger, Pending, Refusal};
pub use lock::{Lock, LockGuard, ProcessLock};
pub use maintenance::{Maintenance, Policy, Service, Watermark};
pub use outside::{Outside, require_sole_streamer_writer};
pub use panics::catch_panic;
pub use problem::{Problem, Reason, Result};
pub use progress::{Move, MoveKind, Progress};
pub use publication::Publication;
pub use table::{Completion, Proposal, Table, Wait, lost_commit, overtaking_commit};
pub use tally::{RecordCounts, Tally};
pub use write::{HEARTBEAT_INTERVAL, Write, has_our_heartbeat};
