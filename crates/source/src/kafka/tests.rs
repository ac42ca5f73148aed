//! Tests of the Kafka source and its settings.

use std::collections::BTreeMap;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use tributary_decode::Chunk;

use super::reader::{CHUNK_BYTES, CHUNK_MESSAGES};
use super::*;

const PATIENCE: Duration = Duration::from_secs(30);

fn settings(address: String, topics: &[&str]) -> KafkaSettings {
    let topics = topics.iter().map(ToString::to_string).collect();
    KafkaSettings { bootstrap_servers: address, topics, group_id: "test".into(), ..KafkaSettings::default() }
}

fn source(address: String, topics: &[&str]) -> KafkaSource {
    KafkaSource::new(settings(address, topics)).unwrap()
}

fn up_to(end: i64) -> std::ops::Range<Offset> {
    Offset::at(0)..Offset::at(end)
}

fn at(topic: &str, partition: i32, offset: i64) -> (Partition, Offset) {
    (Partition { stream: topic.into(), number: partition }, Offset::at(offset))
}

fn broker(topics: &[&str], partitions: i32, records: &[(&str, &str)]) -> EmbeddedBroker {
    let topics: Vec<String> = topics.iter().map(ToString::to_string).collect();
    let mut broker = EmbeddedBroker::start(&topics, partitions).unwrap();
    for (topic, value) in records {
        broker.produce(topic, value.as_bytes()).unwrap();
    }
    broker.flush().unwrap();
    broker
}

async fn next(reader: &mut dyn Reader) -> Result<Chunk> {
    tokio::time::timeout(PATIENCE, reader.next()).await.unwrap()
}

/// Reads until each partition has reported the given end.
async fn read_to(reader: &mut dyn Reader, ends: &[i64]) -> Vec<Chunk> {
    let (mut chunks, mut seen) = (Vec::new(), vec![-1; ends.len()]);
    while seen != ends {
        let chunk = next(reader).await.unwrap();
        for end in &chunk.ends {
            seen[end.partition] = end.offset.index;
        }
        chunks.push(chunk);
    }
    chunks
}

fn values(chunks: &[Chunk]) -> Vec<(usize, i64, Option<&str>)> {
    let mut values = Vec::new();
    for chunk in chunks {
        for message in &chunk.messages {
            let value = message.value.clone().map(|range| str::from_utf8(&chunk.bytes[range]).unwrap());
            values.push((message.partition, message.offset.index, value));
        }
    }
    values.sort_by_key(|(partition, ..)| *partition);
    values
}

#[tokio::test]
async fn describes_every_partition_afresh() {
    let mut broker = broker(&["a", "b"], 2, &[("a", "1"), ("a", "2"), ("a", "3")]);
    let source = source(broker.address(), &["b", "a", "b"]);
    let state = source.describe().await.unwrap();
    assert!(!state.id.is_empty());
    assert_eq!(state.streams["a"].partitions, BTreeMap::from([(0, up_to(2)), (1, up_to(1))]));
    assert_eq!(state.streams["b"].partitions, BTreeMap::from([(0, up_to(0)), (1, up_to(0))]));
    assert_eq!(state.streams["a"].id.len(), 22);
    assert_ne!(state.streams["a"].id, state.streams["b"].id);

    broker.produce("b", b"4").unwrap();
    broker.flush().unwrap();
    assert_eq!(source.describe().await.unwrap().streams["b"].partitions[&0], up_to(1));
}

#[tokio::test]
async fn reads_each_partition_from_its_offset_and_follows_it() {
    let mut broker = broker(&["a", "b"], 1, &[("a", "a0"), ("a", "a1"), ("b", "b0")]);
    let mut reader = source(broker.address(), &["a", "b"]).open(&[at("b", 0, 0), at("a", 0, 1)]).await.unwrap();
    let chunks = read_to(&mut *reader, &[1, 2]).await;
    assert_eq!(values(&chunks), [(0, 0, Some("b0")), (1, 1, Some("a1"))]);
    assert!(chunks.iter().flat_map(|chunk| &chunk.messages).all(|message| message.timestamp.is_some()));

    broker.produce("b", b"b1").unwrap();
    assert_eq!(values(&read_to(&mut *reader, &[2]).await), [(0, 1, Some("b1"))]);
}

