//! A store whose credentials may change while it is in use.

use std::fmt::{self, Display};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::BoxStream;
use object_store::path::Path;
use object_store::{
    CopyOptions, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMultipartOptions,
    PutOptions, PutPayload, PutResult, Result,
};
use tokio::sync::watch;

use super::cloud::{self, Remote};
use super::credentials::{Credentials, Identity};
use super::location::Service;

/// Tells stores of each change of the storage Secret.
#[derive(Clone, Debug)]
pub struct Rotations(pub watch::Receiver<Option<Credentials>>);

impl PartialEq for Rotations {
    fn eq(&self, other: &Self) -> bool {
        self.0.same_channel(&other.0)
    }
}

#[derive(Debug)]
pub(super) struct RotatingStore {
    service: Service,
    remote: Remote,
    current: Mutex<Current>,
}

#[derive(Debug)]
struct Current {
    credentials: watch::Receiver<Option<Credentials>>,
    client: Arc<dyn ObjectStore>,
}

impl RotatingStore {
    pub(super) fn open(service: &Service, remote: &Remote, rotations: &Rotations) -> tributary_base::Result<Self> {
        let client = cloud::open(service, remote)?;
        let mut credentials = rotations.0.clone();
        // They may have changed since the configuration was made.
        credentials.mark_changed();
        let current = Mutex::new(Current { credentials, client });
        Ok(Self { service: service.clone(), remote: remote.clone(), current })
    }

    /// Returns a client with the latest credentials that can be used.
    fn client(&self) -> Arc<dyn ObjectStore> {
        let Current { credentials, client } = &mut *self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let latest = credentials.borrow_and_update();
        if latest.has_changed()
            && let Some(credentials) = latest.as_ref()
        {
            match self.client_with(credentials) {
                Ok(renewed) => *client = renewed,
                Err(problem) => tracing::warn!(%problem, "keeping the store's earlier credentials"),
            }
        }
        Arc::clone(client)
    }

    fn client_with(&self, credentials: &Credentials) -> tributary_base::Result<Arc<dyn ObjectStore>> {
        let identity = Identity::choose(&self.service, credentials)?;
        cloud::open(&self.service, &Remote { identity, ..self.remote.clone() })
    }
}

impl Display for RotatingStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&self.client(), formatter)
    }
}

#[async_trait]
impl ObjectStore for RotatingStore {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        self.client().put_opts(location, payload, options).await
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.client().put_multipart_opts(location, options).await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.client().get_opts(location, options).await
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.client().get_ranges(location, ranges).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        self.client().delete_stream(locations)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.client().list(prefix)
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        self.client().list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.client().list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.client().copy_opts(from, to, options).await
    }
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use axum::http::{HeaderMap, StatusCode};
    use tokio::net::TcpListener;
    use tokio::sync::mpsc;

    use super::*;
    use crate::config::{Location, SecretKeys, StoreConfig, StoreSettings};

    fn keys(id: &str) -> Option<Credentials> {
        let keys = [("AWS_ACCESS_KEY_ID", id), ("AWS_SECRET_ACCESS_KEY", "key")];
        Some(Credentials::Keys(SecretKeys::new("Secret lake", keys.map(|(key, value)| (key.into(), value.into())))))
    }

    #[tokio::test]
    async fn an_open_store_signs_with_the_latest_usable_keys() {
        let (sender, mut signatures) = mpsc::unbounded_channel();
        let record = async move |headers: HeaderMap| {
            sender.send(headers["authorization"].to_str().unwrap().to_owned()).unwrap();
            StatusCode::NOT_FOUND
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let endpoint = Some(format!("http://{}", listener.local_addr().unwrap()));
        tokio::spawn(async { axum::serve(listener, Router::new().fallback(record)).await });

        let settings = StoreSettings { endpoint, credentials: keys("first"), ..StoreSettings::default() };
        let config = StoreConfig::new(Location::parse("s3://lake/trips").unwrap(), settings).unwrap();
        let (secret, rotations) = watch::channel(keys("first"));
        let storage = config.open_rotating(&Rotations(rotations)).unwrap();
        for (given, used) in [("first", "first"), ("second", "second"), ("", "second")] {
            secret.send_replace(keys(given));
            assert_eq!(storage.get_if_present("a").await.unwrap(), None);
            assert!(signatures.recv().await.unwrap().contains(&format!("Credential={used}/")));
        }
    }
}
