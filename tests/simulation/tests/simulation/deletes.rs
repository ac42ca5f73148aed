//! A deleted key stays deleted, whenever an older record arrives.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use tokio::time::sleep;
use tributary_base::Reason;
use tributary_base::sabotage::Sabotage;
use tributary_ledger::{DELETES_FOLDER, Service};
use tributary_maintenance::write_off;
use tributary_simulation::{Auditor, Call, Fault, Pod, Record, Setup, Shape, Verb, World, millis, seconds};
use tributary_source::{Reset, Seek};
use tributary_writer::WorkerConfig;

use crate::rig::*;

fn upsert_tables() -> impl Iterator<Item = Shape> {
    Shape::all().into_iter().filter(|shape| !shape.is_append())
}

fn global() -> Shape {
    Shape::all().into_iter().find(Shape::is_global).expect("one shape has a global index")
}

fn tombstone(key: u32) -> Record {
    Record { ts: None, ..Record::delete(key, 0) }
}

fn reads_list(call: Call) -> bool {
    call.verb == Verb::Get && call.path.starts_with(DELETES_FOLDER)
}

/// Waits until no log is left.
async fn compacted(world: &World) -> Result<()> {
    let has_logs = || world.audited(|auditor| auditor.live_files().any(|path| path.contains(".log.")));
    world.until(AMPLE, "a compaction", || !has_logs()).await.map(drop)
}

