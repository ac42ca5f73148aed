//! The one loop that every change to a table goes through.

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::sleep;
use tributary_hudi::markers;
use tributary_hudi::timeline::{Action, InstantTime};
use tributary_ledger::{Attempt, Change, Decision, Observed, decide};

use crate::consistency::last_recorded_time;
use crate::ledger_copy::Swap;
use crate::publish::{STAGING_FOLDER, publications_of};
use crate::table::Table;

/// How often a swap is tried again after the store has failed to answer.
const RETRIES_WITHOUT_ANSWER: u32 = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// A change that must look at the table before it can be put to the ledger's rules.
#[async_trait]
pub(crate) trait Step<'a>: Send {
    /// Makes the checks that need I/O, and returns the change, or `None` if there is nothing to do. It is called once
    /// for each try, just after the ledger was read. An earlier try may have landed without an answer.
    async fn prepare(&mut self, table: &mut Table) -> Attempt<Option<Change<'a>>>;
}

#[async_trait]
impl<'a> Step<'a> for Change<'a> {
    async fn prepare(&mut self, _: &mut Table) -> Attempt<Option<Change<'a>>> {
        Ok(Some(self.clone()))
    }
}

/// Reads the ledger, applies the change, swaps the ledger and publishes the result. If the ledger has changed in
/// between, it starts again. After a failure, the change may or may not have happened.
pub(crate) async fn run<'a>(table: &mut Table, step: &mut dyn Step<'a>) -> Attempt {
    let (mut tries, mut unanswered) = (0, 0);
    loop {
        table.sync().await?;
        let Some(change) = step.prepare(table).await? else { return Ok(()) };
        let Some(decision) = decide(table.ledger(), &change, &observe(table))? else { return Ok(()) };

        let Decision { ledger: mut next, files, commit } = decision;
        if !files.is_empty() {
            let staging = staging_folder(&change, next.last_time);
            next.publications = publications_of(files, &table.storage, &table.host, &staging).await?;
            table.locks.storage_lock.require_time_left()?;
        }
        match table.ledger.swap_and_publish(next).await? {
            Swap::Done => {
                if let Some(commit) = commit {
                    table.snapshot.view.record(commit.instant, &commit.metadata);
                }
                return Ok(());
            }
            Swap::Stale => {}
            Swap::Unanswered(problem) if unanswered == RETRIES_WITHOUT_ANSWER => return Err(problem.into()),
            Swap::Unanswered(_) => unanswered += 1,
        }
        tries += 1;
        sleep(table.host.backoff(tries, FIRST_PAUSE, LONGEST_PAUSE)).await;
    }
}

/// Runs a step that changes the timeline, under the table's locks.
pub(crate) async fn run_locked<'a>(table: &mut Table, step: &mut dyn Step<'a>) -> Attempt {
    let guard = table.locks.acquire(table.ledger.current()).await?;
    let attempt = run(table, step).await;
    table.locks.release(guard, &attempt).await;
    attempt
}

fn observe(table: &Table) -> Observed {
    let timeline = table.view().timeline();
    let compaction = timeline.instants().rfind(|instant| instant.action.completes_as() == Action::Commit);
    Observed {
        now_millis: table.host.clock.now_millis(),
        latest_time: timeline.instants().next_back().map(|last| last_recorded_time(timeline.version(), last)),
        latest_compaction: compaction.map(|instant| instant.time),
        has_unfinished_clustering: timeline.pending().any(|it| it.action.completes_as() == Action::ReplaceCommit),
        other_engines: table.examined.other_engines.clone(),
    }
}

/// A write's staged file goes away with its markers. A service's is named for the time that its change handed out.
fn staging_folder(change: &Change<'_>, now: InstantTime) -> String {
    match change {
        Change::Commit { time, .. } => markers::folder(*time),
        _ => format!("{STAGING_FOLDER}/{now}"),
    }
}
