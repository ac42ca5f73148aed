//! The table services keep a table small, and lose nothing whatever happens to the keeper.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;
use tributary_base::Reason;
use tributary_hudi::config::TableVersion;
use tributary_ledger::{Partition, Service};
use tributary_simulation::{Call, Fault, Record, Setup, Shape, Verb, World, seconds};
use tributary_source::Seek;
use tributary_writer::WorkerConfig;

use crate::rig::*;

const WRITERS: [&str; 3] = ["a", "b", "c"];

fn version_6(shape: Shape) -> Shape {
    Shape { version: TableVersion::V6, ..shape }
}

#[test]
fn a_quiet_writers_checkpoint_survives_any_amount_of_maintenance() {
    for shape in [Shape::append(), version_6(Shape::copy_on_write()), Shape::merge_on_read()] {
        let mut setup = eager(shape);
        (setup.policy.keep_commits, setup.policy.compaction_interval) = (20, seconds(60));
        setup.policy.clustering_interval = seconds(60);
        let outcome = setup.run(async |world| {
            let (keeper, [quiet, _busy]) = start(world, ["quiet", "busy"]).await?;
            ingest(world, "quiet", upserts(100..140, 1)).await?;
            drop(quiet);
            for ts in 0..200 {
                ingest(world, "busy", upserts(0..1, ts)).await?;
            }
            let its_commit = reads(world, "quiet")[0].time.to_string();
            ensure!(!world.paths(".hoodie/").iter().any(|path| path.contains(&format!("/{its_commit}."))));

            drop(keeper);
            let _pods = start(world, ["quiet"]).await?;
            ingest(world, "quiet", upserts(140..142, 1)).await?;
            ensure!(rows(world).ends_with(&rows_of(100..142, 1)) && reads(world, "quiet").len() == 2);
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_services_commit_does_not_send_a_writer_back_to_its_start() {
    for (shape, service) in [(Shape::append(), Service::Clustering), (Shape::merge_on_read(), Service::Compaction)] {
        let outcome = eager(shape).run(async |world| {
            world.produce("a", upserts(0..30, 1));
            let start_from = Some(Seek::Offsets([(Partition { stream: "a".into(), number: 0 }, 10)].into()));
            let config = WorkerConfig { start_from, ..world.shape().worker("a") };
            let (keeper, a) = (world.keeper("keeper"), world.worker("a", config.clone()));
            world.caught_up(AMPLE).await?;
            ingest(world, "a", upserts(30..50, 1)).await?;
            let is_newest = || world.audited(|auditor| auditor.commits().last().is_some_and(|it| it.batch.is_none()));
            world.until(AMPLE, "a service's commit", is_newest).await?;
            ensure!(has_run(world, service));

            drop((keeper, a));
            let _pods = (world.keeper("keeper"), world.worker("a", config));
            sleep(seconds(30)).await;
            ensure!(rows(world) == rows_of(10..50, 1) && world.has_caught_up("a") && reads(world, "a").len() == 2);
            Ok(())
        });
        outcome.assert_sound();
    }
}

/// With the default policy, and a commit a minute.
#[test]
fn files_instants_and_requests_level_off_over_five_hundred_commits() {
    let outcome =
        Setup { policy: Default::default(), is_traced: false, ..Setup::new(Shape::append()) }.run(async |world| {
            let _pods = start(world, ["a"]).await?;
            let calls = Arc::new(AtomicUsize::new(0));
            let counter = Arc::clone(&calls);
            world.trap(move |_, _| {
                counter.fetch_add(1, Ordering::Relaxed);
                None
            });
            let mut samples = Vec::new();
            for commit in 0..500 {
                let took = ingest(world, "a", upserts(commit * 10..commit * 10 + 10, 1)).await?;
                sleep(seconds(60) - took).await;
                let (live, stored) = (world.audited(|auditor| auditor.live_files().count()), world.paths("p0/").len());
                let instants = world.paths(".hoodie/timeline/2").len();
                samples.push([live, stored, instants, calls.swap(0, Ordering::Relaxed), took.as_millis() as usize]);
            }
            ensure!(rows(world) == rows_of(0..5000, 1));
            for (place, what) in
                ["live files", "stored files", "timeline files", "requests", "latency"].iter().enumerate()
            {
                let [early, late] =
                    [140..260, 380..500].map(|span| samples[span].iter().map(|it| it[place]).sum::<usize>());
                ensure!(late * 10 <= early * 11, "{what} grew from {} to {}", early / 120, late / 120);
            }
            Ok(())
        });
    outcome.assert_sound();
}

/// Three writers commit while the services work, and again just as archival comes due.
async fn load_until_maintained(world: &World) -> Result<()> {
    let mut ts = 0;
    for pause in [seconds(4), seconds(4), seconds(57), seconds(2)] {
        ts += 1;
        for (key, writer) in (0..).zip(WRITERS) {
            world.produce(writer, [Record::upsert(key * 2, ts)]);
        }
        sleep(pause).await;
    }
    let is_archived =
        || world.paths(".hoodie/").iter().any(|path| path.contains("archive") || path.contains("_version_"));
    world.until(AMPLE, "archival", is_archived).await?;
    sleep(seconds(2)).await;
    Ok(())
}

/// A crash before a read leaves the store as a crash after the write before it does, so the writes are all there is.
fn the_keeper_crashes_at_every_change(shape: Shape, services: &[Service]) {
    let is_keepers_change = |call: Call| call.pod == "keeper" && matches!(call.verb, Verb::Put | Verb::Delete);
    let mut setup = eager(Shape { is_partitioned: false, ..shape });
    setup.policy.keep_commits = 2;
    let changes = at_each_call(&setup, async |world, place| {
        let _pods = start(world, WRITERS).await?;
        let trap = strike(world, Fault::CrashAfter, place, is_keepers_change);
        load_until_maintained(world).await?;
        world.clear_traps();
        heal(world).await?;
        world.until(AMPLE, "every service", || services.iter().all(|service| has_run(world, *service))).await?;
        let audit = tributary_maintenance::verify(world.open_table("verify").await?.storage(), &|_, _| {}).await?;
        ensure!(audit.faults.is_empty() && audit.rows == rows(world).len() as u64, "{audit:?}");
        Ok(trap.has())
    });
    println!("the keeper made {changes} changes");
    assert!(changes >= 30);
}

#[test]
fn compaction_cleaning_and_archival_survive_a_crash_at_every_change() {
    the_keeper_crashes_at_every_change(
        Shape::merge_on_read(),
        &[Service::Compaction, Service::Cleaning, Service::Archival],
    );
}

#[test]
fn clustering_cleaning_and_archival_survive_a_crash_at_every_change_on_version_6() {
    the_keeper_crashes_at_every_change(
        version_6(Shape::append()),
        &[Service::Clustering, Service::Cleaning, Service::Archival],
    );
}

#[test]
fn two_keepers_at_once_do_no_harm() {
    for (seed, shape) in (0..).zip(Shape::all()) {
        let outcome = Setup { seed, lock_excludes: false, ..eager(shape) }.run(async |world| {
            let _second = world.keeper("second");
            let _pods = start(world, WRITERS).await?;
            load_until_maintained(world).await?;
            heal(world).await?;
            ensure!(has_run(world, Service::Cleaning) && rows(world).ends_with(&[(4, 4)]));
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn a_damaged_or_missing_file_stops_its_service_and_nothing_else() {
    let cases = [
        (Shape::merge_on_read(), Service::Compaction),
        (Shape::append(), Service::Clustering),
        (Shape::copy_on_write(), Service::Cleaning),
    ];
    type Harm = fn(Vec<u8>) -> Option<Vec<u8>>;
    let harms: [Harm; 3] =
        [|_| None, |bytes| Some(bytes[..bytes.len() / 2].to_vec()), |bytes| Some(vec![7; bytes.len()])];
    for ((shape, service), harm) in cases.into_iter().flat_map(|case| harms.map(|harm| (case.clone(), harm))) {
        let outcome = Setup { expected_stalls: vec![Reason::TableDamaged], ..eager(shape) }.run(async |world| {
            let (keeper, _writers) = start(world, ["a"]).await?;
            drop(keeper);
            ingest(world, "a", upserts(0..1, 1)).await?;
            ingest(world, "a", upserts(0..1, 2)).await?;
            let victim = reads(world, "a")[1].files[0].clone();
            world.tamper(&victim, harm(world.read(&victim).context("no file")?.into()).map(Into::into))?;
            let (files, _keeper) = (world.paths("p0/"), world.keeper("keeper"));

            let failure = || world.problem(&format!("keeper {service}"));
            world.until(AMPLE, "the service to fail", || failure().is_some()).await?;
            for ts in 3..6 {
                ensure!(ingest(world, "a", [Record { part: 1, ..Record::upsert(0, ts) }]).await? < seconds(2));
                sleep(seconds(60)).await;
            }
            ensure!(failure().is_some_and(|it| it.reason == Reason::TableDamaged && it.message.contains(&victim)));
            ensure!(world.paths("p0/") == files && world.problem("keeper").is_none());
            Ok(())
        });
        outcome.assert_sound();
    }
}
