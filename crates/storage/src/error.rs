//! The ways in which a request to a store fails.

use std::fmt::Display;
use std::io::{self, ErrorKind};

use http::StatusCode;
use tributary_base::{Problem, Reason};

use crate::failure::{Failure, causes};

const MAX_MESSAGE_CHARS: usize = 400;

/// The result of a request to a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure, classed by what the caller does next.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The store failed or refused. Trying again may help.
    #[error(transparent)]
    Store(object_store::Error),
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

impl From<object_store::Error> for Error {
    /// Gives a typed 404 the variant that the library would have given it. Only a store's own 404 is ever typed.
    fn from(error: object_store::Error) -> Self {
        match Failure::behind(&error) {
            Some(Failure::Status { status: StatusCode::NOT_FOUND, request, .. }) => {
                Self::Store(object_store::Error::NotFound { path: request.clone(), source: error.into() })
            }
            _ => Self::Store(error),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        match error {
            Error::Store(error) => reason_of(&error).because(message_of(&error)),
            Error::Damaged { .. } => Reason::TableDamaged.because(error),
            Error::InvalidPath(_) => Reason::InvalidSpec.because(error),
        }
    }
}

fn reason_of(error: &object_store::Error) -> Reason {
    use object_store::Error::{NotImplemented, NotSupported, PermissionDenied, Unauthenticated};
    match error {
        PermissionDenied { .. } | Unauthenticated { .. } => Reason::StorageDenied,
        NotImplemented { .. } | NotSupported { .. } => Reason::StorageUnsupported,
        _ if is_denied(error) => Reason::StorageDenied,
        _ => Reason::StorageUnreachable,
    }
}

/// Returns whether a remote store or the disk has refused in a way that needs a person.
pub(crate) fn is_denied(error: &object_store::Error) -> bool {
    use ErrorKind::{NotADirectory, PermissionDenied, ReadOnlyFilesystem};
    if let Some(failure) = Failure::behind(error) {
        return failure.is_denial();
    }
    causes(error)
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem | NotADirectory))
}

/// Returns one short line that is fit for status.
fn message_of(error: &object_store::Error) -> String {
    let text = match (Failure::behind(error), error) {
        (Some(failure), _) => failure.to_string(),
        (None, object_store::Error::Generic { source, .. }) => source.to_string(),
        (None, _) => error.to_string(),
    };
    let words: Vec<&str> = text.lines().next().unwrap_or_default().split(' ').map(without_query).collect();
    words.join(" ").chars().take(MAX_MESSAGE_CHARS).collect()
}

/// Cuts the query off a URL that the library has quoted, since a query can hold a token.
fn without_query(word: &str) -> &str {
    match word.split_once('?') {
        Some((url, _)) if url.contains("://") => url,
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generic(source: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Problem {
        Error::from(object_store::Error::Generic { store: "S3", source: source.into() }).into()
    }

    #[test]
    fn local_permissions_are_denied() {
        assert_eq!(generic(io::Error::from(ErrorKind::PermissionDenied)).reason, Reason::StorageDenied);
        assert_eq!(generic(io::Error::from(ErrorKind::ReadOnlyFilesystem)).reason, Reason::StorageDenied);
        assert_eq!(generic(io::Error::from(ErrorKind::TimedOut)).reason, Reason::StorageUnreachable);
    }

    #[test]
    fn an_untyped_error_hides_the_query_and_is_not_classed_by_its_text() {
        let problem = generic("PUT http://s3/lake/a?sig=SECRET gave 403 AccessDenied\nSECRET");
        assert_eq!(problem, Reason::StorageUnreachable.because("PUT http://s3/lake/a gave 403 AccessDenied"));
    }
}
