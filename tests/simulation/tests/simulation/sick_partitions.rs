//! Partitions that are down, or whose new leader lacks records.

use anyhow::{Result, ensure};
use serde_json::Value;
use tokio::time::sleep;
use tributary_base::Reason;
use tributary_base::sabotage::Sabotage;
use tributary_ledger::{LEDGER_PATH, Partition};
use tributary_simulation::{Call, Fault, Outcome, Pod, Record, Setup, Shape, World, millis, seconds};
use tributary_source::{Reset, Seek};
use tributary_writer::WorkerConfig;

use crate::rig::*;

async fn stall_at(world: &World, pod: &str, offset: i64) -> Result<()> {
    let place = format!("a/0 was truncated: from offset {offset} on");
    let is_named =
        || world.problem(pod).is_some_and(|it| it.reason == Reason::SourceChanged && it.message.contains(&place));
    world.until(AMPLE, "the stall", is_named).await.map(drop)
}

fn skipping(world: &World) -> Pod {
    world.worker("skipping", WorkerConfig { skip_lost_offsets: true, ..world.shape().worker("a") })
}

/// The story must be sound, and without the safeguard it must read on in another log.
fn needs(safeguard: Sabotage, story: impl Fn(Setup) -> Outcome) {
    story(Setup::new(Shape::append())).assert_sound();
    let violation = story(Setup { sabotage: vec![safeguard], ..Setup::new(Shape::append()) }).violation;
    assert!(violation.as_ref().is_some_and(|it| it.contains("reads on in another log")), "{violation:?}");
}

/// As the checkpoints of an earlier release are.
fn remove_leader_epochs(world: &World) -> Result<()> {
    let mut ledger: Value = serde_json::to_value(ledger(world)?)?;
    let position = &mut ledger["checkpoints"]["a"]["position"]["kafka"]["topics"]["a"]["partitions"]["0"];
    ensure!(position.as_object_mut().and_then(|fields| fields.remove("leaderEpoch")).is_some());
    world.tamper(LEDGER_PATH, Some(serde_json::to_vec(&ledger)?.into()))
}

#[test]
fn a_truncated_partition_stalls_alone_until_it_is_reset_to_where_its_logs_part() {
    run(Shape::append(), async |world| {
        world.produce_to("a", 1, None);
        let (_keeper, [first]) = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..4, 1)).await?;
        world.elect("a", 0, 2);
        world.produce("a", upserts(4..9, 1));
        stall_at(world, "a", 2).await?;
        world.produce_to("a", 1, Some(Record::upsert(9, 1)));
        world.until(AMPLE, "the other partition", || rows(world).contains(&(9, 1))).await?;
        ensure!(world.problem("a").is_some_and(|problem| problem.reason == Reason::SourceChanged));

        // A new pod knows it without the source, and a reset of another partition does not lift it.
        drop(first);
        world.fail_sources(Some(Reason::SourceUnreachable));
        let second = world.worker("second", world.shape().worker("a"));
        stall_at(world, "second", 2).await?;
        world.fail_sources(None);
        drop(second);
        let reset = |sequence, partition, offset| {
            let to = Seek::Offsets([(Partition { stream: "a".into(), number: partition }, offset)].into());
            WorkerConfig { reset: Some(Reset { sequence, to, allow_duplicates: false }), ..world.shape().worker("a") }
        };
        let third = world.worker("third", reset(1, 1, 2));
        stall_at(world, "third", 2).await?;
        drop(third);

        let _fourth = world.worker("fourth", reset(2, 0, 2));
        heal(world).await?;
        ensure!(rows(world) == rows_of(0..10, 1) && world.problem("fourth").is_none());
        Ok(())
    });
}

#[test]
fn a_log_that_has_grown_past_the_checkpoint_again_is_found_at_a_start_and_while_reading() {
    for (safeguard, is_stopped) in [(Sabotage::NoEpochCheckAtStart, true), (Sabotage::NoEpochCheckWhileReading, false)]
    {
        needs(safeguard, |setup| {
            setup.run(async |world| {
                let (_keeper, [pod]) = start(world, ["a"]).await?;
                ingest(world, "a", upserts(0..4, 1)).await?;
                if is_stopped {
                    pod.crash();
                }
                world.elect("a", 0, 2);
                world.produce("a", upserts(4..9, 1));
                stall_at(world, "a", 2).await
            })
        });
    }
}

