//! A data file goes missing or is cut short. It is mended, or it is named until it is back.

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use tokio::time::sleep;
use tributary_base::Reason;
use tributary_base::sabotage::Sabotage;
use tributary_ledger::Service;
use tributary_maintenance::write_off;
use tributary_simulation::{Hidden, Pod, Record, Setup, Shape, World, seconds};

use crate::rig::*;

const INVENTORY: &str = ".hoodie/.aux/tributary/inventory/p0/.files.json";

pub fn may_stall(setup: Setup) -> Setup {
    Setup { expected_stalls: vec![Reason::TableDamaged], ..setup }
}

fn rewritten_shapes() -> impl Iterator<Item = Shape> {
    Shape::all().into_iter().filter(|shape| !shape.is_append() && !shape.has_logs())
}

fn live_files(world: &World) -> Vec<String> {
    let files = world.audited(|auditor| auditor.live_files().map(str::to_owned).collect::<Vec<_>>());
    files.into_iter().filter(|path| path.starts_with("p0/")).collect()
}

/// Commits to another partition until the files of the first have only archived commits.
pub async fn archive_all(world: &World) -> Result<()> {
    let is_active = |file: &String| {
        let instant = tributary_hudi::file::FileName::of_path(file).map(|name| name.instant.to_string());
        world.paths(".hoodie/").iter().any(|path| {
            instant.as_ref().is_some_and(|time| path.replace("timeline/", "").starts_with(&format!(".hoodie/{time}")))
        })
    };
    for ts in 0..20 {
        ingest(world, "b", [Record { part: 1, ..Record::upsert(100, ts) }]).await?;
        sleep(seconds(40)).await;
        if !live_files(world).iter().any(is_active) {
            return Ok(());
        }
    }
    anyhow::bail!("the commits were not archived")
}

pub fn first_partition(world: &World) -> Vec<(u32, i64)> {
    rows(world).into_iter().filter(|(key, _)| *key != 100).collect()
}

/// Hides the current files of a partition, starts new pods, and sends an update of each row.
async fn update_without_the_files(world: &World, is_archived: bool) -> Result<(Vec<Hidden>, (Pod, [Pod; 2]))> {
    let pods = start(world, ["a", "b"]).await?;
    for key in 0..3 {
        ingest(world, "a", upserts(key..key + 1, 1)).await?;
    }
    if is_archived {
        archive_all(world).await?;
    }
    drop(pods);
    let hidden = live_files(world).iter().filter_map(|path| world.hide(path)).collect();
    // While the partition's metadata file is there, the archive tells what it lacks. Without it only the inventory does.
    if is_archived {
        world.tamper("p0/.hoodie_partition_metadata", None)?;
    }
    let pods = start(world, ["a", "b"]).await?;
    world.produce("a", [Record::upsert(0, 2), Record::upsert(3, 2)]);
    Ok((hidden, pods))
}

async fn stall_until_the_files_are_back(world: &World, is_archived: bool) -> Result<()> {
    let (hidden, _pods) = update_without_the_files(world, is_archived).await?;
    stall(world, "a", ".parquet is damaged: it is missing").await?;
    sleep(seconds(150)).await;
    ensure!(faults(world).await?.len() >= hidden.len() && !world.has_caught_up("a"));
    drop(hidden);
    heal(world).await?;
    ensure!(first_partition(world) == [(0, 2), (1, 1), (2, 1), (3, 2)] && faults(world).await?.is_empty());
    Ok(())
}

#[test]
fn a_starting_writer_does_not_build_on_the_version_before_a_missing_base_file() {
    for shape in rewritten_shapes() {
        may_stall(Setup::new(shape))
            .run(async |world| stall_until_the_files_are_back(world, false).await)
            .assert_sound();
    }
}

#[test]
fn a_base_file_is_missed_though_its_commit_is_archived() {
    // Every fourth has each index and each version once.
    for shape in rewritten_shapes().step_by(4) {
        may_stall(eager(shape)).run(async |world| stall_until_the_files_are_back(world, true).await).assert_sound();
    }
}

#[test]
fn without_the_records_of_files_a_missing_one_is_built_upon() {
    for (switch, is_archived) in [(Sabotage::NoRecordedFiles, false), (Sabotage::NoInventory, true)] {
        let setup = if is_archived { eager(Shape::copy_on_write()) } else { Setup::new(Shape::copy_on_write()) };
        let setup = Setup { sabotage: vec![switch], ..may_stall(setup) };
        let violation = setup.run(async |world| stall_until_the_files_are_back(world, is_archived).await).violation;
        assert!(violation.as_ref().is_some_and(|it| it.contains("query")), "{switch:?}: {violation:?}");
    }
}

