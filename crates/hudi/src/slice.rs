//! The committed files of a partition, by file group.

use std::collections::BTreeMap;

use crate::file::{FileKind, FileName, bucket_of_file_id};
use crate::timeline::InstantTime;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataFile {
    pub name: FileName,
    pub size: u64,
    /// When its commit completed.
    pub visible_since: InstantTime,
}

/// The current state of a file group: its latest base file, and the logs that it has not absorbed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FileSlice {
    pub base: Option<DataFile>,
    /// In the order of replay.
    pub logs: Vec<DataFile>,
}

impl FileSlice {
    /// Files may be added in any order, and twice.
    fn add(&mut self, file: DataFile) {
        let base_instant = self.base.as_ref().map(|base| base.name.instant);
        match file.name.kind {
            FileKind::Base if Some(file.name.instant) > base_instant => {
                // A compaction takes the logs that completed before it began, whenever they started.
                self.logs.retain(|log| log.visible_since >= file.name.instant);
                self.base = Some(file);
            }
            FileKind::Log { .. } if Some(file.visible_since) >= base_instant => {
                if let Err(place) = self.logs.binary_search_by(|log| log.name.cmp(&file.name)) {
                    self.logs.insert(place, file);
                }
            }
            _ => {}
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Partition {
    slices: BTreeMap<String, FileSlice>,
}

impl Partition {
    pub(crate) fn add(&mut self, file: DataFile) {
        self.slices.entry(file.name.file_id.clone()).or_default().add(file);
    }

    pub(crate) fn remove(&mut self, file_id: &str) {
        self.slices.remove(file_id);
    }

    /// By file id.
    pub fn slices(&self) -> impl Iterator<Item = (&str, &FileSlice)> {
        self.slices.iter().map(|(id, slice)| (id.as_str(), slice))
    }

    pub fn slice(&self, file_id: &str) -> Option<&FileSlice> {
        self.slices.get(file_id)
    }

    pub fn base_files(&self) -> impl Iterator<Item = &DataFile> {
        self.slices.values().filter_map(|slice| slice.base.as_ref())
    }

    /// The file group of a bucket, and its id.
    pub fn bucket(&self, bucket: u32) -> Option<(&str, &FileSlice)> {
        let (id, slice) = self.slices.range(format!("{bucket:08}")..).next()?;
        (bucket_of_file_id(id) == Some(bucket)).then_some((id, slice))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn file(name: fn(&str, InstantTime) -> FileName, began: i64, completed: i64) -> DataFile {
        let name = name("00000002-0", InstantTime::from_millis(began));
        DataFile { name, size: 1, visible_since: InstantTime::from_millis(completed) }
    }

    #[test]
    fn a_log_that_straddles_a_compaction_follows_it_whatever_the_listing_order() {
        let (compacted, straddling, later) =
            (file(FileName::base, 10, 15), file(FileName::log, 5, 12), file(FileName::log, 11, 11));
        let mut files = [
            file(FileName::base, 1, 2),
            file(FileName::log, 6, 7),
            compacted.clone(),
            straddling.clone(),
            later.clone(),
        ];
        let expected = FileSlice { base: Some(compacted), logs: vec![straddling, later] };
        for seed in 0..30 {
            fastrand::Rng::with_seed(seed).shuffle(&mut files);
            let mut partition = Partition::default();
            files.iter().chain(&files).for_each(|file| partition.add(file.clone()));
            assert_eq!(partition.bucket(2), Some(("00000002-0", &expected)));
            assert_eq!(partition.bucket(1), None);
        }
    }
}
