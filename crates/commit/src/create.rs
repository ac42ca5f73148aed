//! Gives a location its first ledger: a new table's, an adopted one's, or one rebuilt from the commits of a table that lost it.

use std::collections::BTreeMap;

use object_store::PutMode;
use tributary_hudi::metadata::CommitMetadata;
use tributary_hudi::properties::{self, Properties};
use tributary_hudi::timeline::{Action, Instant, InstantTime, State, Timeline};
use tributary_hudi::{Error, Storage, archive, markers};

use crate::adopt::{Adoptable, examine};
use crate::history::{OwnCommit, latest_commit};
use crate::ledger::{Aborted, CommitSummary};
use crate::ledger_file::Stored;
use crate::publication::Publication;
use crate::table::write_without_metadata_table;
use crate::{
    Definition, Deletes, FORMAT_VERSION, Feature, Host, LEDGER_PATH, Ledger, Maintenance, Outside, Reason, Result,
    TableSpec, carried, has_our_heartbeat, ledger_file, probe, surviving,
};

/// Does nothing where there is a ledger, and writes nothing where there is somebody else's data.
pub async fn ensure_ledger(storage: &Storage, spec: &TableSpec, host: &Host) -> Result<()> {
    if ledger_file::read(storage).await?.is_some() {
        return Ok(());
    }
    let first = match (Properties::read(storage).await?, &spec.adoption) {
        (Some(properties), _) => of_existing(storage, &properties, spec, host).await,
        (None, Some(_)) => {
            Err(Reason::InvalidSpec.because(format_args!("there is no Hudi table at {} to adopt", storage.location())))
        }
        (None, None) => require_empty(storage).await.and_then(|()| new_table(spec, host)).map(|ledger| (ledger, None)),
    };
    // What was found may be the work of another keeper, which always writes the ledger first.
    let condition = match ledger_file::find(storage).await? {
        Stored::Whole(..) => return Ok(()),
        Stored::CutShort(version) => PutMode::Update(version),
        Stored::Missing => PutMode::Create,
    };
    let (ledger, properties) = first?;
    probe::probe(storage, host).await?;
    if let Some(properties) = properties {
        write_without_metadata_table(storage, &properties).await?;
    }
    ledger_file::write(storage, &ledger, condition).await.map(drop)
}

/// The ledger to replace an earlier copy with. It is rebuilt as a lost one is, and keeps from the copy only what no
/// commit carries. `seen` is the last ledger that this process has read.
pub(crate) async fn in_place_of(storage: &Storage, stale: &Ledger, seen: &Ledger, host: &Host) -> Result<Ledger> {
    let timeline = archive::timeline_after_archive(storage, stale.definition.config.version).await?;
    let latest = latest_commit(storage, &timeline).await?;
    let unknown =
        || Error::damaged(LEDGER_PATH, "it is an earlier copy, and no commit of ours is left to rebuild it from");
    let mut ledger = rebuilt(storage, &timeline, latest.ok_or_else(unknown)?, &stale.owner, host).await?;

    let known = if seen.sequence > stale.sequence { seen } else { stale };
    ledger.last_time = ledger.last_time.max(known.last_time);
    let at = ledger.hand_out_time(host.clock.now_millis());
    let pending = known.pending.iter().map(|(time, pending)| (*time, Aborted { action: pending.action, at }));
    let unfinished = pending.chain(known.aborted.clone());
    ledger.aborted.extend(unfinished.filter(|(time, _)| timeline.visible_since(*time).is_none()));
    // The upgrade may be later than the last commit.
    if !known.needs_upgrade() {
        ledger.upgrade(at);
    }
    let Maintenance { policy, last_completed, archival_rounds, .. } = known.maintenance.clone();
    ledger.maintenance = Maintenance { last_completed, archival_rounds, ..ledger.maintenance };
    ledger.maintenance.policy = policy.storable_in(&ledger);
    keep_notes(&mut ledger, known);
    ledger.outside.absorb(&known.outside);
    ledger.outside.streamer.take_if(|checkpoint| timeline.visible_since(checkpoint.instant).is_none());
    Ok(ledger)
}

