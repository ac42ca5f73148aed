//! Each storage call of a commit, and of its recovery, meets each fault in turn.

use anyhow::ensure;
use tokio::time::sleep;
use tributary_hudi::config::TableVersion;
use tributary_simulation::{Fault, Setup, Shape, seconds};

use crate::rig::*;

fn every_fault_at_every_call_of_a_commit(shape: Shape) {
    for fault in Fault::EVERY {
        let calls = at_each_call(&Setup::new(shape.clone()), async |world, place| {
            let _pods = start(world, ["a"]).await?;
            ingest(world, "a", upserts(0..1, 1)).await?;
            sleep(seconds(1)).await;
            let trap = strike(world, fault, place, |call| call.pod == "a");
            ingest(world, "a", upserts(0..1, 2)).await?;
            sleep(seconds(1)).await;
            world.clear_traps();
            heal(world).await?;
            let expected = if shape.is_append() { vec![(0, 1), (0, 2)] } else { vec![(0, 2)] };
            ensure!(rows(world) == expected && reads(world, "a").len() == 2);
            Ok(trap.has())
        });
        assert!(calls >= 15, "a commit took only {calls} calls");
    }
}

#[test]
fn an_append_survives_every_fault_at_every_call() {
    every_fault_at_every_call_of_a_commit(Shape { version: TableVersion::V6, ..Shape::append() });
}

#[test]
fn a_rewrite_survives_every_fault_at_every_call() {
    every_fault_at_every_call_of_a_commit(Shape::copy_on_write());
}

#[test]
fn a_log_write_survives_every_fault_at_every_call() {
    every_fault_at_every_call_of_a_commit(Shape::merge_on_read());
}

fn every_fault_at_every_call_of_recovery(crash: Fault) {
    for fault in [Fault::Refuse, Fault::LoseReply, Fault::CrashAfter, Fault::FreezeBefore(LONG_FREEZE)] {
        let calls = at_each_call(&Setup::new(Shape::copy_on_write()), async |world, place| {
            let (_keeper, [a]) = start(world, ["a"]).await?;
            strike_commit_point(world, "a", crash);
            world.produce("a", upserts(0..2, 1));
            a.crashed().await;
            let trap = strike(world, fault, place, |_| true);
            heal(world).await?;
            sleep(seconds(3)).await;
            world.clear_traps();
            heal(world).await?;
            ensure!(rows(world) == rows_of(0..2, 1) && reads(world, "a").len() == 1);
            Ok(trap.has())
        });
        assert!(calls >= 15, "recovery took only {calls} calls");
    }
}

#[test]
fn rolling_back_survives_every_fault_at_every_call() {
    every_fault_at_every_call_of_recovery(Fault::CrashBefore);
}

#[test]
fn rolling_forward_survives_every_fault_at_every_call() {
    every_fault_at_every_call_of_recovery(Fault::CrashAfter);
}

#[test]
fn nothing_of_a_batch_shows_before_its_commit_point_and_all_of_it_after_recovery() {
    for shape in [Shape::append(), Shape::copy_on_write(), Shape::merge_on_read()] {
        let outcomes = std::cell::RefCell::new(Vec::new());
        at_each_call(&Setup::new(shape.clone()), async |world, place| {
            let (_keeper, [a]) = start(world, ["a"]).await?;
            strike(world, Fault::CrashBefore, place, |call| call.pod == "a");
            world.produce("a", upserts(0..4, 1));
            if tokio::time::timeout(seconds(2), a.crashed()).await.is_err() {
                return Ok(false);
            }
            // The writer never comes back, so only the keeper can have finished its commit.
            drop(a);
            let is_decided = ledger(world)?.checkpoints["a"].batch == 1;
            ensure!(is_decided || rows(world).is_empty());
            sleep(seconds(3)).await;
            world.tidy(AMPLE).await?;
            ensure!(rows(world) == rows_of(0..if is_decided { 4 } else { 0 }, 1));
            outcomes.borrow_mut().push(is_decided);
            Ok(true)
        });
        let mut outcomes = outcomes.into_inner();
        outcomes.dedup();
        assert_eq!(outcomes, [false, true], "there is one commit point");
    }
}

#[test]
fn a_commit_that_storage_failed_to_publish_appears_once_with_its_true_offsets() {
    run(Shape::append(), async |world| {
        let (_keeper, [a]) = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..3, 1)).await?;
        world.trap(|call, _| call.publishes().then_some(Fault::Refuse));
        world.produce("a", upserts(3..5, 1));
        sleep(seconds(10)).await;
        ensure!(ledger(world)?.checkpoints["a"].batch == 2 && rows(world) == rows_of(0..3, 1));
        a.crash();
        sleep(seconds(10)).await;

        world.clear_traps();
        ingest(world, "a", upserts(5..6, 1)).await?;
        heal(world).await?;
        let batches = reads(world, "a").into_iter().filter_map(|commit| commit.batch);
        let batches: Vec<_> = batches.map(|batch| (batch.number, batch.moves[0].1, batch.moves[0].2)).collect();
        ensure!(batches == [(1, Some(0), 3), (2, Some(3), 5), (3, Some(5), 6)], "{batches:?}");
        ensure!(rows(world) == rows_of(0..6, 1));
        Ok(())
    });
}
