//! Which identity a store's client uses.

use std::collections::BTreeMap;
use std::fmt::{self, Debug};
use std::path::Path;
use std::{fs, io};

use tributary_base::{Problem, Reason, Result, Secret};

use super::location::Service;

/// Where a store's client takes its identity from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credentials {
    /// It uses whatever identity the platform gives this process.
    Ambient,
    /// It uses these keys, and no others.
    Keys(SecretKeys),
}

/// A Secret's contents, or the environment's. `Debug` shows no value.
#[derive(Clone, PartialEq, Eq)]
pub struct SecretKeys {
    /// How messages name the keys' source, such as "Secret lake".
    origin: String,
    values: BTreeMap<String, String>,
}

impl Debug for SecretKeys {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.origin)
    }
}

impl SecretKeys {
    /// Wraps keys and their values. `origin` is how messages name their source.
    pub fn new(origin: impl Into<String>, values: impl IntoIterator<Item = (String, String)>) -> Self {
        Self { origin: origin.into(), values: values.into_iter().collect() }
    }

    /// Stands in for a storage Secret in a check that opens no connection.
    pub fn placeholder() -> Self {
        const GOOGLE: &str = r#"{"private_key": "", "private_key_id": "", "client_email": "", "disable_oauth": true}"#;
        let plain =
            ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AZURE_STORAGE_ACCOUNT_KEY"].map(|key| (key, "none"));
        let values = plain.into_iter().chain([("GOOGLE_SERVICE_ACCOUNT_KEY", GOOGLE)]);
        Self::new("no Secret", values.map(|(key, value)| (key.to_owned(), value.to_owned())))
    }

    /// Reads a mounted Secret. The kubelet mounts an optional Secret that does not exist as an empty folder.
    pub fn read_folder(name: &str, folder: &Path) -> Result<Self> {
        match read_files(folder) {
            Ok(values) if !values.is_empty() => Ok(Self::new(format!("Secret {name}"), values)),
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(denied(format!("Secret {name}: {error}"))),
            _ => Err(denied(format!("Secret {name} does not exist, or is empty"))),
        }
    }

    /// Returns a value without the newline that `echo` leaves. An empty value counts as missing.
    pub(super) fn get(&self, key: &str) -> Option<&str> {
        self.values.get(key).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    /// Returns a value that must be there. A password may begin or end with a space, so only the line's end goes.
    pub fn credential(&self, key: &str) -> Result<&str> {
        let value = self.values.get(key).map(|value| value.trim_end_matches(['\r', '\n'])).filter(|it| !it.is_empty());
        value.ok_or_else(|| Reason::AuthenticationFailed.because(self.lacks(key).message))
    }

    fn require(&self, key: &str) -> Result<Secret> {
        self.get(key).map(Secret::new).ok_or_else(|| self.lacks(key))
    }

    /// Returns a value that is to be sent in a header.
    fn token(&self, key: &str) -> Result<Secret> {
        let value = self.require(key)?;
        if !fits_a_header(value.expose()) {
            return Err(denied(format!("{key} in {} holds spaces or characters that are not ASCII", self.origin)));
        }
        Ok(value)
    }

    fn lacks(&self, what: &str) -> Problem {
        denied(format!("{} has no {what}", self.origin))
    }
}

fn read_files(folder: &Path) -> io::Result<Vec<(String, String)>> {
    // The kubelet swaps this link to change all keys at once, so reading behind it never mixes old and new.
    let folder = fs::canonicalize(folder.join("..data")).unwrap_or_else(|_| folder.to_owned());
    let mut values = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.path().is_file() {
            let value = String::from_utf8_lossy(&fs::read(entry.path())?).into_owned();
            values.push((entry.file_name().to_string_lossy().into_owned(), value));
        }
    }
    Ok(values)
}

/// The identity of one store. Each but `Ambient` is complete, so that its client has no cause to look further.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Identity {
    Ambient,
    Aws { key_id: Secret, secret: Secret, session: Option<Secret> },
    Google { service_account: Secret },
    AzureKey(Secret),
    AzureSas(Secret),
}