/// What writers have noted since their last commits, such as a stall that must not clear itself.
fn keep_notes(ledger: &mut Ledger, known: &Ledger) {
    ledger.refusals.clone_from(&known.refusals);
    for (writer_id, checkpoint) in &mut ledger.checkpoints {
        for (partition, noted) in known.checkpoints.get(writer_id).into_iter().flat_map(|it| it.log().partitions()) {
            if let Some(position) = checkpoint.position_mut(&partition).filter(|it| it.is_same_place(&noted)) {
                position.parted_at = position.parted_at.or(noted.parted_at);
                position.leader_epoch = position.leader_epoch.or(noted.leader_epoch);
            }
        }
    }
}

/// For an adoption, also the properties that the table is to have.
async fn of_existing(
    storage: &Storage,
    properties: &Properties,
    spec: &TableSpec,
    host: &Host,
) -> Result<(Ledger, Option<Properties>)> {
    if let Ok(version) = properties.version()
        && let Some(latest) = latest_commit(storage, &Timeline::load(storage, version).await?).await?
    {
        let timeline = archive::timeline_after_archive(storage, version).await?;
        return Ok((rebuilt(storage, &timeline, latest, &spec.owner, host).await?, None));
    }
    let location = storage.location();
    let foreign = || format!("{location} holds a Hudi table made by another tool: set spec.adopt to take it over");
    let adoption = spec.adoption.as_ref().ok_or_else(|| Reason::ForeignTable.because(foreign()))?;
    let Adoptable { definition, properties, last_time, streamer } = examine(storage, spec, adoption, host).await?;
    let mut ledger = with_first_commit(definition, last_time, spec, host)?;
    ledger.outside.streamer = streamer;
    Ok((ledger, Some(properties)))
}

async fn require_empty(storage: &Storage) -> Result<()> {
    // Our own folder is left by a creation that failed; lost+found comes with a new volume.
    const HARMLESS: [&str; 3] = [".hoodie", ".hoodie/.aux", "lost+found"];
    for folder in ["", ".hoodie"] {
        let listing = storage.list_folder(folder).await?;
        let files = listing.objects.iter().map(|object| &object.location);
        let mut names = files.chain(&listing.common_prefixes).map(|path| storage.relative(path));
        if let Some(name) = names.find(|name| !name.is_empty() && !HARMLESS.contains(name)) {
            let location = storage.location();
            return Err(Reason::ForeignTable.because(format_args!("{location} is not empty: it holds {name}")));
        }
    }
    Ok(())
}

fn new_table(spec: &TableSpec, host: &Host) -> Result<Ledger> {
    let mut ledger = with_first_commit(spec.define()?, None, spec, host)?;
    let properties = Properties::for_new_table(&ledger.definition.config, &ledger.definition.schema);
    ledger.publications.push(Publication::inline(properties::PATH.to_owned(), properties.to_text()));
    Ok(ledger)
}

/// We start with an empty commit: with no completed commit below them, pending files look committed.
fn with_first_commit(
    definition: Definition,
    after: Option<InstantTime>,
    spec: &TableSpec,
    host: &Host,
) -> Result<Ledger> {
    let now = definition.config.timeline_zone().instant_at(host.clock.now_millis());
    let instant = after.map_or(now, |after| now.max(after.next()));
    let first = CommitSummary { instant, completed: instant.next(), revision: 0 };
    let mut ledger = blank(definition, first, &spec.owner, host);
    #[cfg(feature = "sabotage")]
    if crate::sabotage::Sabotage::CreatesFormat1.is_active() {
        (ledger.format_version, ledger.features) = (1, Default::default());
    }
    if spec.adoption.is_some() {
        ledger.note_unlisted_logs();
    }
    let mut metadata = CommitMetadata { operation_type: "INSERT".into(), ..CommitMetadata::default() };
    carried::attach(&mut metadata, &ledger, None)?;

    let config = &ledger.definition.config;
    let action = Action::for_writes(config.table_type);
    let completed = Instant { time: instant, action, state: State::Completed(first.completed) };
    let [requested, inflight] = Instant::pending_paths(instant, action, config.version);
    ledger.publications = vec![
        Publication::inline(requested, ""),
        Publication::inline(inflight, ""),
        Publication::inline(completed.path(config.version), metadata.encode(config.version, action)?),
    ];
    Ok(ledger)
}

