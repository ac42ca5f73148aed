//! Copies committed offsets to the source, after the commit and apart from it, so that the usual lag tools work.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tributary_base::catch_panic;
use tributary_source::Offsets;

use crate::context::Context;
use crate::status::WorkerStatus;

/// Kafka forgets the offsets of a group without members, and anybody may edit them.
const REFRESH_INTERVAL: Duration = Duration::from_mins(10);
const RETRY_INTERVAL: Duration = Duration::from_secs(30);

/// Mirrors each change of the committed offsets. After `stop` it ends once the last ones are sent.
pub(crate) async fn follow(context: Arc<Context>, stop: CancellationToken) {
    let mut status = context.reporter.subscribe();
    let mut sent = Offsets::new();
    let mut pause = REFRESH_INTERVAL;
    loop {
        let moved = async { status.wait_for(|status| committed(status) != sent).await.map(drop) };
        let is_last = stop.run_until_cancelled(timeout(pause, moved)).await.is_none();
        let latest = committed(&status.borrow());
        if is_last && latest == sent {
            return;
        }
        sent = latest;
        let problem = if sent.is_empty() { None } else { catch_panic(context.source.mirror(&sent)).await.err() };
        pause = if problem.is_some() { RETRY_INTERVAL } else { REFRESH_INTERVAL };
        context.reporter.update(|status| {
            if let Some(problem) = &problem
                && status.mirror_problem.is_none()
            {
                let writer = &context.config.writer_id;
                tracing::warn!(writer, %problem, "cannot mirror offsets to the consumer group");
            }
            status.mirror_problem = problem;
        });
    }
}

fn committed(status: &WorkerStatus) -> Offsets {
    status.partitions.iter().filter_map(|(at, partition)| Some((at.clone(), partition.committed?))).collect()
}