#[test]
fn a_stall_without_a_leader_epoch_outlasts_the_growth_of_the_log_and_a_restart() {
    needs(Sabotage::NoLastingStall, |setup| {
        setup.run(async |world| {
            let (_keeper, [first]) = start(world, ["a"]).await?;
            ingest(world, "a", upserts(0..4, 1)).await?;
            drop(first);
            sleep(seconds(1)).await;
            remove_leader_epochs(world)?;
            world.elect("a", 0, 2);
            let second = world.worker("second", world.shape().worker("a"));
            stall_at(world, "second", 2).await?;
            drop(second);

            world.produce("a", upserts(4..9, 1));
            let _third = world.worker("third", world.shape().worker("a"));
            stall_at(world, "third", 2).await?;
            let _skipping = skipping(world);
            heal(world).await?;
            ensure!(rows(world) == rows_of(0..9, 1));
            world.until(AMPLE, "the stall to end", || world.problem("third").is_none()).await.map(drop)
        })
    });
}

#[test]
fn a_reset_that_seems_to_replay_does_not_pass_over_the_new_records_of_a_truncated_log() {
    let setup = Setup { expected_stalls: vec![Reason::InvalidSpec], ..Setup::new(Shape::copy_on_write()) };
    let outcome = setup.run(async |world| {
        let (_keeper, [first]) = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..5, 1)).await?;
        first.crash();
        world.elect("a", 0, 4);
        world.produce("a", upserts(5..10, 1));
        let reset = |offset| {
            let to = Seek::Offsets([(Partition { stream: "a".into(), number: 0 }, offset)].into());
            WorkerConfig {
                reset: Some(Reset { sequence: 1, to, allow_duplicates: false }),
                ..world.shape().worker("a")
            }
        };
        let second = world.worker("second", reset(3));
        stall(world, "second", "reset it to a,0:1 or lower").await?;
        drop(second);
        let _third = world.worker("third", reset(1));
        world.until(AMPLE, "the new records", || rows(world) == rows_of(0..10, 1)).await.map(drop)
    });
    outcome.assert_sound();
}

#[test]
fn a_pod_that_stood_still_does_not_skip_back_again_once_another_has_read_up_to_the_same_offset() {
    let calls = at_each_call(&Setup::new(Shape::append()), async |world, place| {
        let _pods = (world.keeper("keeper"), skipping(world));
        ingest(world, "a", upserts(0..4, 1)).await?;
        let is_step = |call: Call| call.pod == "skipping" && call.replaces_ledger();
        let frozen = strike(world, Fault::FreezeBefore(LONG_FREEZE), place, is_step);
        world.elect("a", 0, 2);
        world.produce("a", upserts(4..6, 1));
        world.until(AMPLE, "the freeze or the rows", || frozen.has() || rows(world).len() == 6).await?;
        let _other = world.worker("other", WorkerConfig { skip_lost_offsets: true, ..world.shape().worker("a") });
        let was_frozen = frozen.has();
        sleep(2 * LONG_FREEZE).await;
        heal(world).await?;
        ensure!(rows(world) == rows_of(0..6, 1));
        Ok(was_frozen)
    });
    assert!(calls > 1);
}

#[test]
fn a_checkpoint_that_no_record_has_moved_gets_an_epoch_all_the_same() {
    for is_of_an_earlier_release in [false, true] {
        needs(Sabotage::NoObservedEpoch, |setup| {
            setup.run(async |world| {
                let _keeper = world.keeper("keeper");
                world.produce("a", upserts(0..4, 1));
                let start_from = (!is_of_an_earlier_release).then_some(Seek::Latest);
                let mut pod = world.worker("a", WorkerConfig { start_from, ..world.shape().worker("a") });
                world.caught_up(AMPLE).await?;
                if is_of_an_earlier_release {
                    drop(pod);
                    sleep(seconds(1)).await;
                    remove_leader_epochs(world)?;
                    pod = world.writer("a");
                }
                sleep(seconds(2)).await;
                drop(pod);

                world.elect("a", 0, 2);
                world.produce("a", upserts(4..9, 1));
                let _second = world.worker("second", world.shape().worker("a"));
                stall_at(world, "second", 2).await
            })
        });
    }
}

