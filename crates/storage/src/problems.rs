//! Turns a store's error into a reason and a message fit for status.
//!
//! A store's own text is never passed on whole: a response body can hold the key id and the signed request, and a
//! query string a token. `object_store` keeps its HTTP error type private, so the parts are picked from that text.

use std::error::Error;
use std::io::{self, ErrorKind};

use tributary_base::{Problem, Reason};

const MAX_MESSAGE_CHARS: usize = 400;

/// Error codes that need a person, although their status is not 401 or 403.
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

pub(crate) fn classify(error: &object_store::Error) -> Problem {
    use object_store::Error::{NotImplemented, NotSupported, PermissionDenied, Unauthenticated};
    let text = match error {
        object_store::Error::Generic { source, .. } => source.to_string(),
        _ => error.to_string(),
    };
    let (denied, message) = request_failure(error, &text).unwrap_or_else(|| (is_denied_locally(error), text));
    let reason = match error {
        PermissionDenied { .. } | Unauthenticated { .. } => Reason::StorageDenied,
        NotImplemented { .. } | NotSupported { .. } => Reason::StorageUnsupported,
        _ if denied => Reason::StorageDenied,
        _ => Reason::StorageUnreachable,
    };
    reason.because(message.lines().next().unwrap_or_default().chars().take(MAX_MESSAGE_CHARS).collect::<String>())
}

pub(crate) fn is_missing_bucket(not_found: &object_store::Error) -> bool {
    classify(not_found).reason == Reason::StorageDenied
}

/// Whether a remote store refused, and what to say. `None` if the error is not from a request.
fn request_failure(error: &object_store::Error, text: &str) -> Option<(bool, String)> {
    let code = between(text, "<Code>", "</Code>").or_else(|| between(text, "(code: ", ")"));
    let code = code.filter(|code| code.len() <= 64 && code.chars().all(|c| c.is_ascii_alphanumeric() || c == '.'));
    let denied_by_code = code.is_some_and(|code| DENYING_CODES.contains(&code) || code.starts_with("KMS."));
    let Some(request) = between(text, "Error performing ", " in ") else {
        return code.map(|code| (denied_by_code, format!("the store answered {code}")));
    };
    // A list call wraps one "Error performing" in another.
    let request = request.rsplit("Error performing ").next().unwrap_or(request);
    let request = request.split('?').next().unwrap_or(request);

    if let Some(status) = between(text, "status code: ", ":") {
        let denied = denied_by_code || status.starts_with("401") || status.starts_with("403");
        let code = code.map(|code| format!(" ({code})")).unwrap_or_default();
        return Some((denied, format!("{status}{code} for {request}")));
    }
    if text.contains("redirect without LOCATION") {
        return Some((true, format!("the bucket is in another region, for {request}")));
    }
    let root = causes(error).last().map(ToString::to_string).filter(|root| !root.contains(['?', '<', '{']));
    let cause = code.map(str::to_owned).or(root).unwrap_or_else(|| "no answer".into());
    Some((denied_by_code, format!("{cause}, for {request}")))
}

fn is_denied_locally(error: &object_store::Error) -> bool {
    use ErrorKind::{NotADirectory, PermissionDenied, ReadOnlyFilesystem};
    causes(error)
        .filter_map(|cause| cause.downcast_ref::<io::Error>())
        .any(|cause| matches!(cause.kind(), PermissionDenied | ReadOnlyFilesystem | NotADirectory))
}

fn causes(error: &object_store::Error) -> impl Iterator<Item = &(dyn Error + 'static)> {
    std::iter::successors(error.source(), |&cause| cause.source())
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn generic(source: impl Into<Box<dyn Error + Send + Sync>>) -> Problem {
        classify(&object_store::Error::Generic { store: "S3", source: source.into() })
    }

    fn answer(status: &str, code: &str) -> String {
        format!(
            "Error performing list request: Error performing GET http://s3/lake?prefix=a&sig=SECRET in 2.1ms - Server \
             returned non-2xx status code: {status}: <?xml version=\"1.0\"?>\n<Error><Code>{code}</Code>\
             <AWSAccessKeyId>SECRET</AWSAccessKeyId></Error>"
        )
    }

    #[test]
    fn a_refusal_is_denied_and_keeps_only_its_status_and_code() {
        for (status, code, reason) in [
            ("403 Forbidden", "SignatureDoesNotMatch", Reason::StorageDenied),
            ("404 Not Found", "NoSuchBucket", Reason::StorageDenied),
            ("400 Bad Request", "KMS.NotFoundException", Reason::StorageDenied),
            ("404 Not Found", "NoSuchKey", Reason::StorageUnreachable),
            ("503 Service Unavailable", "SlowDown", Reason::StorageUnreachable),
        ] {
            let expected = reason.because(format!("{status} ({code}) for GET http://s3/lake"));
            assert_eq!(generic(answer(status, code)), expected);
        }
    }

    #[test]
    fn a_denied_key_in_a_bulk_delete_is_denied() {
        let problem = generic("DeleteObjects request failed for key a: user SECRET may not (code: AccessDenied)");
        assert_eq!(problem, Reason::StorageDenied.because("the store answered AccessDenied"));
    }

    #[test]
    fn a_failed_connection_hides_the_query() {
        let problem = generic("Error performing PUT http://s3/lake/a?sig=SECRET in 3s - HTTP error: timed out");
        assert_eq!(problem, Reason::StorageUnreachable.because("no answer, for PUT http://s3/lake/a"));
    }

    #[test]
    fn local_permissions_are_denied() {
        assert_eq!(generic(io::Error::from(ErrorKind::PermissionDenied)).reason, Reason::StorageDenied);
        assert_eq!(generic(io::Error::from(ErrorKind::ReadOnlyFilesystem)).reason, Reason::StorageDenied);
        assert_eq!(generic(io::Error::from(ErrorKind::TimedOut)).reason, Reason::StorageUnreachable);
    }
}
