//! Logs and reports what keeps a keeper or a worker from going on.

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;
use tributary_api::ProblemReport;
use tributary_base::Problem;
use tributary_maintenance::KeeperStatus;
use tributary_writer::WorkerStatus;

pub(crate) trait HasProblem: Send + Sync + 'static {
    fn problem(&self) -> Option<&Problem>;

    /// Rises as it does useful work in spite of its problem.
    fn progress(&self) -> u64 {
        0
    }
}

impl HasProblem for KeeperStatus {
    fn problem(&self) -> Option<&Problem> {
        self.problem.as_ref()
    }
}

impl HasProblem for WorkerStatus {
    fn progress(&self) -> u64 {
        self.counters.commits
    }

    fn problem(&self) -> Option<&Problem> {
        self.problem.as_ref()
    }
}

/// Logs each problem once, and its end, until the handle is dropped.
pub(crate) fn log_changes(label: String, mut status: watch::Receiver<impl HasProblem>) -> AbortOnDropHandle<()> {
    AbortOnDropHandle::new(tokio::spawn(async move {
        let mut logged = None;
        loop {
            let current = status.borrow_and_update().problem().cloned();
            match (&logged, &current) {
                _ if logged == current => {}
                (_, Some(problem)) => log(&label, problem),
                (Some(Problem { reason, .. }), None) => tracing::info!("{label}: {reason} has passed"),
                (None, None) => {}
            }
            logged = current;
            if status.changed().await.is_err() {
                return;
            }
        }
    }))
}

/// Spells a problem as reports do.
pub(crate) fn report(Problem { reason, message }: &Problem) -> ProblemReport {
    ProblemReport { reason: reason.to_string(), message: message.clone(), stalled: reason.stalls() }
}

pub(crate) fn log(label: &str, problem: &Problem) {
    if problem.reason.stalls() {
        tracing::error!("{label} is stalled: {problem}");
    } else {
        tracing::warn!("{label} is waiting: {problem}");
    }
}
