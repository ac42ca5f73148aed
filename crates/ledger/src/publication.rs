//! The files that a decided change puts on the timeline.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use tributary_hudi::timeline::Instant;

/// A file that a change is to put on the timeline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TimelineFile {
    /// Its path within the table.
    pub path: String,
    /// Its whole content.
    pub bytes: Vec<u8>,
}

/// A file whose name and bytes the ledger has fixed. Anybody may therefore publish it, any number of times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Publication {
    /// Its path within the table.
    pub path: String,
    /// Its bytes, or where they are.
    pub content: Content,
}

/// The bytes of a publication.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    /// The bytes are in the ledger itself.
    Base64(String),
    /// The bytes are in the object at this path, which stays at least until the file is published.
    Staged(String),
}

impl Publication {
    /// Makes a publication whose bytes are in the ledger itself.
    pub fn inline(file: TimelineFile) -> Self {
        Self { path: file.path, content: Content::Base64(STANDARD.encode(file.bytes)) }
    }

    /// Returns the instant that the file is of. The table's properties are the one publication that has none.
    pub fn instant(&self) -> Option<Instant> {
        self.path.rsplit('/').next().and_then(Instant::parse)
    }
}
