//! The archive of versions 8 and 9: Parquet files in levels, listed by numbered manifests.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, AsArray, BinaryArray, Int32Array, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use futures::stream::{self, BoxStream, StreamExt, TryStreamExt};
use object_store::PutMode;
use serde::{Deserialize, Serialize};
use tributary_base::compute;
use tributary_storage::Storage;

use super::{InstantContents, InstantFiles, Visitor, read_contents};
use crate::config::TableVersion;
use crate::file::{FileWriter, ParquetEncoder, ParquetFile, Upload};
use crate::metadata::CommitMetadata;
use crate::timeline::InstantTime;
use crate::{Error, Result};

const FOLDER: &str = ".hoodie/timeline/history";
/// This file holds the number of the latest manifest.
const VERSION_PATH: &str = ".hoodie/timeline/history/_version_";
/// This many files of one level are merged into one of the next.
const FILES_PER_MERGE: usize = 10;
/// Files that would merge into more than this stay apart, so that no round takes long.
const MAX_MERGED_BYTES: u64 = 256 << 20;
/// A reader may still be using one of the last few manifests.
const MANIFESTS_KEPT: usize = 3;

/// These are the positions of some of the columns in [`SCHEMA`].
const TIME_COLUMN: usize = 0;
const ACTION_COLUMN: usize = 2;
const METADATA_COLUMN: usize = 3;

/// The columns of a history file, which has one row for each instant.
static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    let text = ["instantTime", "completionTime", "action"].map(|name| Field::new(name, DataType::Utf8, true));
    let bytes = ["metadata", "plan"].map(|name| Field::new(name, DataType::Binary, true));
    Arc::new(Schema::new([&text[..], &bytes, &[Field::new("version", DataType::Int32, false)]].concat()))
});

/// The files that make up one version of the history.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Manifest {
    files: Vec<HistoryFile>,
}

/// One Parquet file of the history, as a manifest lists it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HistoryFile {
    /// It has the form `<first instant>_<last instant>_<level>.parquet`.
    file_name: String,
    file_len: u64,
}

/// What a history file's name says: the instants that it covers, and how often they have been merged.
#[derive(Clone, Copy)]
struct Span {
    first: InstantTime,
    last: InstantTime,
    level: u8,
}

struct SpannedFile<'a> {
    span: Span,
    file: &'a HistoryFile,
}

impl HistoryFile {
    fn path(&self) -> String {
        format!("{FOLDER}/{}", self.file_name)
    }

    fn span(&self) -> Result<Span> {
        let parse = || {
            let mut parts = self.file_name.strip_suffix(".parquet")?.split('_');
            let (first, last) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            Some(Span { first, last, level: parts.next()?.parse().ok()? })
        };
        parse().ok_or_else(|| Error::damaged(self.path(), "its name is not a history file's"))
    }
}

/// The history as one attempt at an archival sees it.
struct History<'a> {
    storage: &'a Storage,
    /// A folder of this process's own.
    scratch: &'a str,
    manifests: Manifests,
}

/// The manifests in the store.
struct Manifests {
    /// The numbers of the manifests that exist, rising.
    numbers: Vec<u64>,
    latest: Manifest,
}

/// Adds the instants to the history, and returns once a manifest lists every one of them.
pub(super) async fn append(storage: &Storage, instants: Vec<InstantFiles>, scratch: &str) -> Result<()> {
    let mut history = loop {
        let mut history = History { storage, scratch, manifests: list_manifests(storage).await? };
        if history.add(instants.clone()).await? {
            break history;
        }
    };
    while history.merge_a_level().await? {}
    history.tidy().await
}

/// Shows `visit` each commit in the files of the latest manifest.
pub(super) async fn visit_commits(storage: &Storage, visit: &mut Visitor<'_>) -> Result<()> {
    let mut files = list_manifests(storage).await?.latest.files;
    files.sort_by(|left, right| left.file_name.cmp(&right.file_name));
    for file in files {
        let path = file.path();
        let columns = Arc::new(SCHEMA.project(&[TIME_COLUMN, ACTION_COLUMN, METADATA_COLUMN])?);
        let mut batches = read(storage.clone(), file, columns).await?;
        while let Some(batch) = batches.try_next().await? {
            let (times, actions) = (batch.column(0).as_string::<i32>(), batch.column(1).as_string::<i32>());
            for ((time, action), metadata) in times.iter().zip(actions).zip(batch.column(2).as_binary::<i32>()) {
                if let (Some(Ok(time)), Some(metadata)) = (time.map(str::parse), metadata)
                    && action.is_some_and(|action| action.ends_with("commit"))
                {
                    visit(time, compute(|| CommitMetadata::decode(&path, metadata))?);
                }
            }
        }
    }
    Ok(())
}