impl Identity {
    pub(super) fn choose(service: &Service, credentials: &Credentials) -> Result<Self> {
        const AWS_SESSION: &str = "AWS_SESSION_TOKEN";
        const AZURE_KEY: &str = "AZURE_STORAGE_ACCOUNT_KEY";
        const AZURE_SAS: &str = "AZURE_STORAGE_SAS_TOKEN";
        let Credentials::Keys(keys) = credentials else { return Ok(Self::Ambient) };
        match service {
            Service::S3 { .. } => Ok(Self::Aws {
                key_id: keys.token("AWS_ACCESS_KEY_ID")?,
                secret: keys.require("AWS_SECRET_ACCESS_KEY")?,
                session: keys.get(AWS_SESSION).map(|_| keys.token(AWS_SESSION)).transpose()?,
            }),
            Service::Gcs { .. } => Ok(Self::Google { service_account: keys.require("GOOGLE_SERVICE_ACCOUNT_KEY")? }),
            Service::Azure { .. } if keys.get(AZURE_KEY).is_some() => keys.token(AZURE_KEY).map(Self::AzureKey),
            Service::Azure { .. } if keys.get(AZURE_SAS).is_some() => keys.token(AZURE_SAS).map(Self::AzureSas),
            Service::Azure { .. } => Err(keys.lacks(&format!("{AZURE_KEY} or {AZURE_SAS}"))),
            Service::Local => Err(Reason::Internal.because("a local folder takes no credentials")),
        }
    }
}

/// The clients panic on a header value that is anything else.
pub(super) fn fits_a_header(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

pub(super) fn denied(message: String) -> Problem {
    Reason::StorageDenied.because(message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Location;

    fn choose(location: &str, keys: &[(&str, &str)]) -> Result<Identity> {
        let keys = SecretKeys::new("Secret lake", keys.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        Identity::choose(Location::parse(location).unwrap().service(), &Credentials::Keys(keys))
    }

    #[test]
    fn an_incomplete_secret_names_the_missing_key() {
        let id = ("AWS_ACCESS_KEY_ID", "id");
        for (location, keys, missing) in [
            ("s3://lake", &[][..], "AWS_ACCESS_KEY_ID"),
            ("s3://lake", &[id, ("AWS_SECRET_KEY", "x")], "AWS_SECRET_ACCESS_KEY"),
            ("s3://lake", &[id, ("AWS_SECRET_ACCESS_KEY", "\n")], "AWS_SECRET_ACCESS_KEY"),
            ("gs://lake", &[id], "GOOGLE_SERVICE_ACCOUNT_KEY"),
            ("abfss://c@a.dfs.core.windows.net", &[id], "AZURE_STORAGE_ACCOUNT_KEY or AZURE_STORAGE_SAS_TOKEN"),
        ] {
            assert_eq!(choose(location, keys).unwrap_err(), denied(format!("Secret lake has no {missing}")));
        }
    }

    #[test]
    fn trims_keys_and_refuses_ones_that_cannot_be_sent() {
        let keys = |id| [("AWS_ACCESS_KEY_ID", id), ("AWS_SECRET_ACCESS_KEY", "key\r\n")];
        let expected = Identity::Aws { key_id: Secret::new("id"), secret: Secret::new("key"), session: None };
        assert_eq!(choose("s3://lake", &keys("id\n")).unwrap(), expected);
        assert!(choose("s3://lake", &keys("i\nd")).unwrap_err().message.starts_with("AWS_ACCESS_KEY_ID in Secret"));
    }

    #[test]
    fn reads_a_folder_as_the_kubelet_lays_it_out() {
        let folder = tempfile::tempdir().unwrap();
        let read = || SecretKeys::read_folder("lake", folder.path());
        assert_eq!(read().unwrap_err().message, "Secret lake does not exist, or is empty");
        fs::create_dir(folder.path().join("..2026")).unwrap();
        fs::write(folder.path().join("..2026/KEY"), "value").unwrap();
        std::os::unix::fs::symlink("..2026", folder.path().join("..data")).unwrap();
        assert_eq!(read().unwrap().get("KEY"), Some("value"));
    }
}
