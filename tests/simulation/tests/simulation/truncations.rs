//! A truncation deletes the older rows of its own source and no others, through every fault.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use fastrand::Rng;
use tokio::time::sleep;
use tributary_base::sabotage::Sabotage;
use tributary_simulation::{Fault, Outcome, Pod, Setup, Shape, World, millis, seconds};
use tributary_writer::WorkerConfig;

use crate::rig::*;

/// Each writer has this many keys of its own.
const KEYS: u32 = 6;

fn setup(shape: Shape, seed: u64) -> Setup {
    let shape = Shape { has_change_events: true, has_truncations: true, is_partitioned: false, ..shape };
    Setup { seed, is_traced: false, ..eager(shape) }
}

/// The writer `a` has a shard for each of its two partitions, so one of them reads on while the other truncates.
fn start_writers(world: &World) -> Vec<Pod> {
    world.produce_to("a", 1, None);
    let shard =
        |shard| world.worker(&format!("a-{shard}"), WorkerConfig { shard, shards: 2, ..world.shape().worker("a") });
    vec![shard(0), shard(1), world.writer("b"), world.keeper("keeper")]
}

async fn story(world: &World, seed: u64) -> Result<()> {
    let (mut random, pods, mut source) = (Rng::with_seed(seed), start_writers(world), BTreeSet::new());
    world.caught_up(AMPLE).await?;
    world.set_fault_rate(0.01);
    for _ in 0..8 {
        for _ in 0..random.u32(1..10) {
            let (key, kind) = (random.u32(..2 * KEYS), random.u32(..10));
            let (writer, partition) = if key < KEYS { ("a", key % 2) } else { ("b", 0) };
            if kind == 0 {
                world.truncate(writer);
                source.retain(|other| (*other < KEYS) != (key < KEYS));
            } else {
                let is_delete = kind == 1;
                world.produce_change(writer, partition as usize, key, is_delete);
                _ = if is_delete { source.remove(&key) } else { source.insert(key) };
            }
        }
        sleep(millis(random.u64(..3000))).await;
        if random.u32(..4) == 0 {
            pods[random.usize(..pods.len())].crash();
        }
    }
    world.set_fault_rate(0.0);
    heal(world).await?;
    ensure!(keys(world) == Vec::from_iter(source), "the table differs from its sources");
    Ok(())
}

fn keys(world: &World) -> Vec<u32> {
    rows(world).into_iter().map(|(key, _)| key).collect()
}

fn run_story(setup: Setup) -> Outcome {
    let seed = setup.seed;
    setup.run(async |world| story(world, seed).await)
}

#[test]
fn the_table_equals_its_sources_through_faults_and_crashes() {
    for shape in [Shape::copy_on_write(), Shape::merge_on_read()] {
        (0..25).for_each(|seed| run_story(setup(shape.clone(), seed)).assert_sound());
    }
}

#[test]
fn without_a_new_revision_a_batch_brings_truncated_rows_back() {
    let weakened = |seed| Setup { sabotage: vec![Sabotage::NoTruncationFence], ..setup(Shape::merge_on_read(), seed) };
    let violation = (0..100).find_map(|seed| run_story(weakened(seed)).violation).expect("no seed noticed");
    assert!(violation.contains("has too many of [Row"), "{violation}");
}

#[test]
fn a_truncation_survives_a_crash_at_every_call() {
    for (shape, fault) in [(Shape::copy_on_write(), Fault::CrashBefore), (Shape::merge_on_read(), Fault::CrashAfter)] {
        let calls = at_each_call(&setup(shape, 0), async |world, place| {
            let _pods = start(world, ["a"]).await?;
            (0..3).for_each(|key| world.produce_change("a", 0, key, false));
            world.caught_up(AMPLE).await?;
            let trap = strike(world, fault, place, |call| call.pod == "a");
            world.truncate("a");
            world.produce_change("a", 0, 1, false);
            world.caught_up(AMPLE).await?;
            sleep(seconds(1)).await;
            world.clear_traps();
            heal(world).await?;
            ensure!(keys(world) == [1]);
            Ok(trap.has())
        });
        assert!(calls >= 45, "three commits took only {calls} calls");
    }
}
