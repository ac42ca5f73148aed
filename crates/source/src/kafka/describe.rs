//! Asks the cluster what it holds, on a client of its own so that no request waits behind a fetch.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset as KafkaOffset, TopicPartitionList};
use tributary_base::{Problem, Reason, Result};
use tributary_ledger::{Offset, Partition};

use super::KafkaSettings;
use super::client::{self, Consumer};
use super::native::{self, ListedOffsets, TopicDescription};
use crate::source::Offsets;
use crate::state::{SourceState, StreamState};

pub(super) const TIME_LIMIT: Duration = Duration::from_secs(5);

pub(super) struct Describer {
    settings: Arc<KafkaSettings>,
    /// The client whose last call succeeded. After a failure, a new one starts again from the bootstrap servers.
    idle: Mutex<Option<Consumer>>,
}

impl Describer {
    pub(super) fn new(settings: Arc<KafkaSettings>) -> Self {
        Self { settings, idle: Mutex::default() }
    }

    /// Blocks for up to [`TIME_LIMIT`].
    pub(super) fn describe(&self) -> Result<SourceState> {
        self.call(|call| call.state())
    }

    pub(super) fn offsets_at(&self, millis: i64, partitions: &[Partition]) -> Result<Offsets> {
        self.call(|call| {
            let wanted = call.list(partitions, KafkaOffset::Offset(millis.max(0)))?;
            let found = call.consumer.offsets_for_times(wanted, call.time_left());
            call.plain_offsets(&found.map_err(|error| call.call_failed(&error))?)
        })
    }

    fn call<T>(&self, ask: impl FnOnce(&Call) -> Result<T>) -> Result<T> {
        let idle = self.idle.lock().unwrap_or_else(PoisonError::into_inner).take();
        let consumer = idle.map_or_else(|| client::create(&self.settings, None), Ok)?;
        let answer = ask(&Call::new(&self.settings, &consumer))?;
        client::serve_events(&consumer);
        let _spare = self.idle.lock().unwrap_or_else(PoisonError::into_inner).replace(consumer);
        Ok(answer)
    }
}

/// Requests that share one time limit.
pub(super) struct Call<'a> {
    settings: &'a KafkaSettings,
    consumer: &'a Consumer,
    started: Instant,
}

impl<'a> Call<'a> {
    pub(super) fn new(settings: &'a KafkaSettings, consumer: &'a Consumer) -> Self {
        Self { settings, consumer, started: Instant::now() }
    }

    pub(super) fn list(&self, partitions: &[Partition], offset: KafkaOffset) -> Result<TopicPartitionList> {
        let mut list = TopicPartitionList::new();
        for Partition { stream: topic, number: partition } in partitions {
            list.add_partition_offset(topic, *partition, offset).map_err(|error| self.call_failed(&error))?;
        }
        Ok(list)
    }

    /// Leaves out the partitions whose answer is no offset, such as "the end".
    pub(super) fn plain_offsets(&self, answers: &TopicPartitionList) -> Result<Offsets> {
        let mut offsets = Offsets::new();
        for answer in answers.elements() {
            answer.error().map_err(|error| self.call_failed(&error))?;
            if let KafkaOffset::Offset(offset) = answer.offset() {
                offsets.insert(
                    Partition { stream: answer.topic().to_owned(), number: answer.partition() },
                    Offset::at(offset),
                );
            }
        }
        Ok(offsets)
    }

