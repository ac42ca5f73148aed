//! The memory in which a process rewrites files. Its keepers and workers take turns at it, so that it is set aside
//! once, however many of them the process runs.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const MIB: usize = 1 << 20;

/// A budget of memory for rewriting files. Its clones share it.
#[derive(Clone)]
pub struct FileMemory {
    free_mib: Arc<Semaphore>,
    total_mib: u32,
    /// A budget of their own for small files, so that they need not queue behind another table's large ones.
    for_small_files: Option<Arc<Self>>,
}

/// A share of a [`FileMemory`], which goes back when this is dropped.
#[must_use]
pub struct Reservation {
    _permit: Option<OwnedSemaphorePermit>,
}

impl FileMemory {
    /// What reading, encoding and uploading one large file may hold at once.
    pub const ONE_FILE_BYTES: usize = 176 * MIB;

    /// Makes a budget of this size, rounded up to whole MiB.
    pub fn new(bytes: usize) -> Self {
        let total_mib = u32::try_from(bytes.div_ceil(MIB)).unwrap_or(u32::MAX);
        Self { free_mib: Arc::new(Semaphore::new(total_mib as usize)), total_mib, for_small_files: None }
    }

    /// Adds so many bytes, which only work that needs at most half of them may use.
    pub fn with_room_for_small_files(self, bytes: usize) -> Self {
        Self { for_small_files: Some(Arc::new(Self::new(bytes))), ..self }
    }

    /// Waits its turn. Work that needs more than there is runs alone. The holder must not wait for a claim or for
    /// another reservation.
    pub async fn reserve(&self, bytes: usize) -> Reservation {
        let small = self.for_small_files.as_deref().filter(|small| bytes <= small.total_mib as usize * MIB / 2);
        let budget = small.unwrap_or(self);
        let mib = bytes.div_ceil(MIB).min(budget.total_mib as usize) as u32;
        Reservation { _permit: Arc::clone(&budget.free_mib).acquire_many_owned(mib).await.ok() }
    }
}

impl Default for FileMemory {
    fn default() -> Self {
        Self::new(Self::ONE_FILE_BYTES)
    }
}
