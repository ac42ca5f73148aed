//! The rules of a `StreamWriter`.

use super::{Rule, Transition, all_differ};
use crate::units::{is_duration, is_size};
use crate::{FormatType, Position, PositionType, StreamWriterSpec};

pub const INTERVAL: &str = "commit.interval must be a duration such as 30s or 1m30s, from 1ms to 24h";
pub const PROGRESS_DEADLINE: &str = "progressDeadline must be a duration such as 10m, from 1ms to 24h";
pub const MAX_BYTES: &str = "commit.maxBytes must be a size such as 128Mi, from 1 byte to 16Gi";

macro_rules! kafka_properties {
    ($first:literal $(, $name:literal)*) => {
        /// The librdkafka properties that a spec may set. None loads code, reads a file or bears on exactly-once.
        pub const KAFKA_PROPERTIES: &[&str] = &[$first $(, $name)*];

        const ONLY_TUNING: Rule<StreamWriterSpec> = Rule {
            message: concat!("source.kafka.config takes only ", $first $(, ", ", $name)*),
            cel: concat!(
                "!self.source.?kafka.?config.hasValue() || self.source.kafka.config.all(name, name in ['",
                $first $(, "', '", $name)*, "'])"
            ),
            holds: |spec| {
                let mut names = spec.source.kafka.iter().flat_map(|kafka| kafka.config.keys());
                names.all(|name| KAFKA_PROPERTIES.contains(&name.as_str()))
            },
        };
    };
}

kafka_properties!(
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
    "topic.metadata.refresh.interval.ms"
);

#[rustfmt::skip]
macro_rules! value_matches_type {
    ($path:literal) => {
        concat!(
            "(", $path, ".type == 'Offsets') == (has(", $path, ".offsets) && size(", $path, ".offsets) > 0) && ",
            "(", $path, ".type == 'Timestamp') == has(", $path, ".timestamp) && ",
            "(", $path, ".type == 'ConsumerGroup') == has(", $path, ".consumerGroup) && ",
            "(", $path, ".type == 'ConnectFiles') == has(", $path, ".connectFiles)"
        )
    };
}

