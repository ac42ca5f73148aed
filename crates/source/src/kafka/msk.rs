//! Amazon MSK's IAM login: the token is a presigned URL, which the broker has IAM verify.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use chrono::{DateTime, Utc};
use object_store::aws::{AwsCredential, AwsCredentialProvider};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rdkafka::client::OAuthToken;
use sha2::{Digest, Sha256};
use tokio::runtime::Handle;

const SERVICE: &str = "kafka-cluster";
const LIFETIME_SECONDS: i64 = 900;
/// A signed query escapes all but the characters that RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// An AWS identity for Amazon MSK.
#[derive(Clone)]
pub struct MskIam {
    /// The region of the cluster.
    pub region: String,
    /// The keys that sign each login.
    pub credentials: AwsCredentialProvider,
    /// Fetches the credentials, for librdkafka's threads.
    pub runtime: Handle,
}

impl std::fmt::Debug for MskIam {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(&self.region)
    }
}

impl MskIam {
    /// Blocks.
    pub(super) fn token(&self) -> Result<OAuthToken, &'static str> {
        // The provider's own error may quote a reply that holds a token.
        let credential = self.runtime.block_on(self.credentials.get_credential());
        let (credential, now) = (credential.map_err(|_| "found no AWS identity for MSK")?, Utc::now());
        Ok(OAuthToken {
            token: BASE64_URL_SAFE_NO_PAD.encode(presigned_url(&self.region, &credential, now)),
            principal_name: "tributary".into(),
            lifetime_ms: now.timestamp_millis() + LIFETIME_SECONDS * 1000,
        })
    }
}

/// Signature version 4, in the query.
fn presigned_url(region: &str, credential: &AwsCredential, now: DateTime<Utc>) -> String {
    let (day, time) = (now.format("%Y%m%d").to_string(), now.format("%Y%m%dT%H%M%SZ").to_string());
    let (host, scope) = (format!("kafka.{region}.amazonaws.com"), [&day, region, SERVICE, "aws4_request"]);
    let sorted_parameters = [
        ("Action", Some("kafka-cluster:Connect".into())),
        ("X-Amz-Algorithm", Some("AWS4-HMAC-SHA256".into())),
        ("X-Amz-Credential", Some(format!("{}/{}", credential.key_id, scope.join("/")))),
        ("X-Amz-Date", Some(time.clone())),
        ("X-Amz-Expires", Some(LIFETIME_SECONDS.to_string())),
        ("X-Amz-Security-Token", credential.token.clone()),
        ("X-Amz-SignedHeaders", Some("host".into())),
    ];
    let pair =
        |(name, value): (&str, Option<String>)| Some(format!("{name}={}", utf8_percent_encode(&value?, ESCAPED)));
    let query = sorted_parameters.into_iter().filter_map(pair).collect::<Vec<_>>().join("&");

    let request = format!("GET\n/\n{query}\nhost:{host}\n\nhost\n{:x}", Sha256::digest(""));
    let signed = format!("AWS4-HMAC-SHA256\n{time}\n{}\n{:x}", scope.join("/"), Sha256::digest(request));
    let sign = |key: Vec<u8>, text: &str| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), text.as_bytes()).as_ref().to_vec()
    };
    let key = scope.into_iter().fold(format!("AWS4{}", credential.secret_key).into_bytes(), sign);
    format!("https://{host}/?{query}&X-Amz-Signature={}&User-Agent=tributary", hex::encode(sign(key, &signed)))
}
