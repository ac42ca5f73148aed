//! A cache of the key ranges and bloom filters of base files. A file never changes, so no entry is ever outdated.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lru::LruCache;
use tributary_hudi::file::KeySummary;

/// It holds the summaries by their files' URLs, and drops those that were used least recently to stay within its size.
pub(crate) struct KeySummaries {
    entries: Mutex<Entries>,
    max_bytes: usize,
}

struct Entries {
    by_path: LruCache<String, Arc<KeySummary>>,
    bytes: usize,
}

impl fmt::Debug for KeySummaries {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("KeySummaries").field("max_bytes", &self.max_bytes).finish_non_exhaustive()
    }
}

impl KeySummaries {
    pub(crate) fn new(max_bytes: usize) -> Self {
        Self { entries: Mutex::new(Entries { by_path: LruCache::unbounded(), bytes: 0 }), max_bytes }
    }

    pub(super) fn get(&self, path: &str) -> Option<Arc<KeySummary>> {
        self.lock().by_path.get(path).cloned()
    }

    /// Adds the summary of a file.
    pub(super) fn insert(&self, path: String, summary: Arc<KeySummary>) {
        let mut entries = self.lock();
        entries.bytes += entry_bytes(&path, &summary);
        // Two workers of one table may have read the file side by side.
        if let Some((path, earlier)) = entries.by_path.push(path, summary) {
            entries.bytes -= entry_bytes(&path, &earlier);
        }
        while entries.bytes > self.max_bytes
            && let Some((path, summary)) = entries.by_path.pop_lru()
        {
            entries.bytes -= entry_bytes(&path, &summary);
        }
    }

    /// Drops the summary of a file that is being replaced.
    pub(super) fn forget(&self, path: &str) {
        let mut entries = self.lock();
        if let Some(summary) = entries.by_path.pop(path) {
            entries.bytes -= entry_bytes(path, &summary);
        }
    }

    fn lock(&self) -> MutexGuard<'_, Entries> {
        self.entries.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn entry_bytes(path: &str, summary: &KeySummary) -> usize {
    path.len() + summary.size_in_bytes()
}
