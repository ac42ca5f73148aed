//! The two changes of a compaction or a clean: its plan, and its completion.

use async_trait::async_trait;
use tributary_base::Result;
use tributary_hudi::timeline::{Action, InstantTime};
use tributary_hudi::view::TableView;
use tributary_ledger::{Attempt, Change, Completion, Ledger, Outcome};

use crate::other_engines;
use crate::publish::STAGING_FOLDER;
use crate::step::{self, Step};
use crate::table::Table;

type MakePlan<'a> = dyn Fn(&TableView, &Ledger) -> Result<Option<Vec<u8>>> + Sync + 'a;

/// Decides and publishes the plan of a compaction or a clean, unless one is decided already. It returns the plan's
/// time, or `None` if `make` has found nothing to do.
///
/// `make` runs inside the step, on a view that has every commit decided before it. So no log can commit between a
/// compaction's listing and its plan.
pub async fn plan(table: &mut Table, action: Action, make: &MakePlan<'_>) -> Result<Outcome<Option<InstantTime>>> {
    let attempt = step::run_locked(table, &mut Plan { action, make }).await;
    Outcome::of(attempt.map(|()| table.ledger().maintenance.planned(action)))
}

/// Completes the service that was planned at `time`, unless somebody has.
pub async fn complete(table: &mut Table, time: InstantTime, completion: &Completion<'_>) -> Result<Outcome> {
    let outcome = Outcome::of(step::run_locked(table, &mut Complete { time, completion }).await)?;
    if outcome == Outcome::Done(()) {
        remove_staged_files(table).await?;
    }
    Ok(outcome)
}

/// Names a new folder for intermediate files. The next service to complete removes what a crash leaves in it.
pub fn scratch_folder(table: &Table) -> String {
    format!("{STAGING_FOLDER}/{}/{}", table.ledger().last_time, table.host.unique_id())
}

/// Every step that handed out an earlier time than our last is over, and is published if it was decided.
async fn remove_staged_files(table: &Table) -> Result<()> {
    let staged = table.storage.list_all(STAGING_FOLDER).await?;
    let first_in_use = format!("{STAGING_FOLDER}/{}", table.ledger().last_time.next());
    let paths = staged.iter().map(|object| table.storage.relative(&object.location));
    let unused: Vec<&str> = paths.filter(|path| *path < first_in_use.as_str()).collect();
    Ok(table.storage.delete(unused).await?)
}

struct Plan<'a> {
    action: Action,
    make: &'a MakePlan<'a>,
}

#[async_trait]
impl<'a> Step<'a> for Plan<'a> {
    async fn prepare(&mut self, table: &mut Table) -> Attempt<Option<Change<'a>>> {
        other_engines::inspect(table, None).await?;
        if table.ledger().maintenance.planned(self.action).is_some() {
            return Ok(None);
        }
        table.view_mut().load_all().await?;
        table.view().require_no_lost_commit()?;
        let plan = (self.make)(table.view(), table.ledger())?;
        Ok(plan.map(|plan| Change::Plan { action: self.action, plan }))
    }
}

struct Complete<'a> {
    time: InstantTime,
    completion: &'a Completion<'a>,
}

#[async_trait]
impl<'a> Step<'a> for Complete<'a> {
    async fn prepare(&mut self, table: &mut Table) -> Attempt<Option<Change<'a>>> {
        other_engines::inspect(table, None).await?;
        // Hudi runs a plan that it finds pending, and then there is nothing left to publish.
        let is_published = table.view().timeline().visible_since(self.time).is_some();
        let result = if is_published { None } else { Some(self.completion) };
        Ok(Some(Change::Complete { time: self.time, result }))
    }
}
