//! Which instants Hudi would find in the archive.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use serde_json::Value;

use super::Time;
use super::decode::{self, items, text};
use super::names::TimelineName;

#[derive(Default)]
pub(super) struct Archive {
    /// By name: the history's files and manifests, or version 6's logs.
    files: BTreeMap<String, Bytes>,
    /// The instants in each Parquet file that has been read.
    times: BTreeMap<String, Vec<Time>>,
    /// Those that have left the active timeline, on versions 8 and 9.
    archived: BTreeSet<Time>,
}

impl Archive {
    pub(super) fn on_change(&mut self, name: &str, bytes: Option<&Bytes>) -> Result<()> {
        self.times.remove(name);
        match bytes {
            Some(bytes) => self.files.insert(name.into(), bytes.clone()),
            None => self.files.remove(name),
        };
        ensure!(bytes.is_some() || !name.starts_with(".commits_"), "an archive log was deleted");
        self.check_history()
    }

    pub(super) fn on_archived(&mut self, name: &TimelineName, is_version_6: bool) -> Result<()> {
        if !is_version_6 {
            self.archived.insert(name.time);
            return self.check_history();
        }
        // An entry's time, action and state lie side by side, each a string in a union.
        let entry =
            format!("{}\x02{}{}\x02\x12COMPLETED", name.time, char::from(name.action.len() as u8 * 2), name.action);
        let holds = |log: &Bytes| String::from_utf8_lossy(log).contains(&entry);
        ensure!(self.files.values().rev().any(holds), "{} left the timeline, and is not in the archive", name.time);
        Ok(())
    }

    /// The manifest that `_version_` names lists files that exist, and they hold each archived instant once.
    fn check_history(&mut self) -> Result<()> {
        let mut held = Vec::new();
        if let Some(version) = self.files.get("_version_") {
            let manifest = self.files.get(&format!("manifest_{}", str::from_utf8(version)?));
            let manifest: Value = serde_json::from_slice(manifest.context("the history's manifest is missing")?)?;
            for file in items(&manifest["files"]) {
                let name = text(&file["fileName"]);
                let bytes = self.files.get(&name).with_context(|| format!("the history lacks {name}"))?;
                ensure!(file["fileLen"] == bytes.len(), "{name} is not as long as the manifest says");
                if !self.times.contains_key(&name) {
                    self.times.insert(name.clone(), decode::history(bytes.clone())?);
                }
                held.extend(&self.times[&name]);
            }
        }
        held.sort_unstable();
        ensure!(held.is_sorted_by(|one: &Time, next| one < next), "the history holds an instant twice");
        let lost = self.archived.iter().find(|time| held.binary_search(time).is_err());
        ensure!(lost.is_none(), "{lost:?} has left the timeline, and is not in the history");
        Ok(())
    }
}
