//! The memory for batches in a process that runs many workers. Few of them are busy at a time, so they draw on one
//! budget, and do not each get a part of it.

use std::sync::Arc;

use tokio::sync::{Mutex, watch};

/// A budget for the messages and rows that workers hold. Its clones share it.
#[derive(Clone, Debug)]
pub struct BatchMemory(Arc<Pool>);

#[derive(Debug)]
struct Pool {
    total_bytes: usize,
    usage: watch::Sender<Usage>,
    /// Those who wait for room take turns in this, so that none is passed over.
    queue: Mutex<()>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Usage {
    bytes: usize,
    shares: usize,
}

/// What one chunk or batch holds of a [`BatchMemory`]. It goes back when this is dropped.
#[derive(Debug)]
pub struct BatchShare {
    pool: Arc<Pool>,
    bytes: usize,
}

impl BatchMemory {
    /// Makes a budget of this size.
    pub fn new(total_bytes: usize) -> Self {
        Self(Arc::new(Pool { total_bytes, usage: watch::Sender::default(), queue: Mutex::default() }))
    }

    /// Returns the most that one batch may take. A worker holds two, and so at most a quarter of the whole.
    pub fn batch_bytes(&self) -> usize {
        self.0.total_bytes / 8
    }

    /// Waits until there is room for so many bytes.
    pub async fn reserve(&self, bytes: usize) -> BatchShare {
        let _first_in_line = self.0.queue.lock().await;
        let has_room = |usage: &Usage| usage.bytes == 0 || usage.bytes + bytes <= self.0.total_bytes;
        // The sender lives as long as the pool.
        _ = self.0.usage.subscribe().wait_for(has_room).await;
        self.charge(bytes)
    }

    /// Takes so many bytes at once, for what is in memory already.
    pub fn charge(&self, bytes: usize) -> BatchShare {
        self.0.usage.send_modify(|usage| *usage = Usage { bytes: usage.bytes + bytes, shares: usage.shares + 1 });
        BatchShare { pool: Arc::clone(&self.0), bytes }
    }
}

impl BatchShare {
    /// Tells whether its batch must stop growing. The last quarter of the budget is kept for small batches, so that
    /// tables with a backlog never hold up the others.
    pub fn is_too_large(&self) -> bool {
        let (usage, quarter) = (*self.pool.usage.borrow(), self.pool.total_bytes / 4);
        usage.bytes > 3 * quarter && self.bytes > quarter / usage.shares
    }
}

impl Drop for BatchShare {
    fn drop(&mut self) {
        let bytes = self.bytes;
        self.pool.usage.send_modify(|usage| *usage = Usage { bytes: usage.bytes - bytes, shares: usage.shares - 1 });
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[test]
    fn large_batches_stop_growing_while_there_is_still_room_for_small_ones() {
        let memory = BatchMemory::new(100);
        let (large, small) = (memory.charge(70), memory.charge(5));
        assert!(!large.is_too_large());
        let third = memory.reserve(20).now_or_never().unwrap();
        assert_eq!([&large, &small].map(BatchShare::is_too_large), [true, false]);
        assert!(memory.reserve(10).now_or_never().is_none());
        drop(third);
        assert!(memory.reserve(10).now_or_never().is_some());
    }
}
