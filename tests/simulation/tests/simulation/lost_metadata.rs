//! A commit, a plan or other metadata goes missing, is cut short or comes back. It is mended, or it is named.

use anyhow::{Context, ensure};
use bytes::Bytes;
use tokio::time::sleep;
use tributary_ledger::Service;
use tributary_simulation::{Fault, Hidden, Record, Setup, Shape, Verb, World, seconds};

use crate::lost_files::{archive_all, first_partition, may_stall};
use crate::rig::*;

const PROPERTIES: &str = ".hoodie/hoodie.properties";

fn timeline_files(world: &World, time: u64) -> Vec<String> {
    world.paths(&format!(".hoodie/timeline/{time}"))
}

#[test]
fn a_running_keeper_removes_an_archived_commit_that_comes_back() {
    for shape in Shape::all().into_iter().filter(Shape::is_append) {
        let outcome = eager(shape).run(async |world| {
            let _pods = start(world, ["a", "b"]).await?;
            ingest(world, "a", upserts(0..1, 1)).await?;
            let path = ledger(world)?.publications[0].path.clone();
            let backup = world.read(&path);
            ingest(world, "a", upserts(1..2, 1)).await?;
            archive_all(world).await?;
            sleep(seconds(150)).await;
            ensure!(world.read(&path).is_none());
            world.tamper(&path, backup)?;
            world.until(seconds(65), "its removal", || world.read(&path).is_none()).await?;
            ensure!(faults(world).await?.is_empty() && first_partition(world) == rows_of(0..2, 1));
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_lost_commit_stalls_a_starting_writer_by_name_until_it_is_back() {
    // Which of three commits is lost, and whether its requested and inflight files go with it.
    for (place, is_whole) in [(1, true), (1, false), (2, true), (2, false)] {
        let outcome = may_stall(Setup::new(Shape::copy_on_write())).run(async |world| {
            let pods = start(world, ["a", "b"]).await?;
            for part in [1, 0, 1] {
                ingest(world, "a", [Record { part, ..Record::upsert(0, 1) }]).await?;
            }
            ingest(world, "b", [Record { part: 1, ..Record::upsert(1, 1) }]).await?;
            sleep(seconds(1)).await;
            drop(pods);
            let time = reads(world, "a")[place].time;
            let files = timeline_files(world, time).into_iter().filter(|path| is_whole || path.ends_with(".commit"));
            let hidden: Vec<Hidden> = files.filter_map(|path| world.hide(&path)).collect();
            let _pods = (world.keeper("keeper"), world.writer("a"));
            world.produce("a", upserts(0..1, 2));
            stall(world, "a", &time.to_string()).await?;
            ensure!(!faults(world).await?.is_empty());
            drop(hidden);
            heal(world).await
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_writers_last_commit_that_is_gone_for_good_is_read_again_once_its_files_and_the_ledger_are_deleted() {
    let outcome = may_stall(Setup::new(Shape::append())).run(async |world| {
        let pods = start(world, ["a", "b"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        ingest(world, "a", upserts(1..2, 1)).await?;
        ingest(world, "b", upserts(2..3, 1)).await?;
        sleep(seconds(1)).await;
        drop(pods);
        let lost = reads(world, "a").remove(1);
        timeline_files(world, lost.time).iter().try_for_each(|path| world.tamper(path, None))?;
        let _keeper = world.keeper("keeper");
        stall(world, "keeper", &lost.time.to_string()).await?;
        ensure!(faults(world).await?.iter().any(|fault| fault.contains(&lost.files[0])));

        world.tamper(&lost.files[0], None)?;
        world.tamper(tributary_ledger::LEDGER_PATH, None)?;
        let is_back = |ledger: tributary_ledger::Ledger| {
            ledger.checkpoints["a"].position.partitions().all(|(_, at)| at.offset.index == 1)
        };
        world.until(AMPLE, "the checkpoint to go back", || ledger(world).is_ok_and(is_back)).await?;
        world.until(AMPLE, "the problem to pass", || world.problem("keeper").is_none()).await.map(drop)
    });
    outcome.assert_sound();
}

#[test]
fn a_running_writer_notices_a_commit_that_was_lost_before_it_heard_of_it() {
    let outcome = may_stall(Setup::new(Shape::copy_on_write())).run(async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        ingest(world, "b", upserts(0..1, 1)).await?;
        ingest(world, "a", upserts(1..2, 1)).await?;
        ingest(world, "a", [Record { part: 1, ..Record::upsert(2, 1) }]).await?;
        let time = reads(world, "a")[0].time;
        let hidden: Vec<Hidden> = timeline_files(world, time).iter().filter_map(|path| world.hide(path)).collect();
        world.produce("b", upserts(0..1, 2));
        stall(world, "b", &time.to_string()).await?;
        drop(hidden);
        heal(world).await
    });
    outcome.assert_sound();
}

#[test]
fn compaction_does_not_pass_over_the_log_of_a_lost_commit() {
    let outcome = may_stall(eager(Shape::merge_on_read())).run(async |world| {
        let (keeper, _writers) = start(world, ["a"]).await?;
        drop(keeper);
        for key in 0..3 {
            ingest(world, "a", upserts(key..key + 1, 1)).await?;
        }
        sleep(seconds(1)).await;
        let time = reads(world, "a")[1].time;
        let hidden: Vec<Hidden> = timeline_files(world, time).iter().filter_map(|path| world.hide(path)).collect();
        let _keeper = world.keeper("keeper");
        stall(world, "keeper compaction", &time.to_string()).await?;
        drop(hidden);
        world.until(AMPLE, "compaction", || has_run(world, Service::Compaction)).await.map(drop)
    });
    outcome.assert_sound();
}

#[test]
fn the_last_commit_is_published_again_from_the_ledger() {
    for kept in [None, Some(0), Some(100)] {
        run(Shape::append(), async |world| {
            let pods = start(world, ["a"]).await?;
            ingest(world, "a", upserts(0..1, 1)).await?;
            drop(pods);
            let path = ledger(world)?.publications[0].path.clone();
            let whole = world.read(&path).context("no commit")?;
            world.tamper(&path, kept.map(|kept| whole.slice(..kept)))?;
            let _pods = start(world, ["a"]).await?;
            ensure!(world.read(&path) == Some(whole));
            Ok(())
        });
    }
}

#[test]
fn a_running_writer_publishes_its_last_commit_again() {
    run(Shape::append(), async |world| {
        let _pods = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        sleep(seconds(1)).await;
        let path = ledger(world)?.publications[0].path.clone();
        let whole = world.read(&path);
        world.tamper(&path, None)?;
        ingest(world, "a", upserts(1..2, 1)).await?;
        ensure!(world.read(&path) == whole && rows(world) == rows_of(0..2, 1));
        Ok(())
    });
}

#[test]
fn a_plan_that_is_lost_or_cut_short_is_made_again() {
    for (action, service) in [("compaction", Service::Compaction), ("clean", Service::Cleaning)] {
        for kept in [None, Some(50)] {
            let outcome = eager(Shape::merge_on_read()).run(async |world| {
                let (keeper, _writers) = start(world, ["a"]).await?;
                let plan = format!("{action}.requested");
                strike(world, Fault::CrashBefore, 0, move |call| call.verb == Verb::Get && call.path.ends_with(&plan));
                ingest(world, "a", upserts(0..4, 1)).await?;
                keeper.crashed().await;
                drop(keeper);
                // This step leaves the ledger without the plan's bytes.
                ingest(world, "a", upserts(0..1, 2)).await?;
                let paths = world.paths(".hoodie/timeline/");
                for path in paths.iter().filter(|path| path.contains(&format!(".{action}."))) {
                    let whole = world.read(path).context("no plan")?;
                    world.tamper(path, kept.map(|kept| whole.slice(..whole.len().min(kept))))?;
                }
                let _keeper = world.keeper("keeper");
                world.until(AMPLE, "the service", || has_run(world, service)).await?;
                heal(world).await
            });
            outcome.assert_sound();
        }
    }
}

#[test]
fn the_properties_and_a_partitions_metadata_are_written_again() {
    for path in [PROPERTIES, "p0/.hoodie_partition_metadata"] {
        let harms: [fn(Bytes) -> Option<Bytes>; 2] = [|_| None, |_| Some(Bytes::new())];
        for harm in harms {
            let outcome = may_stall(Setup::new(Shape::append())).run(async |world| {
                let _pods = start(world, ["a"]).await?;
                ingest(world, "a", upserts(0..1, 1)).await?;
                let whole = world.read(path).context("no file")?;
                world.tamper(path, harm(whole.clone()))?;
                ensure!(faults(world).await.map_or(true, |faults| faults[0].contains(path)));
                world.until(AMPLE, "the file", || world.read(path).is_some_and(|it| it.len() == whole.len())).await?;
                ingest(world, "a", upserts(1..2, 1)).await.map(drop)
            });
            outcome.assert_sound();
        }
    }
}

#[test]
fn properties_that_end_inside_the_timelines_settings_are_written_again() {
    let outcome = may_stall(Setup::new(Shape::append())).run(async |world| {
        let _pods = start(world, ["a"]).await?;
        let whole = world.read(PROPERTIES).context("no properties")?;
        let end = String::from_utf8_lossy(&whole).find("line\nhoodie.write").context("no such setting")?;
        world.tamper(PROPERTIES, Some(whole.slice(..end)))?;
        world.until(AMPLE, "the properties", || world.read(PROPERTIES).as_ref() == Some(&whole)).await.map(drop)
    });
    outcome.assert_sound();
}

#[test]
fn archival_does_not_go_on_from_the_manifest_before_a_lost_one() {
    let outcome = may_stall(eager(Shape::append())).run(async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        archive_all(world).await?;
        sleep(seconds(150)).await;
        let history = world.paths(".hoodie/timeline/history/");
        let hidden = world.hide(&history[0]);
        ensure!(faults(world).await?[0].contains(&history[0]));
        drop(hidden);

        let manifest = history.last().context("no history")?;
        let hidden = world.hide(manifest);
        ingest(world, "a", upserts(1..2, 1)).await?;
        ingest(world, "a", upserts(2..3, 1)).await?;
        stall(world, "keeper archival", manifest).await?;
        drop(hidden);
        world.until(AMPLE, "archival", || world.problem("keeper archival").is_none()).await.map(drop)
    });
    outcome.assert_sound();
}
