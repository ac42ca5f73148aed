//! What people and disks do to a table while its pods run: an earlier ledger is put back, or a file goes missing for a
//! while. The auditor is not told, so the table must end up as if nothing had happened.

use std::sync::Arc;

use bytes::Bytes;
use fastrand::Rng;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use tributary_base::{Host, Reason};
use tributary_hudi::timeline::{Action, Instant, InstantTime};
use tributary_ledger::{LEDGER_PATH, Ledger, Pending};
use tributary_storage::Storage;

use crate::process::Process;
use crate::store::storage;
use crate::{Setup, World, millis, seconds};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    EarlierLedger,
    MissingFile,
}

impl Mishap {
    /// Picks one for two seeds in five, and allows the stall that it causes.
    pub(crate) fn for_seed(setup: &mut Setup) -> Option<Self> {
        match Rng::with_seed(setup.seed.rotate_left(17) ^ 0x5eed).u32(..5) {
            0 => Some(Self::EarlierLedger),
            1 => {
                setup.expected_stalls.push(Reason::TableDamaged);
                Some(Self::MissingFile)
            }
            _ => None,
        }
    }

    /// It happens again and again, until the handle is dropped.
    pub(crate) fn start(self, world: &World) -> AbortOnDropHandle<()> {
        let (world, random) = (world.clone(), Rng::with_seed(world.setup().seed));
        AbortOnDropHandle::new(match self {
            Self::EarlierLedger => tokio::spawn(put_ledgers_back(world, random)),
            Self::MissingFile => tokio::spawn(hide_files(world, random)),
        })
    }
}

async fn put_ledgers_back(world: World, mut random: Rng) {
    let mut copies: Vec<(Ledger, Bytes)> = Vec::new();
    let mut archived_at = world.elapsed();
    loop {
        sleep(millis(random.u64(..4000) >> random.u32(..6))).await;
        let Some(bytes) = world.read(LEDGER_PATH) else { continue };
        let Ok(current) = serde_json::from_slice::<Ledger>(&bytes) else { continue };
        let archived_before = |ledger: &Ledger| ledger.maintenance.archived_before;
        if copies.last().is_some_and(|(last, _)| archived_before(last) != archived_before(&current)) {
            archived_at = world.elapsed();
        }
        // The model does not allow for an upgrade that is undone.
        copies.retain(|(copy, _)| copy.format_version == current.format_version);
        if copies.last().is_none_or(|(_, last)| *last != bytes) {
            copies.push((current.clone(), bytes));
        }
        // Recent copies are the hardest to tell from the current one.
        let age = random.usize(..copies.len()) >> random.u32(..3);
        let (copy, bytes) = copies[copies.len() - 1 - age].clone();
        // The auditor tells by the ledger which lists of deleted keys an archival may remove.
        let undoes_archival =
            archived_before(&copy) != archived_before(&current) && world.elapsed() < archived_at + seconds(30);
        if random.u32(..12) == 0 && !undoes_archival && !loses_a_fence(&world, &current, &copy) {
            world.note("mishap", format_args!("the ledger of step {} is put back", copy.sequence));
            _ = world.tamper(LEDGER_PATH, Some(bytes));
            copies.truncate(copies.len() - age);
        }
    }
}

/// Whether a process may be about to act on a step that only the current ledger knows of: to publish a decision or a
/// clustering's plan, or to sweep a write that the copy would let commit. Nothing can stop it then.
fn loses_a_fence(world: &World, current: &Ledger, copy: &Ledger) -> bool {
    let has_no_plan = |(time, pending): (&InstantTime, &Pending)| {
        let [plan, _] = Instant::pending_paths(*time, pending.action, current.definition.config.version);
        pending.action == Action::Clustering && world.read(&plan).is_none()
    };
    current.publications.iter().any(|file| world.read(&file.path).is_none())
        || current.pending.iter().any(has_no_plan)
        || copy.pending.keys().any(|time| current.aborted.contains_key(time))
}

async fn hide_files(world: World, mut random: Rng) {
    loop {
        sleep(millis(random.u64(..12_000))).await;
        let live: Vec<String> = world.audited(|auditor| auditor.live_files().map(str::to_owned).collect());
        let Some(hidden) = random.choice(live).and_then(|path| world.hide(&path)) else { continue };
        // A write that had read the file may supersede it, and the auditor must then see it cleaned.
        let (superseded, path) = (Arc::new(Notify::new()), hidden.path.clone());
        let watcher = Arc::downgrade(&superseded);
        world.trap(move |_, auditor| {
            watcher.upgrade().filter(|_| auditor.live_files().all(|live| live != path)).inspect(|it| it.notify_one());
            None
        });
        _ = timeout(millis(random.u64(..40_000)), superseded.notified()).await;
    }
}

/// Dropping it puts the file back.
#[must_use]
pub struct Hidden {
    world: World,
    path: String,
    bytes: Bytes,
}

impl Drop for Hidden {
    fn drop(&mut self) {
        self.world.note("mishap", format_args!("{} is put back", self.path));
        _ = self.world.tamper(&self.path, Some(self.bytes.clone()));
    }
}

impl World {
    /// Removes a file behind the auditor's back. `None` if there is no such file.
    pub fn hide(&self, path: &str) -> Option<Hidden> {
        let bytes = self.read(path)?;
        self.note("mishap", format_args!("{path} goes missing"));
        self.tamper(path, None).ok()?;
        Some(Hidden { world: self.clone(), path: path.to_owned(), bytes })
    }

    /// The store, as a command reaches it.
    pub fn storage(&self) -> Storage {
        storage(&Process::new(self, "command"))
    }

    /// For such a command, if it takes a step in the ledger.
    pub fn host(&self) -> Host {
        Process::new(self, "command").host()
    }
}