/// Fails at the first file that the latest manifest lists, and that is missing or cut short.
pub(super) async fn require_whole(storage: &Storage) -> Result<()> {
    for file in list_manifests(storage).await?.latest.files {
        match storage.head_if_present(&file.path()).await? {
            None => return Err(Error::damaged(file.path(), "it is missing")),
            Some(object) if object.size < file.file_len => return Err(Error::damaged(file.path(), "it is cut short")),
            Some(_) => {}
        }
    }
    Ok(())
}

/// Lists the manifests, and reads the latest.
async fn list_manifests(storage: &Storage) -> Result<Manifests> {
    // The version is written after its manifest, so it is read first.
    let version = storage.get_if_present(VERSION_PATH).await?;
    let version: Option<u64> = version.and_then(|text| str::from_utf8(&text).ok()?.parse().ok());
    let objects = storage.list_folder(FOLDER).await?.objects;
    let names = objects.iter().filter_map(|object| object.location.filename()?.strip_prefix("manifest_"));
    let mut numbers: Vec<u64> = names.filter_map(|number| number.parse().ok()).collect();
    numbers.sort_unstable();
    // Going on from an earlier manifest would drop the instants that only the lost one leads to.
    if let Some(lost) = version
        && Some(&lost) > numbers.last()
        && storage.head_if_present(&manifest_path(lost)).await?.is_none()
    {
        return Err(Error::damaged(manifest_path(lost), "it is missing"));
    }
    let latest = match numbers.last() {
        Some(number) => read_manifest(storage, *number).await?,
        None => Manifest::default(),
    };
    Ok(Manifests { numbers, latest })
}

