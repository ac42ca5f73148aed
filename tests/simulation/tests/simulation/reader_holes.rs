//! One script for each rule that Hudi's own engines force, where that can be shown without them.

use anyhow::{Context, ensure};
use tokio::time::sleep;
use tributary_base::Reason;
use tributary_hudi::config::TableVersion;
use tributary_simulation::{Auditor, Fault, Record, Setup, Shape, seconds};

use crate::rig::*;

#[test]
fn a_group_starts_with_a_committed_base_file_though_its_first_writer_dies() {
    run(Shape::merge_on_read(), async |world| {
        let (_keeper, [a, _b]) = start(world, ["a", "b"]).await?;
        strike_commit_point(world, "a", Fault::CrashBefore);
        world.produce("a", upserts(0..1, 1));
        a.crashed().await;
        drop(a);
        ingest(world, "b", upserts(0..1, 2)).await?;
        let files = &reads(world, "b")[0].files;
        ensure!(files.len() == 2 && files.iter().any(|file| file.ends_with(".parquet")) && rows(world) == [(0, 2)]);
        Ok(())
    });
}

#[test]
fn a_column_shows_though_the_commit_that_added_it_was_overtaken() {
    run(Shape::append(), async |world| {
        let (keeper, _writers) = start(world, ["a"]).await?;
        drop(keeper);
        let trap =
            strike(world, Fault::Slow(seconds(5)), 0, |call| call.pod == "new" && call.path.ends_with("inflight"));
        let _keeper = world.keeper_of("new", Shape { is_grown: true, ..Shape::append() }.spec());
        trap.wait().await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        ensure!(!world.audited(Auditor::shows_added_column));
        world.until(seconds(10), "the column to show", || world.audited(Auditor::shows_added_column)).await.map(drop)
    });
}

#[test]
fn a_record_or_a_logged_delete_without_an_ordering_value_is_a_bad_record() {
    for bad in [Record::upsert(0, 0), Record::delete(0, 0)] {
        let setup = Setup { expected_stalls: vec![Reason::BadRecord], ..Setup::new(Shape::merge_on_read()) };
        let outcome = setup.run(async |world| {
            let _pods = start(world, ["a"]).await?;
            world.produce("a", [Record::upsert(0, 1), Record { ts: None, ..bad }, Record::upsert(1, 1)]);
            world.until(AMPLE, "the stall", || world.problem("a").is_some()).await?;
            ensure!(world.problem("a").is_some_and(|problem| problem.message.contains("offset 1, field ts")));
            ensure!(rows(world) == [(0, 1)]);
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn on_version_6_writes_complete_in_the_order_they_began() {
    run(Shape { version: TableVersion::V6, ..Shape::append() }, async |world| {
        let _pods = start(world, ["a", "b"]).await?;
        let trap = strike_data_file(world, "a", Fault::Slow(seconds(10)));
        world.produce("a", upserts(0..1, 1));
        trap.wait().await?;
        ensure!(ingest(world, "b", upserts(1..2, 1)).await? > seconds(9) && rows(world) == rows_of(0..2, 1));
        Ok(())
    });
}

#[test]
fn an_aborted_instant_leaves_the_timeline_at_once_and_its_markers_stay() {
    run(Shape::append(), async |world| {
        let (_keeper, [a]) = start(world, ["a"]).await?;
        strike_commit_point(world, "a", Fault::CrashBefore);
        world.produce("a", upserts(0..1, 1));
        a.crashed().await;
        drop(a);
        world.tidy(seconds(25)).await?;
        sleep(seconds(20)).await;
        ensure!(ledger(world)?.aborted.len() == 1 && !world.paths(".hoodie/.temp/").is_empty());

        Ok(())
    });
}

#[test]
fn nothing_is_written_under_a_file_id_that_a_dropped_partition_retired() {
    run(Shape::merge_on_read(), async |world| {
        let (_keeper, [a]) = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..1, 1)).await?;
        let base = reads(world, "a")[0].files.iter().find(|file| file.ends_with(".parquet")).cloned();
        let retired = base.context("there is no base file")?["p0/".len()..].split('_').next().unwrap().to_owned();
        drop(a);

        let time = ledger(world)?.last_time.next();
        let drop_partition = serde_json::json!({"partitionToReplaceFileIds": {"p0": [retired]}}).to_string();
        world.tamper(&format!(".hoodie/timeline/{time}_{}.replacecommit", time.next()), Some(drop_partition.into()))?;
        // The same bucket, with a key that the dropped rows did not have.
        let _a = world.writer("a");
        ingest(world, "a", upserts(2..3, 1)).await?;
        let files = &reads(world, "a")[1].files;
        ensure!(files.len() == 2 && files.iter().all(|file| file.contains(&retired[..8]) && !file.contains(&retired)));
        Ok(())
    });
}

#[test]
fn the_properties_steer_a_spark_writer_and_a_metadata_table_stalls_ours() {
    let setup = Setup { expected_stalls: vec![Reason::ExternalWriter], ..Setup::new(Shape::merge_on_read()) };
    let outcome = setup.run(async |world| {
        const PATH: &str = ".hoodie/hoodie.properties";
        let _pods = start(world, ["a"]).await?;
        let properties = String::from_utf8(world.read(PATH).context("no properties")?.into())?;
        for setting in ["hoodie.index.type=BUCKET", "hoodie.bucket.index.num.buckets=2", "hoodie.metadata.enable=false"]
        {
            ensure!(properties.lines().any(|line| line == setting), "{setting} is not in {properties}");
        }
        world.tamper(PATH, Some(format!("{properties}hoodie.table.metadata.partitions=files\n").into()))?;
        let published = strike(world, Fault::Refuse, 0, |call| call.publishes());
        world.produce("a", upserts(0..1, 1));
        world.until(AMPLE, "the stall", || world.problem("a").is_some_and(|it| it.reason.stalls())).await?;
        ensure!(!published.has());
        Ok(())
    });
    outcome.assert_sound();
}
