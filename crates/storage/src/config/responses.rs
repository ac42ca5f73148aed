//! Turns each response that reports an error into a typed [`Failure`].
//!
//! `object_store` keeps its own HTTP error private, but it keeps the error of a body that cannot be read among its
//! causes. So a failed response keeps its status, by which the library decides whether to retry, and gets a body that
//! fails with the [`Failure`]. The library reads that body only once it has given up.

use async_trait::async_trait;
use http::header::{IF_MATCH, LOCATION};
use http::response::Parts;
use http::{Method, StatusCode, Uri};
use http_body_util::StreamBody;
use object_store::client::{
    HttpClient, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpResponseBody, HttpService,
};

use crate::failure::{Failure, causes};

const MAX_CODE_BYTES: usize = 64;
/// S3 asks that a request be repeated if it reports one of these in the body of a success.
const TRANSIENT_CODES: [&str; 2] = ["InternalError", "SlowDown"];

/// With these codes a 404 comes from the store itself, and says that the object or its bucket is missing.
const MISSING_CODES: [&str; 5] =
    ["BlobNotFound", "ContainerNotFound", "FilesystemNotFound", "NoSuchBucket", "NoSuchKey"];

/// A client whose failures are typed.
#[derive(Debug)]
pub(super) struct TypedFailures(pub(super) HttpClient);

#[async_trait]
impl HttpService for TypedFailures {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let sent = Sent::of(&request);
        let response = self.0.execute(request).await.map_err(|error| sent.unanswered(&error))?;
        if response.status().is_success() && !sent.may_fail_in_body {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        if head.status.is_redirection() && head.status != StatusCode::NOT_MODIFIED {
            return Err(permanent(sent.redirected(&head)));
        }
        Ok(match body.bytes().await {
            Ok(body) if head.status.is_success() => checked_success(head, body),
            Ok(body) => sent.failed(head, &body),
            Err(error) => with_failing_body(head, sent.unanswered(&error)),
        })
    }
}

/// What must be known of a request to understand its response.
struct Sent {
    method: Method,
    uri: Uri,
    /// S3 answers a bulk delete, a copy and the completion of an upload with success before it knows their outcome.
    may_fail_in_body: bool,
    replaces_a_version: bool,
    asks_for_instance_token: bool,
}

impl Sent {
    fn of(request: &HttpRequest) -> Self {
        let headers = request.headers();
        let is_bulk_delete = request.method() == Method::POST && request.uri().query() == Some("delete");
        Self {
            method: request.method().clone(),
            uri: request.uri().clone(),
            may_fail_in_body: is_bulk_delete || completes_upload(request) || headers.contains_key("x-amz-copy-source"),
            replaces_a_version: headers.contains_key(IF_MATCH),
            asks_for_instance_token: headers.contains_key("x-aws-ec2-metadata-token-ttl-seconds"),
        }
    }

    /// Returns whether the library must see this status in its error, because it acts on it.
    fn is_left_to_library(&self, status: StatusCode, code: Option<&str>) -> bool {
        match status {
            // The library knows how each store reports a condition that has failed.
            StatusCode::NOT_MODIFIED | StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED => true,
            // Any other 404 may come from a provider of credentials, and only the library knows whom it has asked.
            StatusCode::NOT_FOUND => self.replaces_a_version || !code.is_some_and(|code| MISSING_CODES.contains(&code)),
            // It may be set to fall back on the first version of EC2's metadata service.
            StatusCode::FORBIDDEN => self.asks_for_instance_token,
            _ => false,
        }
    }

    fn failed(&self, head: Parts, body: &[u8]) -> HttpResponse {
        let code = error_codes(body).into_iter().next();
        if self.is_left_to_library(head.status, code.as_deref()) {
            // The library quotes the body in its error, so only the code stays.
            return HttpResponse::from_parts(head, code.unwrap_or_default().into());
        }
        let failure = Failure::Status { status: head.status, code, request: self.describe() };
        with_failing_body(head, permanent(failure))
    }

    fn redirected(&self, head: &Parts) -> Failure {
        if head.headers.contains_key(LOCATION) {
            Failure::Status { status: head.status, code: None, request: self.describe() }
        } else {
            Failure::WrongRegion { request: self.describe() }
        }
    }

    /// Keeps the error's kind, by which the library decides whether to retry.
    fn unanswered(&self, error: &HttpError) -> HttpError {
        let root = causes(error).last().map(ToString::to_string);
        // A cause with one of these characters may quote a query or a body.
        let cause = root.filter(|root| !root.contains(['?', '<', '{'])).unwrap_or_else(|| "no answer".into());
        HttpError::new(error.kind(), Failure::Unanswered { cause, request: self.describe() })
    }

