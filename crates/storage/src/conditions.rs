//! RequestConditions for a write that `object_store` has no options for. The stores that this crate builds read them from the task
//! that makes the request.

use std::time::Duration;

use tributary_base::{Host, sabotaged};

/// How long after its check a request may be sent. It leaves time for the last part of an upload on a slow link.
const CHECK_LASTS: Duration = Duration::from_mins(5);

tokio::task_local! {
    static CONDITIONS: RequestConditions;
}

/// The conditions under which the current task's requests are sent. The default sets none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RequestConditions {
    /// The deadline, in milliseconds since the epoch. A request that is signed later must not be sent. A store refuses
    /// a signature that has grown old, so this bounds how late the request can land, however long its process stands
    /// still.
    pub not_after: Option<i64>,
    /// A multipart upload to S3 must fail where the object exists.
    pub only_if_absent: bool,
}

impl RequestConditions {
    /// Returns the conditions for a request that is allowed by a check which begins now. The request must follow soon, since
    /// the check grows stale.
    pub fn prompt(host: &Host) -> Self {
        if sabotaged!(NoRequestDeadline) {
            return Self::default();
        }
        Self { not_after: Some(host.clock.now_millis() + CHECK_LASTS.as_millis() as i64), ..Self::default() }
    }

    /// Returns the conditions that apply to the current task.
    pub fn current() -> Self {
        CONDITIONS.try_with(|conditions| *conditions).unwrap_or_default()
    }

    /// Holds the requests that `work` makes to these conditions.
    pub async fn apply<T>(self, work: impl Future<Output = T>) -> T {
        CONDITIONS.scope(self, work).await
    }

    /// Returns whether the deadline has passed.
    pub fn is_overdue(&self, now_millis: i64) -> bool {
        self.not_after.is_some_and(|not_after| now_millis > not_after)
    }

    /// Fails if the system's clock is past the deadline.
    pub(crate) fn require_in_time(&self) -> std::io::Result<()> {
        if self.is_overdue(chrono::Utc::now().timestamp_millis()) {
            return Err(std::io::Error::other("the request was not sent, since this process stood still for too long"));
        }
        Ok(())
    }
}
