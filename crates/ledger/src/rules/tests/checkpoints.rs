//! Tests of the rules by which checkpoints move.

use tributary_base::Reason;

use super::*;

fn rides(number: i32) -> Partition {
    Partition::new("rides", number)
}

impl Model {
    /// Returns a model whose writer `web` has started both partitions of its stream at offset 0.
    fn started() -> Self {
        let mut model = Self::new();
        model.advance(model.moving(MoveKind::Start, &[(0, 0), (1, 0)])).unwrap();
        model
    }

    fn checkpoint(&self) -> &Checkpoint {
        &self.ledger.checkpoints["web"]
    }

    fn offsets(&self) -> Vec<i64> {
        self.checkpoint().position.partitions().map(|(_, position)| position.offset.index).collect()
    }

    /// Returns a request to move partitions to offsets, from where they are now.
    fn moving(&self, kind: MoveKind, moves: &[(i32, i64)]) -> Progress {
        let checkpoint = self.ledger.checkpoints.get("web");
        let advance = |&(number, to): &(i32, i64)| Advance {
            partition: rides(number),
            seen: checkpoint.and_then(|checkpoint| checkpoint.position.get(&rides(number))).cloned(),
            to: Offset::at(to),
            notes: Notes::default(),
        };
        let stream_ids = [("rides".into(), "first".into())].into();
        Progress {
            writer_id: "web".into(),
            owner: "shop/web".into(),
            seen_epoch: checkpoint.map(|checkpoint| checkpoint.epoch),
            epoch: checkpoint.map_or(0, |checkpoint| checkpoint.epoch),
            kind,
            source: SourceIdentity { kind: "any".into(), id: "cluster".into(), stream_ids },
            advances: moves.iter().map(advance).collect(),
            derived_from: Default::default(),
            stop: None,
            streamer_topic: None,
            records: (kind == MoveKind::Read).then(RecordsRead::default),
        }
    }

    fn advance(&mut self, progress: Progress) -> Attempt {
        self.write(proposing(progress))
    }

    fn bounding(&self, offsets: [i64; 2]) -> Progress {
        let offsets = [("rides".into(), (0..).zip(offsets.map(Offset::at)).collect())].into();
        let to = Some(Stop { request: json!("latest"), offsets });
        Progress {
            stop: Some(StopChange { seen: self.checkpoint().stop.clone(), to }),
            ..self.moving(MoveKind::Bound, &[])
        }
    }
}

fn proposing(progress: Progress) -> Proposal {
    Proposal { progress: Some(progress), ..Proposal::default() }
}

#[test]
fn of_two_processes_that_read_the_same_records_only_one_commits() {
    let mut model = Model::started();
    let (first, second) = (model.moving(MoveKind::Read, &[(0, 5)]), model.moving(MoveKind::Read, &[(0, 7)]));
    model.advance(first).unwrap();
    assert_eq!(model.advance(second), conflict(Conflict::PartitionChanged(rides(0))));
    assert_eq!(model.offsets(), [5, 0]);
}

#[test]
fn shards_move_their_own_partitions_side_by_side() {
    let mut model = Model::started();
    let (first, second) = (model.moving(MoveKind::Read, &[(0, 5)]), model.moving(MoveKind::Read, &[(1, 7)]));
    model.advance(first).unwrap();
    model.advance(second).unwrap();
    assert_eq!((model.offsets(), model.checkpoint().batch), (vec![5, 7], 2));
}

#[test]
fn a_partition_that_has_left_and_come_back_is_not_as_it_was_seen() {
    let mut model = Model::started();
    let stale = model.moving(MoveKind::Read, &[(0, 3)]);
    model.advance(model.moving(MoveKind::Read, &[(0, 5)])).unwrap();
    model.advance(model.moving(MoveKind::Skip, &[(0, 0)])).unwrap();
    assert_eq!(model.advance(stale), conflict(Conflict::PartitionChanged(rides(0))));
}

#[test]
fn a_note_stops_a_writer_that_has_not_seen_it_and_is_dropped_once_its_partition_has_moved() {
    let mut model = Model::started();
    let unaware = model.moving(MoveKind::Read, &[(0, 3)]);
    let mut notes = Notes::default();
    notes.set("lost", Some(true)).unwrap();
    let notes = [PartitionNotes { partition: rides(0), seen: unaware.advances[0].seen.clone().unwrap(), notes }];
    assert!(model.amend(Amendment::Note { writer_id: "web", notes: &notes }));
    assert_eq!(model.advance(unaware), conflict(Conflict::PartitionChanged(rides(0))));

    model.advance(model.moving(MoveKind::Skip, &[(0, 2)])).unwrap();
    assert!(!model.amend(Amendment::Note { writer_id: "web", notes: &notes }));
}

