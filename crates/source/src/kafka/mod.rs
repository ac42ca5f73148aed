//! Kafka as a [`Source`], through librdkafka.

mod client;
mod describe;
mod embedded;
mod epochs;
mod fetch_size;
mod groups;
mod msk;
mod native;
mod reader;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tributary_base::{Reason, Result};
use tributary_ledger::{Offset, Partition};

use self::describe::Describer;
pub use self::embedded::EmbeddedBroker;
pub use self::msk::MskIam;
use self::reader::KafkaReader;
pub use self::settings::{KafkaSettings, Sasl, TopicPattern};
use crate::source::{EpochEnd, Offsets, Reader, Source};
use crate::state::SourceState;

/// A backstop: librdkafka's own time limits do not cover name resolution.
const DESCRIBE_LIMIT: Duration = Duration::from_secs(12);

/// Reads the topics of one Kafka cluster.
pub struct KafkaSource {
    settings: Arc<KafkaSettings>,
    describer: Arc<Describer>,
    /// Apart from the describer, so that a group that refuses us is no fault of the source.
    mirror: Arc<Mutex<Option<client::Consumer>>>,
}

impl KafkaSource {
    /// Checks the settings. It connects to nothing until it is used.
    pub fn new(settings: KafkaSettings) -> Result<Self> {
        native::keep_openssl_at_exit();
        let settings = Arc::new(settings.checked()?);
        Ok(Self { describer: Arc::new(Describer::new(Arc::clone(&settings))), settings, mirror: Arc::default() })
    }

    async fn ask<T: Send + 'static>(&self, blocking: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
        match tokio::time::timeout(DESCRIBE_LIMIT, tokio::task::spawn_blocking(blocking)).await {
            Ok(finished) => finished.map_err(|error| Reason::Internal.because(error))?,
            Err(_) => Err(client::unreachable(&self.settings, "no answer in time")),
        }
    }
}

#[async_trait]
impl Source for KafkaSource {
    async fn describe(&self) -> Result<SourceState> {
        let describer = Arc::clone(&self.describer);
        self.ask(move || describer.describe()).await
    }

    async fn epoch_ends(&self, asked: &[(Partition, i32)]) -> Result<Vec<EpochEnd>> {
        let mut answers = vec![EpochEnd::NoAnswer; asked.len()];
        let mut waiting: Vec<usize> = (0..asked.len()).collect();
        while !waiting.is_empty() {
            // A client can seek each partition to one place only, so its further epochs wait for later rounds.
            let mut round = BTreeMap::new();
            waiting.retain(|&place| *round.entry(&asked[place].0).or_insert(place) != place);
            let epochs = round.values().map(|&place| asked[place].clone()).collect();
            let settings = Arc::clone(&self.settings);
            for (partition, end) in self.ask(move || epochs::ends(&settings, epochs)).await? {
                answers[round[&partition]] = end;
            }
            waiting.retain(|&place| answers[round[&asked[place].0]] != EpochEnd::NoAnswer);
        }
        Ok(answers)
    }

    async fn offsets_at(&self, millis: i64, partitions: &[Partition]) -> Result<Offsets> {
        let (describer, partitions) = (Arc::clone(&self.describer), partitions.to_vec());
        self.ask(move || describer.offsets_at(millis, &partitions)).await
    }

    async fn offsets_of_group(&self, group: &str, partitions: &[Partition]) -> Result<Offsets> {
        let (settings, group, partitions) = (Arc::clone(&self.settings), group.to_owned(), partitions.to_vec());
        self.ask(move || groups::committed(&settings, &group, &partitions)).await
    }

    async fn mirror(&self, offsets: &Offsets) -> Result<()> {
        let (settings, kept, offsets) = (Arc::clone(&self.settings), Arc::clone(&self.mirror), offsets.clone());
        let commit =
            move || groups::commit(&settings, &mut kept.lock().unwrap_or_else(PoisonError::into_inner), &offsets);
        // With no limit of ours, a commit cannot land after the next one, and none pile up during an outage.
        tokio::task::spawn_blocking(commit).await.map_err(|error| Reason::Internal.because(error))?
    }

    async fn open(&self, positions: &[(Partition, Offset)]) -> Result<Box<dyn Reader>> {
        let positions = positions.iter().map(|(partition, offset)| (partition.clone(), offset.index)).collect();
        Ok(Box::new(KafkaReader::start(Arc::clone(&self.settings), positions)?))
    }
}
