//! Time limits for a store's requests: an outage shows within about 15 seconds, yet a large upload has minutes.

use std::time::Duration;

use async_trait::async_trait;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};
use object_store::{BackoffConfig, ClientOptions, RetryConfig};

const CONNECT_LIMIT: Duration = Duration::from_secs(4);
/// No retry starts later than this after the first attempt.
const RETRY_LIMIT: Duration = Duration::from_secs(5);
const SILENCE_LIMIT: Duration = Duration::from_secs(10);
const TRANSFER_LIMIT: Duration = Duration::from_secs(600);
const LARGE_UPLOAD_BYTES: usize = 1 << 20;

pub(super) fn client_options(endpoint: Option<&str>) -> ClientOptions {
    let plain_http = endpoint.is_some_and(|endpoint| endpoint.starts_with("http://"));
    ClientOptions::new().with_allow_http(plain_http).with_connect_timeout(CONNECT_LIMIT).with_timeout(TRANSFER_LIMIT)
}

pub(super) fn retries() -> RetryConfig {
    let backoff = BackoffConfig { max_backoff: Duration::from_secs(1), ..BackoffConfig::default() };
    RetryConfig { backoff, max_retries: 5, retry_timeout: RETRY_LIMIT }
}

/// The limit on silence also runs while a request is being sent, so large uploads get a client without it.
#[derive(Debug)]
pub(super) struct Connector;

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let connector = ReqwestConnector::default();
        Ok(HttpClient::new(BySize {
            small: connector.connect(&options.clone().with_read_timeout(SILENCE_LIMIT))?,
            large: connector.connect(options)?,
        }))
    }
}

#[derive(Debug)]
struct BySize {
    small: HttpClient,
    large: HttpClient,
}

#[async_trait]
impl HttpService for BySize {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let client = if request.body().content_length() < LARGE_UPLOAD_BYTES { &self.small } else { &self.large };
        client.execute(request).await
    }
}
