//! Runs that end at a stop, and those that are one commit.

use anyhow::ensure;
use tributary_commit::sabotage::Sabotage;
use tributary_simulation::{Auditor, Fault, Pod, Setup, Shape, Verb, World, dead_letters_in};
use tributary_writer::{Position, WorkerConfig};

use crate::rig::*;

/// Reads what the topic holds now, in one commit of many batches.
pub fn atomic_run(world: &World) -> Pod {
    let config = WorkerConfig { dead_letters: dead_letters_in(0), ..world.shape().worker("a") };
    world.worker("a", WorkerConfig { stop_at: Some(Position::Latest), is_atomic: true, max_batch_bytes: 1, ..config })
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
