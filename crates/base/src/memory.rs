//! Shares a process's memory out among its workers, and a worker's among its buffers.

const MIB: usize = 1 << 20;
/// What the binary, the clients and the views of the tables take.
const PROGRAM_BYTES: usize = 80 * MIB;
/// This holds the bloom filters of about 35 million keys.
const MAX_KEY_CACHE: usize = 128 * MIB;

/// The end of the message of whatever is refused for its size.
pub const HOW_TO_RAISE: &str =
    "the limit grows with the memory limit, so raise pod.resources.limits.memory or, without one, commit.maxBytes";

/// What a process must stay within, and who shares it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Memory {
    /// What the whole process may take.
    pub process_bytes: usize,
    /// How many workers it runs.
    pub workers: usize,
    /// What is set aside for the table services, where the process runs keepers too. Workers rewrite files in it as
    /// well.
    pub service_bytes: usize,
}

impl Default for Memory {
    fn default() -> Self {
        Self::of_one_worker(Self::DEFAULT_BYTES)
    }
}

impl Memory {
    /// What a process stays within where nothing says otherwise.
    pub const DEFAULT_BYTES: usize = 512 * MIB;

    /// Describes a process that runs one worker and nothing else.
    pub fn of_one_worker(process_bytes: usize) -> Self {
        Self { process_bytes, workers: 1, service_bytes: 0 }
    }

    /// Returns the most that a message may have, and the most that decoding may add to it. A record is copied many
    /// times on its way into a file.
    pub fn record_bytes(self) -> usize {
        (self.process_bytes / 32 / MIB).clamp(4, 128) * MIB
    }

    /// Returns what all the rows of one message may take, if it has several records or a query makes several rows of it.
    pub fn message_rows_bytes(self) -> usize {
        4 * self.record_bytes()
    }

    /// Returns a worker's budget for the messages that its Kafka client fetches ahead.
    pub fn prefetch_bytes(self) -> usize {
        self.reading_bytes() / 3
    }

    /// Returns a worker's budget for the messages and rows that are not in a batch yet.
    pub fn reading_bytes(self) -> usize {
        (self.share_after(self.service_bytes) / 4).clamp(12 * MIB, 48 * MIB)
    }

    /// Returns a worker's budget for what it remembers of the keys in the table's files.
    pub fn key_cache_bytes(self) -> usize {
        (self.process_bytes / 16 / self.workers.max(1)).min(MAX_KEY_CACHE)
    }

    /// Returns what each worker has, once the program and the rewriting of files have theirs.
    pub fn share_after(self, file_bytes: usize) -> usize {
        self.process_bytes.saturating_sub(PROGRAM_BYTES + file_bytes) / self.workers.max(1)
    }
}
