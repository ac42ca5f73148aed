//! Runs the tables of the sets, as their topics are found.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_api::{Existing, Member, expand};
use tributary_base::{Problem, Result};

use super::{Shared, Table, about};
use crate::commons::Commons;
use crate::config::Name;
use crate::discovery::Finder;
use crate::manifests::Manifests;
use crate::problems;

/// The pause between two looks at what has been found.
const EXPANSION_INTERVAL: Duration = Duration::from_millis(500);
/// How many tables catch up at once. More would only swamp the store.
const CONCURRENT_TABLES: usize = 64;

pub(super) async fn run_all(manifests: &Manifests, shared: &Shared, shutdown: &CancellationToken) -> Vec<Problem> {
    let Some(commons) = &shared.commons else { return Vec::new() };
    if shared.until_caught_up {
        return catch_up(manifests, shared, commons, shutdown).await;
    }
    let follow = async |name: &Name| match manifests.finder(name, commons) {
        Ok(finder) => Set { manifests, shared, name, running: BTreeMap::new() }.follow(finder, shutdown).await,
        Err(problem) => vec![problem],
    };
    join_all(manifests.sets.keys().map(follow)).await.concat()
}

/// Runs the tables of the topics that there are now. One that fails stops no other.
async fn catch_up(
    manifests: &Manifests,
    shared: &Shared,
    commons: &Arc<Commons>,
    shutdown: &CancellationToken,
) -> Vec<Problem> {
    let Some((whole, mut problems)) = shutdown.run_until_cancelled(manifests.with_members(commons)).await else {
        return Vec::new();
    };
    for name in whole.writers_without_tables() {
        problems.extend(whole.writer(name).err().map(|problem| about(&whole.label("StreamWriter", name), problem)));
    }
    let runs = whole.made_tables.iter().map(async |name| match Table::new(&whole, name, &whole.tables[name], shared) {
        Ok(table) => table.run(true, shutdown).await,
        Err(problem) => vec![problem],
    });
    problems.extend(stream::iter(runs).buffer_unordered(CONCURRENT_TABLES).concat().await);
    problems
}

/// One set that runs until it is shut down.
struct Set<'a> {
    manifests: &'a Manifests,
    shared: &'a Shared,
    name: &'a Name,
    running: BTreeMap<String, Running>,
}

struct Running {
    stop: CancellationToken,
    /// A table that cannot be started has none.
    task: Option<AbortOnDropHandle<Vec<Problem>>>,
}

impl Set<'_> {
    async fn follow(mut self, finder: Finder, shutdown: &CancellationToken) -> Vec<Problem> {
        let blueprint = Arc::clone(&finder.blueprint);
        let (sender, mut found) = watch::channel(None);
        let _finding = AbortOnDropHandle::new(tokio::spawn(finder.follow(sender)));
        let (mut existing, mut logged) = (Existing::default(), Vec::new());
        while let Some(Ok(())) = shutdown.run_until_cancelled(found.changed()).await {
            let expansion = expand(&blueprint, &existing, found.borrow_and_update().as_ref());
            let problems = self.manifests.problems_of(self.name, &expansion);
            for problem in problems.iter().filter(|problem| !logged.contains(*problem)) {
                problems::log(&self.manifests.label("TableSet", self.name), problem);
            }
            logged = problems;
            for (table, member) in expansion.members {
                let topics = member.writers.values().flat_map(|writer| writer.topics());
                let new: Vec<String> = topics.filter(|topic| !existing.topics.contains(topic)).cloned().collect();
                if !new.is_empty() {
                    existing.topics.extend(new);
                    existing.keys.insert(table.clone(), member.table.record_key.clone());
                    self.restart(table, member, shutdown);
                }
            }
            shutdown.run_until_cancelled(sleep(EXPANSION_INTERVAL)).await;
        }
        let tasks = self.running.into_values().filter_map(|running| running.task);
        join_all(tasks).await.into_iter().flatten().flatten().collect()
    }

    /// Starts a table, once its run with fewer writers has ended, if it has had one.
    fn restart(&mut self, table: String, member: Member, shutdown: &CancellationToken) {
        let earlier = self.running.remove(&table).and_then(|earlier| {
            earlier.stop.cancel();
            earlier.task
        });
        let (stop, label) = (shutdown.child_token(), format!("HudiTable {table}"));
        let task = match self.build(&table, &member) {
            Ok(built) => {
                let (stop, shutdown) = (stop.clone(), shutdown.clone());
                Some(AbortOnDropHandle::new(tokio::spawn(async move {
                    join_all(earlier).await;
                    let problems = built.run(false, &stop).await;
                    // The others go on, so the run's own end would tell of this too late.
                    for problem in problems.iter().filter(|_| !shutdown.is_cancelled()) {
                        problems::log(&label, problem);
                    }
                    problems
                })))
            }
            Err(problem) => {
                problems::log(&label, &problem);
                None
            }
        };
        self.running.insert(table, Running { stop, task });
    }

    fn build(&self, table: &str, member: &Member) -> Result<Table> {
        let mut manifests = self.manifests.clone();
        manifests.add_member(self.name, table, member)?;
        Table::new(&manifests, &self.name.sibling(table), &member.table, self.shared)
    }
}
