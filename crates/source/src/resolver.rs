//! Turns a [`Seek`] into offsets, for a start, a reset or a stop.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tributary_base::{Reason, Result};
use tributary_hudi::kind::Layout;
use tributary_hudi::properties::Properties;
use tributary_hudi::streamer::{KafkaOffsets, StreamerCheckpoint};
use tributary_hudi::timeline::Timeline;
use tributary_ledger::{Checkpoint, Move, Offset, Partition, Position, Stop};
use tributary_storage::{FolderOpener, Storage};

use crate::connect_files::ConnectFiles;
use crate::kind::Kind;
use crate::log_notes::LogNotes;
use crate::seek::{ListedOffsets, Reset, Seek, spell_for_reset};
use crate::source::{Offsets, Source};
use crate::state::SourceState;
use crate::truncation::{Tail, Verdict, judge_checkpoint};

const IN_THE_FUTURE: &str = "the position's timestamp is in the future, and has no offsets yet";

/// All that is needed to resolve a seek.
pub struct Resolver<'a> {
    /// The source to ask.
    pub source: &'a dyn Source,
    /// What the source holds now.
    pub state: &'a SourceState,
    /// The table, whose commits may hold Hudi Streamer's checkpoint.
    pub table: &'a Storage,
    /// Opens the folder of a Kafka Connect sink.
    pub folders: &'a FolderOpener,
    /// The time, in milliseconds since the epoch.
    pub now_millis: i64,
}

/// Where a seek puts the partitions.
pub enum Placement {
    /// These partitions move. The others stay where they are, with all that is known of their logs.
    Moves(Vec<Move>),
    /// The seek is refused for this reason, which may pass as the source grows.
    Premature(String),
}

/// A folder whose journal was started anew. Unlike a recreated topic, it still holds what has been read.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Renumbered {
    /// The checkpoint's offset, in the earlier journal.
    pub read: Offset,
    /// The end of the new journal.
    pub end: Offset,
}

/// How far each partition has been read, of the streams that are still the same.
type PartitionsRead = BTreeMap<Partition, PartitionRead>;

#[derive(Clone, Copy)]
struct PartitionRead {
    offset: Offset,
    /// From here on, the source's log is not the one that was read.
    diverged_at: Option<Offset>,
}

