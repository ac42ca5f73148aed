//! Builds a [`Storage`] from a location and its settings.
//!
//! [`StoreConfig::new`] decides everything, credentials included, without a client. Left without keys, the cloud
//! clients would look for an identity by themselves, and that must happen only when it was asked for.

mod cloud;
mod credentials;
mod http;
mod local;
mod location;
mod responses;
mod rotating;

use std::sync::Arc;

use object_store::ObjectStore;
use object_store::aws::AwsCredentialProvider;
use object_store::client::HttpClient;
use tributary_base::Result;
use url::Url;

use self::cloud::Remote;
pub use self::credentials::{Credentials, SecretKeys};
use self::credentials::{Identity, fits_a_header};
use self::local::LocalStore;
use self::location::invalid;
pub use self::location::{Location, Service};
use self::rotating::RotatingStore;
pub use self::rotating::Rotations;
use crate::Storage;

/// How to reach a store, as a user has given it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StoreSettings {
    /// The URL to use in place of the cloud's own.
    pub endpoint: Option<String>,
    /// The region of an S3 bucket.
    pub region: Option<String>,
    /// The KMS key under which S3 is to encrypt new objects.
    pub kms_key_id: Option<String>,
    /// The credentials, which every location but a local one needs.
    pub credentials: Option<Credentials>,
}

impl StoreSettings {
    /// Takes the caller's own settings from environment variables. Keys are ignored when `ambient` is set.
    pub fn from_environment(
        location: &Location,
        ambient: bool,
        variables: impl IntoIterator<Item = (String, String)>,
    ) -> Self {
        let keys = SecretKeys::new("the environment", variables);
        let first = |names: &[&str]| names.iter().find_map(|name| keys.get(name)).map(str::to_owned);
        let (endpoint, region) = match location.service() {
            Service::S3 { .. } => {
                (first(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]), first(&["AWS_REGION", "AWS_DEFAULT_REGION"]))
            }
            Service::Azure { .. } => (first(&["AZURE_STORAGE_ENDPOINT"]), None),
            Service::Gcs { .. } => (first(&["GOOGLE_BASE_URL"]), None),
            Service::Local => (None, None),
        };
        let credentials = Some(if ambient { Credentials::Ambient } else { Credentials::Keys(keys) });
        Self { endpoint, region, kms_key_id: None, credentials }
    }
}

/// Checked settings. Two that are equal open the same store in the same way.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StoreConfig {
    location: Location,
    /// A local folder has none.
    remote: Option<Remote>,
}

impl StoreConfig {
    /// Checks the settings against the location, and chooses the identity.
    pub fn new(location: Location, settings: StoreSettings) -> Result<Self> {
        let service = location.service();
        if settings.kms_key_id.is_some() && !matches!(service, Service::S3 { .. }) {
            return Err(invalid("storage.kmsKeyId applies only to s3:// locations"));
        }
        if *service == Service::Local {
            return Ok(Self { location, remote: None });
        }
        if settings.region.as_ref().is_some_and(|region| !location::is_name(region)) {
            return Err(invalid("the storage region must be a name such as us-east-1"));
        }
        if settings.kms_key_id.as_ref().is_some_and(|id| !fits_a_header(id)) {
            return Err(invalid("storage.kmsKeyId must be a key's id, ARN or alias"));
        }
        let credentials = settings.credentials.ok_or_else(|| {
            invalid(format!("{location} needs storage.credentials: either secretRef, or ambient: true"))
        })?;
        let endpoint = settings.endpoint.map(|text| checked_endpoint("the storage endpoint", &text)).transpose()?;
        let identity = Identity::choose(service, &credentials)?;
        let remote = Remote { endpoint, region: settings.region, kms_key_id: settings.kms_key_id, identity };
        Ok(Self { location, remote: Some(remote) })
    }

    /// Builds the client. It sends no request, and creates nothing.
    pub fn open(&self) -> Result<Storage> {
        let store = match &self.remote {
            Some(remote) => cloud::open(self.location.service(), remote)?,
            None => Arc::new(LocalStore::new()),
        };
        Ok(self.storage_in(store))
    }

    /// Does as [`Self::open`] does, but each request is signed with the latest credentials.
    pub fn open_rotating(&self, rotations: &Rotations) -> Result<Storage> {
        let Some(remote) = &self.remote else { return self.open() };
        Ok(self.storage_in(Arc::new(RotatingStore::open(self.location.service(), remote, rotations)?)))
    }

    fn storage_in(&self, store: Arc<dyn ObjectStore>) -> Storage {
        let mut storage = Storage::new(store, self.location.root().clone(), &self.location.to_string());
        storage.abilities = self.location.service().abilities();
        storage
    }