    fn state(&self) -> Result<SourceState> {
        let (broker, names) = self.broker_and_topics()?;
        let cluster_id = native::cluster_id(self.consumer, broker, self.time_left()).map_err(|e| self.failed(e))?;
        let topics = native::describe_topics(self.consumer, broker, &names, self.time_left())
            .map_err(|code| self.failed(code))?;
        topics.iter().try_for_each(|topic| self.check(topic))?;

        // Side by side, so that a leader which does not answer leaves the others time for both.
        let (starts, ends) = std::thread::scope(|scope| {
            let starts = scope.spawn(|| self.offsets(&topics, KafkaOffset::Beginning));
            let ends = self.offsets(&topics, KafkaOffset::End);
            (starts.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), ends)
        });
        let (mut starts, mut ends) = (starts?, ends?);
        let mut state = SourceState { id: cluster_id, ..SourceState::default() };
        for TopicDescription { name, id, partitions, .. } in topics {
            let id = if id == 0 { String::new() } else { BASE64_URL_SAFE_NO_PAD.encode(id.to_be_bytes()) };
            let mut topic = StreamState { id, ..StreamState::default() };
            for partition in 0..partitions {
                let at = Partition { stream: name.clone(), number: partition };
                let answer = |listed: &mut ListedOffsets| {
                    listed.remove(&at).unwrap_or(Err(RDKafkaErrorCode::LeaderNotAvailable))
                };
                match (answer(&mut starts), answer(&mut ends)) {
                    (Ok(start), Ok(end)) => {
                        topic
                            .partitions
                            .insert(partition, Offset::at(start.offset)..Offset::at(end.offset.max(start.offset)));
                        topic.leader_epochs.extend(end.leader_epoch.map(|epoch| (partition, epoch)));
                    }
                    (_, Err(code)) | (Err(code), _) => _ = topic.unavailable.insert(partition, self.outage(code)?),
                }
            }
            state.streams.insert(name, topic);
        }
        Ok(state)
    }

    /// Says why a partition gave no offsets. A refusal is not that partition's problem alone.
    fn outage(&self, code: RDKafkaErrorCode) -> Result<String> {
        match code {
            _ if client::reason_for(code) == Reason::AuthenticationFailed => Err(self.failed(code)),
            RDKafkaErrorCode::LeaderNotAvailable => Ok("it has no leader".into()),
            // A leader that refuses our login shows only as one that does not answer.
            RDKafkaErrorCode::OperationTimedOut => match self.failed(code) {
                refusal if refusal.reason == Reason::AuthenticationFailed => Err(refusal),
                _ => Ok("its leader does not answer".into()),
            },
            _ => Ok(code.to_string()),
        }
    }

    /// Left alone, librdkafka would send the requests to the controller, which not every cluster names.
    fn broker_and_topics(&self) -> Result<(i32, Vec<String>)> {
        let topic = self.settings.topics.first().map(String::as_str);
        let metadata = self.consumer.fetch_metadata(topic, self.time_left()).map_err(|e| self.call_failed(&e))?;
        let brokers = || metadata.brokers().iter().map(|broker| broker.id());
        let broker = brokers().find(|id| *id == metadata.orig_broker_id()).or_else(|| brokers().next());
        let broker = broker.ok_or_else(|| client::unreachable(self.settings, "it lists no brokers"))?;
        let Some(pattern) = &self.settings.topic_pattern else { return Ok((broker, self.settings.topics.clone())) };
        let names = metadata.topics().iter().map(|topic| topic.name());
        let names: Vec<String> = names.filter(|name| pattern.matches(name)).map(str::to_owned).collect();
        if names.is_empty() {
            let servers = &self.settings.bootstrap_servers;
            return Err(Reason::TopicNotFound.because(format!("no topic at {servers} matches topicPattern")));
        }
        Ok((broker, names))
    }

    fn check(&self, topic: &TopicDescription) -> Result<()> {
        let Some(code) = topic.error else { return Ok(()) };
        let (name, servers) = (&topic.name, &self.settings.bootstrap_servers);
        Err(match client::reason_for(code) {
            Reason::TopicNotFound => Reason::TopicNotFound.because(format!("topic {name} does not exist at {servers}")),
            reason => reason.because(format!("topic {name} at {servers}: {code}")),
        })
    }

    /// Only committed records count, so an end stops at an open transaction.
    fn offsets(&self, topics: &[TopicDescription], which: KafkaOffset) -> Result<ListedOffsets> {
        let mut wanted = TopicPartitionList::new();
        for topic in topics {
            for partition in 0..topic.partitions {
                wanted.add_partition_offset(&topic.name, partition, which).map_err(|e| self.call_failed(&e))?;
            }
        }
        match native::list_offsets(self.consumer, &wanted, self.time_left()) {
            // No partition has a leader.
            Err(RDKafkaErrorCode::NoEnt) => Ok(ListedOffsets::new()),
            listed => listed.map_err(|code| self.failed(code)),
        }
    }

    pub(super) fn time_left(&self) -> Duration {
        TIME_LIMIT.saturating_sub(self.started.elapsed()).max(Duration::from_millis(100))
    }

    pub(super) fn call_failed(&self, error: &KafkaError) -> Problem {
        self.failed(error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail))
    }

    pub(super) fn failed(&self, code: RDKafkaErrorCode) -> Problem {
        let denied = |code| client::reason_for(code) == Reason::AuthenticationFailed;
        let (code, detail) = match client::serve_events(self.consumer) {
            Some(cause) if !denied(code) => cause,
            _ => (code, code.to_string()),
        };
        let problem = client::unreachable(self.settings, detail);
        if denied(code) { Reason::AuthenticationFailed.because(problem.message) } else { problem }
    }
}