impl Resolver<'_> {
    /// Places each partition of a writer that has no checkpoint. A partition that does not answer is left out if it
    /// starts at its beginning anyway, as an added partition does.
    pub async fn start(&self, seek: &Seek) -> Result<Placement> {
        let nothing_listed = Seek::Offsets(ListedOffsets::new());
        self.place(if *seek == Seek::Earliest { &nothing_listed } else { seek }, &PartitionsRead::new()).await
    }

    /// Places the partitions for a reset.
    pub async fn reset(&self, reset: &Reset, committed: &Position, layout: Layout) -> Result<Placement> {
        self.place_reset(reset, committed, &self.reached(committed).await?, layout).await
    }

    /// Shows what a reset would do to every partition. In a truncated log, it moves from where the logs part.
    pub async fn preview_reset(&self, reset: &Reset, committed: &Position, layout: Layout) -> Result<Vec<Move>> {
        let reached = self.reached(committed).await?;
        let mut moves = match self.place_reset(reset, committed, &reached, layout).await? {
            Placement::Moves(moves) => moves,
            Placement::Premature(why) => return Err(Reason::InvalidSpec.because(why)),
        };
        for partition in self.state.partitions() {
            let Some(reach) = reached.get(&partition) else { continue };
            match moves.binary_search_by(|step| step.partition.cmp(&partition)) {
                Ok(index) => moves[index].from = Some(reach.diverged_at.unwrap_or(reach.offset)),
                Err(index) => moves.insert(index, Move { partition, from: Some(reach.offset), to: reach.offset }),
            }
        }
        Ok(moves)
    }

    /// Resolves a `stopAt`.
    pub async fn stop(&self, seek: &Seek) -> Result<Stop> {
        if self.is_in_future(seek) {
            return Err(Reason::InvalidSpec.because(IN_THE_FUTURE));
        }
        let mut stop = seek.unresolved_stop()?;
        if *seek != Seek::Earliest {
            for (partition, offset) in self.offsets(seek).await? {
                stop.set(partition, offset);
            }
        }
        Ok(stop)
    }

    /// Compares the two numberings, if the source is a folder whose journal was started anew since `committed`.
    pub fn renumbered(&self, committed: &Position) -> Option<Renumbered> {
        let (partition, offsets) = self.state.all_readable().next()?;
        if self.state.kind != Kind::Files || self.state.is_stream_of(committed, &partition.stream) {
            return None;
        }
        Some(Renumbered { read: committed.offset(&partition)?, end: offsets.end })
    }

    /// Fails if the checkpoint is of another source, and says how to go on.
    pub fn require_same_source(&self, checkpoint: &Checkpoint) -> Result<()> {
        if let Some(Renumbered { read, .. }) = self.renumbered(&checkpoint.position)
            && let Some(path) = &checkpoint.last_segment
        {
            // A checkpoint at a file's start has read the whole of the last one.
            let row = if read.index == 0 { Offset::SEGMENT_LIMIT } else { read.index };
            return Err(Reason::SourceChanged.because(format_args!(
                "the journal of files was started anew; a reset lets it go on, and the checkpoint was at {path},0:{row}"
            )));
        }
        self.state.require_source_of(&checkpoint.position)
    }

    /// Finds how far each partition has been read, and any truncation that nobody has noticed yet.
    async fn reached(&self, committed: &Position) -> Result<PartitionsRead> {
        let (mut tails, mut logs) = (Vec::new(), Vec::new());
        for (partition, position) in committed.partitions() {
            if self.state.is_stream_of(committed, &partition.stream) {
                tails.push(Tail::of(&partition, position)?);
                logs.push(LogNotes::read(&position.notes)?);
            }
        }
        if self.state.kind.can_be_truncated() {
            for (log, verdict) in logs.iter_mut().zip(judge_checkpoint(self.source, self.state, tails.clone()).await?) {
                if let Verdict::DivergesAt(offset) = verdict {
                    log.diverge_at(offset);
                }
            }
        }
        let reach = |(tail, log): (Tail, LogNotes)| {
            (tail.partition, PartitionRead { offset: tail.next, diverged_at: log.diverged_at })
        };
        Ok(tails.into_iter().zip(logs).map(reach).collect())
    }

    async fn place_reset(
        &self,
        reset: &Reset,
        committed: &Position,
        reached: &PartitionsRead,
        layout: Layout,
    ) -> Result<Placement> {
        let placement = self.place(&reset.to, reached).await?;
        let Placement::Moves(moves) = &placement else { return Ok(placement) };
        if reset.to != Seek::Latest
            && let Some(why) = moves.iter().find_map(|step| hidden_skip(step, reached.get(&step.partition)?))
        {
            return Ok(Placement::Premature(why));
        }
        if layout == Layout::NewFile
            && !reset.allow_duplicates
            && let Some(why) = self.doubling(moves, committed, reached)
        {
            return Ok(Placement::Premature(format!("{why} rows of an append table: set allowDuplicates")));
        }
        Ok(placement)
    }

    /// Says how these moves would have records read twice, if they would.
    fn doubling(&self, moves: &[Move], committed: &Position, reached: &PartitionsRead) -> Option<String> {
        // After the offset where a log has parted, none of its records is in the table.
        let goes_back = |step: &&Move| {
            reached.get(&step.partition).is_some_and(|reach| reach.diverged_at.unwrap_or(reach.offset) > step.to)
        };
        if let Some(Move { partition, .. }) = moves.iter().find(goes_back) {
            return Some(match self.state.kind {
                Kind::Files => format!("the reset reads files of {} again, which doubles", partition.stream),
                Kind::Kafka => format!("the reset moves {partition} backwards, which doubles"),
            });
        }
        let Renumbered { read, end } = self.renumbered(committed)?;
        let may_double = read > Offset::default() && moves.iter().any(|step| step.to < end);
        may_double.then(|| "the new journal does not tell which files were read, so the reset may double".to_owned())
    }

    fn is_in_future(&self, seek: &Seek) -> bool {
        matches!(seek, Seek::Timestamp(millis) if *millis > self.now_millis)
    }

    /// A partition that the seek leaves out stays where it is, or starts at its beginning.
    async fn place(&self, seek: &Seek, reached: &PartitionsRead) -> Result<Placement> {
        if self.is_in_future(seek) {
            return Ok(Placement::Premature(IN_THE_FUTURE.into()));
        }
        let sought = self.offsets(seek).await?;
        let mut moves = Vec::new();
        for partition in self.state.partitions() {
            let from = reached.get(&partition).map(|reach| reach.offset);
            let readable = self.state.readable(&partition);
            let Some(to) = sought.get(&partition).copied() else {
                if from.is_none()
                    && let Some(to) = beginning(seek, &partition, readable)
                {
                    moves.push(Move { partition, from, to });
                }
                continue;
            };
            // A partition that does not answer is checked as any checkpoint is, once it does.
            if let Some(&Range { start, end }) = readable {
                let why = || format!("{partition} cannot be read from offset {to}, only from {start} to {end}");
                // An offset that another pipeline left, and that has expired, is a loss for onDataLoss to judge.
                let lowest = if matches!(seek, Seek::Offsets(_)) { start } else { Offset::default() };
                if to > end {
                    return Ok(Placement::Premature(why()));
                } else if to < lowest {
                    return Err(Reason::InvalidSpec.because(why()));
                }
            }
            moves.push(Move { partition, from, to });
        }
        Ok(Placement::Moves(moves))
    }

    async fn offsets(&self, seek: &Seek) -> Result<Offsets> {
        let partitions: Vec<Partition> = self.state.partitions().collect();
        if matches!(seek, Seek::Earliest | Seek::Latest | Seek::Timestamp(_))
            && let Some(outage) = partitions.iter().find_map(|partition| self.state.outage(partition))
        {
            return Err(outage.reason.because(format_args!("the position needs every partition: {}", outage.message)));
        }
        let offsets = match seek {
            Seek::Earliest => {
                self.state.all_readable().map(|(partition, offsets)| (partition, offsets.start)).collect()
            }
            Seek::Latest => self.ends(),
            Seek::Offsets(listed) if listed.is_empty() => Offsets::new(),
            Seek::Offsets(listed) => self.source.offsets_of(listed).await?,
            Seek::Timestamp(millis) => self.offsets_at(*millis, &partitions).await?,
            Seek::ConsumerGroup(group) => self.offsets_of_group(group, &partitions).await?,
            Seek::HudiStreamer => self.offsets_of_streamer().await?,
            Seek::ConnectFiles(location) => {
                let files = ConnectFiles::scan(&self.folders.open("connectFiles.location", location)?).await?;
                let files = files.for_topics(location, |topic| self.state.streams.contains_key(topic))?;
                self.source.offsets_of(&files.offsets).await?
            }
        };
        if let Some(unknown) = offsets.keys().find(|partition| partitions.binary_search(partition).is_err()) {
            return Err(
                Reason::InvalidSpec.because(format_args!("{unknown} is not a partition of the writer's topics"))
            );
        }
        Ok(offsets)
    }

    fn ends(&self) -> Offsets {
        self.state.all_readable().map(|(partition, offsets)| (partition, offsets.end)).collect()
    }

    /// A partition without a record that late is placed at its end.
    async fn offsets_at(&self, millis: i64, partitions: &[Partition]) -> Result<Offsets> {
        let mut offsets = self.ends();
        for (partition, found) in self.source.offsets_at(millis, partitions).await? {
            if let Some(offset) = offsets.get_mut(&partition) {
                *offset = found.min(*offset);
            }
        }
        Ok(offsets)
    }

    async fn offsets_of_group(&self, group: &str, partitions: &[Partition]) -> Result<Offsets> {
        let committed = self.source.offsets_of_group(group, partitions).await?;
        if committed.is_empty() {
            let why = format!("consumer group {group} has committed no offsets of the writer's topics");
            return Err(Reason::StartPositionRequired.because(why));
        }
        Ok(committed)
    }

    async fn offsets_of_streamer(&self) -> Result<Offsets> {
        let unusable = |why: String| Reason::StartPositionRequired.because(why);
        let timeline = Timeline::load(self.table, Properties::require(self.table).await?.version()?).await?;
        let Some(found) = StreamerCheckpoint::latest(self.table, &timeline).await? else {
            return Err(unusable("no commit of the table has a Hudi Streamer checkpoint".into()));
        };
        let not_kafkas = |why| unusable(format!("the Streamer checkpoint of {} is not Kafka's: {why}", found.instant));
        let KafkaOffsets { topic, offsets } = found.value.parse().map_err(not_kafkas)?;
        Ok(offsets.into_iter().map(|(number, index)| (Partition::new(&topic, number), Offset::at(index))).collect())
    }
}

/// Returns where a partition starts that has no position, and that the seek leaves out.
fn beginning(seek: &Seek, partition: &Partition, readable: Option<&Range<Offset>>) -> Option<Offset> {
    if let Seek::ConnectFiles(_) = seek {
        tracing::warn!("{partition} has no Connect file, and is read from offset 0");
        return Some(Offset::at(0));
    }
    readable.map(|offsets| offsets.start)
}

/// In a truncated log, a move that seems to go back or to stay can pass over records that were never read.
fn hidden_skip(Move { partition, to, .. }: &Move, reach: &PartitionRead) -> Option<String> {
    let parted = reach.diverged_at.filter(|parted| parted < to && *to <= reach.offset)?;
    Some(format!(
        "{partition} was truncated, and its records from offset {parted} on were never read, so a reset to {to} would \
         skip some: reset it to {} or lower",
        spell_for_reset(partition, parted)
    ))
}
