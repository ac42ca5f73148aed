//! The ways in which a partition's folder can differ from what was committed.

use std::fmt::{self, Display};

use crate::Error;
use crate::timeline::InstantTime;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw {
    pub path: String,
    pub kind: FlawKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    /// A snapshot needs the file.
    Missing,
    WrongSize {
        stored: u64,
        committed: u64,
    },
    /// The file is of no known write, so the commit at this time may have been lost.
    Orphan(InstantTime),
    /// Readers must not see the file: its write was abandoned, or its file group was replaced long ago.
    Stray,
    /// Readers see the file, and the inventory rules it out. The archive does not, so it is left to a person.
    Unaccounted,
    /// The partition lacks its metadata file, without which Spark passes over it.
    Undescribed,
}

impl FlawKind {
    /// Whether the keeper mends it without a person.
    pub fn can_be_mended(self) -> bool {
        matches!(self, Self::Stray | Self::Undescribed)
    }
}

impl Display for FlawKind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing | Self::Undescribed => write!(formatter, "it is missing"),
            Self::WrongSize { stored, committed } => {
                write!(formatter, "it has {stored} bytes, and was committed with {committed}")
            }
            Self::Orphan(time) => write!(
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
