//! One script for each way in which the commit protocol could lose or double rows.

use anyhow::ensure;
use tokio::time::sleep;
use tributary_ledger::LEDGER_PATH;
use tributary_simulation::{Auditor, Fault, Shape, millis, seconds};

use crate::rig::*;

#[test]
fn two_writers_that_bring_one_new_key_at_once_leave_one_row() {
    for shape in Shape::all().into_iter().filter(|shape| !shape.is_append()) {
        for (first, second) in [(10, 20), (20, 10)] {
            run(shape.clone(), async |world| {
                let _pods = start(world, ["a", "b"]).await?;
                // The first has found the key absent, and is still writing it when the second begins.
                let trap = strike_data_file(world, "a", Fault::Slow(seconds(5)));
                world.produce("a", upserts(1..2, first));
                trap.wait().await?;
                world.produce("b", upserts(1..2, second));
                heal(world).await?;
                ensure!(rows(world) == [(1, 20)] && world.audited(Auditor::files_wasted) == 0);
                Ok(())
            });
        }
    }
}

#[test]
fn a_pod_frozen_with_the_lock_never_commits_after_its_successor() {
    let freeze = Fault::FreezeBefore(LONG_FREEZE);
    for is_at_commit_point in [false, true] {
        run(Shape::append(), async |world| {
            let _pods = start(world, ["a"]).await?;
            let trap = match is_at_commit_point {
                true => strike_commit_point(world, "a", freeze),
                false => strike(world, freeze, 0, |call| call.pod == "a" && call.path.ends_with("hoodie.properties")),
            };
            world.produce("a", upserts(0..100, 1));
            trap.wait().await?;
            world.produce("a", upserts(100..150, 1));
            let _successor = world.worker("successor", world.shape().worker("a"));
            world.caught_up(seconds(20)).await?;
            heal(world).await?;
            ensure!(rows(world) == rows_of(0..150, 1) && reads(world, "a").len() == 1);
            Ok(())
        });
    }
}

#[test]
fn a_file_that_lands_after_its_rollback_is_still_swept() {
    run(Shape::append(), async |world| {
        let (_keeper, [a]) = start(world, ["a"]).await?;
        let trap = strike_data_file(world, "a", Fault::LandLate(seconds(35)));
        world.produce("a", upserts(0..1, 1));
        trap.wait().await?;
        world.caught_up(AMPLE).await?;
        drop(a);
        sleep(seconds(20)).await;
        ensure!(world.audited(Auditor::leftover).is_none(), "the rollback is over");
        world.until(AMPLE, "the file to land", || world.audited(Auditor::files_wasted) == 1).await?;
        world.tidy(seconds(40)).await.map(drop)
    });
}

#[test]
fn the_first_writes_files_do_not_look_committed_when_a_later_one_completes() {
    run(Shape::append(), async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        let trap = strike_data_file(world, "a", Fault::FreezeAfter(seconds(10)));
        world.produce("a", upserts(0..1, 1));
        trap.wait().await?;
        ingest(world, "b", upserts(1..2, 1)).await?;
        ensure!(rows(world) == [(1, 1)] && world.audited(Auditor::files_wasted) == 1);
        heal(world).await
    });
}

#[test]
fn a_lost_ledger_is_rebuilt_from_the_last_commit_though_another_began_later() {
    run(Shape::append(), async |world| {
        let pods = start(world, ["a", "b"]).await?;
        let trap = strike_data_file(world, "a", Fault::Slow(seconds(5)));
        world.produce("a", upserts(0..1, 1));
        trap.wait().await?;
        world.produce("b", upserts(1..2, 1));
        heal(world).await?;
        let (last, newest) = (&reads(world, "a")[0], &reads(world, "b")[0]);
        ensure!(last.time < newest.time && last.completed > newest.completed);
        sleep(millis(500)).await;
        drop(pods);

        world.tamper(LEDGER_PATH, None)?;
        let _pods = start(world, ["a", "b"]).await?;
        ingest(world, "a", upserts(2..3, 1)).await?;
        ensure!(rows(world) == rows_of(0..3, 1));
        Ok(())
    });
}
