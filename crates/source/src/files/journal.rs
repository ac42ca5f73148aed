//! The files that a writer has seen, in the order of their numbers.
//!
//! It is a row of numbered pages, each created only if absent and never changed, so all processes agree on it. A
//! summary of the earlier pages, which may be stale or missing, saves reading them all at a start.

use std::collections::HashSet;

use bytes::{Buf, BufMut};
use object_store::PutMode;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::sync::{Mutex, watch};
use tributary_base::{Host, Reason, Result};
use tributary_hudi::Error;
use tributary_ledger::{Offset, Position, StreamPosition, from_versioned_json};
use tributary_storage::Storage;
use tributary_table::read_ledger;

use crate::kind::Kind;

const FORMAT_VERSION: u32 = 1;
const PATHS_PER_PAGE: usize = 10_000;
const PAGES_PER_SUMMARY: usize = 256;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Page {
    format_version: u32,
    /// Random, and the same on every page. A checkpoint of another journal does not fit this one.
    id: String,
    paths: Vec<String>,
}

#[derive(Default)]
struct Known {
    id: String,
    /// For each page, how many files it and those before it have.
    ends: Vec<u64>,
    hashes: HashSet<u128>,
}

pub(super) struct Journal {
    table: Storage,
    writer_id: String,
    folder: String,
    host: Host,
    known: Mutex<Known>,
    files: watch::Sender<u64>,
}

fn hash(text: &str) -> u128 {
    Sha256::digest(text).as_slice().get_u128()
}

/// Fails if a writer that is at `position` would miss a page of a folder's journal. It writes nothing.
pub async fn require_whole_journals(table: &Storage, writer_id: &str, position: &Position) -> Result<()> {
    if Kind::named(&position.kind) == Kind::Files {
        for (folder, stream) in &position.streams {
            Journal::new(table.clone(), writer_id, folder, Host::system("")).require_whole(stream).await?;
        }
    }
    Ok(())
}

impl Journal {
    pub(super) fn new(table: Storage, writer_id: &str, location: &str, host: Host) -> Self {
        let folder = format!(".hoodie/.aux/tributary/files/{:032x}", hash(&format!("{writer_id} {location}")));
        let writer_id = writer_id.to_owned();
        Self { table, writer_id, folder, host, known: Mutex::default(), files: watch::Sender::default() }
    }

    /// Its id, and how many files it has.
    pub(super) async fn state(&self) -> (String, u64) {
        (self.known.lock().await.id.clone(), *self.files.borrow())
    }

    pub(super) async fn has(&self, path: &str) -> bool {
        self.known.lock().await.hashes.contains(&hash(path))
    }

    /// Reads the pages that others have added, and starts the journal if there is none.
    pub(super) async fn catch_up(&self) -> Result<()> {
        let known = &mut *self.known.lock().await;
        if known.ends.is_empty() {
            *known = self.read_all().await?;
        }
        self.read_new_pages(known).await?;
        if known.ends.is_empty() {
            self.add_page(known, self.host.unique_id(), Vec::new()).await?;
        }
        Ok(())
    }

    /// Fails if a page is missing. Its files would otherwise be numbered again, and be skipped or read twice.
    async fn read_all(&self) -> Result<Known> {
        // Both of these name only pages that exist by the time they are read.
        let checkpoint = read_ledger(&self.table).await?.and_then(|mut it| it.checkpoints.remove(&self.writer_id));
        let mut known = self.read_summary().await?;
        let from = format!("{:012}", known.ends.len());
        let pages = self.table.list_between(&self.folder, &from, ":").await?;
        self.read_new_pages(&mut known).await?;

        let next = self.page_path(known.ends.len());
        let has_later_page = pages.iter().any(|page| self.table.relative(&page.location) > next.as_str());
        let end = Offset::start_of(known.ends.last().copied().unwrap_or_default().cast_signed());
        let read = checkpoint.iter().flat_map(|checkpoint| checkpoint.position.streams.values());
        let mut positions = read.filter(|stream| stream.id == known.id).flat_map(|stream| stream.partitions.values());
        if has_later_page || positions.any(|position| position.offset > end) {
            return Err(Error::damaged(next, "it is missing").into());
        }
        Ok(known)
    }

    /// Fails if its writer, which is at `position`, would miss a page.
    async fn require_whole(&self, position: &StreamPosition) -> Result<()> {
        let Self { writer_id, folder, .. } = self;
        let known = self.read_all().await?;
        if !position.is_of(&known.id) {
            let why =
                format!("the journal that writer {writer_id} has read from is gone. Put it back, or reset the writer");
            return Err(Error::damaged(folder, why).into());
        }
        // The summary may stand in for pages that are still to be read.
        let read = position.partitions.values().map(|at| at.offset.segment.unsigned_abs()).sum::<u64>();
        for page in known.ends.partition_point(|end| *end <= read)..known.ends.len() {
            self.require_page(page).await?;
        }
        Ok(())
    }

    pub(super) async fn append(&self, mut paths: Vec<String>) -> Result<()> {
        let known = &mut *self.known.lock().await;
        loop {
            paths.retain(|path| !known.hashes.contains(&hash(path)));
            if paths.is_empty() {
                return Ok(());
            }
            for page in paths.chunks(PATHS_PER_PAGE) {
                if !self.add_page(known, known.id.clone(), page.to_vec()).await? {
                    break;
                }
            }
        }
    }

