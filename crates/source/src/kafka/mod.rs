//! Kafka as a [`Source`], through librdkafka.

mod client;
mod cluster;
mod embedded;
mod epochs;
mod fetch_size;
mod msk;
mod native;
mod reader;
mod settings;
mod shared;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tributary_base::{Reason, Result};
use tributary_ledger::{Offset, Partition};

use self::cluster::Cluster;
pub use self::embedded::EmbeddedBroker;
pub use self::msk::MskIam;
use self::reader::KafkaReader;
pub use self::settings::{KafkaSettings, Sasl, TopicPattern};
pub use self::shared::{Connections, SharedSource};
use crate::source::{EpochEnd, Offsets, Reader, Source};
use crate::state::SourceState;

/// A backstop: librdkafka's own time limits do not cover name resolution.
const DESCRIBE_LIMIT: Duration = Duration::from_secs(12);

/// Reads the topics of one Kafka cluster.
pub struct KafkaSource {
    cluster: Arc<Cluster>,
}

impl KafkaSource {
    /// Checks the settings. It connects to nothing until it is used.
    pub fn new(settings: KafkaSettings) -> Result<Self> {
        native::keep_openssl_at_exit();
        Ok(Self { cluster: Arc::new(Cluster::new(settings.checked()?)) })
    }

    /// Lists every topic that the client may see, whichever the settings name.
    pub async fn all_topics(&self) -> Result<Vec<String>> {
        self.ask(Cluster::all_topics).await
    }

    async fn ask<T: Send + 'static>(&self, blocking: impl FnOnce(&Cluster) -> Result<T> + Send + 'static) -> Result<T> {
        let cluster = Arc::clone(&self.cluster);
        in_time(&self.cluster.settings, on_thread(move || blocking(&cluster))).await
    }
}

async fn on_thread<T: Send + 'static>(blocking: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(blocking).await.map_err(|error| Reason::Internal.because(error))?
}

async fn in_time<T>(settings: &KafkaSettings, asking: impl Future<Output = Result<T>>) -> Result<T> {
    let answer = tokio::time::timeout(DESCRIBE_LIMIT, asking).await;
    answer.unwrap_or_else(|_| Err(client::unreachable(settings, "no answer in time")))
}

#[async_trait]
impl Source for KafkaSource {
    async fn describe(&self) -> Result<SourceState> {
        self.ask(Cluster::describe).await
    }

    async fn epoch_ends(&self, asked: &[(Partition, i32)]) -> Result<Vec<EpochEnd>> {
        let mut answers = vec![EpochEnd::NoAnswer; asked.len()];
        let mut waiting: Vec<usize> = (0..asked.len()).collect();
        while !waiting.is_empty() {
            // A client can seek each partition to one place only, so its further epochs wait for later rounds.
            let mut round = BTreeMap::new();
            waiting.retain(|&index| *round.entry(&asked[index].0).or_insert(index) != index);
            let epochs = round.values().map(|&index| asked[index].clone()).collect();
            for (partition, end) in self.ask(move |cluster| epochs::ends(&cluster.settings, epochs)).await? {
                answers[round[&partition]] = end;
            }
            waiting.retain(|&index| answers[round[&asked[index].0]] != EpochEnd::NoAnswer);
        }
        Ok(answers)
    }

    async fn offsets_at(&self, millis: i64, partitions: &[Partition]) -> Result<Offsets> {
        let partitions = partitions.to_vec();
        self.ask(move |cluster| cluster.offsets_at(millis, &partitions)).await
    }

    async fn offsets_of_group(&self, group: &str, partitions: &[Partition]) -> Result<Offsets> {
        let (group, partitions) = (group.to_owned(), partitions.to_vec());
        self.ask(move |cluster| cluster.offsets_of_group(&group, &partitions)).await
    }

    async fn mirror(&self, offsets: &Offsets) -> Result<()> {
        let (cluster, offsets) = (Arc::clone(&self.cluster), offsets.clone());
        // With no limit of ours, a commit cannot land after the next one, and none pile up during an outage.
        on_thread(move || cluster.mirror(&offsets)).await
    }

    async fn open(&self, positions: &[(Partition, Offset)]) -> Result<Box<dyn Reader>> {
        Ok(Box::new(KafkaReader::start(Arc::clone(&self.cluster.settings), positions.to_vec())?))
    }
}
