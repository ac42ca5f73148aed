//! The ledger is an earlier copy, or is cut short. The commits know better.

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;
use tributary_base::sabotage::Sabotage;
use tributary_hudi::config::TableVersion;
use tributary_hudi::timeline::{Action, InstantTime};
use tributary_ledger::{LEDGER_PATH, Ledger, Service};
use tributary_simulation::{Call, Fault, Setup, Shape, Verb, World, seconds};
use tributary_table::read_checkpoints;

use crate::rig::*;

/// Commits three times, puts the ledger from after the first commit back, and commits once more.
async fn go_back_two_commits(world: &World, restarts: bool) -> Result<()> {
    let mut pods = Some(start(world, ["a"]).await?);
    ingest(world, "a", upserts(0..2, 1)).await?;
    let copy = world.read(LEDGER_PATH);
    ingest(world, "a", upserts(2..4, 1)).await?;
    ingest(world, "a", upserts(4..6, 1)).await?;
    pods.take_if(|_| restarts);
    world.tamper(LEDGER_PATH, copy)?;
    let _pods = if restarts { Some(start(world, ["a"]).await?) } else { None };
    ingest(world, "a", upserts(6..8, 1)).await?;
    heal(world).await?;
    ensure!(rows(world) == rows_of(0..8, 1) && faults(world).await?.is_empty());
    Ok(())
}

#[test]
fn an_earlier_ledger_has_nothing_written_twice_by_a_starting_or_a_running_process() {
    for (shape, restarts) in Shape::all().into_iter().flat_map(|shape| [(shape.clone(), true), (shape, false)]) {
        run(shape, async |world| go_back_two_commits(world, restarts).await);
    }
}

#[test]
fn without_mending_an_earlier_ledger_has_records_written_twice() {
    for restarts in [true, false] {
        let setup = Setup { sabotage: vec![Sabotage::NoLedgerMending], ..Setup::new(Shape::append()) };
        let violation = setup.run(async |world| go_back_two_commits(world, restarts).await).violation;
        assert!(violation.as_ref().is_some_and(|it| it.contains("is next")), "{violation:?}");
    }
}

#[test]
fn an_earlier_ledger_does_not_hand_out_a_clusterings_time_again_to_a_pod_with_a_slow_clock() {
    let outcome = eager(Shape::append()).run(async |world| {
        let (keeper, _writers) = start(world, ["a"]).await?;
        drop(keeper);
        for key in 0..4 {
            ingest(world, "a", upserts(key..key + 1, 1)).await?;
        }
        // The writer stands still until the copy is back, and so never sees the ledgers in between.
        let is_look = |call: Call| call.pod == "a" && call.path == LEDGER_PATH && call.verb == Verb::Get;
        let frozen = strike(world, Fault::FreezeBefore(seconds(20)), 0, is_look);
        world.produce("a", upserts(4..5, 1));
        frozen.wait().await?;
        let copy = ledger(world)?;
        let put_back = |millis| {
            let ledger = Ledger { last_time: InstantTime::from_millis(millis), ..copy.clone() };
            world.tamper(LEDGER_PATH, Some(serde_json::to_vec(&ledger)?.into()))
        };
        put_back(copy.last_time.to_millis() + 50_000)?;
        let keeper = world.keeper("keeper");
        world.until(seconds(15), "a clustering", || has_run(world, Service::Clustering)).await?;
        sleep(seconds(1)).await;
        drop(keeper);
        put_back(ledger(world)?.last_commit.instant.to_millis() - 1)?;
        world.caught_up(AMPLE).await?;
        ensure!(rows(world) == rows_of(0..5, 1));
        Ok(())
    });
    outcome.assert_sound();
}

#[test]
fn commands_see_through_an_earlier_ledger() {
    run(Shape::append(), async |world| {
        let pods = start(world, ["a"]).await?;
        let copy = world.read(LEDGER_PATH);
        ingest(world, "a", upserts(0..2, 1)).await?;
        drop(pods);
        world.tamper(LEDGER_PATH, copy)?;
        ensure!(read_checkpoints(&world.storage()).await?["a"].batch == 1);
        ensure!(faults(world).await?.iter().any(|fault| fault.contains("ledger.json is an earlier copy")));
        Ok(())
    });
}

