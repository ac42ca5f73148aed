//! Sizes fetches by what they decompress to.
//!
//! librdkafka caps a fetch by its compressed bytes and then decompresses all of it, so 4 MiB of well compressed batches
//! can become gigabytes. The cap is fixed when a client is made. So a reader starts with small fetches, learns from
//! the client's statistics how much they grow, and then goes on with a client whose fetches suit that.

use rdkafka::ClientConfig;
use serde::Deserialize;

use super::KafkaSettings;

const PROPERTY: &str = "fetch.max.bytes";
/// A broker sends one whole batch, however small this is.
const FIRST_BYTES: u64 = 32 << 10;
const MAX_BYTES: u64 = 4 << 20;
/// What a fetch may take once it is decompressed.
const DECOMPRESSED_BYTES: u64 = 32 << 20;
/// How much is read before the growth is judged.
const SAMPLE_BYTES: u64 = 16 << 20;
/// What the client holds for a message beside its key and value.
const MESSAGE_BYTES: u64 = 512;
/// librdkafka's default. It refuses a fetch size that is smaller, though a consumer has little other use for it.
const MESSAGE_MAX_BYTES: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FetchSize {
    /// The size is being measured. This holds the totals from the start of the present sample.
    Learning(Received),
    Learnt(u64),
    /// The spec sets it.
    Given,
}

/// The totals in librdkafka's statistics, which count from when the client was made.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
pub(super) struct Received {
    #[serde(rename = "rx_bytes")]
    wire_bytes: u64,
    #[serde(rename = "rxmsgs")]
    messages: u64,
    #[serde(rename = "rxmsg_bytes")]
    message_bytes: u64,
}

impl Received {
    fn held_bytes(self) -> u64 {
        self.message_bytes + self.messages * MESSAGE_BYTES
    }
}

impl FetchSize {
    pub(super) fn first(settings: &KafkaSettings) -> Self {
        if settings.config.contains_key(PROPERTY) { Self::Given } else { Self::Learning(Received::default()) }
    }

    pub(super) fn configure(self, config: &mut ClientConfig) {
        match self {
            Self::Learning(_) => config.set(PROPERTY, FIRST_BYTES.to_string()).set("statistics.interval.ms", "500"),
            Self::Learnt(bytes) => config.set(PROPERTY, bytes.to_string()),
            Self::Given => return,
        };
        allow_small_fetches(config);
    }

    /// Returns whether it has changed, so that a new client is due.
    pub(super) fn learn(&mut self, now: Received) -> bool {
        let Self::Learning(since) = *self else { return false };
        let held_bytes = now.held_bytes().saturating_sub(since.held_bytes());
        if held_bytes < SAMPLE_BYTES {
            return false;
        }
        let growth = held_bytes.div_ceil(now.wire_bytes.saturating_sub(since.wire_bytes).max(1));
        let bytes = (DECOMPRESSED_BYTES / growth).min(MAX_BYTES);
        let is_worthwhile = bytes >= 4 * FIRST_BYTES;
        *self = if is_worthwhile { Self::Learnt(bytes) } else { Self::Learning(now) };
        is_worthwhile
    }
}

pub(super) fn allow_small_fetches(config: &mut ClientConfig) {
    let bytes = config.get(PROPERTY).and_then(|bytes| bytes.parse::<u64>().ok());
    if let Some(bytes) = bytes.filter(|bytes| *bytes < MESSAGE_MAX_BYTES) {
        config.set("message.max.bytes", bytes.to_string());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fetches_grow_only_as_far_as_what_they_decompress_to_allows() {
        let learnt = |wire_bytes, messages, message_bytes| {
            let mut size = FetchSize::Learning(Received::default());
            size.learn(Received { wire_bytes, messages, message_bytes }).then_some(size)
        };
        assert_eq!(learnt(10 << 20, 100_000, 30 << 20), Some(FetchSize::Learnt(MAX_BYTES)));
        assert_eq!(learnt(1 << 20, 0, 64 << 20), Some(FetchSize::Learnt(512 << 10)));
        assert_eq!(learnt(1 << 20, 1 << 17, 0), Some(FetchSize::Learnt(512 << 10)), "very many tiny messages");
        assert_eq!(learnt(1 << 20, 0, 1 << 30), None, "they stay small");
        assert_eq!(learnt(1 << 20, 0, 1 << 20), None, "too little has been read");
    }
}
