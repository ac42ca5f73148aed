//! The ways in which a request to a store fails.

use std::fmt::Display;

use tributary_base::{Problem, Reason};

use crate::problems::classify;

/// The result of a request to a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, classed by what the caller does next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed or refused. Trying again may help.
    #[error(transparent)]
    Store(#[from] object_store::Error),
    /// A file that must be there is missing, or is shorter than it must be.
    #[error("{file} is damaged: {detail}")]
    Damaged {
        /// The file's path within its storage.
        file: String,
        /// What is wrong with the file.
        detail: String,
    },
    /// The text cannot be a path in a store.
    #[error("{0}")]
    InvalidPath(String),
}

impl Error {
    pub(crate) fn damaged(file: impl Display, detail: impl Display) -> Self {
        Self::Damaged { file: file.to_string(), detail: detail.to_string() }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => classify(&error),
            Error::Damaged { .. } => Reason::TableDamaged.because(error),
            Error::InvalidPath(_) => Reason::InvalidSpec.because(error),
        }
    }
}
