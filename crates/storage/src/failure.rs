//! The typed record of a request that a remote store has failed.
//!
//! It never holds a store's own text: a response's body can hold the key id and the signed request, and a query string
//! can hold a token.

use std::error::Error;

use http::StatusCode;

/// These error codes need a person, although their status is not 401 or 403.
const DENYING_CODES: [&str; 12] = [
    "AccessDenied",
    "AuthorizationHeaderMalformed",
    "ContainerNotFound",
    "ExpiredToken",
    "FilesystemNotFound",
    "InvalidAccessKeyId",
    "InvalidBucketName",
    "InvalidRegion",
    "InvalidToken",
    "InvalidTokenId",
    "NoSuchBucket",
    "PermanentRedirect",
];

/// How a request has failed. Each `request` is a method and a URL without its query.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Failure {
    /// The store has answered with an error status.
    #[error("{status}{} for {request}", code.as_ref().map(|code| format!(" ({code})")).unwrap_or_default())]
    Status { status: StatusCode, code: Option<String>, request: String },
    /// The store has answered with success, and has put an error in the body.
    #[error("the store answered {code}")]
    ErrorInBody { code: String },
    /// The store has redirected the request without saying where to.
    #[error("the bucket is in another region, for {request}")]
    WrongRegion { request: String },
    /// No whole answer has come.
    #[error("{cause}, for {request}")]
    Unanswered { cause: String, request: String },
}

impl Failure {
    /// Finds the failure among the causes of an error.
    pub(crate) fn behind(error: &object_store::Error) -> Option<&Self> {
        causes(error).find_map(|cause| cause.downcast_ref())
    }

    /// Returns whether the request will go on failing until a person changes the credentials or the bucket.
    pub(crate) fn is_denial(&self) -> bool {
        let denies = |code: &str| DENYING_CODES.contains(&code) || code.starts_with("KMS.");
        match self {
            Self::Status { status: StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, .. } => true,
            Self::Status { code, .. } => code.as_deref().is_some_and(denies),
            Self::ErrorInBody { code } => denies(code),
            Self::WrongRegion { .. } => true,
            Self::Unanswered { .. } => false,
        }
    }
}

/// Yields the causes of an error, from the nearest to the root.
pub(crate) fn causes(error: &dyn Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}
