//! A librdkafka client: its log, and its errors as problems.

use std::fmt::Display;
use std::ops::Deref;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use rdkafka::client::OAuthToken;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientConfig, ClientContext, Offset as KafkaOffset, TopicPartitionList};
use tributary_base::{Problem, Reason, Result};
use tributary_ledger::Partition;

use super::fetch_size::Received;
use super::settings::refused;
use super::{KafkaSettings, MskIam, Sasl};

/// During an outage every client repeats itself, so the process shows one line in this time; the rest are debug.
const LOG_INTERVAL: Duration = Duration::from_secs(30);
static LAST_LOGGED: Mutex<Option<Instant>> = Mutex::new(None);

pub(super) type Consumer = BaseConsumer<Context>;

/// A client that several tasks use. Closing one can take as long as an unanswered request, so it gets a thread for that.
pub(super) struct SharedClient(Option<Consumer>);

impl From<Consumer> for SharedClient {
    fn from(consumer: Consumer) -> Self {
        Self(Some(consumer))
    }
}

impl Deref for SharedClient {
    type Target = Consumer;

    fn deref(&self) -> &Consumer {
        self.0.as_ref().expect("it is taken only when this is dropped")
    }
}

impl Drop for SharedClient {
    fn drop(&mut self) {
        let consumer = self.0.take();
        std::thread::spawn(move || drop(consumer));
    }
}

/// Remembers what librdkafka says on the side, since a failed call says only "timed out".
#[derive(Default)]
pub(super) struct Context {
    last_error: Mutex<Option<(RDKafkaErrorCode, String)>>,
    events_seen: AtomicU64,
    signer: Option<MskIam>,
    received: Mutex<Received>,
}

impl Context {
    /// As of the latest statistics, if the client makes any.
    pub(super) fn received(&self) -> Received {
        *self.received.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl ConsumerContext for Context {}

impl ClientContext for Context {
    const ENABLE_REFRESH_OAUTH_TOKEN: bool = true;

    fn generate_oauth_token(&self, _: Option<&str>) -> Result<OAuthToken, Box<dyn std::error::Error>> {
        self.events_seen.fetch_add(1, Ordering::Relaxed);
        Ok(self.signer.as_ref().ok_or("no token can be made")?.token()?)
    }

    fn log(&self, _: RDKafkaLogLevel, facility: &str, message: &str) {
        self.events_seen.fetch_add(1, Ordering::Relaxed);
        let mut last = LAST_LOGGED.lock().unwrap_or_else(PoisonError::into_inner);
        if last.is_none_or(|last| last.elapsed() >= LOG_INTERVAL) {
            *last = Some(Instant::now());
            tracing::warn!(target: "librdkafka", facility, "{message}");
        } else {
            tracing::debug!(target: "librdkafka", facility, "{message}");
        }
    }

    fn stats_raw(&self, json: &[u8]) {
        self.events_seen.fetch_add(1, Ordering::Relaxed);
        if let Ok(received) = serde_json::from_slice(json) {
            *self.received.lock().unwrap_or_else(PoisonError::into_inner) = received;
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.events_seen.fetch_add(1, Ordering::Relaxed);
        tracing::debug!(target: "librdkafka", %error, "{reason}");
        if let Some(code) = error.rdkafka_error_code().filter(|code| *code != RDKafkaErrorCode::AllBrokersDown) {
            // The timing that follows would make every repeat look like a new problem.
            let reason = reason.split(" (after ").next().unwrap_or(reason);
            let code = true_cause(code, reason);
            let mut last = self.last_error.lock().unwrap_or_else(PoisonError::into_inner);
            // A refused login is followed by a lost connection, which says less.
            if !matches!(*last, Some((RDKafkaErrorCode::Authentication, _))) {
                *last = Some((code, reason.to_owned()));
            }
        }
    }
}

/// librdkafka files a refused certificate under transport, and a connection lost during a login under authentication.
fn true_cause(code: RDKafkaErrorCode, reason: &str) -> RDKafkaErrorCode {
    let is_tls = code == RDKafkaErrorCode::SSL || reason.contains("SSL routines");
    if is_tls && ["certificate", "alert"].iter().any(|word| reason.contains(word)) {
        RDKafkaErrorCode::Authentication
    } else if reason.contains("Broker transport failure") {
        RDKafkaErrorCode::BrokerTransportFailure
    } else {
        code
    }
}

pub(super) fn create(settings: &KafkaSettings, group: Option<&str>) -> Result<Consumer> {
    create_with(settings.client_config(), settings, group)
}

/// `config` is that of `settings`, with changes.
pub(super) fn create_with(mut config: ClientConfig, settings: &KafkaSettings, group: Option<&str>) -> Result<Consumer> {
    if let Some(group) = group {
        config.set("group.id", group);
    }
    let signer = if let Some(Sasl::MskIam(signer)) = &settings.sasl { Some(signer.clone()) } else { None };
    let consumer: Consumer = config.create_with_context(Context { signer, ..Context::default() }).map_err(refused)?;
    // It connects only once its request for a first token has been served.
    if consumer.context().signer.is_some()
        && let Some((RDKafkaErrorCode::Authentication, why)) = serve_events(&consumer)
    {
        return Err(Reason::AuthenticationFailed.because(why));
    }
    Ok(consumer)
}

/// Passes on the client's queued log lines, and returns the latest error that it reported since the last call.
pub(super) fn serve_events(consumer: &Consumer) -> Option<(RDKafkaErrorCode, String)> {
    let context = consumer.context();
    loop {
        // `poll` returns nothing both for an empty queue and for a log line.
        let before = context.events_seen.load(Ordering::Relaxed);
        if consumer.poll(Duration::ZERO).is_none() && context.events_seen.load(Ordering::Relaxed) == before {
            return context.last_error.lock().unwrap_or_else(PoisonError::into_inner).take();
        }
    }
}

/// Lists partitions with their offsets, as librdkafka takes them.
pub(super) fn partition_list<'a>(
    offsets: impl Iterator<Item = (&'a Partition, KafkaOffset)>,
) -> Result<TopicPartitionList, KafkaError> {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        list.add_partition_offset(&partition.stream, partition.number, offset)?;
    }
    Ok(list)
}

pub(super) fn code_of(error: KafkaError) -> RDKafkaErrorCode {
    error.rdkafka_error_code().unwrap_or(RDKafkaErrorCode::Fail)
}

pub(super) fn unreachable(settings: &KafkaSettings, detail: impl Display) -> Problem {
    Reason::SourceUnreachable.because(format!("Kafka at {}: {detail}", settings.bootstrap_servers))
}

pub(super) fn reason_for(code: RDKafkaErrorCode) -> Reason {
    use RDKafkaErrorCode as Code;
    match code {
        Code::UnknownTopicOrPartition | Code::UnknownTopic => Reason::TopicNotFound,
        Code::Authentication
        | Code::SaslAuthenticationFailed
        | Code::TopicAuthorizationFailed
        | Code::GroupAuthorizationFailed
        | Code::ClusterAuthorizationFailed => Reason::AuthenticationFailed,
        // librdkafka reports a truncation so too. The next session finds out which it is.
        Code::AutoOffsetReset | Code::OffsetOutOfRange => Reason::OffsetsExpired,
        Code::BadCompression | Code::BadMessage | Code::InvalidMessage | Code::NotImplemented => Reason::BadRecord,
        Code::InvalidTopic => Reason::InvalidSpec,
        _ => Reason::SourceUnreachable,
    }
}
