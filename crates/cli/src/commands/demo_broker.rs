//! `tributary demo-broker`

use std::io::{self, BufRead};

use anyhow::{Context, Result};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tributary_source::kafka::EmbeddedBroker;

use crate::output;

/// Serves on after standard input has closed, until `shutdown`.
pub async fn serve(topics: Vec<String>, partitions: i32, shutdown: &CancellationToken) -> Result<()> {
    let (failed, failure) = oneshot::channel();
    // The broker cannot move between threads, and reading standard input cannot be interrupted.
    std::thread::spawn(move || match start_and_feed(&topics, partitions) {
        Ok(_broker) => loop {
            std::thread::park();
        },
        Err(error) => drop(failed.send(error)),
    });
    match shutdown.run_until_cancelled(failure).await {
        Some(error) => Err(error?),
        None => Ok(()),
    }
}

fn start_and_feed(topics: &[String], partitions: i32) -> Result<EmbeddedBroker> {
    let mut broker = EmbeddedBroker::start(topics, partitions)?;
    output::print(&format!("{}\n", broker.address()))?;
    for (line, number) in io::stdin().lock().lines().zip(1_u64..) {
        let line = line?;
        if !line.is_empty() {
            let (topic, value) =
                line.split_once('\t').with_context(|| format!("line {number} is not TOPIC<TAB>VALUE"))?;
            broker.produce(topic, value.as_bytes())?;
        }
    }
    broker.flush()?;
    Ok(broker)
}
