//! Asks leaders where an epoch ends in their logs, with Kafka's OffsetForLeaderEpoch request.
//!
//! librdkafka sends that request only to validate a seek, and shows the answer only in the error of a seek that fails.
//! So the seek goes to an offset that no log reaches.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::{Offset, TopicPartitionList};
use tributary_commit::{Reason, Result, TopicPartition};

use super::client::{self, Consumer};
use super::native::{self, FetchQueue, Fetched};
use super::{KafkaSettings, describe};
use crate::source::EpochEnd;

const BEYOND_ANY_LOG: i64 = i64::MAX / 2;
const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// Blocks for up to [`describe::TIME_LIMIT`].
pub(super) fn ends(settings: &KafkaSettings, asked: &[(TopicPartition, i32)]) -> Result<Vec<EpochEnd>> {
    let deadline = Instant::now() + describe::TIME_LIMIT;
    let mut answers = vec![EpochEnd::NoAnswer; asked.len()];
    let mut waiting: Vec<usize> = (0..asked.len()).collect();
    while !waiting.is_empty() && Instant::now() < deadline {
        // A client can seek each partition to one place only.
        let mut round = BTreeMap::new();
        waiting.retain(|&place| *round.entry(&asked[place].0).or_insert(place) != place);
        let epochs = round.iter().map(|(&at, &place)| (at.clone(), asked[place].1)).collect();
        let consumer = client::create(settings, Some(&settings.group_id))?;
        let found = ask(&consumer, epochs, deadline)
            .map_err(|code| Reason::Internal.because(format_args!("cannot ask for leader epochs: {code}")))?;
        for (at, end) in found {
            answers[round[&at]] = end;
        }
        // Closing a client can take as long as an unanswered request.
        std::thread::spawn(move || drop(consumer));
    }
    Ok(answers)
}

fn ask(
    consumer: &Consumer,
    mut open: BTreeMap<TopicPartition, i32>,
    deadline: Instant,
) -> Result<Vec<(TopicPartition, EpochEnd)>, RDKafkaErrorCode> {
    let code_of = |error: rdkafka::error::KafkaError| error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail);
    let queue = FetchQueue::new(consumer, open.keys().map(|at| (at.topic.as_str(), at.partition)))?;
    let mut assignment = TopicPartitionList::new();
    for at in open.keys() {
        assignment.add_partition_offset(&at.topic, at.partition, Offset::End).map_err(code_of)?;
    }
    consumer.assign(&assignment).map_err(code_of)?;

    // An assignment takes effect a moment after the call, and a seek fails until then.
    let mut unsought = open.clone();
    while !unsought.is_empty() && Instant::now() < deadline {
        sleep(POLL_INTERVAL);
        let time_left = deadline.saturating_duration_since(Instant::now()).max(POLL_INTERVAL);
        unsought.retain(|at, epoch| native::seek(consumer, at, BEYOND_ANY_LOG, *epoch, time_left).is_err());
    }

    let (mut answers, mut fetched) = (Vec::new(), Vec::new());
    while !open.is_empty() && Instant::now() < deadline {
        client::serve_events(consumer);
        queue.take(1, 10 * POLL_INTERVAL, &mut fetched);
        for event in fetched.drain(..) {
            let at =
                TopicPartition { topic: String::from_utf8_lossy(event.topic()).into(), partition: event.partition() };
            if let Some(end) = answer_in(&event)
                && open.remove(&at).is_some()
            {
                answers.push((at, end));
            }
        }
    }
    Ok(answers)
}

fn answer_in(event: &Fetched) -> Option<EpochEnd> {
    event.error().filter(|code| *code == RDKafkaErrorCode::AutoOffsetReset)?;
    parse(&String::from_utf8_lossy(event.value()?))
}

/// Words that a later librdkafka has changed give no answer, and so never pass for a log that is whole.
fn parse(error: &str) -> Option<EpochEnd> {
    // A broker that lacks the request is asked for the offset itself.
    if error.starts_with("No epoch found") || error.starts_with("fetch failed due to requested offset not available") {
        return Some(EpochEnd::Unknown);
    }
    let (_, answer) = error.split_once("broker end offset is ")?;
    let (offset, rest) = answer.split_once(" (offset leader epoch ")?;
    let (epoch, _) = rest.split_once(')')?;
    Some(EpochEnd::At { epoch: epoch.parse().ok()?, offset: offset.parse().ok()? })
}