#[test]
fn a_write_that_an_earlier_ledger_lists_as_pending_is_not_swept_once_it_has_committed() {
    run(Shape::append(), async |world| {
        let (keeper, [a]) = start(world, ["a"]).await?;
        let storing = strike_data_file(world, "a", Fault::Slow(seconds(1)));
        // Its markers stay, so a sweep would find its files.
        strike(world, Fault::CrashAfter, 0, |call| call.publishes());
        world.produce("a", upserts(0..2, 1));
        storing.wait().await?;
        let copy = world.read(LEDGER_PATH);
        drop(keeper);
        a.crashed().await;
        drop(a);
        world.tamper(LEDGER_PATH, copy)?;
        let _pods = start(world, ["a"]).await?;
        sleep(seconds(120)).await;
        ensure!(rows(world) == rows_of(0..2, 1) && ledger(world)?.aborted.is_empty());
        Ok(())
    });
}

#[test]
fn a_write_that_is_half_swept_does_not_commit_under_an_earlier_ledger() {
    for place in 0..3 {
        run(Shape::append(), async |world| {
            let (keeper, _writers) = start(world, ["a"]).await?;
            let mut is_prepared = false;
            let frozen = strike(world, Fault::FreezeAfter(LONG_FREEZE), 0, move |call| {
                is_prepared |= call.stores_data();
                is_prepared && call.pod == "a" && call.path.ends_with("partition_metadata")
            });
            strike(world, Fault::CrashAfter, place, |call| call.verb == Verb::Delete && !call.path.contains("probe"));
            world.produce("a", upserts(0..2, 1));
            frozen.wait().await?;
            let copy = world.read(LEDGER_PATH);
            keeper.crashed().await;
            drop(keeper);
            world.tamper(LEDGER_PATH, copy)?;
            world.caught_up(AMPLE).await?;
            ensure!(rows(world) == rows_of(0..2, 1));
            Ok(())
        });
    }
}

