use std::collections::BTreeMap;
use std::time::Duration;

use tributary_commit::{TableSpec, TopicPartition};
use tributary_hudi::Storage;
use tributary_hudi::config::{FileOptions, LogFormat};

use crate::Memory;
use crate::dead_letters::{DeadLetterSettings, FolderOpener};
use crate::records::RecordSettings;

#[derive(Clone, Debug)]
pub struct WorkerConfig {
    /// The worker waits until the table has all that this spec asks for.
    pub table: TableSpec,
    pub writer_id: String,
    /// The resource's `namespace/name`.
    pub owner: String,
    /// Whether it may continue the checkpoint of another resource. Set where somebody has made sure that the writer id
    /// has one user, as the operator does.
    pub take_over: bool,
    /// From 0. Safety never depends on shards being distinct, only efficiency.
    pub shard: u32,
    pub shards: u32,
    pub column_group: Option<String>,
    pub records: RecordSettings,
    /// Without them a bad record stops the writer.
    pub dead_letters: Option<DeadLetterSettings>,
    /// For dead letters that were staged under an earlier spec.
    pub open_folder: FolderOpener,
    /// Used only while there is no checkpoint.
    pub start_from: Option<Position>,
    /// Resolved once, and kept in the checkpoint. The worker ends when its partitions are there.
    pub stop_at: Option<Position>,
    /// Everything up to `stop_at` is one commit.
    pub is_atomic: bool,
    pub reset: Option<Reset>,
    /// The topic whose offsets every commit is to carry for Hudi Streamer too.
    pub streamer_topic: Option<String>,
    pub skip_lost_offsets: bool,
    pub commit_interval: Duration,
    /// Of a batch's messages or of its columns, whichever is more. Two batches are held at most.
    pub max_batch_bytes: usize,
    pub memory: Memory,
    /// Within a day, by all of the table's writers together.
    pub max_new_partitions: usize,
    pub files: FileOptions,
    pub log_format: LogFormat,
    /// Stop once the source's end, as found at the start, is committed.
    pub until_caught_up: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    Earliest,
    Latest,
    /// The next offset to read. An unlisted partition stays where it is, or starts at its beginning.
    Offsets(BTreeMap<TopicPartition, i64>),
    /// The first record at or after this many milliseconds since the epoch.
    Timestamp(i64),
    ConsumerGroup(String),
    /// The table's latest Streamer checkpoint.
    HudiStreamer,
    /// Where a Kafka Connect sink's files end. `location` is spelled as the spec has it.
    ConnectFiles {
        location: String,
        storage: Storage,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reset {
    /// The reset acts only when this is above the checkpoint's epoch.
    pub sequence: u64,
    pub to: Position,
    /// Lets it move backwards on an append table.
    pub allow_duplicates: bool,
}