    fn describe(&self) -> String {
        let url = self.uri.to_string();
        format!("{} {}", self.method, url.split('?').next().unwrap_or_default())
    }
}

/// Returns whether the request completes a multipart upload.
pub(super) fn completes_upload(request: &HttpRequest) -> bool {
    request.method() == Method::POST && request.uri().query().is_some_and(|query| query.contains("uploadId="))
}

/// Fails a success whose body reports an error. A bulk delete reports one for each key that it has not deleted.
fn checked_success(mut head: Parts, body: bytes::Bytes) -> HttpResponse {
    let codes = error_codes(&body);
    if codes.iter().any(|code| TRANSIENT_CODES.contains(&code.as_str())) {
        // This status makes the library retry.
        head.status = StatusCode::SERVICE_UNAVAILABLE;
    }
    match codes.into_iter().next() {
        Some(code) => with_failing_body(head, permanent(Failure::ErrorInBody { code })),
        None => HttpResponse::from_parts(head, body.into()),
    }
}

/// Returns the error codes in an XML or JSON body. Anything that does not look like a code is left out.
fn error_codes(body: &[u8]) -> Vec<String> {
    let mut codes: Vec<String> = match serde_json::from_slice::<serde_json::Value>(body) {
        Ok(json) => json["error"]["code"].as_str().map(str::to_owned).into_iter().collect(),
        Err(_) => {
            let xml = String::from_utf8_lossy(body);
            xml.split("<Code>").skip(1).filter_map(|rest| Some(rest.split_once("</Code>")?.0.to_owned())).collect()
        }
    };
    codes.retain(|code| code.len() <= MAX_CODE_BYTES && code.chars().all(|c| c.is_ascii_alphanumeric() || c == '.'));
    codes
}

/// Wraps a failure in the kind of error that the library does not retry.
fn permanent(failure: Failure) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, failure)
}

