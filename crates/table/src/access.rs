//! How a process reaches a table: through its store, and through the commit lock that it shares with the others.
//!
//! The lock keeps writers from racing for the ledger. Safety never depends on it.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{Mutex, OwnedMutexGuard};
use tributary_base::{Host, Result};
use tributary_storage::Storage;

/// All that a process needs to open a table.
#[derive(Clone)]
pub struct Access {
    /// The table's folder.
    pub storage: Storage,
    /// The table's commit lock.
    pub lock: Arc<dyn Lock>,
    /// The process's clock and randomness.
    pub host: Host,
}

impl Access {
    /// Gives access with a lock that nobody else shares, as a command has that runs beside the table's pods.
    pub fn with_own_lock(storage: Storage, host: Host) -> Self {
        Self { storage, lock: Arc::new(ProcessLock::default()), host }
    }
}

/// A lock that all the processes of one table share.
#[async_trait]
pub trait Lock: Send + Sync {
    /// Waits for the lock. Dropping the future gives up the wait.
    async fn acquire(&self) -> Result<Box<dyn LockGuard>>;
}

/// A held lock. One that is dropped without `release` must still come free in the end.
#[async_trait]
pub trait LockGuard: Send {
    /// Gives the lock up at once.
    async fn release(self: Box<Self>);
}

/// A first-come, first-served lock among the writers of one process.
#[derive(Clone, Default)]
pub struct ProcessLock(Arc<Mutex<()>>);

#[async_trait]
impl Lock for ProcessLock {
    async fn acquire(&self) -> Result<Box<dyn LockGuard>> {
        Ok(Box::new(Arc::clone(&self.0).lock_owned().await))
    }
}

#[async_trait]
impl LockGuard for OwnedMutexGuard<()> {
    async fn release(self: Box<Self>) {}
}