impl History<'_> {
    /// Adds the instants that the history lacks. It returns false if another process wrote the next manifest first.
    async fn add(&mut self, mut instants: Vec<InstantFiles>) -> Result<bool> {
        let held = self.times_among(&instants).await?;
        instants.retain(|new| !held.contains(&new.instant.time.to_string()));
        let Some((first, last)) = instants.first().zip(instants.last()) else { return Ok(true) };
        let span = Span { first: first.instant.time, last: last.instant.time, level: 0 };
        let rows = read_contents(self.storage, instants).map(|contents| row(&contents?));
        let file = self.write(span, rows.boxed()).await?;
        self.publish(&[], file).await
    }

    /// Returns the instants in the files whose ranges meet those of `instants`. There are such only after an
    /// interruption.
    async fn times_among(&self, instants: &[InstantFiles]) -> Result<BTreeSet<String>> {
        let mut times = BTreeSet::new();
        for file in &self.manifests.latest.files {
            let Span { first, last, .. } = file.span()?;
            if instants.iter().any(|new| (first..=last).contains(&new.instant.time)) {
                let columns = Arc::new(SCHEMA.project(&[TIME_COLUMN])?);
                let mut batches = read(self.storage.clone(), file.clone(), columns).await?;
                while let Some(batch) = batches.try_next().await? {
                    times.extend(batch.column(0).as_string::<i32>().iter().flatten().map(str::to_owned));
                }
            }
        }
        Ok(times)
    }

    /// Merges one run of files of a level, and returns whether it has.
    async fn merge_a_level(&mut self) -> Result<bool> {
        let mut files = Vec::new();
        for file in &self.manifests.latest.files {
            files.push(SpannedFile { span: file.span()?, file });
        }
        files.sort_by_key(|it| (it.span.level, it.span.first));
        let can_merge = |run: &&[SpannedFile]| {
            run.iter().all(|it| it.span.level == run[0].span.level && it.span.level < 9)
                && run.iter().map(|it| it.file.file_len).sum::<u64>() <= MAX_MERGED_BYTES
        };
        let Some(run) = files.windows(FILES_PER_MERGE).find(can_merge) else { return Ok(false) };

        let Span { first, last, level } = run[0].span;
        let span = Span { first, last: run.iter().map(|it| it.span.last).fold(last, Ord::max), level: level + 1 };
        let inputs: Vec<HistoryFile> = run.iter().map(|it| it.file.clone()).collect();
        let storage = self.storage.clone();
        let parts = stream::iter(inputs.clone()).then(move |file| read(storage.clone(), file, Arc::clone(&SCHEMA)));
        let merged = self.write(span, parts.try_flatten().boxed()).await?;
        self.publish(&inputs, merged).await
    }

    /// A file that is there already stays, since a manifest may have its length.
    async fn write(&self, span: Span, rows: BoxStream<'_, Result<RecordBatch>>) -> Result<HistoryFile> {
        let file_name = format!("{}_{}_{}.parquet", span.first, span.last, span.level);
        let (path, detour) = (format!("{FOLDER}/{file_name}"), format!("{}/{file_name}", self.scratch));
        let writer =
            FileWriter::new(ParquetEncoder::plain(Arc::clone(&SCHEMA))?, Upload::exclusive(self.storage, path, detour));
        let file_len = writer.write_all(rows).await?.upload.create().await?;
        Ok(HistoryFile { file_name, file_len })
    }

    /// Writes the next manifest. It returns false if that exists.
    async fn publish(&mut self, removed: &[HistoryFile], added: HistoryFile) -> Result<bool> {
        let mut next = self.manifests.latest.clone();
        next.files.retain(|file| !removed.contains(file));
        next.files.push(added);
        let number = self.manifests.numbers.last().map_or(1, |last| last + 1);
        let json = serde_json::to_vec(&next).map_err(Error::encoding)?;
        let is_written = self.storage.put_if(&manifest_path(number), json, PutMode::Create).await?.is_some();
        if is_written {
            self.manifests.numbers.push(number);
            self.manifests.latest = next;
        }
        Ok(is_written)
    }

    /// Points readers at the latest manifest, and deletes old manifests with the files that only they list.
    async fn tidy(self) -> Result<()> {
        let storage = self.storage;
        let numbers = list_manifests(storage).await?.numbers;
        let Some(latest) = numbers.last() else { return Ok(()) };
        storage.replace(VERSION_PATH, latest.to_string()).await?;

        let (old, kept) = numbers.split_at(numbers.len().saturating_sub(MANIFESTS_KEPT));
        let mut in_use = BTreeSet::new();
        for number in kept {
            in_use.extend(read_manifest(storage, *number).await?.files.iter().map(HistoryFile::path));
        }
        for number in old {
            let files = read_manifest(storage, *number).await?.files;
            let unused: Vec<String> =
                files.iter().map(HistoryFile::path).filter(|path| !in_use.contains(path)).collect();
            storage.delete(unused).await?;
            storage.delete([manifest_path(*number)]).await?;
        }
        Ok(())
    }
}

fn manifest_path(number: u64) -> String {
    format!("{FOLDER}/manifest_{number}")
}

async fn read_manifest(storage: &Storage, number: u64) -> Result<Manifest> {
    let path = manifest_path(number);
    serde_json::from_slice(&storage.get(&path).await?).map_err(|error| Error::damaged(path, error))
}

async fn read(
    storage: Storage,
    file: HistoryFile,
    columns: SchemaRef,
) -> Result<BoxStream<'static, Result<RecordBatch>>> {
    ParquetFile::open_whole(&storage, &file.path()).await?.read(columns)
}

/// Returns the row that stands for an instant in a history file.
fn row(InstantContents { instant, metadata, plan }: &InstantContents) -> Result<RecordBatch> {
    // A damaged commit can be put back while it is on the timeline, but not once it is in a history file.
    if instant.action.writes_data() {
        compute(|| CommitMetadata::decode(&instant.path(TableVersion::V9), metadata))?;
    }
    let text = |text: String| Arc::new(StringArray::from(vec![text])) as ArrayRef;
    let bytes = |bytes: Option<&[u8]>| Arc::new(BinaryArray::from(vec![bytes])) as ArrayRef;
    let columns = vec![
        text(instant.time.to_string()),
        text(instant.completed().unwrap_or(instant.time).to_string()),
        text(instant.action.to_string()),
        bytes(Some(metadata)),
        bytes(plan.as_deref()),
        Arc::new(Int32Array::from(vec![1])),
    ];
    Ok(RecordBatch::try_new(Arc::clone(&SCHEMA), columns)?)
}
