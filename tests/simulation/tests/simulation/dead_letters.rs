//! Each bad record is a letter once, whatever befalls its worker and its folder.

use anyhow::ensure;
use tributary_base::Reason;
use tributary_base::sabotage::Sabotage;
use tributary_simulation::{Call, Fault, Outcome, Pod, Setup, Shape, Verb, World, dead_letters_in};
use tributary_writer::WorkerConfig;

use crate::rig::*;

fn config(world: &World, folder: Option<u32>) -> WorkerConfig {
    WorkerConfig { dead_letters: folder.and_then(dead_letters_in), ..world.shape().worker("a") }
}

/// Kills a writer at a call on its way from a bad record to a letter in folder 0. Returns the keeper if it got there.
async fn die_with_a_letter(world: &World, place: usize, picks: fn(Call) -> bool) -> anyhow::Result<Option<Pod>> {
    let keeper = world.keeper("keeper");
    let first = world.worker("first", config(world, Some(0)));
    world.caught_up(AMPLE).await?;
    let trap = strike(world, Fault::CrashBefore, place, move |call| call.pod == "first" && picks(call));
    world.produce_bad("a");
    world.produce("a", upserts(0..2, 1));
    let has_died = trap.wait().await.is_ok();
    drop(first);
    Ok(has_died.then_some(keeper))
}

fn publishes_letters(call: Call) -> bool {
    call.verb == Verb::Put && call.path.starts_with("letters/0/writer=")
}

#[test]
fn a_letter_is_published_once_wherever_its_worker_dies_and_its_location_then_changes() {
    let calls = at_each_call(&Setup::new(Shape::append()), async |world, place| {
        let changes = |call: Call| matches!(call.verb, Verb::Put | Verb::Delete);
        let Some(_keeper) = die_with_a_letter(world, place, changes).await? else { return Ok(false) };
        let _second = world.worker("second", config(world, Some(1)));
        heal(world).await?;
        ensure!(world.audited(|auditor| auditor.letter_files().len()) == 1 && rows(world) == rows_of(0..2, 1));
        Ok(true)
    });
    assert!(calls > 10, "only {calls} calls were struck");
}

fn move_after_a_crash(folder: Option<u32>, sabotage: Vec<Sabotage>) -> Outcome {
    Setup { sabotage, ..Setup::new(Shape::append()) }.run(async |world| {
        let _keeper = die_with_a_letter(world, 0, publishes_letters).await?;
        let _second = world.worker("second", config(world, folder));
        heal(world).await?;
        world.until(AMPLE, "the staged file to go", || world.paths("letters/").len() == 1).await?;
        ensure!(world.paths("letters/0/writer=").len() == 1);
        Ok(())
    })
}

#[test]
fn a_staged_letter_is_published_even_if_the_writer_keeps_no_letters_any_more() {
    move_after_a_crash(None, Vec::new()).assert_sound();
}

#[test]
fn without_its_location_a_staged_letter_is_lost() {
    move_after_a_crash(Some(1), Vec::new()).assert_sound();
    let violation = move_after_a_crash(Some(1), vec![Sabotage::NoLetterLocation]).violation;
    assert!(violation.as_ref().is_some_and(|violation| violation.contains("is in no folder")), "{violation:?}");
}

#[test]
fn a_staged_letter_that_is_missing_or_cut_short_stalls_its_writer_until_it_is_back() {
    for kept in [None, Some(100)] {
        let setup = Setup { expected_stalls: vec![Reason::TableDamaged], ..Setup::new(Shape::append()) };
        let outcome = setup.run(async |world| {
            let _keeper = die_with_a_letter(world, 0, publishes_letters).await?;
            let staged = world.paths("letters/").remove(0);
            let (whole, hidden) = (world.read(&staged), world.hide(&staged));
            world.tamper(&staged, whole.zip(kept).map(|(whole, kept)| whole.slice(..kept)))?;
            let _second = world.worker("second", config(world, Some(0)));
            stall(world, "second", &staged).await?;
            drop(hidden);
            world.until(AMPLE, "the letter", || !world.paths("letters/0/writer=").is_empty()).await?;
            heal(world).await
        });
        outcome.assert_sound();
    }
}