#[test]
fn a_ledger_from_before_many_archivals_is_mended() {
    for shape in [Shape::append(), Shape::merge_on_read(), Shape::copy_on_write()] {
        let outcome = eager(shape).run(async |world| {
            let pods = start(world, ["a"]).await?;
            let copy = world.read(LEDGER_PATH);
            for key in 0..8 {
                ingest(world, "a", upserts(key..key + 1, 1)).await?;
                sleep(seconds(30)).await;
            }
            ensure!(has_run(world, Service::Archival));
            drop(pods);
            world.tamper(LEDGER_PATH, copy)?;
            let _pods = start(world, ["a"]).await?;
            ingest(world, "a", upserts(8..9, 1)).await?;
            world.until(AMPLE, "archival to go on", || has_run(world, Service::Archival)).await?;
            ensure!(rows(world) == rows_of(0..9, 1) && faults(world).await?.is_empty());
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_backup_that_is_copied_over_the_table_is_removed_again() {
    for shape in Shape::all() {
        let outcome = eager(shape).run(async |world| {
            let commit_slowly = async |keys| {
                let _pods = start(world, ["a"]).await?;
                for key in keys {
                    ingest(world, "a", upserts(key..key + 1, 1)).await?;
                    sleep(seconds(30)).await;
                }
                Ok::<_, anyhow::Error>(())
            };
            commit_slowly(0..4).await?;
            let backup: Vec<_> = world.paths("").into_iter().map(|path| (world.read(&path), path)).collect();
            commit_slowly(4..12).await?;
            backup.into_iter().try_for_each(|(bytes, path)| world.tamper(&path, bytes))?;
            commit_slowly(12..16).await?;
            ensure!(rows(world) == rows_of(0..16, 1));
            ensure!(faults(world).await? == [] as [String; 0]);
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_plan_that_an_earlier_ledger_lacks_is_finished() {
    let outcome = eager(Shape::merge_on_read()).run(async |world| {
        let (keeper, writers) = start(world, ["a"]).await?;
        strike_data_file(world, "keeper", Fault::CrashBefore);
        ingest(world, "a", upserts(0..2, 1)).await?;
        let copy = world.read(LEDGER_PATH);
        keeper.crashed().await;
        drop((keeper, writers));
        world.tamper(LEDGER_PATH, copy)?;
        ensure!(ledger(world)?.maintenance.planned.is_empty());
        let _keeper = world.keeper("keeper");
        world.until(AMPLE, "the compaction", || has_run(world, Service::Compaction)).await?;
        heal(world).await
    });
    outcome.assert_sound();
}

#[test]
fn a_ledger_that_is_cut_short_or_missing_is_rebuilt_under_running_pods() {
    for kept in [None, Some(0), Some(200)] {
        run(Shape::copy_on_write(), async |world| {
            let _pods = start(world, ["a"]).await?;
            ingest(world, "a", upserts(0..2, 1)).await?;
            let whole = world.read(LEDGER_PATH).context("no ledger")?;
            world.tamper(LEDGER_PATH, kept.map(|kept| whole.slice(..kept)))?;
            ingest(world, "a", upserts(2..4, 1)).await?;
            ensure!(rows(world) == rows_of(0..4, 1));
            heal(world).await
        });
    }
}

#[test]
fn a_write_is_swept_though_a_rebuilt_ledger_has_guessed_its_action_wrongly() {
    run(Shape::merge_on_read(), async |world| {
        let (keeper, [a]) = start(world, ["a"]).await?;
        strike_data_file(world, "a", Fault::CrashAfter);
        world.produce("a", upserts(0..2, 1));
        a.crashed().await;
        drop((keeper, a));
        let mut guessed = ledger(world)?;
        let (&time, write) = guessed.pending.iter_mut().next().context("no write is pending")?;
        write.action = Action::Commit;
        world.tamper(LEDGER_PATH, Some(serde_json::to_vec(&guessed)?.into()))?;
        let _pods = start(world, ["a"]).await?;
        heal(world).await?;
        ensure!(world.paths(&format!(".hoodie/timeline/{time}")).is_empty());
        Ok(())
    });
}

#[test]
fn a_rebuilt_ledger_of_version_6_hands_out_no_time_that_a_commit_has_declared_past() {
    run(Shape { version: TableVersion::V6, ..Shape::copy_on_write() }, async |world| {
        let pods = start(world, ["a"]).await?;
        let storing = strike_data_file(world, "a", Fault::Slow(seconds(1)));
        world.produce("a", upserts(0..2, 1));
        storing.wait().await?;
        // A pod with a fast clock has taken a time meanwhile.
        let copy = ledger(world)?;
        let last_time = InstantTime::from_millis(copy.last_time.to_millis() + 50_000);
        world.tamper(LEDGER_PATH, Some(serde_json::to_vec(&Ledger { last_time, ..copy })?.into()))?;
        world.caught_up(AMPLE).await?;
        sleep(seconds(1)).await;
        drop(pods);
        world.tamper(LEDGER_PATH, None)?;
        let _pods = start(world, ["a"]).await?;
        world.until(AMPLE, "a new ledger", || ledger(world).is_ok()).await?;
        ensure!(ledger(world)?.last_time >= last_time);
        Ok(())
    });
}

#[test]
fn a_commit_that_appears_after_its_records_were_read_again_is_named() {
    let mut setup = Setup { lock_excludes: false, ..Setup::new(Shape::append()) };
    setup.expected_stalls = vec![tributary_base::Reason::TableDamaged];
    let outcome = setup.run(async |world| {
        let (_keeper, [a]) = start(world, ["a"]).await?;
        let copy = world.read(LEDGER_PATH);
        strike(world, Fault::CrashBefore, 0, |call| call.publishes());
        world.produce("a", upserts(0..2, 1));
        a.crashed().await;
        drop(a);
        let decided = serde_json::to_value(&ledger(world)?.publications[0])?;
        let path = decided["path"].as_str().context("no path")?;
        world.tamper(LEDGER_PATH, copy)?;
        let _a = world.writer("a");
        heal(world).await?;

        // Any commit of ours stands in for the bytes that the frozen process would publish.
        let last = world.paths(".hoodie/timeline/").into_iter().rfind(|path| path.ends_with(".commit"));
        world.tamper(path, world.read(&last.context("no commit")?))?;
        stall(world, "keeper", path).await?;
        world.tamper(path, None)?;
        ingest(world, "a", upserts(2..3, 1)).await?;
        ensure!(rows(world) == rows_of(0..3, 1));
        Ok(())
    });
    outcome.assert_sound();
}