    /// Makes a client for another AWS service at `endpoint`, and returns it with the identity of this S3 store.
    pub fn aws_client(&self, endpoint: &str) -> Result<(HttpClient, AwsCredentialProvider)> {
        let (Service::S3 { bucket }, Some(remote)) = (self.location.service(), &self.remote) else {
            return Err(invalid("only an s3:// location has AWS credentials"));
        };
        let credentials = Arc::clone(cloud::s3(bucket, remote)?.credentials());
        Ok((http::plain_client(&http::client_options(Some(endpoint))).map_err(invalid)?, credentials))
    }
}

/// Checks that `text` is a plain HTTP or HTTPS URL, and returns it without a slash at its end. An error names it as
/// `what`, and does not repeat the text, which may hold a password.
pub fn checked_endpoint(what: &str, text: &str) -> Result<String> {
    let url = Url::parse(text).ok().filter(|url| {
        let bare = url.username().is_empty() && url.password().is_none();
        let plain = url.query().is_none() && url.fragment().is_none() && url.as_str().parse::<::http::Uri>().is_ok();
        matches!(url.scheme(), "http" | "https") && bare && plain
    });
    let url = url.ok_or_else(|| invalid(format!("{what} must be an http(s):// URL with no user or query")))?;
    Ok(url.as_str().trim_end_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(location: &str, settings: StoreSettings) -> Result<StoreConfig> {
        StoreConfig::new(Location::parse(location).unwrap(), settings)
    }

    fn from_environment(ambient: bool, variables: &[(&str, &str)]) -> Result<StoreConfig> {
        let location = Location::parse("s3://lake/trips").unwrap();
        let variables = variables.iter().map(|(name, value)| (name.to_string(), value.to_string()));
        StoreConfig::new(location.clone(), StoreSettings::from_environment(&location, ambient, variables))
    }

    #[test]
    fn a_cloud_location_never_falls_back_to_ambient_credentials() {
        for location in ["s3://lake/a", "gs://lake/a", "abfss://lake@account.dfs.core.windows.net/a"] {
            let problem = config(location, StoreSettings::default()).unwrap_err();
            assert!(problem.message.contains("needs storage.credentials"), "{problem}");
        }
        let problem = from_environment(false, &[("AWS_ENDPOINT_URL", "http://127.0.0.1:1")]).unwrap_err();
        assert!(problem.message.contains("the environment has no AWS_ACCESS_KEY_ID"), "{problem}");
        assert_eq!(from_environment(true, &[]).unwrap().remote.unwrap().identity, Identity::Ambient);
    }

    #[test]
    fn takes_the_endpoint_and_region_from_the_environment() {
        let variables = [
            ("AWS_ENDPOINT_URL", "http://127.0.0.1:1/"),
            ("AWS_DEFAULT_REGION", "eu-west-1"),
            ("AWS_ACCESS_KEY_ID", "id"),
            ("AWS_SECRET_ACCESS_KEY", "hunter2"),
        ];
        let config = from_environment(false, &variables).unwrap();
        assert!(!format!("{config:?}").contains("hunter2"));
        let storage = config.open().unwrap();
        assert_eq!((storage.location(), storage.path("a").unwrap().as_ref()), ("s3://lake/trips", "trips/a"));
        let remote = config.remote.unwrap();
        assert_eq!(
            (remote.endpoint.unwrap(), remote.region.unwrap()),
            ("http://127.0.0.1:1".into(), "eu-west-1".into())
        );
    }

    #[test]
    fn refuses_settings_that_cannot_work() {
        let ambient = || StoreSettings { credentials: Some(Credentials::Ambient), ..StoreSettings::default() };
        for (location, settings, named) in [
            ("s3://lake", StoreSettings { endpoint: Some("minio:9000".into()), ..ambient() }, "endpoint"),
            ("s3://lake", StoreSettings { endpoint: Some("http://me:hunter2@minio".into()), ..ambient() }, "endpoint"),
            ("s3://lake", StoreSettings { region: Some("us east".into()), ..ambient() }, "region"),
            ("s3://lake", StoreSettings { kms_key_id: Some("a\nb".into()), ..ambient() }, "kmsKeyId"),
            ("gs://lake", StoreSettings { kms_key_id: Some("alias/a".into()), ..ambient() }, "kmsKeyId"),
        ] {
            let problem = config(location, settings).unwrap_err();
            assert!(problem.message.contains(named) && !problem.message.contains("hunter2"), "{problem}");
        }
    }

    #[tokio::test]
    async fn opening_and_reading_a_folder_creates_nothing() {
        let parent = tempfile::tempdir().unwrap();
        let location = format!("file://{}/my 100% table", parent.path().display());
        let storage = config(&location, StoreSettings::default()).unwrap().open().unwrap();
        assert_eq!(storage.get_if_present("a").await.unwrap(), None);
        assert!(storage.list_all("").await.unwrap().is_empty());
        assert_eq!(parent.path().read_dir().unwrap().count(), 0);

        storage.put("a", "text").await.unwrap();
        assert_eq!(std::fs::read(parent.path().join("my 100% table/a")).unwrap(), b"text");
    }
}
