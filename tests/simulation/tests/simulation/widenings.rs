//! A column of longs becomes one of doubles. Readers never see a file and a schema that disagree on it.

use anyhow::{Result, ensure};
use tokio::time::sleep;
use tributary_simulation::{Auditor, Fault, Pod, Setup, Shape, Verb, World, seconds};

use crate::rig::*;

fn keeper_that_widens(world: &World) -> Pod {
    world.keeper_of("new", Shape { is_widened: true, ..world.shape().clone() }.spec())
}

async fn widened(world: &World) -> Result<()> {
    world.until(AMPLE, "the widening", || world.audited(Auditor::shows_wide_column)).await.map(drop)
}

#[test]
fn every_kind_of_table_is_widened_while_its_writers_go_on() {
    for shape in Shape::all() {
        run(shape, async |world| {
            let (keeper, _writers) = start(world, ["a", "b"]).await?;
            ingest(world, "a", upserts(0..4, 1)).await?;
            drop(keeper);
            let _keeper = keeper_that_widens(world);
            for key in 4..8 {
                ingest(world, "b", upserts(key..key + 1, 1)).await?;
            }
            widened(world).await?;
            ingest(world, "a", upserts(8..9, 1)).await?;
            heal(world).await?;
            ensure!(rows(world) == rows_of(0..9, 1) && faults(world).await?.is_empty());
            Ok(())
        });
    }
}

#[test]
fn a_widening_survives_a_crash_or_a_freeze_at_every_call() {
    for fault in [Fault::CrashAfter, Fault::FreezeBefore(LONG_FREEZE)] {
        let calls = at_each_call(&Setup::new(Shape::merge_on_read()), async |world, place| {
            let (keeper, _writers) = start(world, ["a"]).await?;
            ingest(world, "a", upserts(0..1, 1)).await?;
            ingest(world, "a", upserts(0..1, 2)).await?;
            drop(keeper);
            let trap = strike(world, fault, place, |call| call.pod == "new" && call.verb == Verb::Put);
            let _keeper = keeper_that_widens(world);
            sleep(seconds(1)).await;
            world.produce("a", upserts(0..1, 3));
            widened(world).await?;
            world.clear_traps();
            heal(world).await?;
            ensure!(rows(world) == [(0, 3)]);
            Ok(trap.has())
        });
        assert!(calls >= 15, "a widening took only {calls} calls");
    }
}

#[test]
fn two_keepers_that_widen_at_once_hide_no_later_row() {
    run(Shape::merge_on_read(), async |world| {
        let (keeper, _writers) = start(world, ["a"]).await?;
        drop(keeper);
        ingest(world, "a", upserts(0..1, 1)).await?;
        let mut has_compacted = false;
        let rewriting = strike(world, Fault::Slow(seconds(3)), 0, move |call| {
            has_compacted |= call.publishes() && call.path.ends_with(".commit");
            has_compacted && call.pod == "new" && call.stores_data()
        });
        let _first = keeper_that_widens(world);
        rewriting.wait().await?;
        // The second keeper starts later, and would still be storing its files when the first has finished.
        strike(world, Fault::FreezeAfter(seconds(8)), 0, |call| call.pod == "second" && call.stores_data());
        let _second = world.keeper_of("second", Shape { is_widened: true, ..world.shape().clone() }.spec());
        widened(world).await?;
        ingest(world, "a", upserts(0..1, 2)).await?;
        ensure!(rows(world) == [(0, 2)]);
        heal(world).await
    });
}

#[test]
fn a_writer_that_slept_through_a_widening_takes_the_new_files_for_no_damage() {
    run(Shape::copy_on_write(), async |world| {
        let (keeper, _writers) = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        drop(keeper);
        let frozen =
            strike(world, Fault::FreezeBefore(seconds(5)), 0, |call| call.pod == "a" && call.replaces_ledger());
        world.produce("a", upserts(0..1, 2));
        frozen.wait().await?;
        let _keeper = keeper_that_widens(world);
        widened(world).await?;
        heal(world).await?;
        ensure!(rows(world) == [(0, 2)]);
        Ok(())
    });
}