#[test]
fn writers_log_on_beside_a_missing_file_group_and_compaction_waits_for_it() {
    for is_archived in [false, true] {
        let outcome = may_stall(eager(Shape::merge_on_read())).run(async |world| {
            let (hidden, _pods) = update_without_the_files(world, is_archived).await?;
            stall(world, "keeper compaction", "is damaged: it is missing").await?;
            sleep(seconds(150)).await;
            ensure!(world.has_caught_up("a") && faults(world).await?.len() >= hidden.len());
            drop(hidden);
            world
                .until(seconds(600), "compaction", || live_files(world).iter().all(|it| it.ends_with("parquet")))
                .await?;
            ensure!(first_partition(world) == [(0, 2), (1, 1), (2, 1), (3, 2)]);
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_starting_keeper_does_not_compact_a_log_that_is_cut_to_nothing() {
    let outcome = may_stall(eager(Shape::merge_on_read())).run(async |world| {
        let (keeper, _writers) = start(world, ["a"]).await?;
        drop(keeper);
        ingest(world, "a", upserts(0..1, 1)).await?;
        ingest(world, "a", upserts(0..1, 2)).await?;
        let log = reads(world, "a")[1].files[0].clone();
        let hidden = world.hide(&log);
        world.tamper(&log, Some(Bytes::new()))?;
        let _keeper = world.keeper("keeper");
        stall(world, "keeper compaction", &log).await?;
        ensure!(faults(world).await?.iter().any(|fault| fault.contains(&log)));
        drop(hidden);
        world.until(AMPLE, "compaction", || has_run(world, Service::Compaction)).await.map(drop)
    });
    outcome.assert_sound();
}

#[test]
fn an_older_version_under_the_current_name_is_not_built_upon() {
    let outcome = may_stall(Setup::new(Shape::copy_on_write())).run(async |world| {
        let pods = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        ingest(world, "a", upserts(1..5, 1)).await?;
        drop(pods);
        let [old, new] = [0, 1].map(|batch| reads(world, "a")[batch].files[0].clone());
        let hidden = world.hide(&new);
        world.tamper(&new, world.read(&old))?;
        let _pods = start(world, ["a"]).await?;
        world.produce("a", upserts(0..1, 2));
        stall(world, "a", &new).await?;
        stall(world, "keeper cleaning", &new).await?;
        drop(hidden);
        heal(world).await
    });
    outcome.assert_sound();
}

#[test]
fn an_earlier_file_of_the_same_size_is_not_merged_under_a_later_name() {
    for (shape, service) in [(Shape::merge_on_read(), Service::Compaction), (Shape::append(), Service::Clustering)] {
        let outcome = may_stall(eager(shape)).run(async |world| {
            let (keeper, _writers) = start(world, ["a"]).await?;
            drop(keeper);
            for ts in 1..9 {
                ingest(world, "a", upserts(0..1, ts)).await?;
            }
            let files: Vec<String> = reads(world, "a").iter().skip(1).map(|commit| commit.files[0].clone()).collect();
            let size = |path| world.read(path).map(|bytes| bytes.len());
            let alike = files.windows(2).find(|pair| size(&pair[0]) == size(&pair[1])).context("no two are alike")?;
            let hidden = world.hide(&alike[1]);
            world.tamper(&alike[1], world.read(&alike[0]))?;
            ensure!(faults(world).await?.iter().any(|fault| fault.contains(&alike[1])));
            let _keeper = world.keeper("keeper");
            stall(world, &format!("keeper {service}"), &alike[1]).await?;
            drop(hidden);
            world.until(2 * AMPLE, "the service", || has_run(world, service)).await.map(drop)
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_file_is_missed_though_its_inventory_is_lost_too() {
    let outcome = may_stall(eager(Shape::copy_on_write())).run(async |world| {
        let pods = start(world, ["a", "b"]).await?;
        ingest(world, "a", upserts(0..2, 1)).await?;
        archive_all(world).await?;
        drop(pods);
        let hidden: Vec<Hidden> = live_files(world).iter().filter_map(|path| world.hide(path)).collect();
        world.tamper(INVENTORY, None)?;
        ensure!(faults(world).await?.len() == hidden.len());
        let _writer = world.writer("a");
        world.produce("a", upserts(0..1, 2));
        stall(world, "a", ".parquet is damaged: it is missing").await?;
        let _keeper = world.keeper("keeper");
        stall(world, "keeper cleaning", ".parquet is damaged: it is missing").await?;
        drop(hidden);
        heal(world).await?;
        ensure!(first_partition(world) == [(0, 2), (1, 1)]);
        Ok(())
    });
    outcome.assert_sound();
}

#[test]
fn the_keeper_notices_a_file_that_no_service_needs_and_goes_on_once_it_is_written_off() {
    let outcome = may_stall(eager(Shape::append())).run(async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        ingest(world, "a", upserts(0..2, 1)).await?;
        archive_all(world).await?;
        let lost = live_files(world);
        world.tamper(&lost[0], None)?;
        stall(world, "keeper cleaning", &lost[0]).await?;
        ensure!(write_off(&world.storage(), false, world.host()).await? == lost && faults(world).await?.len() == 1);
        ensure!(write_off(&world.storage(), true, world.host()).await? == lost && faults(world).await?.is_empty());
        world.until(AMPLE, "the problem to pass", || world.problem("keeper cleaning").is_none()).await.map(drop)
    });
    outcome.assert_sound();
}

#[test]
fn an_inventory_that_is_missing_cut_short_or_out_of_date_raises_no_alarm_and_is_written_again() {
    let harms: [fn(Bytes) -> Option<Bytes>; 3] = [|_| None, |earlier| Some(earlier.slice(..9)), Some];
    for harm in harms {
        let outcome = eager(Shape::append()).run(async |world| {
            let pods = start(world, ["a", "b"]).await?;
            ingest(world, "a", upserts(0..1, 1)).await?;
            archive_all(world).await?;
            let earlier = world.read(INVENTORY).context("no inventory")?;
            ingest(world, "a", upserts(1..2, 1)).await?;
            archive_all(world).await?;
            drop(pods);
            world.tamper(INVENTORY, harm(earlier))?;
            ensure!(faults(world).await?.is_empty());
            let _pods = start(world, ["a", "b"]).await?;
            sleep(seconds(10)).await;
            let _hidden = world.hide(&live_files(world)[0]);
            ensure!(faults(world).await?.len() == 1);
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_clustered_file_that_comes_back_from_a_backup_is_deleted_again() {
    let outcome = eager(Shape::append()).run(async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        let path = live_files(world).remove(0);
        let backup = world.read(&path);
        ingest(world, "a", upserts(1..2, 1)).await?;
        archive_all(world).await?;
        ensure!(world.read(&path).is_none());
        world.tamper(&path, backup)?;
        ensure!(faults(world).await?.iter().any(|fault| fault.contains(&path)));
        world.until(AMPLE, "its removal", || world.read(&path).is_none()).await.map(drop)
    });
    outcome.assert_sound();
}

#[test]
fn a_clustered_file_that_comes_back_after_the_archive_was_deleted_is_named_until_it_is_gone() {
    for restarts in [false, true] {
        let outcome = may_stall(eager(Shape::append())).run(async |world| {
            let (mut keeper, _writers) = start(world, ["a", "b"]).await?;
            ingest(world, "a", upserts(0..1, 1)).await?;
            let path = live_files(world).remove(0);
            let backup = world.read(&path);
            ingest(world, "a", upserts(1..2, 1)).await?;
            archive_all(world).await?;
            sleep(seconds(150)).await;
            world.paths(".hoodie/timeline/history/").iter().try_for_each(|path| world.tamper(path, None))?;
            ensure!(world.read(&path).is_none() && faults(world).await?.is_empty());

            world.tamper(&path, backup)?;
            if restarts {
                drop(keeper);
                keeper = world.keeper("keeper");
            }
            stall(world, "keeper cleaning", &path).await?;
            sleep(seconds(150)).await;
            ensure!(faults(world).await?.iter().any(|fault| fault.contains(&path)) && world.read(&path).is_some());
            world.tamper(&path, None)?;
            world.until(seconds(600), "the problem to pass", || world.problem("keeper cleaning").is_none()).await?;
            ensure!(faults(world).await?.is_empty());
            drop(keeper);
            Ok(())
        });
        outcome.assert_sound();
    }
}
