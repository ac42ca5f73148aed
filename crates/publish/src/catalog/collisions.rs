//! Registers folders that Hudi's spelling would give one value.
//!
//! Hudi's own sync spells a `/` of a plain folder name as `-`, and so do we, or a folder that both register would be
//! read twice. So `a/b` and `a-b` meet. The value then goes to the folder that is really named so, or else stays with
//! the first, and every other folder gets its exact name. Each step depends only on what the catalog holds, so a
//! keeper can take up another's work at any point, or run beside it.

use std::collections::{BTreeMap, BTreeSet};

use tributary_base::{Reason, Result};
use tributary_hudi::config::TableConfig;

use super::entry::{Entry, Partition, dashed};
use super::target::{Catalog, PARTITIONS_AT_ONCE};

/// A value is taken, given up and replaced in three rounds. The rest allow for another keeper.
const MAX_ROUNDS: usize = 8;

#[derive(Debug, Default, PartialEq)]
struct Steps {
    moves: Vec<Partition>,
    additions: Vec<Partition>,
}

/// Returns whether another folder could have this partition's value.
pub(super) fn can_collide(partition: &Partition, config: &TableConfig) -> bool {
    let is_plain_text = matches!(&config.partition_by[..], [level] if level.date.is_none());
    is_plain_text && !config.hive_style && !config.url_encode && partition.path.contains(['/', '-'])
}

/// Registers each partition under a value of its own, and returns how many it added.
pub(super) async fn register(catalog: &dyn Catalog, entry: &Entry, partitions: &[Partition]) -> Result<usize> {
    let mut folders: BTreeSet<String> = partitions.iter().map(|partition| partition.path.clone()).collect();
    let mut added = 0;
    for _ in 0..MAX_ROUNDS {
        if folders.is_empty() {
            return Ok(added);
        }
        let values = folders.iter().flat_map(|folder| [vec![dashed(folder)], vec![folder.clone()]]).collect();
        let locations = catalog.locations(entry, &values).await?;
        let held = locations.iter().filter_map(|(values, at)| Some((values.first()?.as_str(), entry.folder_at(at))));
        let Steps { moves, additions } = plan(&mut folders, &held.collect());
        for partition in &moves {
            catalog.move_partition(entry, partition).await?;
        }
        for some in additions.chunks(PARTITIONS_AT_ONCE) {
            catalog.add_partitions(entry, some).await?;
        }
        added += additions.len();
    }
    let folder = folders.first().map_or("", String::as_str);
    Err(Reason::CatalogUnreachable.because(format_args!("the catalog has not kept the partition {folder:?}")))
}

/// `held` has the folder of each registered value, if that lies in the table. `folders` is left with those that the
/// next round must look at: an addition may lose to another keeper's.
fn plan(folders: &mut BTreeSet<String>, held: &BTreeMap<&str, Option<&str>>) -> Steps {
    let mut steps = Steps::default();
    let mut offered = BTreeSet::new();
    for folder in std::mem::take(folders) {
        let value = dashed(&folder);
        let under = |value: &str| Partition { path: folder.clone(), values: vec![value.to_owned()] };
        let holder = held.get(value.as_str());
        // A value that points anywhere else has been moved there by somebody, and stands for this folder.
        let rival = holder.copied().flatten().filter(|other| *other != folder && dashed(other) == value);
        let has_exact_value = value != folder && held.contains_key(folder.as_str());
        if has_exact_value || (holder.is_some() && rival.is_none()) {
            continue;
        }
        match rival {
            None => {
                if offered.insert(value.clone()) {
                    steps.additions.push(under(&value));
                }
            }
            Some(rival) if value == folder => {
                steps.moves.push(under(&value));
                folders.insert(rival.to_owned());
            }
            Some(_) => steps.additions.push(under(&folder)),
        }
        folders.insert(folder);
    }
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    type Held = BTreeMap<String, String>;

    /// Runs two keepers, each of which acts on what it read a turn ago.
    fn settle(held: &mut Held, mut keepers: [BTreeSet<String>; 2], random: &mut fastrand::Rng) {
        let mut planned = [Steps::default(), Steps::default()];
        while keepers.iter().any(|folders| !folders.is_empty()) {
            let turn = random.usize(..2);
            let Steps { moves, additions } = std::mem::take(&mut planned[turn]);
            if moves.is_empty() && additions.is_empty() {
                let seen = held.iter().map(|(value, folder)| (value.as_str(), Some(folder.as_str())));
                planned[turn] = plan(&mut keepers[turn], &seen.collect());
            }
            held.extend(moves.into_iter().map(|it| (it.values.concat(), it.path)));
            for added in additions {
                held.entry(added.values.concat()).or_insert(added.path);
            }
            assert_eq!(held.values().collect::<BTreeSet<_>>().len(), held.len(), "a folder is read twice: {held:?}");
        }
    }

    #[test]
    fn each_folder_is_registered_once_in_any_order_and_by_any_keepers() {
        for seed in 0..500 {
            let random = &mut fastrand::Rng::with_seed(seed);
            let mut folders = ["a-b-c", "a/b-c", "a-b/c", "a/b/c", "x/y"].map(String::from);
            random.shuffle(&mut folders);
            let mut held = Held::new();
            for seen in [random.usize(..5), random.usize(..5), 5] {
                let keepers = [seen, random.usize(..=seen)].map(|count| folders[..count].iter().cloned().collect());
                settle(&mut held, keepers, random);
            }
            let expected = ["a-b-c", "a/b-c", "a-b/c", "a/b/c"].map(|it| (it, it)).into_iter().chain([("x-y", "x/y")]);
            assert_eq!(held, expected.map(|(value, folder)| (value.into(), folder.into())).collect(), "seed {seed}");
        }
    }

    #[test]
    fn a_partition_that_somebody_has_moved_is_left_alone() {
        let mut folders = BTreeSet::from(["a/b".to_owned(), "c-d".to_owned()]);
        assert_eq!(plan(&mut folders, &[("a-b", None), ("c-d", Some("restored"))].into()), Steps::default());
        assert!(folders.is_empty());
    }
}