    /// Waits for the file with this number. Returns its path and those that follow it on its page.
    pub(super) async fn paths_from(&self, number: u64) -> Result<Vec<String>> {
        _ = self.files.subscribe().wait_for(|files| *files > number).await;
        let known = self.known.lock().await;
        let page = known.ends.partition_point(|end| *end <= number);
        let first = page.checked_sub(1).map_or(0, |before| known.ends[before]);
        drop(known);
        Ok(self.require_page(page).await?.paths.into_iter().skip((number - first) as usize).collect())
    }

    /// The number of the file at `path`, if it has one.
    pub(super) async fn number_of(&self, path: &str) -> Result<Option<u64>> {
        if !self.has(path).await {
            return Ok(None);
        }
        let ends = self.known.lock().await.ends.clone();
        for (page, end) in ends.into_iter().enumerate().rev() {
            let paths = self.require_page(page).await?.paths;
            if let Some(later) = paths.iter().rev().position(|listed| listed == path) {
                return Ok(end.checked_sub(later as u64 + 1));
            }
        }
        Ok(None)
    }

    /// False if another process wrote the page first.
    async fn add_page(&self, known: &mut Known, id: String, paths: Vec<String>) -> Result<bool> {
        let page = Page { format_version: FORMAT_VERSION, id, paths };
        let json = serde_json::to_vec(&page).map_err(|error| Reason::Internal.because(error))?;
        if self.table.put_if(&self.page_path(known.ends.len()), json, PutMode::Create).await?.is_none() {
            return self.read_new_pages(known).await.map(|()| false);
        }
        self.take_in(known, page);
        if known.ends.len().is_multiple_of(PAGES_PER_SUMMARY) {
            self.table.put(&self.summary_path(), known.to_summary()).await?;
        }
        Ok(true)
    }

    async fn read_new_pages(&self, known: &mut Known) -> Result<()> {
        while let Some(page) = self.read_page(known.ends.len()).await? {
            if page.paths.iter().any(|path| known.hashes.contains(&hash(path))) {
                return Err(Error::damaged(self.page_path(known.ends.len()), "it holds an earlier page").into());
            }
            self.take_in(known, page);
        }
        self.files.send_replace(known.ends.last().copied().unwrap_or_default());
        Ok(())
    }

    fn take_in(&self, known: &mut Known, page: Page) {
        let files = known.ends.last().copied().unwrap_or_default() + page.paths.len() as u64;
        known.ends.push(files);
        known.hashes.extend(page.paths.iter().map(|path| hash(path)));
        known.id = page.id;
        self.files.send_replace(files);
    }

    async fn read_page(&self, number: usize) -> Result<Option<Page>> {
        let path = self.page_path(number);
        let Some(json) = self.table.get_if_present(&path).await? else { return Ok(None) };
        from_versioned_json(&path, &json, FORMAT_VERSION).map(Some)
    }

    async fn require_page(&self, number: usize) -> Result<Page> {
        Ok(self.read_page(number).await?.ok_or_else(|| Error::damaged(self.page_path(number), "it is missing"))?)
    }

    async fn read_summary(&self) -> Result<Known> {
        let bytes = self.table.get_if_present(&self.summary_path()).await?;
        Ok(bytes.and_then(|bytes| Known::from_summary(&bytes)).unwrap_or_default())
    }

    fn page_path(&self, number: usize) -> String {
        format!("{}/{number:012}.json", self.folder)
    }

    fn summary_path(&self) -> String {
        format!("{}/summary-{FORMAT_VERSION}", self.folder)
    }
}

impl Known {
    fn to_summary(&self) -> Vec<u8> {
        let mut bytes = format!("{}\n", self.id).into_bytes();
        bytes.put_u64(self.ends.len() as u64);
        self.ends.iter().for_each(|end| bytes.put_u64(*end));
        self.hashes.iter().for_each(|hash| bytes.put_u128(*hash));
        bytes
    }

    fn from_summary(bytes: &[u8]) -> Option<Self> {
        let id = bytes.split(|byte| *byte == b'\n').next()?;
        let mut rest = bytes.get(id.len() + 1..)?;
        let ends: Vec<u64> = (0..rest.try_get_u64().ok()?).map(|_| rest.try_get_u64().ok()).collect::<Option<_>>()?;
        let hashes: HashSet<u128> = rest.chunks_exact(16).map(|mut hash| hash.get_u128()).collect();
        let is_whole = ends.is_sorted() && ends.last() == Some(&(hashes.len() as u64));
        is_whole.then(|| Self { id: String::from_utf8_lossy(id).into_owned(), ends, hashes })
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use object_store::memory::InMemory;

    use super::*;

    #[tokio::test]
    async fn processes_that_share_a_journal_give_each_file_one_number() {
        let table = Storage::new(Arc::new(InMemory::new()), "t".into(), "memory://t");
        let open = async || {
            let journal = Journal::new(table.clone(), "load", "s3://raw", Host::system("test"));
            journal.catch_up().await.map(|()| journal).unwrap()
        };
        let (first, second) = (open().await, open().await);
        for number in 0..300 {
            first.append(vec![format!("{number}")]).await.unwrap();
        }
        second.append(["299", "new", "0"].map(String::from).into()).await.unwrap();

        // Only the summary can now tell a new process what the early pages held.
        table.delete([first.page_path(5)]).await.unwrap();
        let third = open().await;
        assert_eq!(third.state().await, (first.state().await.0, 301));
        assert!(third.has("4").await && !third.has("300").await);
        assert_eq!(
            (third.paths_from(17).await.unwrap(), third.paths_from(300).await.unwrap()),
            (vec!["17".into()], vec!["new".into()])
        );
    }
}
