//! A table of the first release goes to this release's format in one step, and old pods then stop.

use anyhow::ensure;
use tributary_base::Reason;
use tributary_base::sabotage::Sabotage;
use tributary_ledger::Service;
use tributary_simulation::{Fault, Record, Setup, Shape, seconds};

use crate::rig::*;

fn in_format_1(setup: Setup) -> Setup {
    Setup { starts_in_format_1: true, ..setup }
}

#[test]
fn an_old_pod_that_thaws_at_any_call_of_its_commit_stops_by_name_and_leaves_nothing() {
    let calls = at_each_call(&in_format_1(Setup::new(Shape::merge_on_read())), async |world, place| {
        let _keeper = world.keeper("keeper");
        let _old = world.worker("old-a", world.shape().worker("a"));
        ingest(world, "a", upserts(0..2, 10)).await?;
        let frozen = strike(world, Fault::FreezeBefore(LONG_FREEZE), place, |call| call.pod == "old-a");
        world.produce("a", [Record::delete(0, 50)]);
        world.until(AMPLE, "the freeze or the commit", || frozen.has() || world.has_caught_up("a")).await?;
        if !frozen.has() {
            return Ok(false);
        }
        world.permit_upgrade();
        let has_stopped = || world.problem("old-a").is_some_and(|problem| problem.reason == Reason::FormatTooNew);
        world.until(AMPLE, "the old pod to stop", has_stopped).await?;
        world.tidy(AMPLE).await?;
        let _new = world.writer("a");
        heal(world).await?;
        ensure!(rows(world) == [(1, 10)]);
        Ok(true)
    });
    assert!(calls > 10, "a commit has only {calls} calls");
}

#[test]
fn a_write_that_began_in_format_1_does_not_commit_in_format_2() {
    let with = |sabotage| {
        in_format_1(Setup { sabotage, ..Setup::new(Shape::copy_on_write()) }).run(async |world| {
            let _pods = start(world, ["a"]).await?;
            ingest(world, "a", upserts(0..2, 10)).await?;
            let slow = strike_data_file(world, "a", Fault::Slow(seconds(10)));
            world.produce("a", [Record::delete(0, 50)]);
            slow.wait().await?;
            world.permit_upgrade();
            heal(world).await?;
            ingest(world, "a", upserts(0..1, 20)).await?;
            ensure!(rows(world) == [(1, 10)]);
            Ok(())
        })
    };
    with(Vec::new()).assert_sound();
    let violation = with(vec![Sabotage::UpgradeKeepsWrites]).violation.expect("nothing was noticed");
    assert!(violation.contains("began before the upgrade"), "{violation}");
}

#[test]
fn the_deletes_that_an_old_pod_left_in_logs_are_remembered() {
    let with = |sabotage| {
        let mut setup = in_format_1(Setup { sabotage, ..Setup::new(Shape::merge_on_read()) });
        setup.policy.compaction_interval = seconds(30);
        setup.run(async |world| {
            let _keeper = world.keeper("keeper");
            let _old = world.worker("old-a", world.shape().worker("a"));
            ingest(world, "a", upserts(0..2, 10)).await?;
            ingest(world, "a", [Record::delete(0, 50)]).await?;
            world.permit_upgrade();
            world.until(AMPLE, "a compaction", || has_run(world, Service::Compaction)).await?;
            let _new = world.writer("b");
            ingest(world, "b", upserts(0..1, 20)).await?;
            ensure!(rows(world) == [(1, 10)]);
            Ok(())
        })
    };
    with(Vec::new()).assert_sound();
    let violation = with(vec![Sabotage::NoListingOfOldLogs]).violation.expect("nothing was noticed");
    assert!(violation.contains("too many of [Row"), "{violation}");
}