#[test]
fn a_partition_cannot_start_with_notes_from_another_that_has_moved_since() {
    let mut model = Model::started();
    let starting = |model: &Model| {
        let derived_from = model.checkpoint().position.partitions().map(|(at, position)| (at, position.clone()));
        Progress { derived_from: derived_from.collect(), ..model.moving(MoveKind::Start, &[(2, 0)]) }
    };
    let stale = starting(&model);
    model.advance(model.moving(MoveKind::Read, &[(1, 5)])).unwrap();
    assert_eq!(model.advance(stale), conflict(Conflict::PartitionChanged(rides(1))));
    model.advance(starting(&model)).unwrap();
    assert_eq!(model.offsets(), [0, 5, 0]);
}

#[test]
fn later_records_cannot_be_in_a_write_that_began_earlier() {
    let mut model = Model::started();
    let early = model.begin("web", Claims::Nothing);
    model.advance(model.moving(MoveKind::Read, &[(0, 5)])).unwrap();
    let later_records = proposing(model.moving(MoveKind::Read, &[(0, 9)]));
    assert_eq!(model.commit(early, &later_records), conflict(Conflict::OutOfOrder(rides(0))));
}

#[test]
fn a_batch_from_before_a_reset_cannot_commit_in_any_partition() {
    let mut model = Model::started();
    let stale = model.moving(MoveKind::Read, &[(1, 3)]);
    model.advance(Progress { epoch: 1, ..model.moving(MoveKind::Reset, &[(0, 8)]) }).unwrap();
    assert_eq!(model.advance(stale), conflict(Conflict::CheckpointReset));
    assert_eq!(model.checkpoint().position.get(&rides(0)).unwrap().origin, Offset::at(0));
}

#[test]
fn only_a_reset_follows_a_stream_that_was_made_anew_and_it_drops_the_stop() {
    let mut model = Model::started();
    model.advance(model.bounding([9, 9])).unwrap();
    let of_new_stream = |model: &Model, kind| {
        let mut progress = model.moving(kind, &[(0, 4)]);
        progress.source.stream_ids.insert("rides".into(), "second".into());
        progress.advances[0].seen = None;
        progress
    };
    let refused = Outcome::of(model.advance(of_new_stream(&model, MoveKind::Read))).unwrap_err();
    assert_eq!(refused.reason, Reason::SourceChanged);
    model.advance(of_new_stream(&model, MoveKind::Reset)).unwrap();
    assert_eq!((model.offsets(), &model.checkpoint().stop), (vec![4], &None));
}

#[test]
fn a_stop_is_resolved_once_and_no_batch_passes_it() {
    let mut model = Model::started();
    let rival = model.bounding([9, 9]);
    model.advance(model.bounding([5, 5])).unwrap();
    assert_eq!(model.advance(rival), conflict(Conflict::StopChanged));
    assert_eq!(model.advance(model.moving(MoveKind::Read, &[(0, 6)])), conflict(Conflict::PastStop));
}

#[test]
fn an_atomic_run_commits_only_at_the_stop_of_every_partition() {
    let mut model = Model::started();
    model.advance(model.bounding([5, 5])).unwrap();
    let whole_run = |model: &Model, moves| Progress {
        records: Some(RecordsRead { is_whole_run: true, ..RecordsRead::default() }),
        ..model.moving(MoveKind::Read, moves)
    };
    assert_eq!(model.advance(whole_run(&model, &[(0, 5), (1, 4)])), conflict(Conflict::ShortOfStop));
    model.advance(whole_run(&model, &[(0, 5), (1, 5)])).unwrap();
    assert!(model.checkpoint().is_complete());
}

#[test]
fn staged_dead_letters_stay_in_the_checkpoint_until_they_are_published() {
    let mut model = Model::started();
    let staged = vec!["letters.parquet".to_owned()];
    let new =
        NewDeadLetters { count: 2, staged: staged.clone(), location: Some("s3://bad".into()), shard: 0, recent: 2 };
    let records = Some(RecordsRead { dead_letters: Some(new), ..RecordsRead::default() });
    model.advance(Progress { records, ..model.moving(MoveKind::Read, &[(0, 5)]) }).unwrap();
    assert_eq!(model.checkpoint().dead_letters.as_ref().unwrap().locations["letters.parquet"], "s3://bad");

    assert!(model.amend(Amendment::ForgetStagedLetters { writer_id: "web", names: &staged }));
    let letters = model.checkpoint().dead_letters.as_ref().unwrap();
    assert_eq!((letters.count, letters.staged.len(), letters.locations.len()), (2, 0, 0));
}

#[test]
fn a_commit_carries_every_checkpoint_and_its_own_moves() {
    let mut model = Model::started();
    let time = model.begin("web", Claims::Nothing);
    let proposal = proposing(model.moving(MoveKind::Read, &[(1, 7)]));
    let decision =
        decide(&model.ledger, &Change::Commit { time, proposal: &proposal }, &model.observed).unwrap().unwrap();
    let carried = CarriedState::of("", &decision.commit.unwrap().metadata).unwrap().unwrap();
    assert_eq!((carried.sequence, carried.writers), (decision.ledger.sequence, decision.ledger.checkpoints));
    let moved = Move { partition: rides(1), from: Some(Offset::at(0)), to: Offset::at(7) };
    assert_eq!(carried.batch.unwrap().moves, [moved]);
}
