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
