//! The HTTP client of a remote store. Its time limits let an outage show within about 15 seconds, yet give a large
//! upload minutes.

use std::time::Duration;

use async_trait::async_trait;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{BackoffConfig, ClientOptions, HeaderValue, RetryConfig};

use super::responses::{TypedFailures, completes_upload};
use crate::RequestConditions;

const CONNECT_LIMIT: Duration = Duration::from_secs(4);
/// No retry starts later than this after the first attempt.
const RETRY_LIMIT: Duration = Duration::from_secs(5);
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
const TRANSFER_LIMIT: Duration = Duration::from_secs(600);
/// How often a request is sent again after its connection broke.
const RESENDS: usize = 2;
const LARGE_UPLOAD_BYTES: usize = 1 << 20;

pub(super) fn client_options(endpoint: Option<&str>) -> ClientOptions {
    let plain_http = endpoint.is_some_and(|endpoint| endpoint.starts_with("http://"));
    ClientOptions::new().with_allow_http(plain_http).with_connect_timeout(CONNECT_LIMIT).with_timeout(TRANSFER_LIMIT)
}

pub(super) fn retries() -> RetryConfig {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(1), ..BackoffConfig::default() };
    RetryConfig { backoff, max_retries: 5, retry_timeout: RETRY_LIMIT }
}

/// Makes the clients that `object_store` uses, whose failures are typed.
#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(TypedFailures(plain_client(options)?)))
    }
}

/// Makes a client that hands every response on as it came.
pub(super) fn plain_client(options: &ClientOptions) -> object_store::Result<HttpClient> {
    let connector = ReqwestConnector::default();
    Ok(HttpClient::new(BySize {
        small: connector.connect(&options.clone().with_read_timeout(SILENCE_LIMIT))?,
        large: connector.connect(options)?,
    }))
}

/// The limit on silence also runs while a request is being sent, so large uploads get a client without it.
#[derive(Debug)]
struct BySize {
    small: HttpClient,
    large: HttpClient,
}

#[async_trait]
impl HttpService for BySize {
    async fn call(&self, mut request: HttpRequest) -> Result<HttpResponse, HttpError> {
        // The request is signed by now, so the store refuses it if it is held up for long after this check.
        let conditions = RequestConditions::current();
        conditions.require_in_time().map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))?;
        if conditions.only_if_absent && completes_upload(&request) {
            request.headers_mut().insert("if-none-match", HeaderValue::from_static("*"));
        }
        let client = if request.body().content_length() < LARGE_UPLOAD_BYTES { &self.small } else { &self.large };
        // A store that refuses a condition may close the connection, and only the next request finds that out. The
        // library would not send a conditional write again, though every one of ours is safe to repeat.
        for _ in 0..RESENDS {
            match client.execute(request.clone()).await {
                Err(error) if error.kind() == HttpErrorKind::Interrupted => {}
                outcome => return outcome,
            }
        }
        client.execute(request).await
    }
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};

    use super::*;

    #[tokio::test]
    async fn a_request_that_is_signed_after_its_deadline_is_not_sent() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let mut request = HttpRequest::new(String::new().into());
        (*request.method_mut(), *request.uri_mut()) = ("PUT".parse().unwrap(), url.parse().unwrap());
        let client = Connector.connect(&client_options(Some(&url))).unwrap();
        let error = RequestConditions { not_after: Some(0), ..RequestConditions::default() }
            .apply(client.execute(request))
            .await
            .unwrap_err();
        assert!(error.to_string().contains("stood still") && listener.accept().is_err(), "{error}");
    }

    #[tokio::test]
    async fn a_request_whose_connection_is_reset_is_sent_again() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/", listener.local_addr().unwrap());
        let server = std::thread::spawn(move || {
            // Closing with bytes unread resets the connection.
            listener.accept().unwrap().0.read_exact(&mut [0]).unwrap();
            let (mut second, _) = listener.accept().unwrap();
            assert!(second.read(&mut [0; 4096]).unwrap() > 0);
            second.write_all(b"HTTP/1.1 412 Precondition Failed\r\ncontent-length: 0\r\n\r\n").unwrap();
        });
        let mut request = HttpRequest::new(String::new().into());
        (*request.method_mut(), *request.uri_mut()) = ("PUT".parse().unwrap(), url.parse().unwrap());
        let client = Connector.connect(&client_options(Some(&url))).unwrap();
        assert_eq!(client.execute(request).await.unwrap().status(), 412);
        server.join().unwrap();
    }
}
