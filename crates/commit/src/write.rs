//! A write between its Begin and its Commit: it keeps its heartbeat, and stores files only while it is pending.

use std::time::Duration;

use object_store::PutMode;
use tokio::sync::Mutex;
use tokio::time::{Instant as Moment, sleep};
use tokio_util::sync::{CancellationToken, DropGuard};
use tokio_util::task::AbortOnDropHandle;
use tributary_hudi::Storage;
use tributary_hudi::config::TableVersion;
use tributary_hudi::file::{FileName, Upload};
use tributary_hudi::markers::{self, Marker};
use tributary_hudi::timeline::{Action, Instant, InstantTime};

use crate::{Host, Reason, Result, ledger_file};

pub const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(3);
/// Hudi reads only a heartbeat's modification time, so its content can tell our writes from other engines'.
const HEARTBEAT: &str = "tributary";
/// A file is stored only if the write was seen pending this recently.
const CONFIRMATION_LASTS: Duration = Duration::from_secs(3);

/// A moment at which a write was seen pending, on both clocks: the monotonic one stops while a machine is suspended.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    moment: Moment,
    millis: i64,
}

impl Sighting {
    pub(crate) fn now(host: &Host) -> Self {
        Self { moment: Moment::now(), millis: host.clock.now_millis() }
    }

    fn age(&self, host: &Host) -> Duration {
        self.moment.elapsed().max(Duration::from_millis(host.clock.now_millis().abs_diff(self.millis)))
    }
}

/// Dropping it stops the heartbeat, and leaves the instant pending.
pub struct Write {
    storage: Storage,
    host: Host,
    time: InstantTime,
    action: Action,
    confirmed: Mutex<Sighting>,
    heartbeat: AbortOnDropHandle<()>,
    stop_heartbeat: DropGuard,
    /// The paths that each call has marked.
    marked: Mutex<Vec<Vec<String>>>,
    /// The claimed base files, as they were when the claims were granted.
    pub(crate) basis: Vec<(String, FileName)>,
}

impl Write {
    /// The heartbeat comes first: Hudi rolls back a pending instant that has none.
    pub(crate) async fn start(
        storage: Storage,
        host: Host,
        time: InstantTime,
        action: Action,
        confirmed: Sighting,
    ) -> Result<Self> {
        storage.put(&markers::heartbeat_path(time), HEARTBEAT).await?;
        let stop = CancellationToken::new();
        let heartbeat = AbortOnDropHandle::new(tokio::spawn(beat(storage.clone(), time, stop.clone())));
        let (confirmed, stop_heartbeat) = (Mutex::new(confirmed), stop.drop_guard());
        let (marked, basis) = Default::default();
        Ok(Self { storage, host, time, action, confirmed, heartbeat, stop_heartbeat, marked, basis })
    }

    /// Puts the instant on the timeline. An ordinary write has no plan.
    pub(crate) async fn announce(&self, version: TableVersion, plan: Vec<u8>) -> Result<()> {
        let [requested, inflight] = Instant::pending_paths(self.time, self.action, version);
        // A ledger that is an earlier copy may hand out a time again, and our files would then pass for another's.
        if self.after_confirming(self.storage.put_if(&requested, plan, PutMode::Create)).await?.is_none() {
            return Err(Reason::Superseded.because(format_args!("{} is on the timeline already", self.time)));
        }
        self.after_confirming(self.storage.put(&inflight, Vec::new())).await
    }

    pub fn time(&self) -> InstantTime {
        self.time
    }

    pub(crate) fn action(&self) -> Action {
        self.action
    }

    pub fn storage(&self) -> &Storage {
        &self.storage
    }

    /// Names data files, before they are stored.
    pub async fn mark(&self, files: &[Marker]) -> Result<()> {
        self.confirm().await?;
        let mut marked = self.marked.lock().await;
        marked.push(files.iter().map(|file| file.path.clone()).collect());
        Ok(markers::write(&self.storage, self.time, marked.len() - 1, files).await?)
    }

    /// Makes a marked file appear in the store, and returns its size.
    pub async fn store(&self, mut upload: Upload) -> Result<u64> {
        upload.flush().await?;
        let size = upload.size();
        self.while_pending(upload.complete()).await.map(|()| size)
    }

    /// Makes a marked file appear, as a copy of an intermediate one.
    pub async fn store_copy(&self, from: &str, to: &str) -> Result<()> {
        self.while_pending(self.storage.copy(from, to)).await
    }

    async fn while_pending(&self, request: impl Future<Output = tributary_hudi::Result<()>>) -> Result<()> {
        self.after_confirming(request).await?;
        // After a freeze the file may have landed behind the keeper's last sweep. A write that has not yet tried to
        // commit is the one party that knows for certain that its files are strays.
        let still_pending = self.confirm().await;
        if still_pending
            .as_ref()
            .is_err_and(|problem| matches!(problem.reason, Reason::Superseded | Reason::FormatTooNew))
        {
            self.storage.delete(self.marked.lock().await.concat()).await?;
        }
        still_pending
    }

    async fn after_confirming<T>(&self, request: impl Future<Output = tributary_hudi::Result<T>>) -> Result<T> {
        let terms = self.host.prompt_terms();
        self.confirm().await?;
        Ok(terms.apply(request).await?)
    }

    async fn confirm(&self) -> Result<()> {
        if self.heartbeat.is_finished() {
            return Err(Reason::Internal.because(format_args!("the heartbeat of {} panicked", self.time)));
        }
        let mut confirmed = self.confirmed.lock().await;
        if confirmed.age(&self.host) > CONFIRMATION_LASTS {
            let asked = Sighting::now(&self.host);
            let stored = ledger_file::read(&self.storage).await?;
            let (ledger, _) = stored.ok_or_else(|| Reason::TableNotReady.because("the ledger is gone"))?;
            ledger.require_pending(self.time)?;
            *confirmed = asked;
        }
        Ok(())
    }

    /// Tidies up after the commit is published.
    pub(crate) async fn finish(self) -> Result<()> {
        // A beat that is on its way must land before the file is deleted.
        drop(self.stop_heartbeat);
        _ = self.heartbeat.await;
        Ok(markers::clear(&self.storage, self.time).await?)
    }
}

async fn beat(storage: Storage, time: InstantTime, stop: CancellationToken) {
    while stop.run_until_cancelled(sleep(HEARTBEAT_INTERVAL)).await.is_some() {
        if let Err(error) = storage.put(&markers::heartbeat_path(time), HEARTBEAT).await {
            tracing::warn!(%time, problem = %crate::Problem::from(error), "missed a heartbeat");
        }
    }
}

pub async fn has_our_heartbeat(storage: &Storage, time: InstantTime) -> Result<bool> {
    Ok(storage.get_if_present(&markers::heartbeat_path(time)).await?.is_some_and(|content| content == HEARTBEAT))
}
