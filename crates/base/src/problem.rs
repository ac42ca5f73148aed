//! Why a writer or keeper cannot go on, in the words that status shows.

use std::fmt::{self, Display};

pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// The message is shown to users, so it never holds a secret or a record's contents.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Problem {
    pub reason: Reason,
    pub message: String,
}

/// The names are API: they appear as condition reasons.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    TableNotReady,
    /// The table will take its schema from the first writer whose records bring one.
    AwaitingSchema,
    WaitingForLock,
    WaitingForClaim,
    SourceUnreachable,
    StorageUnreachable,
    RegistryUnreachable,
    CatalogUnreachable,
    /// A worker has lost several races in a row. Losing one is no problem, so only status uses this reason.
    Superseded,
    AuthenticationFailed,
    TopicNotFound,
    StorageDenied,
    /// The store does not honour conditional writes.
    StorageUnsupported,
    OffsetsExpired,
    SourceChanged,
    BadRecord,
    SchemaIncompatible,
    /// The records would make more new partitions than the table allows.
    TooManyPartitions,
    WriterIdInUse,
    StartPositionRequired,
    ExternalWriter,
    InvalidSpec,
    /// The location holds something that Tributary did not create.
    ForeignTable,
    /// The table belongs to another `HudiTable`.
    LocationInUse,
    ClockSkew,
    /// A later release wrote the ledger.
    FormatTooNew,
    TableDamaged,
    /// The commit would have hidden rows.
    CommitRefused,
    /// The catalog denies or rejects the request, or has another table of that name.
    CatalogRefused,
    Internal,
}

impl Reason {
    /// Whether somebody must act. The others pass by themselves.
    pub fn stalls(self) -> bool {
        !matches!(
            self,
            Self::TableNotReady
                | Self::AwaitingSchema
                | Self::RegistryUnreachable
                | Self::CatalogUnreachable
                | Self::WaitingForLock
                | Self::WaitingForClaim
                | Self::SourceUnreachable
                | Self::StorageUnreachable
                | Self::Superseded
        )
    }

    /// Makes a problem of this reason.
    pub fn because(self, message: impl Display) -> Problem {
        Problem { reason: self, message: message.to_string() }
    }
}

impl Display for Reason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}
