//! A timeline file whose name and bytes the ledger has fixed. Anybody may publish it, any number of times.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use tributary_hudi::config::TableVersion;
use tributary_hudi::timeline::{self, Instant, Timeline};
use tributary_hudi::{Error, Storage};

use crate::{LEDGER_PATH, Result};

/// Larger contents are staged beside the ledger, which every step reads and writes whole.
pub(crate) const MAX_INLINE_BYTES: usize = 64 << 10;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Publication {
    pub path: String,
    content: Content,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Content {
    Base64(String),
    /// The path of an object that stays at least until the file is published.
    Staged(String),
}

impl Publication {
    pub(crate) fn inline(path: String, bytes: impl AsRef<[u8]>) -> Self {
        Self { path, content: Content::Base64(STANDARD.encode(bytes)) }
    }

    pub(crate) fn staged(path: String, staged_at: String) -> Self {
        Self { path, content: Content::Staged(staged_at) }
    }

    pub(crate) async fn is_published(&self, storage: &Storage) -> Result<bool> {
        Ok(storage.head_if_present(&self.path).await?.is_some())
    }

    /// Whether the file has yet to appear. One that another engine has archived or undone must not come back.
    pub(crate) async fn is_due(&self, storage: &Storage, version: TableVersion) -> Result<bool> {
        if self.is_published(storage).await? {
            return Ok(false);
        }
        let Some(instant) = self.path.rsplit('/').next().and_then(Instant::parse) else { return Ok(true) };
        if instant.completed().is_none() {
            return Ok(!Timeline::load(storage, version).await?.has_archived(instant.time));
        }
        // An instant is pending on the timeline from before it is decided until it is published.
        let (folder, time) = (timeline::folder(version), instant.time);
        Ok(!storage.list_between(folder, &time.to_string(), &format!("{time}~")).await?.is_empty())
    }

    pub(crate) async fn publish(&self, storage: &Storage) -> Result<()> {
        let bytes = match &self.content {
            Content::Base64(text) => STANDARD.decode(text).map_err(|error| Error::damaged(LEDGER_PATH, error))?.into(),
            Content::Staged(path) => match storage.get_if_present(path).await? {
                Some(bytes) => bytes,
                None if self.is_published(storage).await? => return Ok(()),
                None => return Err(Error::damaged(path, "it is missing, and its commit is not published").into()),
            },
        };
        Ok(storage.put_if_absent(&self.path, bytes).await?)
    }
}
