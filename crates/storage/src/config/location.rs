//! Where a table is. As in Hadoop, the path is taken as it is written, with no percent-decoding.

use std::fmt::{self, Display};

use object_store::path::Path;
use tributary_base::{Problem, Reason, Result};

use crate::abilities::{Abilities, Listing};

/// A checked URL of a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    service: Service,
    root: Path,
}

/// The store that a location lies in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Service {
    /// Amazon S3, or a store that speaks its protocol.
    S3 {
        /// The bucket's name.
        bucket: String,
    },
    /// Google Cloud Storage.
    Gcs {
        /// The bucket's name.
        bucket: String,
    },
    /// Azure Data Lake Storage.
    Azure {
        /// The container's name.
        container: String,
        /// The storage account's host name.
        host: String,
    },
    /// A disk of this machine.
    Local,
}

impl Service {
    pub(super) fn abilities(&self) -> Abilities {
        match self {
            Self::S3 { bucket } => {
                // AWS reserves this suffix for directory buckets.
                let listing = if bucket.ends_with("--x-s3") { Listing::Unordered } else { Listing::Ordered };
                Abilities { listing, has_conditional_multipart: true, ..Abilities::default() }
            }
            Self::Gcs { .. } | Self::Azure { .. } => Abilities::default(),
            Self::Local => Abilities { listing: Listing::Walked, has_checksum_files: true, ..Abilities::default() },
        }
    }
}

impl Location {
    /// Reads an `s3://`, `gs://`, `abfss://` or `file://` URL.
    pub fn parse(url: &str) -> Result<Self> {
        let wrong = |why: &str| invalid(format!("the location {why}"));
        let unknown = || wrong("must start with s3://, gs://, abfss:// or file://");
        let (scheme, rest) = url.split_once("://").ok_or_else(unknown)?;
        // Messages quote a location, so it must hold no secret.
        if ["?sig=", "&sig=", "X-Amz-Signature="].iter().any(|signature| rest.contains(signature)) {
            return Err(wrong("holds a signature: remove its query, and give the credentials in a Secret"));
        }
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let service = match (scheme, authority.split_once('@')) {
            ("s3", _) if is_name(authority) => Service::S3 { bucket: authority.into() },
            ("gs", _) if is_name(authority) => Service::Gcs { bucket: authority.into() },
            ("s3" | "gs", _) => return Err(wrong("needs a bucket name of letters, digits, '.', '_' and '-'")),
            ("abfss", Some((container, host))) if is_name(container) && is_name(host) => {
                Service::Azure { container: container.into(), host: host.into() }
            }
            ("abfss", _) => return Err(wrong("must be abfss://CONTAINER@ACCOUNT.dfs.core.windows.net/PATH")),
            ("file", _) if authority.is_empty() && !path.trim_matches('/').is_empty() => Service::Local,
            ("file", _) => return Err(wrong("must name an absolute folder, as in file:///data/trips")),
            _ => return Err(unknown()),
        };
        let root = Path::parse(path.trim_end_matches('/'))
            .map_err(|_| wrong("has a path with an empty part, '.', '..' or a control character"))?;
        Ok(Self { service, root })
    }

    /// Reads a command's argument, which is a URL or the path of a local folder.
    pub fn parse_argument(text: &str) -> Result<Self> {
        if text.contains("://") {
            return Self::parse(text);
        }
        let path = std::fs::canonicalize(text).map_err(|error| invalid(format!("{text}: {error}")))?;
        Self::parse(&format!("file://{}", path.display()))
    }

    /// Returns the store that the folder lies in.
    pub fn service(&self) -> &Service {
        &self.service
    }

    pub(super) fn root(&self) -> &Path {
        &self.root
    }

    /// Returns whether one of the two is the other, or lies within it.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.service == other.service
            && (self.root.prefix_matches(&other.root) || other.root.prefix_matches(&self.root))
    }
}

impl Display for Location {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.service {
            Service::S3 { bucket } => write!(formatter, "s3://{bucket}")?,
            Service::Gcs { bucket } => write!(formatter, "gs://{bucket}")?,
            Service::Azure { container, host } => write!(formatter, "abfss://{container}@{host}")?,
            Service::Local => write!(formatter, "file://")?,
        }
        if self.root.as_ref().is_empty() { Ok(()) } else { write!(formatter, "/{}", self.root) }
    }
}

pub(super) fn invalid(message: impl Display) -> Problem {
    Reason::InvalidSpec.because(message)
}

pub(super) fn is_name(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text.len() <= 255
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_a_location_as_it_is_written() {
        for url in ["s3://lake", "gs://lake/a b/é%20", "abfss://c@a.dfs.core.windows.net/t", "file:///data/t"] {
            assert_eq!(Location::parse(url).unwrap().to_string(), url);
            assert_eq!(Location::parse(&format!("{url}/")).unwrap().to_string(), url);
        }
    }

    #[test]
    fn refuses_what_is_not_a_location() {
        for url in ["", "/data", "hdfs://a/b", "s3://", "s3://id:key@lake/a", "s3://lake/a/../b", "s3://lake/a//b"] {
            assert!(Location::parse(url).is_err(), "{url}");
        }
        for url in ["abfss://container/a", "file://data/t", "file:///", "file:///a\nb", "abfss://c@a/t?sv=1&sig=x"] {
            assert!(Location::parse(url).is_err(), "{url}");
        }
    }

    #[test]
    fn an_argument_may_be_a_plain_path() {
        let here = std::env::current_dir().unwrap().canonicalize().unwrap();
        assert_eq!(Location::parse_argument("src/..").unwrap().to_string(), format!("file://{}", here.display()));
    }

    #[test]
    fn only_a_buckets_name_makes_it_a_directory_bucket() {
        let listing = |url| Location::parse(url).unwrap().service().abilities().listing;
        assert_eq!(listing("s3://lake--use1-az4--x-s3/t"), Listing::Unordered);
        assert_eq!(listing("s3://lake/t--x-s3"), Listing::Ordered);
    }

    #[test]
    fn a_folder_overlaps_what_it_holds() {
        let overlaps = |a, b| Location::parse(a).unwrap().overlaps(&Location::parse(b).unwrap());
        assert!(overlaps("s3://lake/a", "s3://lake/a/") && overlaps("s3://lake/a/b", "s3://lake/a"));
        assert!(!overlaps("s3://lake/a", "s3://lake/ab") && !overlaps("s3://lake/a", "gs://lake/a"));
    }
}
