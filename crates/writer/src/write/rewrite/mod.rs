//! Copy-on-write upserts: look the keys up in the committed files, and rewrite just the files that change.
//!
//! `scope` splits the batch into sets of unique keys, and `lookup` finds their stored rows. `planner` decides what
//! happens to each of those rows, and `placement` which file takes each new key. `merge` then writes each file.
//!
//! Whether a group is created or merged follows from the committed files alone, as they are once the claim is granted.

mod column_groups;
mod key_summaries;
mod lookup;
mod merge;
mod moves;
mod placement;
mod plan;
mod planner;
mod scope;
mod stored;

use futures::future::try_join;
use tributary_ledger::Attempt;
use tributary_table::Table;

pub(crate) use self::key_summaries::KeySummaries;
use self::stored::files_at_once;
use super::concurrency::run_all;
use super::deletes::{DeleteFilter, store_lists};
use super::files::mark;
use super::job::{Job, Written};

pub(super) async fn write(job: &Job<'_>, table: &mut Table, summaries: &KeySummaries) -> Attempt<Written> {
    let filter = DeleteFilter::open(job, table).await?;
    let scopes = scope::search(job, table, &filter.reducer, summaries).await?;
    let mut plan = planner::plan(job, table, scopes, &filter).await?;
    let deleted = std::mem::take(&mut plan.deleted);
    let replaced = || plan.files.iter().filter_map(|file| file.previous);
    for file in replaced() {
        summaries.forget(&job.url_of(&file.path()));
    }

    mark(job, plan.files.iter().map(|file| &file.target).collect()).await?;
    let at_once = files_at_once(replaced().map(|stored| stored.file.size));
    let work = plan.files.iter().enumerate().map(|(task, file)| merge::write_file(job, &plan, file, task));
    let (stats, deletes) = try_join(run_all(work.collect(), at_once), store_lists(job, deleted)).await?;
    Ok(Written { stats, deletes, applied: plan.applied })
}
