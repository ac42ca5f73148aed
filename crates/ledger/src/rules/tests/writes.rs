//! Tests of the rules by which writes begin, commit and are aborted.

use tributary_hudi::ordering::OrderingValue;

use super::*;

#[test]
fn times_rise_even_if_the_clock_goes_back_or_another_engine_is_ahead() {
    let mut model = Model::new();
    let first = model.begin("web", Claims::Nothing);
    model.observed.now_millis -= 60_000;
    assert!(model.begin("web", Claims::Nothing) > first);

    let ahead = InstantTime::from_millis(NOW_MILLIS + 60_000);
    model.observed.latest_time = Some(ahead);
    assert!(model.begin("web", Claims::Nothing) > ahead);
}

#[test]
fn a_begin_whose_reply_was_lost_is_recognised() {
    let mut model = Model::new();
    let write = model.pending("web", Claims::Table);
    assert_eq!(model.apply(Change::Begin(&write)), Ok(Some(Vec::new())));
    assert_eq!(model.apply(Change::Begin(&write)), Ok(None));
    assert_eq!(model.ledger.pending.len(), 1);
}

#[test]
fn claims_are_granted_in_the_order_in_which_writes_began() {
    let mut model = Model::new();
    let first = model.begin("web", Claims::of([("a", Some(1))]));
    let apart = model.begin("app", Claims::of([("a", Some(0))]));
    let second = model.begin("crm", Claims::of([("a", Some(1))]));
    assert_eq!([first, apart, second].map(|time| model.ledger.is_queued(time)), [false, false, true]);
    model.amend(Amendment::Abort(Writes::At(&[first])));
    assert!(!model.ledger.is_queued(second));
}

#[test]
fn only_version_6_makes_commits_wait_for_earlier_writes() {
    for (version, waits) in [(TableVersion::V6, true), (TableVersion::V9, false)] {
        let mut model = Model::of(TableType::CopyOnWrite, version);
        model.begin("web", Claims::Nothing);
        let later = model.begin("app", Claims::Nothing);
        assert_eq!(model.ledger.commit_blocker(later).is_some(), waits);
    }
}

#[test]
fn a_write_ends_once_by_a_commit_or_by_an_abort() {
    let mut model = Model::new();
    let (committed, aborted) = (model.begin("web", Claims::Nothing), model.begin("app", Claims::Nothing));
    model.commit(committed, &Proposal::default()).unwrap();
    assert!(!model.amend(Amendment::Abort(Writes::By(&author("web")))));
    assert!(model.amend(Amendment::Abort(Writes::By(&author("app")))));
    for time in [committed, aborted] {
        assert_eq!(model.commit(time, &Proposal::default()), conflict(Conflict::RolledBack(time)));
    }
    assert!(model.ledger.aborted.keys().eq([&aborted]));
}

#[test]
fn a_restarted_shard_aborts_only_its_own_predecessor() {
    let mut model = Model::new();
    let (own, other) = (model.begin("web", Claims::Nothing), model.begin("app", Claims::Nothing));
    let restarted = Author { incarnation: "second".into(), ..author("web") };
    assert!(!model.amend(Amendment::Abort(Writes::By(&restarted))));
    assert!(model.amend(Amendment::Abort(Writes::OfShard(&restarted))));
    assert!(model.ledger.aborted.keys().eq([&own]) && model.ledger.pending.keys().eq([&other]));
}

#[test]
fn the_time_of_an_unlisted_write_is_never_handed_out() {
    let mut model = Model::new();
    let time = InstantTime::from_millis(NOW_MILLIS + 60_000);
    assert!(model.amend(Amendment::AbortUnlisted { time, action: Action::DeltaCommit }));
    assert!(model.begin("web", Claims::Nothing) > time);
}

#[test]
fn a_batch_of_an_earlier_schema_cannot_commit() {
    let mut model = Model::new();
    let early = model.begin("app", Claims::Nothing);
    let wider = Definition { revision: 1, ..model.ledger.definition.clone() };
    model.write(Proposal { definition: Some(wider), ..Proposal::default() }).unwrap();
    assert_eq!(model.commit(early, &Proposal::default()), conflict(Conflict::DefinitionChanged));
}

#[test]
fn the_last_commit_is_the_one_that_completed_last_and_the_newest_the_one_that_began_last() {
    let mut model = Model::new();
    let (slow, quick) = (model.begin("web", Claims::Nothing), model.begin("app", Claims::Nothing));
    model.commit(quick, &Proposal::default()).unwrap();
    model.commit(slow, &Proposal::default()).unwrap();
    assert_eq!((model.ledger.last_commit.instant, model.ledger.newest_commit.instant), (slow, quick));
}

#[test]
fn a_write_that_missed_a_delete_is_refused_once_that_delete_is_compacted() {
    let mut model = Model::new();
    let slow = model.begin("app", Claims::Nothing);
    let deletes = ProposedDeletes { lists: vec![services::list("a", 10)], ..ProposedDeletes::default() };
    model.write(Proposal { deletes, ..Proposal::default() }).unwrap();

    let outcome = |lowest, latest_compaction| {
        let deletes = ProposedDeletes { lowest_upsert: Some(OrderingValue::Integer(lowest)), ..Default::default() };
        let commit = Change::Commit { time: slow, proposal: &Proposal { deletes, ..Proposal::default() } };
        decide(&model.ledger, &commit, &Observed { latest_compaction, ..model.observed.clone() }).map(drop)
    };
    let compaction = Some(model.ledger.last_time.next());
    assert_eq!(outcome(10, compaction), conflict(Conflict::DeletesCompacted));
    assert_eq!(outcome(11, compaction), Ok(()));
    assert_eq!(outcome(10, None), Ok(()));
}

#[test]
fn a_clustering_waits_until_an_aborted_one_can_no_longer_wake() {
    let mut model = Model::new();
    let clustering = |model: &Model| Pending { action: Action::Clustering, ..model.pending("keeper", Claims::Nothing) };
    let may_begin = |model: &mut Model| model.apply(Change::Begin(&clustering(model))).is_ok();
    assert!(may_begin(&mut model));
    assert!(!may_begin(&mut model));
    model.amend(Amendment::Abort(Writes::By(&author("keeper"))));
    assert!(!may_begin(&mut model));
    model.observed.now_millis += 2 * model.ledger.maintenance.policy.grace_period.as_millis() as i64;
    assert!(may_begin(&mut model));
}

#[test]
fn an_upgrade_ends_all_work_and_happens_once() {
    let mut model = Model::new();
    (model.ledger.format_version, model.ledger.features) = (1, Features::new());
    let write = model.begin("web", Claims::Nothing);
    assert!(model.amend(Amendment::Upgrade));
    assert!(!model.amend(Amendment::Upgrade));
    assert!(model.ledger.aborted.contains_key(&write) && model.ledger.definition.revision == 1);
    assert!(model.ledger.deletes.unlisted_before.is_some());
}
