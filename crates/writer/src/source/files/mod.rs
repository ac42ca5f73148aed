//! A folder of files as a [`Source`].
//!
//! Modification times cannot say which files are new: they tie, and a file may appear with an old one. So each file
//! gets a number when it is first seen, in a [`Journal`] beside the ledger, and the checkpoint is one offset into that.

mod journal;
mod reader;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::TryStreamExt;
use globset::{GlobBuilder, GlobMatcher};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tributary_commit::{Host, ROWS_PER_FILE, Reason, Result, SourceKind, TopicPartition};
use tributary_hudi::Storage;
use tributary_hudi::file::PARTITION_METADATA;

use self::journal::Journal;
pub use self::journal::require_whole_journal;
use super::{Offsets, Reader, Source, SourceState, TopicState};
use crate::Memory;

/// The folder is listed no more often than this, and for no more than a tenth of the time.
const LIST_INTERVAL: Duration = Duration::from_secs(4);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileFormat {
    JsonLines,
    Parquet,
}

pub struct FileSettings {
    pub folder: Storage,
    /// A glob over paths within the folder.
    pub pattern: String,
    pub format: FileFormat,
    pub table: Storage,
    pub writer_id: String,
    pub memory: Memory,
}

pub struct FileSource {
    folder: Storage,
    pattern: GlobMatcher,
    format: FileFormat,
    memory: Memory,
    journal: Arc<Journal>,
    next_listing: Mutex<Instant>,
}

impl FileSource {
    pub fn new(settings: FileSettings, host: Host) -> Result<Self> {
        let FileSettings { folder, pattern, format, table, writer_id, memory } = settings;
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        let glob = glob.map_err(|error| Reason::InvalidSpec.because(format_args!("source.files.pattern: {error}")))?;
        let journal = Arc::new(Journal::new(table, &writer_id, folder.location(), host));
        let (pattern, next_listing) = (glob.compile_matcher(), Mutex::new(Instant::now()));
        Ok(Self { folder, pattern, format, memory, journal, next_listing })
    }

    /// Numbers the files that are new, oldest first.
    async fn discover(&self) -> Result<()> {
        let (mut new, mut table_folders) = (Vec::new(), BTreeMap::new());
        let mut objects = self.folder.stream_all();
        while let Some(object) = objects.try_next().await? {
            let path = self.folder.relative(&object.location);
            table_folders.extend(table_of(path));
            if object.size > 0 && !is_temporary(path) && self.pattern.is_match(path) && !self.journal.has(path).await {
                new.push((object.last_modified, path.to_owned()));
            }
        }
        new.iter().try_for_each(|(_, path)| require_outside_tables(path, &table_folders))?;
        new.sort_unstable();
        self.journal.append(new.into_iter().map(|(_, path)| path).collect()).await
    }
}

#[async_trait]
impl Source for FileSource {
    async fn describe(&self) -> Result<SourceState> {
        self.journal.catch_up().await?;
        // A commit does not wait for a listing that is under way.
        if let Some(mut next) = self.next_listing.try_lock().ok().filter(|next| **next <= Instant::now()) {
            let began = Instant::now();
            self.discover().await?;
            *next = Instant::now() + LIST_INTERVAL.max(began.elapsed() * 10);
        }
        let (id, files) = self.journal.state().await;
        let partitions = [(0, 0..files.cast_signed() * ROWS_PER_FILE)].into();
        let topic = TopicState { id, partitions, ..TopicState::default() };
        let topics = [(self.folder.location().to_owned(), topic)].into();
        Ok(SourceState { kind: SourceKind::Files, cluster_id: String::new(), topics })
    }

    async fn open(&self, positions: &[(TopicPartition, i64)]) -> Result<Box<dyn Reader>> {
        let offset = positions.first().map_or(0, |(_, offset)| *offset);
        Ok(Box::new(reader::start(self.folder.clone(), self.format, self.memory, Arc::clone(&self.journal), offset)))
    }

    /// A row is named as in a dead letter: the file stands for the topic, and its row from 0 for the offset.
    async fn offsets_of(&self, listed: &Offsets) -> Result<Offsets> {
        let folder = self.folder.location();
        let [(TopicPartition { topic: path, partition: 0 }, row)] = Vec::from_iter(listed)[..] else {
            return Err(Reason::InvalidSpec.because("a files source takes one offset: a file, partition 0 and a row"));
        };
        let unknown = || Reason::InvalidSpec.because(format_args!("{path} is not one of the files found in {folder}"));
        let number = self.journal.number_of(path).await?.ok_or_else(unknown)?;
        let offset = number.cast_signed() * ROWS_PER_FILE + ROWS_PER_FILE.min(*row);
        Ok([(TopicPartition { topic: folder.to_owned(), partition: 0 }, offset)].into())
    }
}

/// `tables` has the format of each folder that belongs to a table.
fn require_outside_tables(path: &str, tables: &BTreeMap<String, &str>) -> Result<()> {
    let mut folders = path.match_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
    let Some(format) = folders.find_map(|folder| tables.get(folder)) else { return Ok(()) };
    Err(Reason::InvalidSpec.because(format_args!(
        "source.files: {path} belongs to a table of {format}, whose folders also hold superseded and deleted rows. \
         Export the table's rows with its own engine, and read those"
    )))
}

/// The folder, with its last slash, that a table format's own file at `path` marks as part of a table, and which format.
fn table_of(path: &str) -> Option<(String, &'static str)> {
    let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
    let parent_of = |own: &str| folder.strip_suffix(own).filter(|parent| parent.is_empty() || parent.ends_with('/'));
    let is_numbered = name.trim_start_matches('v').starts_with(|first: char| first.is_ascii_digit());
    let (folder, kind) = match name {
        "hoodie.properties" => (parent_of(".hoodie/")?, "Apache Hudi"),
        _ if name.starts_with(PARTITION_METADATA) => (folder, "Apache Hudi"),
        _ if is_numbered && name.ends_with(".metadata.json") => (parent_of("metadata/")?, "Apache Iceberg"),
        _ => (parent_of("_delta_log/")?, "Delta Lake"),
    };
    Some((folder.to_owned(), kind))
}

/// Whether the path is one that Kafka Connect, Spark or Hadoop use for unfinished files, checksums and markers.
pub(crate) fn is_temporary(path: &str) -> bool {
    // A name such as `_region=eu` or `__consumer+0+0+9.json` is data all the same.
    let is_hidden = |part: &str| part.starts_with('.') || (part.starts_with('_') && !part.contains(['=', '+']));
    path.split('/').any(|part| is_hidden(part) || part == "+tmp")
        || path.ends_with(".tmp")
        || path.ends_with("._COPYING_")
}
