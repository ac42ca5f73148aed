//! Asks the cluster what it holds, and reads and writes the offsets of consumer groups, which we never join.
//!
//! These requests have clients of their own, so that none waits behind a fetch. All of them block.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use rdkafka::consumer::{CommitMode, Consumer as _};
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

pub(super) struct Cluster {
    pub(super) settings: Arc<KafkaSettings>,
    /// The client whose last call succeeded. After a failure, a new one starts again from the bootstrap servers.
    idle: Mutex<Option<Consumer>>,
    /// The client whose last commit succeeded. It is apart, so that a group that refuses us is no fault of the source.
    mirror: Mutex<Option<Consumer>>,
}

impl Cluster {
    pub(super) fn new(settings: KafkaSettings) -> Self {
        Self { settings: Arc::new(settings), idle: Mutex::default(), mirror: Mutex::default() }
    }

    /// Blocks for up to [`TIME_LIMIT`].
    pub(super) fn describe(&self) -> Result<SourceState> {
        self.call(|call| call.state())
    }

    pub(super) fn all_topics(&self) -> Result<Vec<String>> {
        self.call(|call| Ok(call.broker_and_topics(None)?.1))
    }

    pub(super) fn offsets_at(&self, millis: i64, partitions: &[Partition]) -> Result<Offsets> {
        self.call(|call| {
            let wanted = call.list(partitions, KafkaOffset::Offset(millis.max(0)))?;
            call.plain_offsets(call.consumer.offsets_for_times(wanted, call.time_left()))
        })
    }

    /// A group with members may commit again, so its offsets are no place to start from.
    pub(super) fn offsets_of_group(&self, group: &str, partitions: &[Partition]) -> Result<Offsets> {
        let consumer = client::create(&self.settings, Some(group))?;
        let call = Call::new(&self.settings, &consumer);
        if native::group_members(&consumer, group, call.time_left()).map_err(|code| call.failed(code))? > 0 {
            let why = format!("consumer group {group} has live members: stop them first");
            return Err(Reason::StartPositionRequired.because(why));
        }
        call.plain_offsets(consumer.committed_offsets(call.list(partitions, KafkaOffset::Invalid)?, call.time_left()))
    }

