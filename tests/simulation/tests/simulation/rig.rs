//! What the scripts share.

use std::ops::Range;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio_util::sync::CancellationToken;
use tributary_ledger::{LEDGER_PATH, Ledger, Service};
use tributary_simulation::{Call, Commit, Fault, Pod, Record, Setup, Shape, World, seconds};

/// Far more simulated time than any recovery takes.
pub const AMPLE: Duration = seconds(300);
/// Longer than the lease and the heartbeat's timeout, and shorter than the grace period.
pub const LONG_FREEZE: Duration = seconds(25);

#[track_caller]
pub fn run(shape: Shape, script: impl AsyncFnOnce(&World) -> Result<()>) {
    Setup::new(shape).run(script).assert_sound();
}

/// Every service runs as soon as it has anything to do.
pub fn eager(shape: Shape) -> Setup {
    let mut setup = Setup::new(shape);
    let policy = &mut setup.policy;
    (policy.compaction_interval, policy.clustering_interval) = (seconds(2), seconds(2));
    (policy.retention, policy.keep_commits) = (seconds(3), 1);
    setup
}

/// Runs `script` with 0, 1, 2 and so on, until it says that there was no such call. Returns how many there were.
pub fn at_each_call(setup: &Setup, script: impl AsyncFn(&World, usize) -> Result<bool>) -> usize {
    let reaches = |place| {
        let mut is_reached = false;
        setup.clone().run(async |world| script(world, place).await.map(|reached| is_reached = reached)).assert_sound();
        is_reached
    };
    (0..).take_while(|&place| reaches(place)).count()
}

/// A keeper and these writers, once each writer has its first checkpoint.
pub async fn start<const N: usize>(world: &World, writers: [&str; N]) -> Result<(Pod, [Pod; N])> {
    let keeper = world.keeper("keeper");
    let pods = writers.map(|writer| world.writer(writer));
    world.caught_up(AMPLE).await?;
    tokio::time::sleep(seconds(1)).await;
    Ok((keeper, pods))
}

pub fn upserts(keys: Range<u32>, ts: i64) -> impl Iterator<Item = Record> {
    keys.map(move |key| Record::upsert(key, ts))
}

pub async fn ingest(world: &World, writer: &str, records: impl IntoIterator<Item = Record>) -> Result<Duration> {
    world.produce(writer, records);
    world.until(AMPLE, "the writer to catch up", || world.has_caught_up(writer)).await
}

pub async fn heal(world: &World) -> Result<()> {
    world.caught_up(AMPLE).await?;
    world.tidy(AMPLE).await.map(drop)
}

/// Tells when a trap has sprung.
pub struct Sprung(CancellationToken);

impl Sprung {
    pub async fn wait(&self) -> Result<()> {
        tokio::time::timeout(AMPLE, self.0.cancelled()).await.context("the trap never sprang")
    }

    pub fn has(&self) -> bool {
        self.0.is_cancelled()
    }
}

/// Strikes one call: of those that `picks`, the one at `place`, from 0.
pub fn strike(
    world: &World,
    fault: Fault,
    place: usize,
    mut picks: impl FnMut(Call) -> bool + Send + 'static,
) -> Sprung {
    let (sprung, mut seen) = (CancellationToken::new(), 0);
    let signal = sprung.clone();
    world.trap(move |call, _| {
        let is_picked = picks(call);
        seen += usize::from(is_picked);
        (is_picked && seen == place + 1).then(|| signal.cancel()).map(|()| fault)
    });
    Sprung(sprung)
}

pub fn strike_data_file(world: &World, pod: &'static str, fault: Fault) -> Sprung {
    strike(world, fault, 0, move |call| call.pod == pod && call.stores_data())
}

/// Strikes the write of the ledger that follows the pod's next data file.
pub fn strike_commit_point(world: &World, pod: &'static str, fault: Fault) -> Sprung {
    let mut is_prepared = false;
    strike(world, fault, 0, move |call| {
        is_prepared |= call.pod == pod && call.stores_data();
        is_prepared && call.pod == pod && call.replaces_ledger()
    })
}

pub fn ledger(world: &World) -> Result<Ledger> {
    Ok(serde_json::from_slice(&world.read(LEDGER_PATH).context("there is no ledger")?)?)
}

pub fn has_run(world: &World, service: Service) -> bool {
    ledger(world).is_ok_and(|ledger| ledger.maintenance.last_completed.contains_key(&service))
}

/// Each visible row's key and ordering value.
pub fn rows(world: &World) -> Vec<(u32, i64)> {
    world.audited(|auditor| auditor.rows().iter().map(|row| (row.key, row.ts.unwrap_or_default())).collect())
}

pub fn rows_of(keys: Range<u32>, ts: i64) -> Vec<(u32, i64)> {
    keys.map(|key| (key, ts)).collect()
}

/// The writer's commits of records, in the order they were published.
pub fn reads(world: &World, writer: &str) -> Vec<Commit> {
    let is_read = |commit: &&Commit| commit.batch.as_ref().is_some_and(|it| it.writer == writer && it.kind == "read");
    world.audited(|auditor| auditor.commits().iter().filter(is_read).cloned().collect())
}

/// Waits until the pod reports a problem that needs a person, and whose message has these words.
pub async fn stall(world: &World, pod: &str, words: &str) -> Result<()> {
    let is_named = || world.problem(pod).is_some_and(|it| it.reason.stalls() && it.message.contains(words));
    world.until(AMPLE, &format!("{pod} to name {words}"), is_named).await.map(drop)
}

/// What `verify` finds.
pub async fn faults(world: &World) -> Result<Vec<String>> {
    let audit = tributary_maintenance::verify(&world.storage(), &|_, _| {}).await?;
    Ok(audit.faults.into_iter().map(|fault| fault.message).collect())
}
