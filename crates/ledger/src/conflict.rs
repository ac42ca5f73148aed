//! Losing a race. It is an ordinary outcome: the loser reads the ledger again, and starts its work anew.

use std::fmt::{self, Display};

use tributary_base::{Problem, Result};
use tributary_hudi::timeline::InstantTime;

use crate::position::Partition;

/// How a change, or a whole piece of work, has ended without a failure.
#[must_use = "a lost race must be tried again or reported"]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome<T = ()> {
    /// The work has taken effect.
    Done(T),
    /// The work rested on something that has changed, and has had no effect.
    Conflicted(Conflict),
}

/// What has changed under a piece of work.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Conflict {
    /// The write that began at this time has been aborted.
    RolledBack(InstantTime),
    /// Another engine has removed the write that began at this time.
    TakenOffTimeline(InstantTime),
    /// A ledger that was an earlier copy has handed out this time twice.
    TimeTaken(InstantTime),
    /// The records were decoded under a schema or column groups that the table no longer has.
    DefinitionChanged,
    /// The checkpoint was started, reset or forgotten.
    CheckpointReset,
    /// Another process has moved this partition, or has found out something about its log.
    PartitionChanged(Partition),
    /// A commit that began later has already written this partition's earlier records.
    OutOfOrder(Partition),
    /// The stop is not the one that the writer saw.
    StopChanged,
    /// The batch holds records from beyond the stop.
    PastStop,
    /// An atomic run would leave a partition before the stop.
    ShortOfStop,
    /// The source no longer has what was being read. The text says what.
    SourceMoved(String),
    /// Writing has shown some of the batch's records to be bad. The text says which.
    BadRecordsFound(&'static str),
    /// The files that the work has read are no longer the table's. The text says which.
    FilesChanged(String),
    /// A delete that the write may have missed has been compacted.
    DeletesCompacted,
    /// The lists of deleted keys have been merged.
    ListsMerged,
    /// Another run of a table service is in the way. The text says which.
    OtherService(String),
    /// The step took so long that Hudi's storage lock could have passed to another engine.
    StorageLockExpiring,
}

/// The result of one part of a longer piece of work, which a conflict ends just as a failure does. It lets the parts
/// use `?`. Whoever runs the whole turns it into an [`Outcome`].
pub type Attempt<T = ()> = Result<T, Interruption>;

/// Why a piece of work has ended early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Interruption {
    /// It has lost a race.
    Conflict(Conflict),
    /// It has failed.
    Problem(Problem),
}

impl<T> Outcome<T> {
    /// Tells the conflict of an attempt from its failure.
    pub fn of(attempt: Attempt<T>) -> Result<Self> {
        match attempt {
            Ok(value) => Ok(Self::Done(value)),
            Err(Interruption::Conflict(conflict)) => Ok(Self::Conflicted(conflict)),
            Err(Interruption::Problem(problem)) => Err(problem),
        }
    }

    /// Returns the value to a caller whose own work ends with the conflict too.
    pub fn done(self) -> Result<T, Conflict> {
        match self {
            Self::Done(value) => Ok(value),
            Self::Conflicted(conflict) => Err(conflict),
        }
    }
}

impl From<Conflict> for Interruption {
    fn from(conflict: Conflict) -> Self {
        Self::Conflict(conflict)
    }
}

impl<E: Into<Problem>> From<E> for Interruption {
    fn from(error: E) -> Self {
        Self::Problem(error.into())
    }
}

impl Display for Conflict {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::RolledBack(time) => write!(formatter, "{time} was rolled back"),
            Self::TakenOffTimeline(time) => write!(formatter, "{time} was taken off the timeline"),
            Self::TimeTaken(time) => write!(formatter, "{time} is on the timeline already"),
            Self::DefinitionChanged => write!(formatter, "the table's schema or column groups changed meanwhile"),
            Self::CheckpointReset => write!(formatter, "the checkpoint was started or reset meanwhile"),
            Self::PartitionChanged(partition) => {
                write!(formatter, "another process changed the position of {partition} meanwhile")
            }
            Self::OutOfOrder(partition) => write!(formatter, "a later commit has written {partition}"),
            Self::StopChanged => write!(formatter, "stopAt changed meanwhile"),
            Self::PastStop => write!(formatter, "the batch runs past stopAt"),
            Self::ShortOfStop => write!(formatter, "the atomic run no longer reaches stopAt in every partition"),
            Self::BadRecordsFound(which) => write!(formatter, "the batch has {which}"),
            Self::FilesChanged(which) => write!(formatter, "{which} changed meanwhile"),
            Self::DeletesCompacted => write!(formatter, "newer deletes were committed and compacted meanwhile"),
            Self::ListsMerged => write!(formatter, "the lists of deleted keys were merged meanwhile"),
            Self::SourceMoved(text) | Self::OtherService(text) => formatter.write_str(text),
            Self::StorageLockExpiring => write!(formatter, "Hudi's storage lock was about to run out"),
        }
    }
}
