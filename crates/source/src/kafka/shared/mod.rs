//! Kafka for a process that runs hundreds of workers, of which few have records at a time.
//!
//! A client takes several threads and a connection to each broker. So all sources that reach a cluster in the same way
//! share one [`Connection`]. It surveys all of their topics with a few requests, and a reader fetches only when the
//! survey shows records for it.

mod connection;
mod reader;

use std::sync::{Arc, Mutex, PoisonError, Weak};

use async_trait::async_trait;
use tributary_base::{BatchMemory, Reason, Result};
use tributary_ledger::{Offset, Partition};

use self::connection::{Connection, Interest};
use self::reader::SharedReader;
use super::{KafkaSettings, KafkaSource, native};
use crate::source::{EpochEnd, Offsets, Reader, Source};
use crate::state::SourceState;

/// A process's connections to Kafka. Each closes when its last source is dropped.
pub struct Connections {
    open: Mutex<Vec<Weak<Connection>>>,
    memory: BatchMemory,
}

impl Connections {
    /// Makes none yet. What is read through them is charged to `memory`.
    pub fn new(memory: BatchMemory) -> Self {
        native::keep_openssl_at_exit();
        Self { open: Mutex::default(), memory }
    }

    /// Makes a source of one topic.
    pub fn source(&self, settings: KafkaSettings) -> Result<SharedSource> {
        let settings = Arc::new(settings.checked()?);
        let [topic] = &settings.topics[..] else {
            return Err(Reason::InvalidSpec.because("a writer in a shared pod reads one topic"));
        };
        let connection = self.connection_for(&settings);
        let interest = connection.take_interest_in(topic);
        Ok(SharedSource { settings, connection, interest, memory: self.memory.clone() })
    }

    fn connection_for(&self, settings: &Arc<KafkaSettings>) -> Arc<Connection> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        open.retain(|connection| connection.strong_count() > 0);
        open.iter().filter_map(Weak::upgrade).find(|connection| connection.serves(settings)).unwrap_or_else(|| {
            let connection = Connection::start(Arc::clone(settings));
            open.push(Arc::downgrade(&connection));
            connection
        })
    }
}

/// Reads one topic through a connection that it shares.
#[derive(Clone)]
pub struct SharedSource {
    settings: Arc<KafkaSettings>,
    connection: Arc<Connection>,
    interest: Arc<Interest>,
    memory: BatchMemory,
}

impl SharedSource {
    /// These requests are rare, and need a client to themselves.
    async fn alone<T>(&self, ask: impl AsyncFnOnce(KafkaSource) -> Result<T>) -> Result<T> {
        let _turn = self.connection.own_clients.acquire().await;
        ask(KafkaSource::new(KafkaSettings::clone(&self.settings))?).await
    }
}

#[async_trait]
impl Source for SharedSource {
    async fn describe(&self) -> Result<SourceState> {
        self.connection.ask(&self.settings, |call| call.state()).await
    }

    async fn poll(&self) -> Result<SourceState> {
        match self.connection.surveyed(&self.settings.topics) {
            Some(state) => state,
            None => self.describe().await,
        }
    }

    async fn open(&self, positions: &[(Partition, Offset)]) -> Result<Box<dyn Reader>> {
        Ok(Box::new(SharedReader::new(self.clone(), positions)?))
    }

    async fn epoch_ends(&self, epochs: &[(Partition, i32)]) -> Result<Vec<EpochEnd>> {
        if epochs.is_empty() {
            return Ok(Vec::new());
        }
        self.alone(async |source| source.epoch_ends(epochs).await).await
    }

    async fn offsets_at(&self, millis: i64, partitions: &[Partition]) -> Result<Offsets> {
        self.alone(async |source| source.offsets_at(millis, partitions).await).await
    }

    async fn offsets_of_group(&self, group: &str, partitions: &[Partition]) -> Result<Offsets> {
        self.alone(async |source| source.offsets_of_group(group, partitions).await).await
    }

    async fn mirror(&self, offsets: &Offsets) -> Result<()> {
        let (group, offsets) = (self.settings.group_id.clone(), offsets.clone());
        self.connection.ask_aside(&self.settings, move |call| call.alter_group(&group, &offsets)).await
    }
}
