//! Works on several files side by side.

use futures::{StreamExt, TryStreamExt, stream};

/// New files are encoded one at a time, while this many may be on their way to the store.
pub(super) const FILES_IN_FLIGHT: usize = 8;

/// Runs up to `at_once` of the futures at a time, and keeps their order.
pub(super) async fn run_all<T, E>(work: Vec<impl Future<Output = Result<T, E>>>, at_once: usize) -> Result<Vec<T>, E> {
    stream::iter(work).buffered(at_once).try_collect().await
}