async fn rebuilt(
    storage: &Storage,
    timeline: &Timeline,
    latest: OwnCommit,
    owner: &str,
    host: &Host,
) -> Result<Ledger> {
    let OwnCommit { instant, metadata, carried, newest } = latest;
    require_no_emptied_commit(storage, timeline, &instant).await?;
    let definition = carried::definition(&instant.path(timeline.version()), &metadata)?;

    let completed = instant.completed().unwrap_or(instant.time);
    let last = CommitSummary { instant: instant.time, completed, revision: definition.revision };
    let times = timeline.instants().map(|instant| instant.completed().unwrap_or(instant.time));
    let restores = timeline.instants().filter(|instant| instant.action == Action::Restore);
    // A plan that is on the timeline is as good as decided.
    let planned = timeline.pending().filter(|instant| matches!(instant.action, Action::Compaction | Action::Clean));
    let start = timeline.commits().next().map(|first| first.time);
    let planned = planned.filter(|instant| Some(instant.time) > start).map(|instant| (instant.time, instant.action));
    let mut ledger = Ledger {
        newest_commit: newest,
        format_version: carried.format_version,
        features: carried.features,
        maintenance: Maintenance { planned: planned.collect(), archived_before: start, ..Maintenance::default() },
        outside: Outside { restored_at: restores.map(|instant| instant.time).max(), ..Outside::default() },
        sequence: carried.sequence + 1,
        last_time: times.max().unwrap_or(completed),
        deletes: surviving::deletes(timeline, carried.deletes),
        checkpoints: surviving::checkpoints(storage, timeline, carried.writers).await?,
        ..blank(definition, last, owner, host)
    };
    abort_unfinished(storage, timeline, &mut ledger, host).await?;
    Ok(ledger)
}

/// Hudi takes an empty file for a commit of nothing. If it was our last, its records would be read again.
async fn require_no_emptied_commit(storage: &Storage, timeline: &Timeline, latest: &Instant) -> Result<()> {
    let later = timeline.commits().filter(|commit| commit.completed() > latest.completed());
    for path in later.map(|commit| commit.path(timeline.version())).collect::<Vec<_>>() {
        if storage.head_if_present(&path).await?.is_some_and(|object| object.size == 0) {
            return Err(Error::damaged(path, "it is empty").into());
        }
    }
    Ok(())
}

/// Lists the writes that were under way as aborted, so that they are swept before archival can make them visible.
async fn abort_unfinished(storage: &Storage, timeline: &Timeline, ledger: &mut Ledger, host: &Host) -> Result<()> {
    let mut unfinished = Vec::new();
    for time in markers::heartbeats(storage).await? {
        if timeline.visible_since(time).is_none() && has_our_heartbeat(storage, time).await? {
            unfinished.push(time);
        }
    }
    ledger.last_time = unfinished.iter().copied().fold(ledger.last_time, InstantTime::max);
    let (at, usual) =
        (ledger.hand_out_time(host.clock.now_millis()), Action::for_writes(ledger.definition.config.table_type));
    for time in unfinished {
        ledger.aborted.insert(time, Aborted { action: timeline.get(time).map_or(usual, |instant| instant.action), at });
    }
    Ok(())
}

fn blank(definition: Definition, last_commit: CommitSummary, owner: &str, host: &Host) -> Ledger {
    Ledger {
        format_version: FORMAT_VERSION,
        features: Feature::ALL.iter().copied().collect(),
        table_id: host.unique_id(),
        owner: owner.to_owned(),
        definition,
        sequence: 1,
        last_time: last_commit.completed,
        pending: BTreeMap::new(),
        aborted: BTreeMap::new(),
        checkpoints: BTreeMap::new(),
        deletes: Deletes::default(),
        refusals: BTreeMap::new(),
        last_commit,
        newest_commit: last_commit,
        maintenance: Maintenance::default(),
        outside: Outside::default(),
        publications: Vec::new(),
    }
}
