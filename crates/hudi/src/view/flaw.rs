//! The ways in which a partition's folder can differ from what was committed.

use std::fmt::{self, Display};

use crate::Error;
use crate::timeline::InstantTime;

/// A file that is not as the commits say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    /// The file's path within the table.
    pub path: String,
    /// What is wrong with it.
    pub kind: FlawKind,
}

/// What can be wrong with a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    /// The file is gone, and a snapshot needs it.
    Missing,
    /// The file is not the one that was committed.
    WrongSize {
        /// Its size in the store.
        stored: u64,
        /// Its size in its commit.
        committed: u64,
    },
    /// The file is of no known write, so the commit at this time may have been lost.
    NoCommit(InstantTime),
    /// Readers must not see the file: its write was abandoned, or its file group was replaced long ago.
    Stray,
    /// Readers see the file, and the inventory rules it out. The archive does not, so it is left to a person.
    Unaccounted,
    /// The partition lacks its metadata file, without which Spark passes over it.
    NoMetadataFile,
}

impl FlawKind {
    /// Returns whether the keeper mends it without a person.
    pub fn can_be_mended(self) -> bool {
        matches!(self, Self::Stray | Self::NoMetadataFile)
    }
}

impl Display for FlawKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing | Self::NoMetadataFile => write!(formatter, "it is missing"),
            Self::WrongSize { stored, committed } => {
                write!(formatter, "it has {stored} bytes, and was committed with {committed}")
            }
            Self::NoCommit(time) => write!(
                formatter,
                "its commit {time} is missing from the timeline. Put that back, or delete this file if it never committed"
            ),
            Self::Stray => write!(formatter, "it is no part of the table, though readers take it as committed"),
            Self::Unaccounted => write!(
                formatter,
                "readers take it as committed, but its partition's inventory lacks it. Delete it if it was cleaned and \
                 has come back, since its rows are then in the table twice"
            ),
        }
    }
}

impl From<&Flaw> for Error {
    fn from(flaw: &Flaw) -> Self {
        Self::damaged(&flaw.path, flaw.kind)
    }
}
