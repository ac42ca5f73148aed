//! Why a writer or keeper cannot go on, in the words that status shows.

use std::fmt::{self, Display};

/// The result of work that fails with a [`Problem`].
pub type Result<T, E = Problem> = std::result::Result<T, E>;

/// Why some work cannot go on.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}: {message}")]
pub struct Problem {
    /// The kind of cause, which decides whether somebody must act.
    pub reason: Reason,
    /// The cause in words. It is shown to users, so it never holds a secret or a record's contents.
    pub message: String,
}

/// The kinds of problem. The names are API, since they appear as the reasons of conditions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
pub enum Reason {
    /// The table has not been created or adopted yet.
    TableNotReady,
    /// The table will take its schema from the first writer whose records bring one.
    AwaitingSchema,
    /// The table's lock is held by another process, or cannot be reached.
    WaitingForLock,
    /// Another write has claimed the files that this one needs.
    WaitingForClaim,
    /// The source does not answer.
    SourceUnreachable,
    /// The store does not answer.
    StorageUnreachable,
    /// The schema registry does not answer.
    RegistryUnreachable,
    /// A catalog does not answer.
    CatalogUnreachable,
    /// A worker has lost several races in a row. Losing one is no problem, so only status uses this reason.
    Superseded,
    /// A writer's credentials are missing, or have been refused.
    AuthenticationFailed,
    /// A topic that the writer names does not exist.
    TopicNotFound,
    /// The store's credentials are missing, or do not allow the request.
    StorageDenied,
    /// The store does not honour conditional writes.
    StorageUnsupported,
    /// The source no longer has the records at the checkpoint.
    OffsetsExpired,
    /// The source is not the one that the checkpoint belongs to.
    SourceChanged,
    /// A record cannot be written, and may not be set aside.
    BadRecord,
    /// A schema does not fit the table's.
    SchemaIncompatible,
    /// The change events are from several source tables, whose rows would replace each other.
    SeveralSourceTables,
    /// The records would make more new partitions than the table allows.
    TooManyPartitions,
    /// A set's pattern matches more topics than it may make tables for.
    TooManyTables,
    /// Two topics of a set would get the same name, location or catalog entry.
    NameCollision,
    /// Another writer uses this checkpoint.
    WriterIdInUse,
    /// The table has another checkpoint for the topic, so a new writer must say where it starts.
    StartPositionRequired,
    /// Another engine is writing to the table.
    ExternalWriter,
    /// A spec is wrong in itself, or contradicts the stored table.
    InvalidSpec,
    /// The location holds something that Tributary did not create.
    ForeignTable,
    /// The table belongs to another `HudiTable`.
    LocationInUse,
    /// This process's clock is too far from the table's.
    ClockSkew,
    /// A later release wrote the ledger.
    FormatTooNew,
    /// Something that was committed is missing, or cannot be read.
    TableDamaged,
    /// The commit would have hidden rows.
    CommitRefused,
    /// The catalog denies or rejects the request, or has another table of that name.
    CatalogRefused,
    /// A copy of the table in another format must wait for a compaction, or for files to be rewritten.
    PublishingWaits,
    /// Something else has written to a copy's metadata, or has removed a part of it.
    CopyChanged,
    /// The program has met a fault of its own.
    Internal,
}

impl Reason {
    /// Tells whether somebody must act. The other problems pass by themselves.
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
                | Self::PublishingWaits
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
