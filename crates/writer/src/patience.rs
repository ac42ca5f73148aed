//! Which failures to reach the source a session waits out, so as to keep what it has read.

use std::time::Duration;

use tokio::time::Instant;
use tributary_commit::{Problem, Reason, Result};

use crate::WorkerConfig;

pub(crate) const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How long an atomic run outlasts a refusal. The kubelet takes a minute or two to bring a changed Secret, and
/// meanwhile the run may hold other writers up.
const REFUSAL_LIMIT: Duration = Duration::from_mins(10);

#[derive(Clone, Copy)]
pub(crate) struct Patience {
    outlasts_refusals: bool,
    refused_since: Option<Instant>,
}

impl Patience {
    pub(crate) fn new(config: &WorkerConfig) -> Self {
        Self { outlasts_refusals: config.is_atomic && !config.until_caught_up, refused_since: None }
    }

    /// Returns the problem unless it is to be waited out.
    pub(crate) fn bear(&mut self, problem: Problem) -> Result<()> {
        match problem.reason {
            Reason::SourceUnreachable | Reason::StorageUnreachable | Reason::RegistryUnreachable => Ok(()),
            Reason::AuthenticationFailed | Reason::StorageDenied | Reason::TopicNotFound
                if self.outlasts_refusals
                    && self.refused_since.get_or_insert_with(Instant::now).elapsed() < REFUSAL_LIMIT =>
            {
                Ok(())
            }
            _ => Err(problem),
        }
    }

    pub(crate) fn note_success(&mut self) {
        self.refused_since = None;
    }
}
