//! How the ledger grows. It lists the features that a process must know, and one that lacks any of them stops by name.
//!
//! Every new stored field, and every new rule that an earlier release would break, is a [`Feature`]. A field is left
//! out of the JSON until the table has its feature, so that the earlier release can go on until the table is upgraded.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde::de::value::{Error as NameError, StrDeserializer};
use serde::{Deserialize, Serialize};

use crate::{Ledger, Problem, Reason, Result};

/// Of the ledger, and of what commits carry. Format 1 has no list of features, and format 2 grows by that list alone.
pub const FORMAT_VERSION: u32 = 2;

/// The names are stored, and so never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Feature {
    /// Commits list the keys that they delete, and writers drop the records that lose to those deletes.
    RememberedDeletes,
    /// A checkpoint says in which folder each file of dead letters is staged.
    LetterLocations,
    /// A checkpoint holds each partition's leader epoch, and the offset where its log was found to part.
    LeaderEpochs,
    /// The ledger lists the starts and resets that were refused for lying ahead of their source.
    RefusedPositions,
    /// A checkpoint holds what became of its records, and which of its transform's names have matched a field.
    Tallies,
    /// A checkpoint holds each partition's clock, from which change events get their ordering values.
    EventClocks,
}

impl Feature {
    pub const ALL: &[Self] = &[
        Self::RememberedDeletes,
        Self::LetterLocations,
        Self::LeaderEpochs,
        Self::RefusedPositions,
        Self::Tallies,
        Self::EventClocks,
    ];

    fn is_known(name: &str) -> bool {
        Self::deserialize(StrDeserializer::<NameError>::new(name)).is_ok()
    }
}

pub type Features = BTreeSet<Feature>;

impl Ledger {
    pub fn has(&self, feature: Feature) -> bool {
        self.features.contains(&feature)
    }

    /// Whether this release has a later format for it, or a feature that it lacks.
    pub fn needs_upgrade(&self) -> bool {
        self.format_version < FORMAT_VERSION || !Feature::ALL.iter().all(|feature| self.has(*feature))
    }
}

/// The part of stored JSON that every release can read.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    format_version: u32,
    #[serde(default)]
    features: Vec<String>,
}

/// Reads JSON that names its format. A format after `newest`, or an unknown feature, is refused before the rest is read.
pub fn from_versioned_json<T: DeserializeOwned>(file: &str, json: &[u8], newest: u32) -> Result<T> {
    let damaged = |error| Problem::from(tributary_hudi::Error::damaged(file, error));
    let Header { format_version, features } = serde_json::from_slice(json).map_err(damaged)?;
    if format_version > newest {
        return Err(Reason::FormatTooNew
            .because(format_args!("{file} has format {format_version}, and this release reads up to {newest}")));
    }
    let unknown: Vec<String> = features.into_iter().filter(|name| !Feature::is_known(name)).collect();
    if !unknown.is_empty() {
        let names = unknown.join(", ");
        return Err(
            Reason::FormatTooNew.because(format_args!("{file} needs features that this release lacks: {names}"))
        );
    }
    serde_json::from_slice(json).map_err(damaged)
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use serde_json::{Value, json};
    use tributary_hudi::metadata::CommitMetadata;

    use super::*;
    use crate::LEDGER_PATH;
    use crate::carried::{self, Carried};

    /// As releases wrote them. They are never edited: a new format gets a file of its own.
    const FORMAT_1: &[u8] = include_bytes!("stored/ledger-1.json");
    const FORMAT_2: &[u8] = include_bytes!("stored/ledger-2.json");

    fn read(json: &[u8]) -> Result<Ledger> {
        from_versioned_json(LEDGER_PATH, json, FORMAT_VERSION)
    }

    /// Reads a stored ledger, and checks that it and the commit that it publishes lose nothing on the way.
    fn open_whole(json: &[u8]) -> Ledger {
        let stored: Value = serde_json::from_slice(json).unwrap();
        let ledger = read(json).unwrap();
        assert_eq!(serde_json::to_value(&ledger).unwrap(), stored);

        let commit = stored["publications"][0]["content"]["base64"].as_str().unwrap();
        let commit = CommitMetadata::decode("", &base64::prelude::BASE64_STANDARD.decode(commit).unwrap()).unwrap();
        assert_eq!(Carried::of("", &commit).unwrap().unwrap().writers, ledger.checkpoints);
        assert_eq!(carried::definition("", &commit).unwrap(), ledger.definition);
        ledger
    }

    #[test]
    fn format_1_opens_whole_and_needs_an_upgrade() {
        assert!(open_whole(FORMAT_1).needs_upgrade());
    }

    #[test]
    fn format_2_opens_whole() {
        assert_eq!(open_whole(FORMAT_2).deletes.lists.len(), 2);
    }

    #[test]
    fn a_checkpoint_with_a_tally_and_a_clock_opens_whole() {
        let stored: Value = serde_json::from_slice(include_bytes!("stored/checkpoint-with-clock.json")).unwrap();
        let checkpoint: crate::Checkpoint = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::to_value(checkpoint).unwrap(), stored);
    }

    #[test]
    fn an_unknown_feature_is_refused_by_name_whatever_else_is_stored() {
        let later = json!({"formatVersion": 2, "features": ["rememberedDeletes", "timeTravel"], "machine": {}});
        let problem = read(later.to_string().as_bytes()).unwrap_err();
        assert_eq!(problem.reason, Reason::FormatTooNew);
        assert!(problem.message.ends_with("lacks: timeTravel"), "{problem}");
    }
}
