//! librdkafka's embedded broker, for a demo with no Kafka at hand. It keeps only the last 5 MiB of each partition.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use tributary_base::{Problem, Reason, Result};

use super::settings::is_topic_name;

const FLUSH_LIMIT: Duration = Duration::from_secs(10);

/// A broker on a loopback port, which stops when this is dropped.
pub struct EmbeddedBroker {
    producer: ThreadedProducer<DefaultProducerContext>,
    cluster: MockCluster<'static, DefaultProducerContext>,
    topics: Vec<String>,
    partitions: i32,
    /// The partition that each topic's next record goes to.
    turns: Vec<i32>,
}

impl EmbeddedBroker {
    /// Starts a broker that has these topics, each with this many partitions.
    pub fn start(topics: &[String], partitions: i32) -> Result<Self> {
        if let Some(topic) = topics.iter().find(|topic| !is_topic_name(topic)) {
            return Err(Reason::InvalidSpec.because(format!("{topic:?} is not a topic name")));
        }
        let cluster = MockCluster::new(1).map_err(failed)?;
        for topic in topics {
            cluster.create_topic(topic, partitions, 1).map_err(failed)?;
        }
        let producer = ClientConfig::new().set("bootstrap.servers", cluster.bootstrap_servers()).create();
        let turns = vec![0; topics.len()];
        Ok(Self { producer: producer.map_err(failed)?, cluster, topics: topics.to_vec(), partitions, turns })
    }

    /// Returns the address that clients connect to.
    pub fn address(&self) -> String {
        self.cluster.bootstrap_servers()
    }

    /// Sends the value to the topic's partitions in turn.
    pub fn produce(&mut self, topic: &str, value: &[u8]) -> Result<()> {
        let index = self.topics.iter().position(|known| known == topic);
        let index = index.ok_or_else(|| Reason::TopicNotFound.because(format!("there is no topic {topic:?}")))?;
        let partition = self.turns[index];
        self.turns[index] = (partition + 1) % self.partitions.max(1);
        loop {
            match self.producer.send(BaseRecord::<(), _>::to(topic).partition(partition).payload(value)) {
                Ok(()) => return Ok(()),
                Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), _)) => self.flush()?,
                Err((error, _)) => return Err(failed(error)),
            }
        }
    }

    /// Waits until the broker has everything produced so far.
    pub fn flush(&self) -> Result<()> {
        self.producer.flush(FLUSH_LIMIT).map_err(failed)
    }
}

fn failed(error: KafkaError) -> Problem {
    Reason::Internal.because(format!("the embedded broker: {error}"))
}
