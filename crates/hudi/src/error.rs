//! The ways in which reading or writing a table fails.

use std::fmt::Display;

use tributary_base::{Problem, Reason};

/// The result of reading or writing a table.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, classed by what the caller does next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed or refused. Trying again may help.
    #[error(transparent)]
    Storage(#[from] object_store::Error),
    /// A stored file is not what the format says.
    #[error("{file} is damaged: {detail}")]
    Damaged {
        /// The file's path within the table.
        file: String,
        /// What is wrong with the file.
        detail: String,
    },
    /// The settings or the schema are wrong, or ask for something that we do not write.
    #[error("{0}")]
    Invalid(String),
    /// Encoding or rearranging our own data failed.
    #[error("cannot encode: {0}")]
    Encoding(String),
}

impl Error {
    /// Makes an [`Error::Damaged`].
    pub fn damaged(file: impl Display, detail: impl Display) -> Self {
        Self::Damaged { file: file.to_string(), detail: detail.to_string() }
    }

    /// Makes an [`Error::Invalid`].
    pub fn invalid(message: impl Display) -> Self {
        Self::Invalid(message.to_string())
    }

    /// Makes an [`Error::Encoding`].
    pub fn encoding(detail: impl Display) -> Self {
        Self::Encoding(detail.to_string())
    }
}

impl From<arrow::error::ArrowError> for Error {
    fn from(error: arrow::error::ArrowError) -> Self {
        Self::encoding(error)
    }
}

impl From<tributary_storage::Error> for Error {
    fn from(error: tributary_storage::Error) -> Self {
        match error {
            tributary_storage::Error::Store(error) => Self::Storage(error),
            tributary_storage::Error::Damaged { file, detail } => Self::Damaged { file, detail },
            tributary_storage::Error::InvalidPath(why) => Self::Invalid(why),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Storage(error) => tributary_storage::Error::Store(error).into(),
            Error::Damaged { .. } => Reason::TableDamaged.because(error),
            Error::Invalid(_) => Reason::InvalidSpec.because(error),
            Error::Encoding(_) => Reason::Internal.because(error),
        }
    }
}