#[test]
fn a_log_that_is_cut_and_grows_just_as_long_again_is_found_while_nothing_is_read() {
    run(Shape::append(), async |world| {
        let _pods = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..4, 1)).await?;
        world.elect("a", 0, 1);
        world.produce("a", upserts(4..5, 1));
        stall_at(world, "a", 3).await
    });
}

#[test]
fn markers_of_a_later_epoch_are_no_truncation_but_records_in_their_place_are() {
    run(Shape::append(), async |world| {
        let (_keeper, [first]) = start(world, ["a"]).await?;
        ingest(world, "a", upserts(0..2, 1)).await?;
        world.elect("a", 0, 0);
        world.produce_to("a", 0, None);
        world.caught_up(AMPLE).await?;
        drop(first);
        let second = world.worker("second", world.shape().worker("a"));
        sleep(seconds(20)).await;
        ensure!(world.problem("second").is_none());
        drop(second);

        world.elect("a", 0, 1);
        world.produce("a", upserts(2..4, 1));
        let _third = world.worker("third", world.shape().worker("a"));
        stall_at(world, "third", 2).await
    });
}

#[test]
fn a_record_that_takes_a_markers_place_is_found_though_only_markers_were_read() {
    run(Shape::append(), async |world| {
        let _pods = start(world, ["a"]).await?;
        world.produce_to("a", 0, None);
        sleep(millis(10)).await;
        world.elect("a", 0, 1);
        world.produce("a", upserts(0..1, 1));
        world.produce_to("a", 0, None);
        let is_found = || rows(world) == rows_of(0..1, 1) || world.problem("a").is_some_and(|it| it.reason.stalls());
        world.until(AMPLE, "the record or a stall", is_found).await?;
        let _skipping = skipping(world);
        heal(world).await?;
        ensure!(rows(world) == rows_of(0..1, 1));
        Ok(())
    });
}

#[test]
fn a_partition_that_is_down_stops_only_itself_from_the_start_or_later() {
    for is_down_at_the_start in [true, false] {
        run(Shape::append(), async |world| {
            world.produce_to("a", 1, None);
            let mut pods = None;
            if !is_down_at_the_start {
                pods = Some(start(world, ["a"]).await?);
            }
            world.take_down("a", 1, seconds(60));
            let _pods = pods.unwrap_or_else(|| (world.keeper("keeper"), [world.writer("a")]));
            world.produce_to("a", 1, Some(Record::upsert(3, 1)));
            for key in 0..3 {
                world.produce("a", upserts(key..key + 1, 1));
                world.until(seconds(5), "the healthy partition", || rows(world) == rows_of(0..key + 1, 1)).await?;
                sleep(seconds(6)).await;
                ensure!(world.problem("a").is_some_and(|problem| problem.message.contains("a/1 is unavailable")));
            }
            heal(world).await?;
            ensure!(rows(world) == rows_of(0..4, 1) && world.problem("a").is_none());
            Ok(())
        });
    }
}

#[test]
fn a_lost_tombstone_does_not_hide_a_later_record_that_has_a_lower_offset() {
    run(Shape::all().into_iter().find(Shape::is_global).unwrap(), async |world| {
        let _pods = (world.keeper("keeper"), skipping(world));
        ingest(world, "a", upserts(0..2, 5)).await?;
        ingest(world, "a", [Record { ts: None, ..Record::delete(0, 0) }]).await?;
        ensure!(rows(world) == [(1, 5)]);
        world.elect("a", 0, 2);
        ingest(world, "a", upserts(0..1, 5)).await?;
        ensure!(rows(world) == rows_of(0..2, 5));
        Ok(())
    });
}