#[tokio::test]
async fn tells_a_tombstone_from_an_empty_value() {
    let broker = broker(&["a"], 1, &[("a", "")]);
    let producer: BaseProducer = ClientConfig::new().set("bootstrap.servers", broker.address()).create().unwrap();
    producer.send(BaseRecord::<_, ()>::to("a").key("gone")).unwrap();
    producer.flush(PATIENCE).unwrap();
    let mut reader = source(broker.address(), &["a"]).open(&[at("a", 0, 0)]).await.unwrap();
    assert_eq!(values(&read_to(&mut *reader, &[2]).await), [(0, 0, Some("")), (0, 1, None)]);
}

#[tokio::test]
async fn bounds_chunks_in_bytes_and_in_messages() {
    let large = "x".repeat(100_000);
    let records = [vec![("a", "1"); 20_000], vec![("a", large.as_str()); 30]].concat();
    let broker = broker(&["a"], 1, &records);
    let mut reader = source(broker.address(), &["a"]).open(&[at("a", 0, 0)]).await.unwrap();
    let chunks = read_to(&mut *reader, &[20_030]).await;
    assert!(chunks.iter().all(|chunk| chunk.bytes.len() <= CHUNK_BYTES && chunk.messages.len() <= CHUNK_MESSAGES));
    let expected = records.iter().zip(0..).map(|((_, value), offset)| (0, offset, Some(*value)));
    assert!(values(&chunks).into_iter().eq(expected));
}

#[tokio::test]
async fn an_expired_offset_is_an_error_and_stays_one() {
    let large = "x".repeat(900_000);
    let broker = broker(&["a"], 1, &[("a", large.as_str()); 8]);
    let source = source(broker.address(), &["a"]);
    assert!(source.describe().await.unwrap().streams["a"].partitions[&0].start > Offset::at(0));
    let mut reader = source.open(&[at("a", 0, 0)]).await.unwrap();
    let problem = next(&mut *reader).await.unwrap_err();
    assert_eq!(problem, Reason::OffsetsExpired.because("a/0: Kafka does not have offset 0"));
    assert_eq!(next(&mut *reader).await.unwrap_err(), problem);
}

#[tokio::test]
async fn a_missing_topic_is_named_and_not_created() {
    let cluster = MockCluster::new(3).unwrap();
    let source = source(cluster.bootstrap_servers(), &["late"]);
    for _ in 0..2 {
        let problem = source.describe().await.unwrap_err();
        assert_eq!(problem.reason, Reason::TopicNotFound);
        assert!(problem.message.contains("topic late"), "{problem}");
    }
    cluster.create_topic("late", 5, 1).unwrap();
    assert_eq!(source.describe().await.unwrap().streams["late"].partitions.len(), 5);
}

#[tokio::test]
async fn a_broker_that_is_down_is_unreachable_until_it_is_back() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("a", 1, 1).unwrap();
    let source = source(cluster.bootstrap_servers(), &["a"]);
    source.describe().await.unwrap();
    cluster.broker_down(1).unwrap();
    let problem = source.describe().await.unwrap_err();
    assert_eq!(problem.reason, Reason::SourceUnreachable);
    assert!(problem.message.contains(&cluster.bootstrap_servers()), "{problem}");
    cluster.broker_up(1).unwrap();
    source.describe().await.unwrap();
}