pub const RULES: &[Rule<StreamWriterSpec>] = &[
    Rule {
        message: "tableRef.name must be a resource's name, of at most 63 characters",
        cel: "self.tableRef.name.matches('^[a-z0-9.-]{1,63}$')",
        holds: |spec| {
            let name = &spec.table_ref.name;
            name.len() <= 63 && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-'))
        },
    },
    Rule {
        message: "writerId takes only letters, digits, '.', '_' and '-'",
        cel: "!has(self.writerId) || self.writerId.matches('^[a-zA-Z0-9._-]+$')",
        holds: |spec| spec.writer_id.as_deref().is_none_or(is_plain_name),
    },
    // Messages quote the servers, so they must hold no secret.
    Rule {
        message: "source.kafka.bootstrapServers takes no user or password: give those in sasl",
        cel: "!has(self.source.kafka) || !self.source.kafka.bootstrapServers.contains('@')",
        holds: |spec| spec.source.kafka.iter().all(|kafka| !kafka.bootstrap_servers.contains('@')),
    },
    Rule {
        message: "source.kafka.topics take only letters, digits, '.', '_' and '-'",
        cel: "!self.source.?kafka.?topics.hasValue() || self.source.kafka.topics.all(topic, topic.matches('^[a-zA-Z0-9._-]+$'))",
        holds: |spec| spec.topics().iter().all(|topic| is_plain_name(topic)),
    },
    Rule {
        message: "source.kafka.topics names a topic twice",
        cel: "!self.source.?kafka.?topics.hasValue() || self.source.kafka.topics.all(a, self.source.kafka.topics.exists_one(b, a == b))",
        holds: |spec| all_differ(spec.topics()),
    },
    Rule {
        message: "source.kafka takes exactly one of topics and topicPattern",
        cel: "!has(self.source.kafka) || has(self.source.kafka.topics) != has(self.source.kafka.topicPattern)",
        holds: |spec| spec.source.kafka.iter().all(|kafka| kafka.topics.is_empty() == kafka.topic_pattern.is_some()),
    },
    ONLY_TUNING,
    Rule {
        message: "source takes exactly one of kafka and files",
        cel: "has(self.source.kafka) != has(self.source.files)",
        holds: |spec| spec.source.kafka.is_some() != spec.source.files.is_some(),
    },
    Rule {
        message: "format.type Parquet needs a files source",
        cel: "self.format.type != 'Parquet' || has(self.source.files)",
        holds: |spec| spec.format.format_type != FormatType::Parquet || spec.source.files.is_some(),
    },
    Rule {
        message: "a files source takes at most one replica, and only the positions Earliest and Latest, or Offsets in a reset",
        cel: "!has(self.source.files) || self.?replicas.orValue(1) <= 1 && \
              [self.?startFrom.?type.orValue('Latest'), self.?stopAt.?type.orValue('Latest')]\
              .all(kind, kind in ['Earliest', 'Latest']) && \
              self.?reset.?to.?type.orValue('Latest') in ['Earliest', 'Latest', 'Offsets']",
        holds: |spec| {
            let is_an_end = |at: &Position| matches!(at.position_type, PositionType::Earliest | PositionType::Latest);
            let is_bounded_by_ends = spec.start_from.iter().chain(&spec.stop_at).all(is_an_end);
            let can_reset =
                spec.reset.iter().all(|it| is_an_end(&it.to) || it.to.position_type == PositionType::Offsets);
            spec.source.files.is_none() || (spec.replicas() <= 1 && is_bounded_by_ends && can_reset)
        },
    },
    Rule {
        message: "streamerCheckpoint Write needs a Kafka source with one topic",
        cel: "self.?streamerCheckpoint.orValue('') != 'Write' || size(self.source.?kafka.?topics.orValue([])) == 1",
        holds: |spec| !spec.writes_streamer_checkpoint() || spec.topics().len() == 1,
    },
    Rule {
        message: "startFrom takes offsets, an RFC 3339 timestamp, consumerGroup or connectFiles with that type, and only then",
        cel: concat!("!has(self.startFrom) || ", value_matches_type!("self.startFrom")),
        holds: |spec| spec.start_from.as_ref().is_none_or(value_matches_type),
    },
    Rule {
        message: "reset.to takes offsets, an RFC 3339 timestamp, consumerGroup or connectFiles with that type, and only then",
        cel: concat!("!has(self.reset) || ", value_matches_type!("self.reset.to")),
        holds: |spec| spec.reset.as_ref().is_none_or(|reset| value_matches_type(&reset.to)),
    },
    Rule {
        message: "stopAt takes offsets, an RFC 3339 timestamp, consumerGroup or connectFiles with that type, and only then",
        cel: concat!("!has(self.stopAt) || ", value_matches_type!("self.stopAt")),
        holds: |spec| spec.stop_at.as_ref().is_none_or(value_matches_type),
    },
    Rule {
        message: "commit.atomic needs a stopAt, and at most one replica",
        cel: "!self.?commit.?atomic.orValue(false) || has(self.stopAt) && self.?replicas.orValue(1) <= 1",
        holds: |spec| !spec.is_atomic() || (spec.stop_at.is_some() && spec.replicas() <= 1),
    },
    Rule {
        message: INTERVAL,
        cel: concat!("!self.?commit.?interval.hasValue() || ", is_duration!("self.commit.interval", "24h")),
        holds: |spec| spec.commit_interval().is_ok(),
    },
    Rule {
        message: PROGRESS_DEADLINE,
        cel: concat!("!has(self.progressDeadline) || ", is_duration!("self.progressDeadline", "24h")),
        holds: |spec| spec.progress_deadline().is_ok(),
    },
    Rule {
        message: MAX_BYTES,
        cel: concat!("!self.?commit.?maxBytes.hasValue() || ", is_size!("self.commit.maxBytes")),
        holds: |spec| spec.commit_max_bytes().is_ok(),
    },
];

pub fn transitions() -> Vec<Transition> {
    [
        ("tableRef is immutable", "self.tableRef.name == oldSelf.tableRef.name"),
        (
            "writerId is immutable",
            "has(self.writerId) ? has(oldSelf.writerId) && self.writerId == oldSelf.writerId : !has(oldSelf.writerId)",
        ),
        ("the kind of source is immutable", "has(self.source.kafka) == has(oldSelf.source.kafka)"),
        // A lower number is let through, since a revert in Git brings one, and it moves nothing.
        (
            "a reset can only change with a higher reset.sequence",
            "!has(self.reset) || !has(oldSelf.reset) || self.reset.sequence != oldSelf.reset.sequence || \
             self.reset == oldSelf.reset",
        ),
    ]
    .map(|(message, cel)| Transition { message: message.into(), cel: cel.into() })
    .into()
}

pub(crate) fn is_plain_name(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'_' | b'-'))
}

fn value_matches_type(position: &Position) -> bool {
    let values = [
        (PositionType::Offsets, !position.offsets.is_empty()),
        (PositionType::Timestamp, position.timestamp.is_some()),
        (PositionType::ConsumerGroup, position.consumer_group.is_some()),
        (PositionType::ConnectFiles, position.connect_files.is_some()),
    ];
    values.into_iter().all(|(kind, is_given)| (position.position_type == kind) == is_given)
        && position.timestamp.is_some() == position.timestamp_millis().is_some()
}
