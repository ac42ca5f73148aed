//! A writer's Kafka settings, and the librdkafka configuration that they make.

use std::collections::BTreeMap;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::KafkaError;
use tributary_base::{Login, Problem, Reason, Result, Secret, Tls};

use super::MskIam;
use super::fetch_size::allow_small_fetches;

/// Which topics a writer reads, and how it reaches them.
#[derive(Clone, Debug, Default)]
pub struct KafkaSettings {
    /// The brokers to ask first, separated by commas.
    pub bootstrap_servers: String,
    /// The topics, by name.
    pub topics: Vec<String>,
    /// It picks the topics in place of `topics`.
    pub topic_pattern: Option<TopicPattern>,
    /// The consumer group that committed offsets are mirrored to. It is never joined.
    pub group_id: String,
    /// Further properties for librdkafka.
    pub config: BTreeMap<String, String>,
    /// Without it, the connection is not encrypted.
    pub tls: Option<Tls>,
    /// Without it, the client does not log in.
    pub sasl: Option<Sasl>,
    /// Keys and headers are copied only for a writer that needs them.
    pub reads_keys_and_headers: bool,
}

/// How the client logs in.
#[derive(Clone, Debug)]
pub enum Sasl {
    /// It logs in with a password.
    Password {
        /// The mechanism, spelled as Kafka does.
        mechanism: &'static str,
        /// The user's name.
        username: Secret,
        /// The user's password.
        password: Secret,
    },
    /// It logs in to Amazon MSK with an AWS identity.
    MskIam(MskIam),
}

/// Matches whole names, and never one of Kafka's own topics.
#[derive(Clone, Debug)]
pub struct TopicPattern(regex::Regex);

impl TopicPattern {
    /// Compiles a regular expression.
    pub fn new(pattern: &str) -> Result<Self> {
        let compile = |pattern: &str| regex::RegexBuilder::new(pattern).size_limit(1 << 20).build();
        // Alone first, since a stray bracket could close the group that anchors it.
        let compiled = compile(pattern).and_then(|_| compile(&format!("^(?:{pattern})$")));
        compiled.map(Self).map_err(|error| Reason::InvalidSpec.because(format_args!("topicPattern: {error}")))
    }

    pub(super) fn matches(&self, topic: &str) -> bool {
        !topic.starts_with("__") && self.0.is_match(topic)
    }
}

/// Tuning may change these.
const DEFAULTS: [(&str, &str); 8] = [
    ("client.id", "tributary"),
    // All partitions share one queue, so these two cap the prefetch however many there are.
    ("queued.max.messages.kbytes", "16384"),
    ("queued.min.messages", "32768"),
    // The queue overshoots by one fetch. A reader chooses a smaller one for batches that compress very well.
    ("fetch.max.bytes", "4194304"),
    // librdkafka's default is to pause for a full second whenever the queue is full.
    ("fetch.queue.backoff.ms", "5"),
    // A partition's end shows only when a fetch comes back empty.
    ("fetch.wait.max.ms", "250"),
    ("reconnect.backoff.max.ms", "2000"),
    ("socket.keepalive.enable", "true"),
];

/// Exactly-once delivery rests on these.
const FORCED: [(&str, &str); 6] = [
    ("auto.offset.reset", "error"),
    ("isolation.level", "read_committed"),
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("enable.partition.eof", "true"),
    ("allow.auto.create.topics", "false"),
];

/// Set from other fields, an alias of a forced property, or a way to load code.
const RESERVED: [&str; 5] =
    ["bootstrap.servers", "metadata.broker.list", "group.id", "auto.commit.enable", "plugin.library.paths"];

const MAX_TOPIC_LENGTH: usize = 249;

impl KafkaSettings {
    /// Refuses what cannot work, and drops repeated topics.
    pub(super) fn checked(mut self) -> Result<Self> {
        let invalid = |message: String| Err(Reason::InvalidSpec.because(message));
        let names_topics = self.topics.is_empty() == self.topic_pattern.is_some();
        if self.bootstrap_servers.trim().is_empty() || !names_topics || self.group_id.is_empty() {
            return invalid("a Kafka source needs bootstrapServers, a topic and a group id".into());
        }
        if let Some(topic) = self.topics.iter().find(|topic| !is_topic_name(topic)) {
            return invalid(format!("{topic:?} is not a topic name: up to 249 letters, digits, '.', '_' and '-'"));
        }
        for key in self.config.keys() {
            // librdkafka also takes a topic property under this prefix.
            let name = key.strip_prefix("topic.").unwrap_or(key);
            if RESERVED.contains(&name) || FORCED.iter().any(|(forced, _)| *forced == name) {
                return invalid(format!("Kafka property {key} cannot be changed"));
            }
        }
        self.client_config().create_native_config().map_err(refused)?;
        self.topics.sort();
        self.topics.dedup();
        Ok(self)
    }

    pub(super) fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        let tuning = self.config.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        for (key, value) in DEFAULTS.into_iter().chain(tuning).chain(FORCED) {
            config.set(key, value);
        }
        config.set("bootstrap.servers", &self.bootstrap_servers).set_log_level(RDKafkaLogLevel::Warning);
        allow_small_fetches(&mut config);
        self.secure(&mut config);
        config
    }

    fn secure(&self, config: &mut ClientConfig) {
        let protocol = match (&self.tls, &self.sasl) {
            (None, None) => return,
            (Some(_), None) => "ssl",
            (None, Some(Sasl::Password { .. })) => "sasl_plaintext",
            (_, Some(_)) => "sasl_ssl",
        };
        config.set("security.protocol", protocol);
        let Tls { authority, identity } = self.tls.clone().unwrap_or_default();
        match authority {
            Some(authority) => config.set("ssl.ca.pem", authority.expose()),
            // The image has none of the links through which OpenSSL finds the system's roots.
            None => config.set("ssl.ca.location", "probe"),
        };
        if let Some(Login { claim: certificate, proof: key }) = identity {
            config.set("ssl.certificate.pem", certificate.expose()).set("ssl.key.pem", key.expose());
        }
        match &self.sasl {
            Some(Sasl::Password { mechanism, username, password }) => {
                config.set("sasl.mechanism", *mechanism);
                config.set("sasl.username", username.expose()).set("sasl.password", password.expose());
            }
            Some(Sasl::MskIam(_)) => _ = config.set("sasl.mechanism", "OAUTHBEARER"),
            None => {}
        }
    }
}

pub(super) fn is_topic_name(name: &str) -> bool {
    (1..=MAX_TOPIC_LENGTH).contains(&name.len())
        && !matches!(name, "." | "..")
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}

/// librdkafka would not take the configuration.
pub(super) fn refused(error: KafkaError) -> Problem {
    Reason::InvalidSpec.because(match error {
        KafkaError::ClientConfig(_, description, key, _) => format!("Kafka property {key}: {description}"),
        KafkaError::ClientCreation(description) => format!("Kafka properties: {description}"),
        other => format!("Kafka properties: {other}"),
    })
}
