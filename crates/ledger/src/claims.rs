//! The part of a table that a write has to itself, from its turn until it ends.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

/// Beyond this many partitions or buckets, a claim is widened, so that the ledger stays small.
const MAX_ENTRIES: usize = 4096;

/// A write takes all of its claims at once, and they are granted in the order in which writes began. So there is no
/// deadlock, and nobody starves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Claims {
    /// The write meets no other.
    #[default]
    Nothing,
    /// The write claims these buckets of these partitions. A partition without buckets is claimed whole.
    Partitions(BTreeMap<String, BTreeSet<u32>>),
    /// The write claims everything.
    Table,
}

impl Claims {
    /// Claims each of these partitions, or the given bucket of it.
    pub fn of<'a>(areas: impl IntoIterator<Item = (&'a str, Option<u32>)>) -> Self {
        let mut partitions: BTreeMap<String, BTreeSet<u32>> = BTreeMap::new();
        for (partition, bucket) in areas {
            let buckets = partitions.entry(partition.to_owned()).or_default();
            if let Some(bucket) = bucket {
                buckets.insert(bucket);
            }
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

    /// Describes the claims in a few words, for status. It gives `None` if nothing is claimed.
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

    /// Tells whether some part of the table is in both claims.
    pub(crate) fn overlap(&self, other: &Self) -> bool {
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
