//! Which failures to reach the source a session waits out, so as to keep what it has read.

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::{Instant, sleep};
use tributary_base::{Problem, Reason, Result};
use tributary_decode::Chunk;
use tributary_source::Reader;

use crate::config::WorkerConfig;
use crate::status::Reporter;

pub(crate) const RETRY_INTERVAL: Duration = Duration::from_secs(1);
/// How long an atomic run outlasts a refusal. The kubelet takes a minute or two to bring a changed Secret, and
/// meanwhile the run may hold other writers up.
const REFUSAL_LIMIT: Duration = Duration::from_mins(10);

#[derive(Clone, Copy)]
pub(crate) struct RetryPolicy {
    outlasts_refusals: bool,
    refused_since: Option<Instant>,
}

impl RetryPolicy {
    pub(crate) fn new(config: &WorkerConfig) -> Self {
        Self { outlasts_refusals: config.is_atomic && !config.until_caught_up, refused_since: None }
    }

    /// Returns the problem as an error, unless it is to be waited out.
    pub(crate) fn tolerate(&mut self, problem: Problem) -> Result<()> {
        let is_tolerated = match problem.reason {
            Reason::SourceUnreachable | Reason::StorageUnreachable | Reason::RegistryUnreachable => true,
            Reason::AuthenticationFailed | Reason::StorageDenied | Reason::TopicNotFound => {
                self.outlasts_refusals && self.refused_since.get_or_insert_with(Instant::now).elapsed() < REFUSAL_LIMIT
            }
            _ => false,
        };
        if is_tolerated { Ok(()) } else { Err(problem) }
    }

    pub(crate) fn note_success(&mut self) {
        self.refused_since = None;
    }
}

/// Waits out its reader's failures, for an atomic run, which would otherwise lose all that it has read.
pub(crate) struct RetryingReader {
    inner: Box<dyn Reader>,
    policy: RetryPolicy,
    reporter: Reporter,
    is_failing: bool,
}

impl RetryingReader {
    /// `inner` must be a reader that can be asked again after an error.
    pub(crate) fn new(inner: Box<dyn Reader>, policy: RetryPolicy, reporter: Reporter) -> Self {
        Self { inner, policy, reporter, is_failing: false }
    }
}

#[async_trait]
impl Reader for RetryingReader {
    async fn next(&mut self) -> Result<Chunk> {
        loop {
            match self.inner.next().await {
                Ok(chunk) => {
                    if self.is_failing {
                        self.is_failing = false;
                        self.policy.note_success();
                        self.reporter.problem(None);
                    }
                    return Ok(chunk);
                }
                Err(problem) => {
                    self.policy.tolerate(problem.clone())?;
                    self.is_failing = true;
                    self.reporter.problem(Some(problem));
                    sleep(RETRY_INTERVAL).await;
                }
            }
        }
    }
}
