//! One script for each way in which a table service could lose rows, or pull files from under a reader.

use anyhow::ensure;
use tokio::time::sleep;
use tributary_ledger::Service;
use tributary_simulation::{Call, Commit, Fault, Setup, Shape, Verb, millis, seconds};

use crate::rig::*;

#[test]
fn a_log_that_commits_around_a_compactions_plan_is_never_lost() {
    let mut straddlers = 0;
    for delay in (0..3000).step_by(60).map(millis) {
        let outcome = Setup { lock_excludes: false, ..eager(Shape::merge_on_read()) }.run(async |world| {
            let _pods = start(world, ["a"]).await?;
            ingest(world, "a", upserts(0..1, 1)).await?;
            // The planning step is slow between its listing and its write of the ledger.
            let planning =
                strike(world, Fault::Slow(millis(500)), 0, |call| call.pod == "keeper" && call.replaces_ledger());
            strike_data_file(world, "a", Fault::Slow(delay));
            ingest(world, "a", upserts(0..1, 2)).await?;
            planning.wait().await?;
            sleep(seconds(20)).await;
            let log = &reads(world, "a")[1];
            let is_straddled = |commit: &Commit| (log.time + 1..log.completed).contains(&commit.time);
            straddlers += usize::from(world.audited(|auditor| auditor.commits().iter().any(is_straddled)));
            ensure!(rows(world) == [(0, 2)] && world.audited(|auditor| auditor.live_files().count()) == 1);
            Ok(())
        });
        outcome.assert_sound();
    }
    assert!((1..50).contains(&straddlers), "{straddlers} of 50 logs straddled the compaction");
}

#[test]
fn a_log_that_straddles_a_compaction_stays_on_the_timeline_until_the_next() {
    let mut setup = eager(Shape::merge_on_read());
    setup.policy.compaction_interval = seconds(600);
    let outcome = setup.run(async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        sleep(seconds(590)).await;
        strike_data_file(world, "a", Fault::Slow(seconds(20)));
        ingest(world, "a", upserts(0..1, 2)).await?;
        ensure!(has_run(world, Service::Compaction));
        for ts in 0..5 {
            ingest(world, "b", upserts(1..2, ts)).await?;
        }
        let is_active = || !world.paths(&format!(".hoodie/timeline/{}", reads(world, "a")[1].time)).is_empty();
        ensure!(world.until(seconds(900), "its archival", || !is_active()).await? > seconds(550));
        Ok(())
    });
    outcome.assert_sound();
}

#[test]
fn a_pod_that_thaws_before_it_publishes_neither_moves_the_timelines_start_nor_undoes_its_commit() {
    let outcome = eager(Shape::copy_on_write()).run(async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        let freeze = Fault::FreezeBefore(seconds(55));
        let trap = strike(world, freeze, 0, |call| call.pod == "a" && call.publishes());
        world.produce("a", upserts(0..1, 1));
        trap.wait().await?;
        for ts in 0..40 {
            ingest(world, "b", upserts(1..2, ts)).await?;
            sleep(seconds(3)).await;
        }
        ensure!(has_run(world, Service::Archival) && rows(world) == [(0, 1), (1, 39)] && reads(world, "a").len() == 1);
        Ok(())
    });
    outcome.assert_sound();
}

#[test]
fn a_pod_that_thaws_after_its_commit_was_archived_does_not_take_it_for_aborted() {
    let outcome = Setup { lock_excludes: false, ..eager(Shape::append()) }.run(async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        // Its write of the ledger lands, and it learns nothing more until long after.
        let trap = strike_commit_point(world, "a", Fault::LoseReply);
        world.produce("a", upserts(0..1, 1));
        trap.wait().await?;
        strike(world, Fault::FreezeBefore(seconds(200)), 0, |call| call.pod == "a" && call.verb == Verb::Get);
        world
            .until(AMPLE, "the write to land", || ledger(world).is_ok_and(|it| it.checkpoints["a"].batch == 1))
            .await?;
        for key in 1..6 {
            ingest(world, "b", upserts(key..key + 1, 1)).await?;
        }
        sleep(seconds(180)).await;
        ensure!(world.paths(&format!(".hoodie/timeline/{}", reads(world, "a")[0].time)).is_empty());
        ingest(world, "a", upserts(6..7, 1)).await?;
        heal(world).await?;
        ensure!(rows(world) == rows_of(0..7, 1));
        Ok(())
    });
    outcome.assert_sound();
}

#[test]
fn retention_counts_from_when_readers_saw_a_commit_and_not_from_when_it_was_decided() {
    let mut setup = eager(Shape::copy_on_write());
    setup.policy.retention = seconds(30);
    let outcome = setup.run(async |world| {
        let (keeper, [a]) = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        drop(keeper);
        strike_commit_point(world, "a", Fault::CrashAfter);
        world.produce("a", upserts(0..1, 2));
        a.crashed().await;
        drop(a);
        sleep(seconds(3600)).await;

        let _keeper = world.keeper("keeper");
        let waited = world.until(AMPLE, "cleaning", || has_run(world, Service::Cleaning)).await?;
        ensure!(waited > seconds(30) && rows(world) == [(0, 2)]);
        Ok(())
    });
    outcome.assert_sound();
}

#[test]
fn a_thawed_keepers_plan_never_meets_another_keepers_on_the_timeline() {
    let outcome = Setup { lock_excludes: false, ..eager(Shape::append()) }.run(async |world| {
        let _pods = start(world, ["a"]).await?;
        let is_plan = |call: Call| call.verb == Verb::Put && call.path.ends_with("clustering.requested");
        let trap = strike(world, Fault::FreezeBefore(seconds(40)), 0, is_plan);
        ingest(world, "a", upserts(0..1, 1)).await?;
        ingest(world, "a", upserts(1..2, 1)).await?;
        trap.wait().await?;
        strike_data_file(world, "second", Fault::Slow(seconds(30)));
        let _second = world.keeper("second");
        world.until(AMPLE, "clustering", || has_run(world, Service::Clustering)).await?;
        heal(world).await
    });
    outcome.assert_sound();
}