    /// Commits offsets to the writer's own group, one commit at a time.
    pub(super) fn mirror(&self, offsets: &Offsets) -> Result<()> {
        let mut kept = self.mirror.lock().unwrap_or_else(PoisonError::into_inner);
        let consumer = kept.take().map_or_else(|| client::create(&self.settings, Some(&self.settings.group_id)), Ok)?;
        let list = client::partition_list(offsets.iter().map(|(at, offset)| (at, KafkaOffset::Offset(offset.index))));
        let committed = list.and_then(|list| consumer.commit(&list, CommitMode::Sync));
        committed.map_err(|error| Call::new(&self.settings, &consumer).call_failed(error))?;
        client::serve_events(&consumer);
        *kept = Some(consumer);
        Ok(())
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

/// What a cluster has said of some topics.
pub(super) struct Survey {
    cluster_id: String,
    pub(super) topics: BTreeMap<String, Result<StreamState>>,
}

impl Survey {
    /// Returns the state of a source that reads these topics, unless the survey lacks one of them.
    pub(super) fn state_of(&self, names: &[String]) -> Option<Result<SourceState>> {
        let topics: Vec<_> = names.iter().map(|name| self.topics.get_key_value(name)).collect::<Option<_>>()?;
        let streams: Result<_> = topics.into_iter().map(|(name, topic)| Ok((name.clone(), topic.clone()?))).collect();
        Some(streams.map(|streams| SourceState { id: self.cluster_id.clone(), streams, ..SourceState::default() }))
    }

    pub(super) fn cluster_id(&self) -> &str {
        &self.cluster_id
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

    fn list(&self, partitions: &[Partition], offset: KafkaOffset) -> Result<TopicPartitionList> {
        client::partition_list(partitions.iter().map(|at| (at, offset))).map_err(|error| self.call_failed(error))
    }

    /// Leaves out the partitions whose answer is no offset, such as "the end".
    fn plain_offsets(&self, reply: Result<TopicPartitionList, KafkaError>) -> Result<Offsets> {
        let mut offsets = Offsets::new();
        for answer in reply.map_err(|error| self.call_failed(error))?.elements() {
            answer.error().map_err(|error| self.call_failed(error))?;
            if let KafkaOffset::Offset(offset) = answer.offset() {
                offsets.insert(Partition::new(answer.topic(), answer.partition()), Offset::at(offset));
            }
        }
        Ok(offsets)
    }

    pub(super) fn state(&self) -> Result<SourceState> {
        let (broker, listed) = self.broker_and_topics(self.settings.topics.first())?;
        let mut names = self.settings.topics.clone();
        if let Some(pattern) = &self.settings.topic_pattern {
            names = listed.into_iter().filter(|name| pattern.matches(name)).collect();
        }
        if names.is_empty() {
            let servers = &self.settings.bootstrap_servers;
            return Err(Reason::TopicNotFound.because(format!("no topic at {servers} matches topicPattern")));
        }
        let state = self.survey_through(broker, &names)?.state_of(&names);
        state.ok_or_else(|| client::unreachable(self.settings, "it has left a topic out of its answer"))?
    }

    /// Asks for several sources' topics at once. There must be at least one.
    pub(super) fn survey(&self, names: &[String]) -> Result<Survey> {
        self.survey_through(self.broker_and_topics(names.first())?.0, names)
    }

    /// Sets a group's offsets, with a client that need not be of that group.
    pub(super) fn alter_group(&self, group: &str, offsets: &Offsets) -> Result<()> {
        let list = client::partition_list(offsets.iter().map(|(at, offset)| (at, KafkaOffset::Offset(offset.index))));
        let list = list.map_err(|error| self.call_failed(error))?;
        native::alter_group(self.consumer, group, &list, self.time_left()).map_err(|code| self.failed(code))
    }

    fn survey_through(&self, broker: i32, names: &[String]) -> Result<Survey> {
        let cluster_id = native::cluster_id(self.consumer, broker, self.time_left()).map_err(|e| self.failed(e))?;
        let topics = native::describe_topics(self.consumer, broker, names, self.time_left())
            .map_err(|code| self.failed(code))?;
        let mut all = Vec::new();
        for topic in topics.iter().filter(|topic| topic.error.is_none()) {
            all.extend((0..topic.partitions).map(|number| Partition::new(&topic.name, number)));
        }

        // Side by side, so that a leader which does not answer leaves the others time for both.
        let (starts, ends) = std::thread::scope(|scope| {
            let starts = scope.spawn(|| self.offsets(&all, KafkaOffset::Beginning));
            let ends = self.offsets(&all, KafkaOffset::End);
            (starts.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), ends)
        });
        let (mut starts, mut ends) = (starts?, ends?);
        let topics = topics.iter().map(|topic| (topic.name.clone(), self.stream_of(topic, &mut starts, &mut ends)));
        Ok(Survey { cluster_id, topics: topics.collect() })
    }

    fn stream_of(
        &self,
        topic: &TopicDescription,
        starts: &mut ListedOffsets,
        ends: &mut ListedOffsets,
    ) -> Result<StreamState> {
        self.check(topic)?;
        let id = if topic.id == 0 { String::new() } else { BASE64_URL_SAFE_NO_PAD.encode(topic.id.to_be_bytes()) };
        let mut stream = StreamState { id, ..StreamState::default() };
        for partition in 0..topic.partitions {
            let at = Partition::new(&topic.name, partition);
            let answer =
                |listed: &mut ListedOffsets| listed.remove(&at).unwrap_or(Err(RDKafkaErrorCode::LeaderNotAvailable));
            match (answer(starts), answer(ends)) {
                (Ok(start), Ok(end)) => {
                    let readable = Offset::at(start.offset)..Offset::at(end.offset.max(start.offset));
                    stream.partitions.insert(partition, readable);
                    if let Some(epoch) = end.leader_epoch {
                        stream.leader_epochs.insert(partition, epoch);
                    }
                }
                (_, Err(code)) | (Err(code), _) => _ = stream.unavailable.insert(partition, self.outage(code)?),
            }
        }
        Ok(stream)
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

    /// Returns a broker to ask, and the one topic or else all. Left alone, librdkafka would send the requests to the
    /// controller, which not every cluster names.
    fn broker_and_topics(&self, only: Option<&String>) -> Result<(i32, Vec<String>)> {
        let metadata = self.consumer.fetch_metadata(only.map(String::as_str), self.time_left());
        let metadata = metadata.map_err(|error| self.call_failed(error))?;
        let brokers = || metadata.brokers().iter().map(|broker| broker.id());
        let broker = brokers().find(|id| *id == metadata.orig_broker_id()).or_else(|| brokers().next());
        let broker = broker.ok_or_else(|| client::unreachable(self.settings, "it lists no brokers"))?;
        Ok((broker, metadata.topics().iter().map(|topic| topic.name().to_owned()).collect()))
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
    fn offsets(&self, partitions: &[Partition], which: KafkaOffset) -> Result<ListedOffsets> {
        if partitions.is_empty() {
            return Ok(ListedOffsets::new());
        }
        match native::list_offsets(self.consumer, &self.list(partitions, which)?, self.time_left()) {
            // No partition has a leader.
            Err(RDKafkaErrorCode::NoEnt) => Ok(ListedOffsets::new()),
            listed => listed.map_err(|code| self.failed(code)),
        }
    }

    fn time_left(&self) -> Duration {
        TIME_LIMIT.saturating_sub(self.started.elapsed()).max(Duration::from_millis(100))
    }

    fn call_failed(&self, error: KafkaError) -> Problem {
        self.failed(client::code_of(error))
    }

    fn failed(&self, code: RDKafkaErrorCode) -> Problem {
        let denied = |code| client::reason_for(code) == Reason::AuthenticationFailed;
        let (code, detail) = match client::serve_events(self.consumer) {
            Some(cause) if !denied(code) => cause,
            _ => (code, code.to_string()),
        };
        let problem = client::unreachable(self.settings, detail);
        if denied(code) { Reason::AuthenticationFailed.because(problem.message) } else { problem }
    }
}