fn with_failing_body(head: Parts, error: HttpError) -> HttpResponse {
    HttpResponse::from_parts(head, HttpResponseBody::new(StreamBody::new(futures::stream::iter([Err(error)]))))
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicUsize, Ordering};

    use object_store::aws::AmazonS3Builder;
    use object_store::client::HttpConnector;
    use object_store::{ClientOptions, PutMode, RetryConfig, UpdateVersion};
    use tributary_base::{Problem, Reason};

    use super::*;
    use crate::Storage;

    /// Stands in for the network, and gives every request the same answer. Without a status, it times out.
    #[derive(Clone, Debug)]
    struct Canned {
        status: Option<u16>,
        body: String,
        requests: Arc<AtomicUsize>,
    }

    #[async_trait]
    impl HttpService for Canned {
        async fn call(&self, _: HttpRequest) -> Result<HttpResponse, HttpError> {
            self.requests.fetch_add(1, Ordering::Relaxed);
            let Some(status) = self.status else {
                return Err(HttpError::new(HttpErrorKind::Timeout, std::io::Error::other("/lake/a?sig=SECRET")));
            };
            Ok(http::Response::builder().status(status).body(self.body.clone().into()).unwrap())
        }
    }

    impl HttpConnector for Canned {
        fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
            Ok(HttpClient::new(TypedFailures(HttpClient::new(self.clone()))))
        }
    }

    /// Returns a bucket that retries once, and the count of its requests.
    fn bucket(status: Option<u16>, body: &str) -> (Storage, Arc<AtomicUsize>) {
        let requests = Arc::new(AtomicUsize::new(0));
        let store = AmazonS3Builder::new()
            .with_endpoint("http://s3")
            .with_bucket_name("lake")
            .with_access_key_id("id")
            .with_secret_access_key("key")
            .with_retry(RetryConfig { max_retries: 1, ..RetryConfig::default() })
            .with_http_connector(Canned { status, body: body.into(), requests: Arc::clone(&requests) });
        (Storage::new(Arc::new(store.build().unwrap()), Default::default(), "s3://lake"), requests)
    }

    fn refusing(status: u16, code: &str) -> Storage {
        let body = format!("<?xml?>\n<Error><Code>{code}</Code><AWSAccessKeyId>SECRET</AWSAccessKeyId></Error>");
        bucket(Some(status), &body).0
    }

    fn problem<T>(result: crate::Result<T>) -> Problem {
        result.err().unwrap().into()
    }

    #[tokio::test]
    async fn a_refusal_is_denied_and_keeps_only_its_status_and_code() {
        for (status, code, reason) in [
            ("403 Forbidden", "SignatureDoesNotMatch", Reason::StorageDenied),
            ("404 Not Found", "NoSuchBucket", Reason::StorageDenied),
            ("400 Bad Request", "KMS.NotFoundException", Reason::StorageDenied),
            ("404 Not Found", "NoSuchKey", Reason::StorageUnreachable),
            ("503 Service Unavailable", "SlowDown", Reason::StorageUnreachable),
        ] {
            let expected = reason.because(format!("{status} ({code}) for GET http://s3/lake"));
            assert_eq!(problem(refusing(status[..3].parse().unwrap(), code).list_all("a").await), expected);
        }
    }

    #[tokio::test]
    async fn a_denied_key_in_a_bulk_delete_is_denied() {
        let body = "<DeleteResult><Error><Key>a</Key><Code>AccessDenied</Code>\
                    <Message>user SECRET may not</Message></Error></DeleteResult>";
        let problem = problem(bucket(Some(200), body).0.delete(["a"]).await);
        assert_eq!(problem, Reason::StorageDenied.because("the store answered AccessDenied"));
        let deleted = "<DeleteResult><Deleted><Key>a</Key></Deleted></DeleteResult>";
        bucket(Some(200), deleted).0.delete(["a"]).await.unwrap();
    }

    #[tokio::test]
    async fn a_failed_connection_hides_the_query() {
        let problem = problem(bucket(None, "").0.put("a", "text").await);
        assert_eq!(problem, Reason::StorageUnreachable.because("no answer, for PUT http://s3/lake/a"));
    }

    #[tokio::test]
    async fn a_redirect_to_nowhere_means_another_region() {
        let expected = Reason::StorageDenied.because("the bucket is in another region, for GET http://s3/lake/a");
        assert_eq!(problem(refusing(301, "PermanentRedirect").get("a").await), expected);
    }

    #[tokio::test]
    async fn a_missing_object_is_absent_and_a_missing_bucket_is_denied() {
        let storage = refusing(404, "NoSuchKey");
        assert!(storage.get_versioned("a").await.unwrap().is_none());
        assert!(storage.head_if_present("a").await.unwrap().is_none());
        assert_eq!(problem(storage.get_range("a", 0..1).await).reason, Reason::TableDamaged);
        assert_eq!(problem(refusing(404, "NoSuchBucket").get_versioned("a").await).reason, Reason::StorageDenied);
        let (storage, _) = bucket(Some(404), r#"{"error": {"code": "FilesystemNotFound"}}"#);
        assert_eq!(problem(storage.get_versioned("a").await).reason, Reason::StorageDenied);
    }

    #[tokio::test]
    async fn a_404_from_a_provider_of_credentials_is_no_missing_object() {
        let canned = Canned { status: Some(404), body: String::new(), requests: Arc::default() };
        let store = AmazonS3Builder::new().with_endpoint("http://s3").with_metadata_endpoint("http://credentials");
        let store = store.with_bucket_name("lake").with_http_connector(canned).build().unwrap();
        let storage = Storage::new(Arc::new(store), Default::default(), "s3://lake");
        assert_eq!(problem(storage.get_versioned("a").await).reason, Reason::StorageUnreachable);
        assert!(bucket(Some(404), "").0.get_versioned("a").await.unwrap().is_none());
    }

    #[tokio::test]
    async fn a_failed_condition_is_no_error() {
        let update = || PutMode::Update(UpdateVersion { e_tag: Some("1".into()), version: None });
        for (status, mode) in [(412, PutMode::Create), (409, PutMode::Create), (412, update()), (404, update())] {
            assert_eq!(refusing(status, "NoSuchKey").put_if("a", "text", mode).await.unwrap(), None, "{status}");
        }
        let unconditional = problem(refusing(409, "OperationAborted").put("a", "text").await);
        assert!(unconditional.message.contains("OperationAborted") && !unconditional.message.contains("SECRET"));
    }

    #[tokio::test]
    async fn only_what_may_pass_is_retried() {
        for (status, code, expected) in [(503, "SlowDown", 2), (200, "InternalError", 2), (403, "AccessDenied", 1)] {
            let (storage, requests) = bucket(Some(status), &format!("<Error><Code>{code}</Code></Error>"));
            assert!(problem(storage.copy("a", "b").await).message.contains(code));
            assert_eq!(requests.load(Ordering::Relaxed), expected, "{code}");
        }
    }
}
