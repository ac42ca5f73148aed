//! A panic in one task ends only that task. Work that nobody awaits must therefore report its own.

use std::panic::AssertUnwindSafe;

use futures::FutureExt;

use crate::{Reason, Result};

/// Turns a panic in `work` into an `Internal` problem. The caller must drop whatever `work` was changing.
pub async fn catch_panic<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|panic| {
        // A formatted message may quote a record, so it is left to the log.
        let message = panic.downcast_ref::<&str>().copied().unwrap_or("the log says where");
        Err(Reason::Internal.because(format_args!("a task panicked: {message}")))
    })
}
