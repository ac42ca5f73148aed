//! Runs that end at a stop, and those that are one commit.

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;
use tributary_base::Reason;
use tributary_base::sabotage::Sabotage;
use tributary_ledger::Partition;
use tributary_simulation::{Auditor, Call, Fault, Pod, Record, Setup, Shape, Verb, World, dead_letters_in, seconds};
use tributary_source::Seek;
use tributary_writer::WorkerConfig;

use crate::rig::*;

/// Reads what the topic holds now, in one commit of many batches.
pub fn atomic_run(world: &World) -> Pod {
    let config = WorkerConfig { dead_letters: dead_letters_in(0), ..world.shape().worker("a") };
    world.worker("a", WorkerConfig { stop_at: Some(Seek::Latest), is_atomic: true, max_batch_bytes: 1, ..config })
}

#[test]
fn an_atomic_run_is_all_or_nothing_wherever_it_dies() {
    for shape in [Shape::append(), Shape::copy_on_write(), Shape::merge_on_read()] {
        let is_append = shape.is_append();
        let calls = at_each_call(&Setup::new(shape), async |world, place| {
            let _keeper = world.keeper("keeper");
            world.deliver_one_by_one();
            world.produce("a", upserts(0..2, 1));
            world.produce_bad("a");
            world.produce("a", upserts(1..2, 2));
            let trap = strike(world, Fault::CrashAfter, place, |call| call.pod == "a" && call.verb == Verb::Put);
            let run = atomic_run(world);
            world.until(AMPLE, "the run to end", || run.has_ended()).await?;
            world.tidy(AMPLE).await?;
            ensure!(world.audited(Auditor::atomic_commits) == 1 && reads(world, "a").len() == 1);
            let expected: &[_] = if is_append { &[(0, 1), (1, 1), (1, 2)] } else { &[(0, 1), (1, 2)] };
            ensure!(rows(world) == expected);
            Ok(trap.has())
        });
        assert!(calls > 20, "only {calls} calls were struck");
    }
}

#[test]
fn an_atomic_run_is_read_again_if_a_partition_that_was_at_its_stop_is_taken_back() {
    run(Shape::append(), async |world| {
        world.produce_to("a", 1, None);
        let skipping = WorkerConfig { skip_lost_offsets: true, ..world.shape().worker("a") };
        let (_keeper, outgoing) = (world.keeper("keeper"), world.worker("outgoing", skipping.clone()));
        ingest(world, "a", upserts(0..1, 1)).await?;

        // The outgoing pod finds the truncation, skips back only once the run is under way, and dies.
        let is_step = |call: Call| call.pod == "outgoing" && call.replaces_ledger();
        let frozen = strike(world, Fault::FreezeBefore(seconds(4)), 0, is_step);
        world.elect("a", 0, 1);
        world.produce("a", upserts(1..2, 1));
        frozen.wait().await?;
        world.produce_to("a", 1, Some(Record::upsert(2, 1)));
        let slow = strike_data_file(world, "a", Fault::Slow(seconds(8)));
        let run = world.worker("a", WorkerConfig { stop_at: Some(Seek::Latest), is_atomic: true, ..skipping });
        slow.wait().await?;
        let is_skip = |call: Call| call.pod == "outgoing" && call.publishes();
        strike(world, Fault::CrashAfter, 0, is_skip).wait().await?;
        drop(outgoing);
        world.until(AMPLE, "the run to end", || run.has_ended()).await?;
        ensure!(rows(world) == rows_of(0..3, 1) && world.audited(Auditor::atomic_commits) == 1);
        Ok(())
    });
}

#[test]
fn without_atomicity_an_interrupted_run_is_committed() {
    let interrupted = |sabotage| {
        Setup { sabotage, ..Setup::new(Shape::append()) }.run(async |world| {
            let _keeper = world.keeper("keeper");
            world.deliver_one_by_one();
            world.produce("a", upserts(0..8, 1));
            let trap = strike_data_file(world, "a", Fault::Retry);
            let run = atomic_run(world);
            trap.wait().await?;
            run.terminate();
            world.until(AMPLE, "the run to end", || run.has_ended()).await.map(drop)
        })
    };
    interrupted(Vec::new()).assert_sound();
    let violation = interrupted(vec![Sabotage::NoAtomicity]).violation;
    assert!(violation.as_ref().is_some_and(|it| it.contains("part of an atomic run")), "{violation:?}");
}

/// Starts an atomic run that stops at offset 4, and returns once it has stored the first two records.
async fn half_a_run(world: &World) -> Result<(Pod, Pod, u64)> {
    let keeper = world.keeper("keeper");
    world.produce("a", upserts(0..2, 1));
    let stop_at = Some(Seek::Offsets([(Partition { stream: "a".into(), number: 0 }, 4)].into()));
    let config = WorkerConfig { stop_at, is_atomic: true, max_batch_bytes: 1, ..world.shape().worker("a") };
    let run = world.worker("a", config);
    world.until(AMPLE, "the first batch", || world.audited(Auditor::files_wasted) > 0).await?;
    let began = ledger(world)?.pending.keys().next().context("nothing is pending")?.to_string().parse()?;
    Ok((keeper, run, began))
}

#[test]
fn an_atomic_run_outlasts_a_source_that_fails_or_refuses_it_for_a_time() {
    let cases =
        [Reason::SourceUnreachable, Reason::AuthenticationFailed, Reason::TopicNotFound].map(|it| (it, 120, true));
    for (reason, duration, is_kept) in cases.into_iter().chain([(Reason::AuthenticationFailed, 700, false)]) {
        let outcome = Setup { expected_stalls: vec![reason], ..Setup::new(Shape::append()) }.run(async |world| {
            let (_keeper, run, began) = half_a_run(world).await?;
            world.fail_sources(Some(reason));
            world.produce("a", upserts(2..4, 1));
            sleep(seconds(duration)).await;
            ensure!(world.problem("a").is_some_and(|problem| problem.reason == reason));
            world.fail_sources(None);
            world.until(AMPLE, "the run to end", || run.has_ended()).await?;
            ensure!(rows(world) == rows_of(0..4, 1) && (reads(world, "a")[0].time == began) == is_kept);
            Ok(())
        });
        outcome.assert_sound();
    }
}

#[test]
fn an_atomic_run_outlasts_a_new_leader_unless_that_lacks_what_was_read() {
    for lost in [0, 1] {
        run(Shape::append(), async |world| {
            let (_keeper, run, began) = half_a_run(world).await?;
            world.take_down("a", 0, seconds(30));
            world.elect("a", 0, lost as usize);
            world.produce("a", upserts(2 - lost..4, 2));
            world.until(AMPLE, "the run to end", || run.has_ended()).await?;
            ensure!(rows(world) == [rows_of(0..2 - lost, 1), rows_of(2 - lost..4, 2)].concat());
            ensure!((reads(world, "a")[0].time == began) == (lost == 0));
            Ok(())
        });
    }
}

#[test]
fn a_stop_at_the_latest_offsets_goes_back_with_a_truncated_log() {
    run(Shape::append(), async |world| {
        let _keeper = world.keeper("keeper");
        world.deliver_one_by_one();
        world.produce("a", upserts(0..8, 1));
        let trap = strike_data_file(world, "a", Fault::Slow(seconds(1)));
        let run = atomic_run(world);
        trap.wait().await?;
        world.elect("a", 0, 2);
        world.until(AMPLE, "the run to end", || run.has_ended()).await?;
        ensure!(rows(world) == rows_of(0..6, 1) && world.audited(|auditor| auditor.has_stopped("a")));
        Ok(())
    });
}
