//! The part of a table that a write has to itself, from its turn until it ends.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use tributary_hudi::file::{FileName, bucket_of_file_id};
use tributary_hudi::view::TableView;

/// Beyond this many partitions or buckets, a claim is widened, so that the ledger stays small.
const MAX_ENTRIES: usize = 4096;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Claims {
    #[default]
    Nothing,
    /// By partition path, its buckets. No buckets means the whole partition.
    Partitions(BTreeMap<String, BTreeSet<u32>>),
    Table,
}

impl Claims {
    /// Each area is a partition, or one bucket of it.
    pub fn of<'a>(areas: impl IntoIterator<Item = (&'a str, Option<u32>)>) -> Self {
        let mut partitions: BTreeMap<String, BTreeSet<u32>> = BTreeMap::new();
        for (partition, bucket) in areas {
            partitions.entry(partition.to_owned()).or_default().extend(bucket);
        }
        if partitions.values().map(BTreeSet::len).sum::<usize>() > MAX_ENTRIES {
            partitions.values_mut().for_each(BTreeSet::clear);
        }
        match partitions.len() {
            0 => Self::Nothing,
            1..=MAX_ENTRIES => Self::Partitions(partitions),
            _ => Self::Table,
        }
    }

    /// In a few words, for status. `None` if nothing is claimed.
    pub fn summary(&self) -> Option<String> {
        const SHOWN: usize = 3;
        let partitions = match self {
            Self::Nothing => return None,
            Self::Table => return Some("the whole table".into()),
            Self::Partitions(partitions) => partitions,
        };
        let shown = partitions.iter().take(SHOWN).map(|(path, buckets)| {
            let path = if path.is_empty() { "the table" } else { path };
            match (buckets.len(), buckets.first()) {
                (1, Some(bucket)) => format!("bucket {bucket} of {path}"),
                (0, _) => path.to_owned(),
                (count, _) => format!("{count} buckets of {path}"),
            }
        });
        let more = (partitions.len() > SHOWN).then(|| format!("{} more partitions", partitions.len() - SHOWN));
        Some(shown.chain(more).collect::<Vec<_>>().join(", "))
    }

    pub fn overlap(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Nothing, _) | (_, Self::Nothing) => false,
            (Self::Table, _) | (_, Self::Table) => true,
            (Self::Partitions(ours), Self::Partitions(theirs)) => ours.iter().any(|(partition, ours)| {
                theirs
                    .get(partition)
                    .is_some_and(|theirs| ours.is_empty() || theirs.is_empty() || !ours.is_disjoint(theirs))
            }),
        }
    }

    /// Brings the claimed part of the view up to date, and names its base files.
    pub(crate) async fn base_files(&self, view: &mut TableView) -> tributary_hudi::Result<Vec<(String, FileName)>> {
        let everything = BTreeSet::new();
        let areas: Vec<(&str, &BTreeSet<u32>)> = match self {
            Self::Nothing => Vec::new(),
            Self::Table => {
                view.load_all().await?;
                view.partitions().map(|(path, _)| (path, &everything)).collect()
            }
            Self::Partitions(partitions) => {
                view.load(&partitions.keys().map(String::as_str).collect::<Vec<_>>()).await?;
                partitions.iter().map(|(path, buckets)| (path.as_str(), buckets)).collect()
            }
        };
        let mut files = Vec::new();
        for (path, buckets) in areas {
            let in_buckets = |name: &&FileName| bucket_of_file_id(&name.file_id).is_some_and(|n| buckets.contains(&n));
            let names = view.partition(path).into_iter().flat_map(|partition| partition.base_files());
            let claimed = names.map(|file| &file.name).filter(|name| buckets.is_empty() || in_buckets(name));
            files.extend(claimed.map(|name| (path.to_owned(), name.clone())));
        }
        Ok(files)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_shared_bucket_or_partition_overlaps() {
        let bucket = Claims::of([("a", Some(1)), ("b", Some(2))]);
        assert!(bucket.overlap(&Claims::of([("b", Some(2))])));
        assert!(bucket.overlap(&Claims::of([("a", None)])));
        assert!(bucket.overlap(&Claims::Table));
        assert!(!bucket.overlap(&Claims::of([("a", Some(2)), ("c", None)])));
        assert!(!Claims::Table.overlap(&Claims::of([])));
    }

    #[test]
    fn a_very_large_claim_is_widened() {
        let buckets = (0..5000).map(|bucket| ("a", Some(bucket)));
        assert_eq!(Claims::of(buckets), Claims::of([("a", None)]));
        let paths: Vec<String> = (0..5000).map(|path| path.to_string()).collect();
        assert_eq!(Claims::of(paths.iter().map(|path| (path.as_str(), None))), Claims::Table);
    }
}
