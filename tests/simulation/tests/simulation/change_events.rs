//! Change events keep their true order through every fault, though their log is numbered anew every few events.
//!
//! The table is ordered by the events' LSNs. The auditor knows only the true order, which each record has as its `ts`.

use anyhow::Result;
use fastrand::Rng;
use tokio::time::sleep;
use tributary_base::sabotage::Sabotage;
use tributary_simulation::{Outcome, Record, Setup, Shape, World, millis};
use tributary_source::{Reset, Seek};
use tributary_writer::WorkerConfig;

use crate::rig::{eager, heal};

fn setup(seed: u64) -> Setup {
    let shape = Shape { has_change_events: true, is_partitioned: false, ..Shape::copy_on_write() };
    Setup { seed, is_traced: false, ..eager(shape) }
}

/// Each step brings records, and may replace the worker with one that replays the topic from some offset.
async fn story(world: &World, seed: u64, replays: bool) -> Result<()> {
    let (mut random, mut config) = (Rng::with_seed(seed), world.shape().worker("a"));
    let (_keeper, mut worker) = (world.keeper("keeper"), world.worker("a", config.clone()));
    world.set_fault_rate(0.01);
    let mut ts = 0;
    for step in 1..=10 {
        for _ in 0..random.u32(1..8) {
            ts += 1;
            let key = random.u32(..4);
            world.produce("a", [if random.u32(..5) == 0 { Record::delete(key, ts) } else { Record::upsert(key, ts) }]);
        }
        sleep(millis(random.u64(..4000))).await;
        let committed = world.audited(|auditor| auditor.offset("a"));
        match (random.u32(..4), committed) {
            (0, _) => worker.crash(),
            (1, Some(committed)) if replays => {
                let at = tributary_ledger::Partition { stream: "a".into(), number: 0 };
                let to = Seek::Offsets([(at, random.i64(0..=committed))].into());
                config = WorkerConfig { reset: Some(Reset { sequence: step, to, allow_duplicates: false }), ..config };
                worker = world.worker(&format!("a#{step}"), config.clone());
            }
            (2, _) if step > 5 => world.permit_upgrade(),
            _ => {}
        }
    }
    world.set_fault_rate(0.0);
    heal(world).await
}

fn run(setup: Setup) -> Outcome {
    let (seed, replays) = (setup.seed, !setup.starts_in_format_1);
    setup.run(async |world| story(world, seed, replays).await)
}

#[test]
fn every_change_applies_through_crashes_and_replays() {
    (0..40).for_each(|seed| run(setup(seed)).assert_sound());
}

#[test]
fn a_table_that_cannot_store_clocks_yet_takes_them_from_its_rows() {
    (0..20).for_each(|seed| run(Setup { starts_in_format_1: true, ..setup(seed) }).assert_sound());
}

#[test]
fn without_a_floor_the_changes_after_a_replay_are_lost() {
    let violation =
        (0..40).find_map(|seed| run(Setup { sabotage: vec![Sabotage::NoClockFloor], ..setup(seed) }).violation);
    assert!(violation.is_some_and(|violation| violation.contains("a snapshot query lacks")));
}
