//! A process stands still for longer than any grace period, or one of its tasks panics.

use anyhow::{Context, ensure};
use bytes::{Buf, Bytes};
use tokio::time::sleep;
use tributary_base::Reason;
use tributary_base::sabotage::Sabotage;
use tributary_ledger::{Policy, Service};
use tributary_simulation::{Call, Fault, Record, Setup, Shape, Verb, seconds};

use crate::rig::*;

#[test]
fn with_the_default_policy_no_freeze_is_long_enough_to_leave_a_file_that_looks_committed() {
    let after_freeze = |minutes: u64, sabotage| {
        let policy = Policy { keep_commits: 2, ..Policy::default() };
        Setup { policy, sabotage, is_traced: false, ..Setup::new(Shape::append()) }.run(async |world| {
            let _pods = start(world, ["a", "b"]).await?;
            let trap = strike_data_file(world, "a", Fault::FreezeBefore(seconds(minutes * 60)));
            world.produce("a", upserts(0..1, 1));
            trap.wait().await?;
            for key in 1..22 {
                ingest(world, "b", upserts(key..key + 1, 1)).await?;
                sleep(seconds(300)).await;
            }
            ensure!(has_run(world, Service::Archival) && rows(world) == rows_of(0..22, 1));
            Ok(())
        })
    };
    after_freeze(19, Vec::new()).assert_sound();
    after_freeze(100, Vec::new()).assert_sound();
    let violation = after_freeze(100, vec![Sabotage::NoRequestDeadline]).violation.expect("nothing was noticed");
    assert!(violation.contains("query"), "{violation}");
}

#[test]
fn a_file_that_lands_after_its_last_sweep_is_named_never_built_upon_and_deleted() {
    for beats in [true, false] {
        let outcome = eager(Shape::copy_on_write()).run(async |world| {
            let (keeper, [a, _b]) = start(world, ["a", "b"]).await?;
            strike_data_file(world, "a", Fault::CrashAfter);
            world.produce("a", upserts(0..1, 1));
            a.crashed().await;
            drop(a);
            let path = world.paths("p0/").pop().context("no file")?;
            let (late, heartbeat) = (world.read(&path), world.paths(".hoodie/.heartbeat/").remove(0));
            for ts in 0..6 {
                ingest(world, "b", [Record { part: 1, ..Record::upsert(1, ts) }]).await?;
                sleep(seconds(40)).await;
            }
            ensure!(has_run(world, Service::Archival) && ledger(world)?.aborted.is_empty());

            // A pod of the first release does just this, and then stops at the upgraded ledger.
            world.tamper(&path, late)?;
            ensure!(faults(world).await?.iter().any(|fault| fault.contains(&path)));
            let _keeper = if beats {
                world.tamper(&heartbeat, Some("tributary".into()))?;
                keeper
            } else {
                drop(keeper);
                let _a = world.writer("a");
                world.caught_up(AMPLE).await?;
                ensure!(!reads(world, "a")[0].files[0].starts_with(&path[..30]));
                world.keeper("keeper")
            };
            world.until(seconds(70), "its removal", || world.read(&path).is_none()).await.map(drop)
        });
        outcome.assert_sound();
    }
}

/// The same rows in other bytes, as another release would encode them.
fn padded(parquet: &[u8]) -> Bytes {
    let length = (&parquet[parquet.len() - 8..]).get_u32_le();
    let (data, footer) = parquet.split_at(parquet.len() - 8 - length as usize);
    [data, &[0; 64], footer].concat().into()
}

#[test]
fn a_thawed_keeper_does_not_overwrite_a_compactions_file() {
    let outcome = Setup { lock_excludes: false, ..eager(Shape::merge_on_read()) }.run(async |world| {
        let _pods = start(world, ["a"]).await?;
        let trap = strike_data_file(world, "keeper", Fault::FreezeBefore(LONG_FREEZE));
        ingest(world, "a", upserts(0..1, 1)).await?;
        trap.wait().await?;
        let _second = world.keeper("second");
        world.until(seconds(15), "the compaction", || has_run(world, Service::Compaction)).await?;
        sleep(seconds(1)).await;
        let path = world.audited(|auditor| auditor.live_files().next().map(str::to_owned)).context("no file")?;
        let theirs = padded(&world.read(&path).context("no file")?);
        world.tamper(&path, Some(theirs.clone()))?;
        sleep(LONG_FREEZE).await;
        ensure!(world.read(&path) == Some(theirs));

        // That is also what a keeper of the first release leaves when it thaws, and nobody takes it for damage.
        ensure!(faults(world).await?.is_empty());
        ingest(world, "a", upserts(0..1, 2)).await?;
        world.until(AMPLE, "the next compaction", || world.read(&path).is_none()).await.map(drop)
    });
    outcome.assert_sound();
}

#[test]
fn a_panic_in_a_service_is_reported_and_the_service_runs_again() {
    let outcome =
        Setup { expected_stalls: vec![Reason::Internal], ..eager(Shape::merge_on_read()) }.run(async |world| {
            let _pods = start(world, ["a"]).await?;
            world.trap(|call, _| if call.pod == "keeper" && call.stores_data() { panic!("on purpose") } else { None });
            ingest(world, "a", upserts(0..1, 1)).await?;
            stall(world, "keeper compaction", "panicked: on purpose").await?;
            world.clear_traps();
            world.until(AMPLE, "the compaction", || has_run(world, Service::Compaction)).await?;
            world.until(AMPLE, "the problem to pass", || world.problem("keeper compaction").is_none()).await.map(drop)
        });
    outcome.assert_sound();
}

#[test]
fn a_panic_in_a_heartbeat_is_reported_and_the_batch_is_written_again() {
    let outcome = Setup { expected_stalls: vec![Reason::Internal], ..Setup::new(Shape::append()) }.run(async |world| {
        let _pods = start(world, ["a"]).await?;
        let is_beat = |call: Call| call.verb == Verb::Put && call.path.contains(".heartbeat/");
        let mut beats = 0;
        world.trap(move |call, _| {
            beats += usize::from(is_beat(call));
            if is_beat(call) && beats == 2 { panic!("on purpose") } else { None }
        });
        strike_data_file(world, "a", Fault::Slow(seconds(5)));
        let retrying = strike(world, Fault::Slow(seconds(5)), 1, |call| call.path.ends_with("inflight"));
        world.produce("a", upserts(0..1, 1));
        stall(world, "a", "panicked").await?;
        retrying.wait().await?;
        heal(world).await
    });
    outcome.assert_sound();
}
