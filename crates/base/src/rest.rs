//! Lets the keeper and the workers of an idle table rest, where one process runs them all.
//!
//! They then hear of each other's commits at once, and look into storage only now and then for anybody else's. Safety
//! never depends on those looks, since every commit is checked against the ledger.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};

use crate::Host;

/// How often a resting table's folders are listed although its ledger has not changed.
const RESTING_RESCAN_INTERVAL: Duration = Duration::from_mins(30);

/// The signal by which those who work on one table wake each other. Its clones share it.
#[derive(Clone, Default)]
pub struct Rest(watch::Sender<()>);

impl Rest {
    /// Says that the table has changed.
    pub fn interrupt(&self) {
        self.0.send_replace(());
    }
}

/// One task's ear for the changes of its table.
pub struct Sleeper {
    /// It is `None` where the table may not rest.
    changes: Option<watch::Receiver<()>>,
    woken_at: Instant,
}

impl Sleeper {
    /// Starts to listen.
    pub fn of(host: &Host) -> Self {
        Self { changes: host.rest.as_ref().map(|rest| rest.0.subscribe()), woken_at: Instant::now() }
    }

    /// Waits until the table has changed since the last wait, but no longer than `longest`. It returns at once where
    /// the table may not rest.
    pub async fn rest(&mut self, longest: Duration) {
        if let Some(changes) = &mut self.changes {
            _ = timeout(longest, changes.changed()).await;
        }
    }

    /// Tells whether [`Self::rest`] would have returned by now, had it been called when this last said so.
    pub fn is_due(&mut self, longest: Duration) -> bool {
        let Some(changes) = &mut self.changes else { return true };
        let is_due = changes.borrow_and_update().has_changed() || self.woken_at.elapsed() >= longest;
        if is_due {
            self.woken_at = Instant::now();
        }
        is_due
    }
}

/// Says when a table's folders are to be listed again, to find what its ledger does not show.
pub struct Rescans {
    may_rest: bool,
    /// When they were last listed, and the ledger's sequence then.
    last: Option<(Instant, u64)>,
}

impl Rescans {
    /// The pause between two rescans of a table that does not rest.
    pub const INTERVAL: Duration = Duration::from_secs(60);

    /// Makes a schedule whose first rescan is due at once.
    pub fn of(host: &Host) -> Self {
        Self { may_rest: host.rest.is_some(), last: None }
    }

    /// Tells whether one is due for a table whose ledger has this sequence.
    pub fn is_due(&self, sequence: u64) -> bool {
        self.last.is_none_or(|(at, seen)| {
            at.elapsed() >= if self.may_rest && seen == sequence { RESTING_RESCAN_INTERVAL } else { Self::INTERVAL }
        })
    }

    /// Notes that one has ended.
    pub fn note(&mut self, sequence: u64) {
        self.last = Some((Instant::now(), sequence));
    }
}