#[test]
fn an_older_record_stays_hidden_and_a_newer_one_shows_on_every_kind_of_table() {
    for shape in upsert_tables() {
        let outcome = eager(shape).run(async |world| {
            let _pods = start(world, ["a", "b"]).await?;
            ingest(world, "a", upserts(0..3, 10)).await?;
            ingest(world, "a", (0..4).map(|key| Record::delete(key, 50))).await?;
            for _ in 0..2 {
                compacted(world).await?;
                ingest(world, "b", upserts(0..4, 20)).await?;
                ensure!(rows(world).is_empty());
            }
            ingest(world, "b", [Record::upsert(0, 60), Record::upsert(1, 50), Record::upsert(2, 49)]).await?;
            ensure!(rows(world) == [(0, 60), (1, 50)]);
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_tombstone_is_remembered_at_its_row_and_never_blocks_its_own_partition() {
    run(global(), async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        ingest(world, "a", upserts(0..3, 10)).await?;
        ingest(world, "a", (0..4).map(tombstone)).await?;
        ingest(world, "b", [Record::upsert(0, 10), Record::upsert(1, 11), Record::upsert(3, 1)]).await?;
        ensure!(rows(world) == [(1, 11), (3, 1)]);
        ingest(world, "a", [Record::upsert(2, 5)]).await?;
        ensure!(rows(world) == [(1, 11), (2, 5), (3, 1)]);
        Ok(())
    });
}

/// Reads a writer's topic again from its start.
async fn replay(world: &World, shape: &Shape, writer: &str, pod: Pod) -> Result<Pod> {
    drop(pod);
    let reset = Some(Reset { sequence: 1, to: Seek::Earliest, allow_duplicates: false });
    let pod = world.worker(writer, WorkerConfig { reset, ..shape.worker(writer) });
    let is_reset = || ledger(world).is_ok_and(|it| it.checkpoints.get(writer).is_some_and(|at| at.epoch == 1));
    world.until(AMPLE, "the reset", is_reset).await?;
    world.caught_up(AMPLE).await?;
    Ok(pod)
}

#[test]
fn a_tombstone_acts_only_the_first_time_that_it_is_read() {
    let with = |sabotage| {
        Setup { sabotage, ..eager(global()) }.run(async |world| {
            let (_keeper, [a, b]) = start(world, ["a", "b"]).await?;
            ingest(world, "a", upserts(0..1, 5).chain([tombstone(0), tombstone(1)])).await?;
            ingest(world, "b", [tombstone(0), tombstone(2)]).await?;
            ingest(world, "b", upserts(0..2, 9)).await?;
            ingest(world, "a", upserts(2..3, 9)).await?;
            let _a = replay(world, &global(), "a", a).await?;
            let _b = replay(world, &global(), "b", b).await?;
            ensure!(rows(world) == rows_of(0..3, 9));
            Ok(())
        })
    };
    with(Vec::new()).assert_sound();
    let violation = with(vec![Sabotage::RepeatsTombstones]).violation.expect("nothing was noticed");
    assert!(violation.contains("Row"), "{violation}");
}

#[test]
fn replays_neither_bring_back_nor_remove_a_column_groups_values() {
    let shape = Shape { has_group: true, ..global() };
    let with = |sabotage| {
        Setup { sabotage, ..eager(shape.clone()) }.run(async |world| {
            let (_keeper, [a, side]) = start(world, ["a", "side"]).await?;
            ingest(world, "a", upserts(0..5, 5)).await?;
            ingest(world, "side", upserts(0..3, 5)).await?;
            ingest(world, "a", [Record::delete(0, 10), tombstone(1), Record::delete(2, 10)]).await?;
            ingest(world, "a", [Record::delete(3, 5), Record::upsert(3, 5), Record::delete(4, 5)]).await?;
            ingest(world, "side", upserts(2..5, 6)).await?;
            let _side = replay(world, &shape, "side", side).await?;
            let _a = replay(world, &shape, "a", a).await?;
            let found =
                world.audited(|it| it.rows().iter().map(|row| (row.key, row.ts, row.side_ts)).collect::<Vec<_>>());
            ensure!(found == [(2, None, Some(6)), (3, Some(5), Some(6)), (4, None, Some(6))], "{found:?}");
            Ok(())
        })
    };
    with(Vec::new()).assert_sound();
    for sabotage in [Sabotage::ForgetsGroupValues, Sabotage::RepeatsTies] {
        let violation = with(vec![sabotage]).violation.expect("nothing was noticed");
        assert!(violation.contains("[Row"), "{violation}");
    }
}

#[test]
fn a_replay_gives_back_the_values_that_a_lagging_delete_took_from_a_row_that_lives_on() {
    let shape = Shape { has_group: true, ..global() };
    run(shape.clone(), async |world| {
        let (_keeper, [_a, side]) = start(world, ["a", "side"]).await?;
        ingest(world, "side", upserts(0..1, 4)).await?;
        ingest(world, "a", [Record::upsert(0, 1), Record::delete(0, 2), Record::upsert(0, 3)]).await?;
        let side_value = || world.audited(|it| it.rows()[0].side_ts);
        ensure!(side_value().is_none());
        let _side = replay(world, &shape, "side", side).await?;
        ensure!(side_value() == Some(4));
        Ok(())
    });
}

#[test]
fn a_column_group_moves_and_renews_the_rows_that_only_it_has_filled() {
    run(Shape { has_group: true, ..global() }, async |world| {
        let _pods = start(world, ["a", "side"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        ingest(world, "side", upserts(0..3, 1)).await?;
        let elsewhere = |key| Record { part: 1, ..Record::upsert(key, 2) };
        let records = [elsewhere(0), elsewhere(1), Record::delete(2, 2), Record::upsert(2, 3), elsewhere(3)];
        ingest(world, "side", records).await?;
        let places = world.audited(|it| it.rows().iter().map(|row| (row.partition, row.key)).collect::<Vec<_>>());
        ensure!(places == [(0, 0), (0, 2), (1, 1), (1, 3)]);
        Ok(())
    });
}

/// Each key has ties, deletes and with a global index tombstones, but all from one of the two writers.
#[test]
fn batches_compactions_and_replays_do_not_change_the_rows() {
    for (seed, shape) in (0..).zip(upsert_tables()) {
        let mut random = Rng::with_seed(seed);
        let record = |_| {
            let (key, is_delete) = (random.u32(..6), random.u32(..3) == 0);
            let ts = Some(random.i64(1..5)).filter(|_| !(is_delete && shape.is_global() && random.bool()));
            Record { key, part: random.u8(..2), ts, is_delete }
        };
        let records: Vec<Record> = (0..40).map(record).collect();
        let rows_after = |batch_size: usize, is_replayed: bool| {
            let mut found = Vec::new();
            let outcome = eager(shape.clone()).run(async |world| {
                let (_keeper, [a, _b]) = start(world, ["a", "b"]).await?;
                for batch in records.chunks(batch_size) {
                    batch.iter().for_each(|record| world.produce(["a", "b"][record.key as usize % 2], [*record]));
                    world.caught_up(AMPLE).await?;
                }
                if is_replayed {
                    replay(world, &shape, "a", a).await?;
                }
                found = world.audited(|auditor| auditor.rows().to_vec());
                Ok(())
            });
            outcome.assert_sound();
            found
        };
        let at_once = rows_after(records.len(), false);
        assert!(!at_once.is_empty());
        assert_eq!(rows_after(7, true), at_once, "{shape:?}");
    }
}

#[test]
fn a_stream_that_is_in_order_opens_no_list() {
    for shape in [Shape::merge_on_read(), Shape::copy_on_write(), global()] {
        let outcome = eager(shape.clone()).run(async |world| {
            let _pods = start(world, ["a"]).await?;
            let opened = strike(world, Fault::Refuse, 0, |call| call.pod == "a" && reads_list(call));
            for ts in 1..8 {
                let delete = if shape.is_global() { tombstone(0) } else { Record::delete(0, 2 * ts) };
                ingest(world, "a", upserts(0..2, 2 * ts - 1).chain([delete])).await?;
            }
            ensure!(!opened.has() && rows(world) == [(1, 13)]);
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_write_that_missed_a_delete_is_read_again_once_that_delete_is_compacted() {
    let with = |sabotage| {
        let mut setup = Setup { sabotage, ..Setup::new(Shape::merge_on_read()) };
        setup.policy.compaction_interval = seconds(10);
        setup.run(async |world| {
            let _pods = start(world, ["a", "b"]).await?;
            ingest(world, "a", upserts(0..1, 10)).await?;
            sleep(seconds(8)).await;
            // The compaction falls due before the slow write begins, and so does not wait for it.
            let due = strike(world, Fault::Slow(seconds(4)), 0, |call| call.pod == "keeper" && call.path == "p0/");
            due.wait().await?;
            let slow = strike_data_file(world, "b", Fault::Slow(seconds(12)));
            world.produce("b", upserts(0..1, 20));
            slow.wait().await?;
            ingest(world, "a", [Record::delete(0, 50)]).await?;
            heal(world).await?;
            ensure!(rows(world).is_empty());
            Ok(())
        })
    };
    with(Vec::new()).assert_sound();
    let violation = with(vec![Sabotage::NoMissedDeleteCheck]).violation.expect("nothing was noticed");
    assert!(violation.contains("too many of [Row"), "{violation}");
}

#[test]
fn a_slow_lagging_writer_makes_progress_beside_deletes_and_compactions() {
    let outcome = eager(Shape::merge_on_read()).run(async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        ingest(world, "a", upserts(0..6, 1)).await?;
        world.trap(|call, _| (call.pod == "b" && call.stores_data()).then_some(Fault::Slow(seconds(10))));
        world.produce("b", upserts(1..2, 2));
        for ts in 10..50 {
            ingest(world, "a", [Record::delete(0, ts)]).await?;
        }
        ensure!(world.has_caught_up("b") && has_run(world, Service::Compaction));
        Ok(())
    });
    outcome.assert_sound();
}

#[test]
fn lists_are_merged_and_their_old_files_go_with_archival() {
    let with = |sabotage| {
        let mut setup = Setup { sabotage, ..eager(Shape::copy_on_write()) };
        setup.policy.keep_commits = 6;
        setup.run(async |world| {
            let _pods = start(world, ["a"]).await?;
            for key in 0..24 {
                ingest(world, "a", [Record::delete(key, 50)]).await?;
                sleep(seconds(5)).await;
            }
            let is_tidy = || ledger(world).is_ok_and(|it| it.deletes.lists.len() == 1);
            world.until(AMPLE, "one list", || is_tidy() && world.paths(DELETES_FOLDER).len() < 24).await?;
            ingest(world, "a", upserts(0..25, 20)).await?;
            ensure!(rows(world) == [(24, 20)]);
            Ok(())
        })
    };
    with(Vec::new()).assert_sound();
    let violation = with(vec![Sabotage::SweepsCarriedLists]).violation.expect("nothing was noticed");
    assert!(violation.contains("names it"), "{violation}");
}

#[test]
fn a_delete_is_dropped_once_it_is_past_its_retention() {
    let mut setup = eager(Shape::copy_on_write());
    setup.policy.delete_retention = Some(seconds(100));
    let outcome = setup.run(async |world| {
        let _pods = start(world, ["a"]).await?;
        let listed = || ledger(world).map(|it| it.deletes.lists.iter().map(|list| list.keys).sum::<u64>()).ok();
        for key in 0..2 {
            ingest(world, "a", [Record::delete(key, 50)]).await?;
            sleep(seconds(45)).await;
        }
        ingest(world, "a", upserts(0..2, 20)).await?;
        ensure!(listed() == Some(2) && rows(world).is_empty());
        world.until(seconds(40), "the first to expire", || listed() == Some(1)).await?;
        ingest(world, "a", upserts(1..2, 20)).await?;
        world.until(seconds(50), "the second to expire", || listed() == Some(0)).await?;
        Ok(())
    });
    outcome.assert_sound();
}

#[test]
fn a_missing_list_stalls_the_writer_that_needs_it_until_it_is_back() {
    let setup = Setup { expected_stalls: vec![Reason::TableDamaged], ..Setup::new(Shape::merge_on_read()) };
    let outcome = setup.run(async |world| {
        let _pods = start(world, ["a"]).await?;
        ingest(world, "a", [Record::delete(0, 50)]).await?;
        let path = world.paths(DELETES_FOLDER).pop().context("there is no list")?;
        let list = world.read(&path);
        world.tamper(&path, None)?;
        world.produce("a", upserts(0..2, 20));
        world.until(AMPLE, "the stall", || world.problem("a").is_some_and(|it| it.message.contains(&path))).await?;
        sleep(millis(5000)).await;
        ensure!(rows(world).is_empty());
        world.tamper(&path, list)?;
        heal(world).await?;
        ensure!(rows(world) == [(1, 20)]);
        world.audited(Auditor::check_settled)
    });
    outcome.assert_sound();
}

#[test]
fn writing_off_a_lost_list_keeps_the_other_deletes() {
    let setup = Setup { expected_stalls: vec![Reason::TableDamaged], ..Setup::new(Shape::copy_on_write()) };
    let outcome = setup.run(async |world| {
        let _pods = start(world, ["a"]).await?;
        ingest(world, "a", [Record::delete(0, 50)]).await?;
        let lost = world.paths(DELETES_FOLDER);
        ingest(world, "a", [Record::delete(1, 50)]).await?;
        world.tamper(&lost[0], None)?;
        world.produce("a", upserts(1..3, 20));
        stall(world, "a", &lost[0]).await?;
        ensure!(write_off(&world.storage(), true, world.host()).await? == lost);
        world.caught_up(AMPLE).await?;
        ensure!(rows(world) == [(2, 20)] && faults(world).await?.is_empty());
        Ok(())
    });
    outcome.assert_sound();
}
