//! Checks the two things that the protocol takes on trust: the store's conditional writes, and the local clock.

use object_store::{PutMode, UpdateVersion};
use tokio::time::Instant;
use tributary_base::{Host, Reason, Result};
use tributary_storage::Storage;

/// Instant times come from our clock. One far ahead would make other engines' later commits sort before ours.
const MAX_SKEW_MILLIS: i64 = 60_000;

/// A moment at which the local clock agreed with the store's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Probed {
    store_millis: i64,
    at: Instant,
}

impl Probed {
    /// Returns false once the local clock has jumped or drifted away.
    pub(crate) fn still_holds(&self, host: &Host) -> bool {
        self.skew_millis(host).abs() <= MAX_SKEW_MILLIS
    }

    fn skew_millis(&self, host: &Host) -> i64 {
        host.clock.now_millis() - self.store_millis - self.at.elapsed().as_millis() as i64
    }
}

pub(crate) async fn probe(storage: &Storage, host: &Host) -> Result<Probed> {
    let path = format!(".hoodie/.aux/tributary/probe-{}", host.unique_id());
    let outcome = try_conditions(storage, &path).await;
    let cleaned = storage.delete([&path]).await;
    let probed = outcome?;
    cleaned?;
    if !probed.still_holds(host) {
        let seconds = probed.skew_millis(host) / 1000;
        let side = if seconds > 0 { "ahead of" } else { "behind" };
        return Err(Reason::ClockSkew.because(format_args!("this clock is {} s {side} the store's", seconds.abs())));
    }
    Ok(probed)
}

async fn try_conditions(storage: &Storage, path: &str) -> Result<Probed> {
    // Conditional too, so that a copy of this request which lands late changes nothing.
    storage.put_if(path, "first", PutMode::Create).await?;
    let at = Instant::now();
    let first = storage.head(path).await?;
    let stale = UpdateVersion { e_tag: first.e_tag, version: first.version };
    // Its outcome is not judged: a retried request may collide with itself.
    storage.put_if(path, "second", PutMode::Update(stale.clone())).await?;
    storage.put_if(path, "stale", PutMode::Update(stale)).await?;
    storage.put_if(path, "again", PutMode::Create).await?;
    if storage.get(path).await? != "second" {
        return Err(
            Reason::StorageUnsupported.because("the store does not honour If-Match and If-None-Match on writes")
        );
    }
    Ok(Probed { store_millis: first.last_modified.timestamp_millis(), at })
}
