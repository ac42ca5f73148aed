//! Clients for S3, Google Cloud Storage and Azure.

use std::sync::{Arc, Mutex, PoisonError, Weak};

use object_store::ObjectStore;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::GoogleCloudStorageBuilder;
use tributary_base::{Reason, Result};

use super::credentials::{Identity, denied};
use super::http::{Connector, client_options, retries};
use super::location::{Service, invalid};

/// The checked settings of a remote store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Remote {
    pub(super) endpoint: Option<String>,
    pub(super) region: Option<String>,
    pub(super) kms_key_id: Option<String>,
    pub(super) identity: Identity,
}

/// A client that is in use somewhere in the process.
struct OpenClient {
    service: Service,
    remote: Remote,
    store: Weak<dyn ObjectStore>,
}

/// Returns a client. All tables that a process reaches in the same way share one, with its connections.
pub(super) fn open(service: &Service, remote: &Remote) -> Result<Arc<dyn ObjectStore>> {
    static OPEN: Mutex<Vec<OpenClient>> = Mutex::new(Vec::new());
    let mut open = OPEN.lock().unwrap_or_else(PoisonError::into_inner);
    open.retain(|client| client.store.strong_count() > 0);
    let mut alike = open.iter().filter(|client| client.service == *service && client.remote == *remote);
    if let Some(store) = alike.find_map(|client| client.store.upgrade()) {
        return Ok(store);
    }
    let store = build(service, remote)?;
    open.push(OpenClient { service: service.clone(), remote: remote.clone(), store: Arc::downgrade(&store) });
    Ok(store)
}

fn build(service: &Service, remote: &Remote) -> Result<Arc<dyn ObjectStore>> {
    match service {
        Service::S3 { bucket } => Ok(Arc::new(s3(bucket, remote)?)),
        Service::Gcs { bucket } => gcs(bucket, remote),
        Service::Azure { container, host } => azure(container, host, remote),
        Service::Local => Err(mismatch()),
    }
}

pub(super) fn s3(bucket: &str, remote: &Remote) -> Result<AmazonS3> {
    let mut builder = match &remote.identity {
        Identity::Ambient => AmazonS3Builder::from_env(),
        Identity::Aws { key_id, secret, session } => {
            let builder =
                AmazonS3Builder::new().with_access_key_id(key_id.expose()).with_secret_access_key(secret.expose());
            match session {
                Some(session) => builder.with_token(session.expose()),
                None => builder,
            }
        }
        _ => return Err(mismatch()),
    };
    if let Some(endpoint) = &remote.endpoint {
        builder = builder.with_endpoint(endpoint);
    }
    if let Some(region) = &remote.region {
        builder = builder.with_region(region);
    }
    if let Some(key) = &remote.kms_key_id {
        builder = builder.with_sse_kms_encryption(key);
    }
    let builder = builder.with_client_options(client_options(remote.endpoint.as_deref())).with_retry(retries());
    builder.with_http_connector(Connector).with_bucket_name(bucket).build().map_err(invalid)
}

fn gcs(bucket: &str, remote: &Remote) -> Result<Arc<dyn ObjectStore>> {
    let mut builder = match &remote.identity {
        Identity::Ambient => GoogleCloudStorageBuilder::from_env(),
        Identity::Google { service_account } => {
            GoogleCloudStorageBuilder::new().with_service_account_key(service_account.expose())
        }
        _ => return Err(mismatch()),
    };
    if let Some(endpoint) = &remote.endpoint {
        builder = builder.with_base_url(endpoint);
    }
    let builder = builder.with_client_options(client_options(remote.endpoint.as_deref())).with_retry(retries());
    // The parser's own error may quote the key.
    let store = builder.with_http_connector(Connector).with_bucket_name(bucket).build();
    Ok(Arc::new(store.map_err(|_| denied("the Google credentials are not a usable key file in JSON".into()))?))
}

fn azure(container: &str, host: &str, remote: &Remote) -> Result<Arc<dyn ObjectStore>> {
    let mut builder = match &remote.identity {
        Identity::Ambient => MicrosoftAzureBuilder::from_env(),
        Identity::AzureKey(key) => MicrosoftAzureBuilder::new().with_access_key(key.expose()),
        Identity::AzureSas(token) => MicrosoftAzureBuilder::new().with_config(AzureConfigKey::SasKey, token.expose()),
        _ => return Err(mismatch()),
    };
    if let Some(endpoint) = &remote.endpoint {
        builder = builder.with_endpoint(endpoint.clone());
    }
    let builder = builder.with_client_options(client_options(remote.endpoint.as_deref())).with_retry(retries());
    let store = builder.with_http_connector(Connector).with_url(format!("abfss://{container}@{host}")).build();
    let unusable = |_| invalid(format!("{host} is not ACCOUNT.dfs.core.windows.net, or its key or token is malformed"));
    Ok(Arc::new(store.map_err(unusable)?))
}

fn mismatch() -> tributary_base::Problem {
    Reason::Internal.because("the credentials are for another kind of store")
}
