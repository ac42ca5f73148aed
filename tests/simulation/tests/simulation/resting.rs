//! A table whose pods rest keeps every promise, and costs almost nothing while it is idle.

use anyhow::ensure;
use tokio::time::sleep;
use tributary_simulation::{Scenario, Setup, Shape, seconds};

use crate::rig::*;

#[test]
fn seeds_are_sound_with_pods_that_rest() {
    for seed in 0..36 {
        let mut scenario = Scenario::new(seed).traced();
        scenario.setup.may_rest = true;
        scenario.run().assert_sound();
    }
}

#[test]
fn an_idle_table_makes_under_two_requests_a_minute_and_wakes_at_once() {
    const MINUTES: u64 = 180;
    for shape in [Shape::append(), Shape::copy_on_write(), Shape::merge_on_read()] {
        let outcome = Setup { may_rest: true, ..Setup::new(shape) }.run(async |world| {
            let _pods = start(world, ["a"]).await?;
            ingest(world, "a", upserts(0..4, 1)).await?;
            sleep(seconds(600)).await;
            let before = world.calls();
            sleep(seconds(60 * MINUTES)).await;
            let calls = world.calls() - before;
            ensure!(calls < 2 * MINUTES, "it made {calls} calls");
            ensure!(ingest(world, "a", upserts(4..5, 1)).await? < seconds(3));
            Ok(())
        });
        outcome.assert_sound();
    }
}
