//! Every writer advances within a bound, in simulated time.

use std::time::Duration;

use anyhow::ensure;
use tokio::time::sleep;
use tributary_simulation::{Auditor, Fault, LEASE, Record, Shape, Verb, seconds};

use crate::rig::*;

#[test]
fn seven_quick_writers_and_a_slow_one_all_advance_and_write_no_file_in_vain() {
    const SLOW_WRITE: Duration = seconds(20);
    /// The slow write, and one turn of everybody else.
    const BOUND: Duration = seconds(30);
    const WRITERS: [&str; 8] = ["slow", "a", "b", "c", "d", "e", "f", "g"];
    run(Shape { is_partitioned: false, ..Shape::copy_on_write() }, async |world| {
        let _pods = start(world, WRITERS).await?;
        world.trap(|call, _| (call.pod == "slow" && call.stores_data()).then_some(Fault::Slow(SLOW_WRITE)));
        let mut is_queue_reported = false;
        let seconds_of_load = 45;
        for second in 0..seconds_of_load {
            for (place, writer) in (1..).zip(&WRITERS[1..]) {
                world.produce(writer, upserts(0..10, second * 10 + place));
            }
            if second == 3 {
                world.produce("slow", upserts(0..2000, 35));
            }
            sleep(seconds(1)).await;
            is_queue_reported |= world.problem("a").is_some_and(|problem| problem.message.contains("write of slow"));
            let due = second - BOUND.as_secs() as i64;
            for writer in &WRITERS[1..] {
                ensure!(world.audited(|auditor| auditor.offset(writer)) >= Some((due + 1) * 10), "{writer} is late");
            }
            ensure!(due < 3 || world.has_caught_up("slow"), "the slow writer is late");
        }
        world.caught_up(seconds(10)).await?;
        ensure!(rows(world) == [rows_of(0..10, seconds_of_load * 10 - 3), rows_of(10..2000, 35)].concat());
        ensure!(is_queue_reported && world.audited(Auditor::files_wasted) == 0 && ledger(world)?.aborted.is_empty());
        Ok(())
    });
}

#[test]
fn others_commit_within_a_lease_of_its_holders_death() {
    // The last two must also wait for the keeper to give up the dead write, which holds claims or is earlier.
    let on_version_6 = Shape { version: tributary_hudi::config::TableVersion::V6, ..Shape::append() };
    let bounds =
        [(Shape::append(), LEASE + seconds(1)), (Shape::copy_on_write(), seconds(20)), (on_version_6, seconds(20))];
    for (shape, bound) in bounds {
        run(shape, async |world| {
            let (_keeper, [a, _b, _c]) = start(world, ["a", "b", "c"]).await?;
            strike_commit_point(world, "a", Fault::CrashBefore);
            world.produce("a", upserts(0..1, 1));
            a.crashed().await;
            drop(a);
            world.produce("b", upserts(1..2, 1));
            world.produce("c", upserts(2..3, 1));
            let waited = world.until(AMPLE, "the others", || rows(world) == rows_of(1..3, 1)).await?;
            ensure!((LEASE - seconds(1)..=bound).contains(&waited), "they took {waited:?}");
            Ok(())
        });
    }
}

#[test]
fn a_slow_writer_holds_no_lock_and_is_not_rolled_back() {
    for shape in [Shape::append(), Shape::merge_on_read()] {
        run(shape, async |world| {
            let _pods = start(world, ["slow", "quick"]).await?;
            ingest(world, "quick", upserts(0..2, 1)).await?;
            let trap = strike_data_file(world, "slow", Fault::Slow(seconds(60)));
            world.produce("slow", upserts(2..3, 1));
            trap.wait().await?;
            for key in 3..8 {
                ensure!(ingest(world, "quick", upserts(key..key + 1, 1)).await? < seconds(2));
                sleep(seconds(8)).await;
            }
            ensure!(!world.has_caught_up("slow"));
            heal(world).await?;
            ensure!(rows(world) == rows_of(0..8, 1) && world.audited(Auditor::files_wasted) == 0);
            Ok(())
        });
    }
}

#[test]
fn a_stuck_holder_of_claims_is_aborted_at_a_deadline_though_its_heart_beats() {
    run(Shape::copy_on_write(), async |world| {
        let _pods = start(world, ["stuck", "b"]).await?;
        ingest(world, "b", upserts(0..1, 1)).await?;
        let trap = strike(world, Fault::Slow(seconds(7200)), 0, |call| {
            call.pod == "stuck" && call.verb == Verb::Get && call.path.ends_with(".parquet")
        });
        world.produce("stuck", upserts(0..1, 2));
        trap.wait().await?;
        world.produce("b", upserts(0..1, 3));
        let waited = world.until(seconds(31 * 60), "the queued writer", || world.has_caught_up("b")).await?;
        ensure!(waited > seconds(29 * 60) && rows(world) == [(0, 3)]);
        Ok(())
    });
}

#[test]
fn writers_that_meet_partitions_in_opposite_orders_do_not_deadlock() {
    run(Shape::copy_on_write(), async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        let across = |parts: [u8; 2], ts| parts.map(|part| Record { part, ..Record::upsert(0, ts) });
        world.produce("a", across([0, 1], 1));
        world.produce("b", across([1, 0], 2));
        world.caught_up(seconds(3)).await?;
        ensure!(rows(world) == [(0, 2), (0, 2)] && world.audited(Auditor::files_wasted) == 0);
        Ok(())
    });
}
