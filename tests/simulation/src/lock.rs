//! The commit lock: a lease that runs out under a frozen or dead holder, or one that excludes nobody.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::oneshot;
use tokio::time::timeout;
use tributary_base::{Reason, Result};
use tributary_table::{Lock, LockGuard};

use crate::process::Process;
use crate::seconds;

pub const LEASE: Duration = seconds(15);

pub(crate) struct Lease(pub(crate) Process);

struct Held {
    process: Process,
    released: oneshot::Sender<()>,
}

#[async_trait]
impl Lock for Lease {
    async fn acquire(&self) -> Result<Box<dyn LockGuard>> {
        let (process, world) = (self.0.clone(), self.0.world());
        process.running().await;
        if world.strikes() {
            return Err(Reason::WaitingForLock.because("no answer"));
        }
        let (released, mut release) = oneshot::channel();
        if world.setup().lock_excludes {
            let guard = Arc::clone(world.lock()).lock_owned().await;
            world.note(process.pod(), format_args!("takes the lock"));
            let holder = process.clone();
            tokio::spawn(async move {
                // A guard that is dropped unreleased leaves the lease to run out.
                let mut released = std::pin::pin!(async {
                    if (&mut release).await.is_err() {
                        tokio::time::sleep(LEASE).await;
                    }
                });
                while timeout(LEASE, &mut released).await.is_err() && holder.is_running() {}
                drop(guard);
            });
        }
        process.running().await;
        Ok(Box::new(Held { process, released }))
    }
}

#[async_trait]
impl LockGuard for Held {
    async fn release(self: Box<Self>) {
        self.process.running().await;
        _ = self.released.send(());
    }
}
