//! The rules of a `StreamWriter`.

use super::Rule;
use crate::{Position, StreamWriterSpec};

/// The message for a `commit.interval` that is not a duration.
pub const INTERVAL: &str = "commit.interval must be a duration such as 30s or 1m30s, from 1ms to 24h";
/// The message for a `progressDeadline` that is not a duration.
pub const PROGRESS_DEADLINE: &str = "progressDeadline must be a duration such as 10m, from 1ms to 24h";
/// The message for a `commit.maxBytes` that is not a size.
pub const MAX_BYTES: &str = "commit.maxBytes must be a size such as 128Mi, from 1 byte to 16Gi";

/// The librdkafka properties that a spec may set. None loads code, reads a file or bears on exactly-once.
pub const KAFKA_PROPERTIES: &[&str] = &[
    "broker.address.family",
    "check.crcs",
    "client.dns.lookup",
    "client.id",
    "client.rack",
    "connections.max.idle.ms",
    "fetch.error.backoff.ms",
    "fetch.max.bytes",
    "fetch.min.bytes",
    "fetch.wait.max.ms",
    "max.partition.fetch.bytes",
    "metadata.max.age.ms",
    "queued.max.messages.kbytes",
    "queued.min.messages",
    "receive.message.max.bytes",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "socket.connection.setup.timeout.ms",
    "socket.keepalive.enable",
    "socket.receive.buffer.bytes",
    "socket.timeout.ms",
    "topic.metadata.refresh.interval.ms",
];

/// Returns the rules, in the order in which their faults are reported.
pub fn rules() -> Vec<Rule> {
    vec![
        Rule::new(
            "tableRef.name must be a resource's name, of at most 63 characters",
            "self.tableRef.name.matches('^[a-z0-9.-]{1,63}$')",
        ),
        Rule::new(
            "writerId takes only letters, digits, '.', '_' and '-'",
            "!has(self.writerId) || self.writerId.matches('^[a-zA-Z0-9._-]+$')",
        ),
        // Messages quote the servers, so they must hold no secret.
        Rule::new(
            "source.kafka.bootstrapServers takes no user or password: give those in sasl",
            "!has(self.source.kafka) || !self.source.kafka.bootstrapServers.contains('@')",
        ),
        Rule::new(
            "source.kafka.topics take only letters, digits, '.', '_' and '-'",
            "!self.source.?kafka.?topics.hasValue() || self.source.kafka.topics.all(topic, topic.matches('^[a-zA-Z0-9._-]+$'))",
        ),
        Rule::new(
            "source.kafka.topics names a topic twice",
            "!self.source.?kafka.?topics.hasValue() || self.source.kafka.topics.all(a, self.source.kafka.topics.exists_one(b, a == b))",
        ),
        Rule::new(
            "source.kafka takes exactly one of topics and topicPattern",
            "!has(self.source.kafka) || has(self.source.kafka.topics) != has(self.source.kafka.topicPattern)",
        ),
        Rule::new(
            format!("source.kafka.config takes only {}", KAFKA_PROPERTIES.join(", ")),
            format!(
                "!self.source.?kafka.?config.hasValue() || self.source.kafka.config.all(name, name in ['{}'])",
                KAFKA_PROPERTIES.join("', '")
            ),
        ),
        Rule::new("source takes exactly one of kafka and files", "has(self.source.kafka) != has(self.source.files)"),
        Rule::new(
            "format.type Parquet needs a files source",
            "self.format.type != 'Parquet' || has(self.source.files)",
        ),
        Rule::new("format.type Csv needs a files source", "self.format.type != 'Csv' || has(self.source.files)"),
        Rule::new(
            "a files source takes at most one replica, and only the positions Earliest and Latest, or Offsets in a reset",
            "!has(self.source.files) || self.?replicas.orValue(1) <= 1 && \
             [self.?startFrom.?type.orValue('Latest'), self.?stopAt.?type.orValue('Latest')]\
             .all(kind, kind in ['Earliest', 'Latest']) && \
             self.?reset.?to.?type.orValue('Latest') in ['Earliest', 'Latest', 'Offsets']",
        ),
        Rule::new(
            "streamerCheckpoint Write needs a Kafka source with one topic",
            "self.?streamerCheckpoint.orValue('') != 'Write' || size(self.source.?kafka.?topics.orValue([])) == 1",
        ),
        position("startFrom", "startFrom"),
        position("reset", "reset.to"),
        position("stopAt", "stopAt"),
        Rule::new(
            "commit.atomic needs a stopAt, and at most one replica",
            "!self.?commit.?atomic.orValue(false) || has(self.stopAt) && self.?replicas.orValue(1) <= 1",
        ),
        Rule::duration("commit.interval", INTERVAL),
        Rule::duration("progressDeadline", PROGRESS_DEADLINE),
        Rule::size("commit.maxBytes", MAX_BYTES),
    ]
}

/// Returns the rules about edits, which only the API server sees.
pub fn transitions() -> Vec<Rule> {
    vec![
        Rule::new("tableRef is immutable", "self.tableRef.name == oldSelf.tableRef.name"),
        Rule::new(
            "writerId is immutable",
            "has(self.writerId) ? has(oldSelf.writerId) && self.writerId == oldSelf.writerId : !has(oldSelf.writerId)",
        ),
        Rule::new("the kind of source is immutable", "has(self.source.kafka) == has(oldSelf.source.kafka)"),
        // A lower number is let through, since a revert in Git brings one, and it moves nothing.
        Rule::new(
            "a reset can only change with a higher reset.sequence",
            "!has(self.reset) || !has(oldSelf.reset) || self.reset.sequence != oldSelf.reset.sequence || \
             self.reset == oldSelf.reset",
        ),
    ]
}

/// Returns the message of each position whose timestamp is not a time. No CEL says this, since the API server knows
/// it from the field's format.
pub fn malformed_timestamps(spec: &StreamWriterSpec) -> Vec<String> {
    let is_malformed = |position: &Position| position.timestamp.is_some() && position.timestamp_millis().is_none();
    let positions = [
        ("startFrom", spec.start_from.as_ref()),
        ("reset.to", spec.reset.as_ref().map(|reset| &reset.to)),
        ("stopAt", spec.stop_at.as_ref()),
    ];
    let malformed = positions.into_iter().filter(|(_, position)| position.is_some_and(is_malformed));
    malformed.map(|(path, _)| position_message(path)).collect()
}

/// Returns the rule that the position at `path`, within the spec's optional `field`, has the value that its type needs.
fn position(field: &str, path: &str) -> Rule {
    let cel = format!(
        "!has(self.{field}) || \
         (self.{path}.type == 'Offsets') == (has(self.{path}.offsets) && size(self.{path}.offsets) > 0) && \
         (self.{path}.type == 'Timestamp') == has(self.{path}.timestamp) && \
         (self.{path}.type == 'ConsumerGroup') == has(self.{path}.consumerGroup) && \
         (self.{path}.type == 'ConnectFiles') == has(self.{path}.connectFiles)"
    );
    Rule::new(position_message(path), cel)
}

fn position_message(path: &str) -> String {
    format!("{path} takes offsets, an RFC 3339 timestamp, consumerGroup or connectFiles with that type, and only then")
}