#[tokio::test]
async fn a_partition_without_a_leader_or_whose_leader_is_down_is_the_only_one_unavailable() {
    let cluster = MockCluster::new(2).unwrap();
    cluster.create_topic("a", 3, 1).unwrap();
    for (partition, leader) in [(0, Some(1)), (1, Some(2)), (2, None)] {
        cluster.partition_leader("a", partition, leader).unwrap();
    }
    let source = source(cluster.bootstrap_servers(), &["a"]);
    cluster.broker_down(2).unwrap();
    let state = source.describe().await.unwrap();
    assert_eq!(state.streams["a"].partitions, BTreeMap::from([(0, up_to(0))]));
    assert_eq!(state.streams["a"].unavailable.keys().collect::<Vec<_>>(), [&1, &2]);

    cluster.partition_leader("a", 2, Some(1)).unwrap();
    cluster.broker_up(2).unwrap();
    let healed = async { while !source.describe().await.unwrap().streams["a"].unavailable.is_empty() {} };
    tokio::time::timeout(PATIENCE, healed).await.unwrap();
}

/// This also pins the words of librdkafka's error, from which the answers are taken.
#[tokio::test]
async fn messages_have_their_leader_epochs_and_the_leader_tells_where_each_ends() {
    let cluster = MockCluster::new(2).unwrap();
    cluster.create_topic("a", 1, 1).unwrap();
    for (leader, count) in [(1, 3), (2, 2)] {
        cluster.partition_leader("a", 0, Some(leader)).unwrap();
        let producer: BaseProducer =
            ClientConfig::new().set("bootstrap.servers", cluster.bootstrap_servers()).create().unwrap();
        (0..count).for_each(|_| producer.send(BaseRecord::<(), _>::to("a").payload("x")).unwrap());
        producer.flush(PATIENCE).unwrap();
    }
    let source = source(cluster.bootstrap_servers(), &["a"]);
    let chunks = read_to(&mut *source.open(&[at("a", 0, 0)]).await.unwrap(), &[5]).await;
    let epochs: Vec<i32> = chunks.iter().flat_map(|chunk| &chunk.messages).filter_map(|it| it.leader_epoch).collect();
    let (first, second) = (epochs[0], epochs[0] + 1);
    assert_eq!(epochs, [first, first, first, second, second]);

    let asked = [first, second, second + 1].map(|epoch| (at("a", 0, 0).0, epoch));
    let ends = [
        EpochEnd::At { epoch: first, offset: Offset::at(3) },
        EpochEnd::At { epoch: second, offset: Offset::at(5) },
        EpochEnd::Unknown,
    ];
    assert_eq!(source.epoch_ends(&asked).await.unwrap(), ends);

    cluster.apiversion(RDKafkaApiKey::OffsetForLeaderEpoch, None, None).unwrap();
    assert_eq!(source.epoch_ends(&asked[..1]).await.unwrap(), [EpochEnd::Unknown]);
}

#[tokio::test]
async fn a_denied_topic_fails_authentication() {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("a", 1, 1).unwrap();
    let denied = RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    let source = source(cluster.bootstrap_servers(), &["a"]);
    cluster.request_errors(RDKafkaApiKey::Fetch, &[denied]);
    let mut reader = source.open(&[at("a", 0, 1)]).await.unwrap();
    assert_eq!(next(&mut *reader).await.unwrap_err().reason, Reason::AuthenticationFailed);
    cluster.topic_error("a", denied).unwrap();
    assert_eq!(source.describe().await.unwrap_err().reason, Reason::AuthenticationFailed);
}

#[test]
fn refuses_tuning_that_is_wrong_or_unsafe() {
    for (key, value) in [
        ("auto.offset.reset", "latest"),
        ("topic.auto.offset.reset", "latest"),
        ("isolation.level", "read_uncommitted"),
        ("plugin.library.paths", "x"),
        ("fetch.min.bytes", "many"),
        ("no.such.property", "1"),
    ] {
        let mut settings = settings("127.0.0.1:1".into(), &["a"]);
        settings.config.insert(key.into(), value.into());
        let problem = settings.checked().unwrap_err();
        assert_eq!(problem.reason, Reason::InvalidSpec);
        assert!(problem.message.contains(key), "{problem}");
    }
    assert!(settings("127.0.0.1:1".into(), &["a b"]).checked().unwrap_err().message.contains("not a topic name"));
}
