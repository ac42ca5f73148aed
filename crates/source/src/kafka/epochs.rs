//! Asks leaders where an epoch ends in their logs, with Kafka's OffsetForLeaderEpoch request.
//!
//! librdkafka sends that request only to validate a seek, and shows the answer only in the error of a seek that fails.
//! So the seek goes to an offset that no log reaches.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use rdkafka::Offset as KafkaOffset;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::RDKafkaErrorCode;
use tributary_base::{Reason, Result};
use tributary_ledger::{Offset, Partition};

use super::client::{self, Consumer, SharedClient};
use super::native::{self, FetchQueue, Fetched};
use super::{KafkaSettings, cluster};
use crate::source::EpochEnd;

const BEYOND_ANY_LOG: i64 = i64::MAX / 2;
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const SEEK_LIMIT: Duration = Duration::from_secs(2);

/// Blocks for up to [`cluster::TIME_LIMIT`]. A partition that does not answer by then is left out.
pub(super) fn ends(settings: &KafkaSettings, epochs: BTreeMap<Partition, i32>) -> Result<Vec<(Partition, EpochEnd)>> {
    // A partition's end shows only when a fetch comes back empty, and tuning may let that wait for long.
    let mut settings = settings.clone();
    settings.config.insert("fetch.wait.max.ms".into(), "50".into());
    let consumer = SharedClient::from(client::create(&settings, Some(&settings.group_id))?);
    let answers = ask(&consumer, epochs, Instant::now() + cluster::TIME_LIMIT);
    answers.map_err(|code| Reason::Internal.because(format_args!("cannot ask for leader epochs: {code}")))
}

fn ask(
    consumer: &Consumer,
    mut open: BTreeMap<Partition, i32>,
    deadline: Instant,
) -> Result<Vec<(Partition, EpochEnd)>, RDKafkaErrorCode> {
    let queue = FetchQueue::new(consumer, open.keys())?;
    let assignment = client::partition_list(open.keys().map(|at| (at, KafkaOffset::End)));
    assignment.and_then(|assignment| consumer.assign(&assignment)).map_err(client::code_of)?;

    let (mut sought, mut answers, mut fetched) = (BTreeSet::new(), Vec::new(), Vec::new());
    while !open.is_empty() && Instant::now() < deadline {
        client::serve_events(consumer);
        queue.take(1, POLL_INTERVAL, &mut fetched);
        for event in fetched.drain(..) {
            let at = Partition::new(String::from_utf8_lossy(event.topic()), event.partition());
            let Some(&epoch) = open.get(&at) else { continue };
            if !sought.contains(&at) {
                // Its first event shows that librdkafka has found the end. Until then, that lookup would undo a seek.
                if native::seek(consumer, &at, BEYOND_ANY_LOG, epoch, SEEK_LIMIT).is_ok() {
                    sought.insert(at);
                }
            } else if let Some(end) = answer_in(&event) {
                open.remove(&at);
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
    Some(EpochEnd::At { epoch: epoch.parse().ok()?, offset: Offset::at(offset.parse().ok()?) })
}
