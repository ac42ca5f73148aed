//! Turns a position of any type into offsets.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use tributary_commit::{
    LogPosition, Move, PartitionPosition, Reason, Result, SourceKind, Stop, StopKind, TopicPartition,
};
use tributary_hudi::Storage;
use tributary_hudi::properties::Properties;
use tributary_hudi::streamer::{KafkaOffsets, StreamerCheckpoint};
use tributary_hudi::timeline::Timeline;

use crate::connect_files::ConnectFiles;
use crate::continuity::{Tail, Verdict, judge};
use crate::positions::is_of_topic;
use crate::source::{Offsets, Source, SourceState};
use crate::{Position, Reset};

const IN_THE_FUTURE: &str = "the position's timestamp is in the future, and has no offsets yet";

type ReadPositions = BTreeMap<TopicPartition, PartitionPosition>;

pub struct Resolver<'a> {
    pub source: &'a dyn Source,
    /// What the source holds now.
    pub state: &'a SourceState,
    pub table: &'a Storage,
    pub now_millis: i64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Renumbered {
    /// The checkpoint's offset, in the earlier journal.
    pub read: i64,
    /// The end of the new journal.
    pub end: i64,
}

pub(crate) enum Placement {
    Moves {
        moves: Vec<Move>,
        /// The partitions that the position leaves where they are, with all that is known of their logs.
        stays: Vec<Move>,
    },
    /// The position is refused for this reason, which may pass as the source grows.
    Premature(String),
}

impl Resolver<'_> {
    /// Where each partition starts. One that does not answer is left out if it starts at its beginning anyway, as an
    /// added partition does.
    pub(crate) async fn start(&self, position: &Position) -> Result<Placement> {
        let unlisted = Position::Offsets(Offsets::new());
        self.place(if *position == Position::Earliest { &unlisted } else { position }, |_| None).await
    }

    /// What a reset would do to each partition. In a truncated log, it moves from the offset where the logs part.
    pub async fn reset(&self, reset: &Reset, committed: &LogPosition, is_append: bool) -> Result<Vec<Move>> {
        let read = self.as_read(committed).await?;
        match self.place_reset_of(reset, committed, &read, is_append).await? {
            Placement::Moves { mut moves, stays } => {
                for step in &mut moves {
                    step.from = read.get(&step.partition).and_then(|at| at.parted_at).or(step.from);
                }
                moves.extend(stays);
                moves.sort_by(|left, right| left.partition.cmp(&right.partition));
                Ok(moves)
            }
            Placement::Premature(why) => Err(Reason::InvalidSpec.because(why)),
        }
    }

    pub(crate) async fn place_reset(
        &self,
        reset: &Reset,
        committed: &LogPosition,
        is_append: bool,
    ) -> Result<Placement> {
        self.place_reset_of(reset, committed, &self.as_read(committed).await?, is_append).await
    }

    /// The committed positions that are of the source's own topics, with any truncation that nobody has noticed yet.
    async fn as_read(&self, committed: &LogPosition) -> Result<ReadPositions> {
        let own = committed.partitions().filter(|(at, _)| is_of_topic(committed, self.state, &at.topic));
        let mut read: ReadPositions = own.collect();
        if self.state.kind == SourceKind::Kafka {
            let tails: Vec<Tail> = read.iter().map(|(at, position)| Tail::of(at, position)).collect();
            for (position, verdict) in read.values_mut().zip(judge(self.source, self.state, &tails).await?) {
                if let Verdict::PartsAt(offset) = verdict {
                    position.part_at(offset);
                }
            }
        }
        Ok(read)
    }

    async fn place_reset_of(
        &self,
        reset: &Reset,
        committed: &LogPosition,
        read: &ReadPositions,
        is_append: bool,
    ) -> Result<Placement> {
        let placement = self.place(&reset.to, |at| read.get(at).copied()).await?;
        let Placement::Moves { moves, .. } = &placement else { return Ok(placement) };
        let hidden_skip = moves.iter().find_map(|step| hidden_skip(step, read.get(&step.partition)?));
        if let Some(why) = hidden_skip.filter(|_| reset.to != Position::Latest) {
            return Ok(Placement::Premature(why));
        }
        // After the offset where a log has parted, none of its records is in the table.
        let doubles =
            |step: &&Move| read.get(&step.partition).is_some_and(|at| at.parted_at.unwrap_or(at.offset) > step.to);
        let why = match (moves.iter().find(doubles), self.renumbered(committed)) {
            _ if !is_append || reset.allow_duplicates => return Ok(placement),
            (Some(Move { partition, .. }), _) if self.state.kind == SourceKind::Files => {
                format!("the reset reads files of {} again, which doubles", partition.topic)
            }
            (Some(Move { partition, .. }), _) => format!("the reset moves {partition} backwards, which doubles"),
            (None, Some(Renumbered { read, end })) if read > 0 && moves.iter().any(|step| step.to < end) => {
                "the new journal does not tell which files were read, so the reset may double".to_owned()
            }
            (None, _) => return Ok(placement),
        };
        Ok(Placement::Premature(format!("{why} rows of an append table: set allowDuplicates")))
    }

    /// Unlike a recreated topic, a folder whose journal was started anew still holds what has been read.
    pub fn renumbered(&self, committed: &LogPosition) -> Option<Renumbered> {
        let (at, offsets) = self.state.all_readable().next().filter(|_| self.state.kind == SourceKind::Files)?;
        let read = committed.offset(&at).filter(|_| !is_of_topic(committed, self.state, &at.topic))?;
        Some(Renumbered { read, end: offsets.end })
    }

    pub(crate) async fn stop(&self, position: &Position) -> Result<Stop> {
        let listed = match position {
            Position::Earliest => Offsets::new(),
            _ if self.is_in_future(position) => return Err(Reason::InvalidSpec.because(IN_THE_FUTURE)),
            _ => self.offsets(position).await?,
        };
        Ok(stop_of(position, listed))
    }

    fn is_in_future(&self, position: &Position) -> bool {
        matches!(position, Position::Timestamp(millis) if *millis > self.now_millis)
    }

    /// A partition that the position leaves out stays where it is, or starts at its beginning.
    async fn place(
        &self,
        to: &Position,
        current: impl Fn(&TopicPartition) -> Option<PartitionPosition>,
    ) -> Result<Placement> {
        if self.is_in_future(to) {
            return Ok(Placement::Premature(IN_THE_FUTURE.into()));
        }
        let listed = self.offsets(to).await?;
        let (mut moves, mut stays) = (Vec::new(), Vec::new());
        for partition in self.state.partitions() {
            let (from, readable) = (current(&partition).map(|at| at.offset), self.state.readable(&partition));
            match (listed.get(&partition).copied(), from, readable) {
                (Some(offset), _, Some(&Range { start, end })) => {
                    let why = || format!("{partition} cannot be read from offset {offset}, only from {start} to {end}");
                    // An offset that another pipeline left, and that has expired, is a loss for onDataLoss to judge.
                    let least = if matches!(to, Position::Offsets(_)) { start } else { 0 };
                    if offset > end {
                        return Ok(Placement::Premature(why()));
                    } else if offset < least {
                        return Err(Reason::InvalidSpec.because(why()));
                    }
                    moves.push(Move { partition, from, to: offset });
                }
                // It is checked as any checkpoint is, once the partition answers.
                (Some(offset), _, None) => moves.push(Move { partition, from, to: offset }),
                (None, Some(offset), _) => stays.push(Move { partition, from, to: offset }),
                (None, None, _) if matches!(to, Position::ConnectFiles { .. }) => {
                    tracing::warn!("{partition} has no Connect file, and is read from offset 0");
                    moves.push(Move { partition, from, to: 0 });
                }
                (None, None, Some(readable)) => moves.push(Move { partition, from, to: readable.start }),
                (None, None, None) => {}
            }
        }
        Ok(Placement::Moves { moves, stays })
    }

    async fn offsets(&self, position: &Position) -> Result<Offsets> {
        let partitions: Vec<TopicPartition> = self.state.partitions().collect();
        if matches!(position, Position::Earliest | Position::Latest | Position::Timestamp(_))
            && let Some(outage) = partitions.iter().find_map(|at| self.state.outage(at))
        {
            return Err(outage.reason.because(format_args!("the position needs every partition: {}", outage.message)));
        }
        let each = |offset: &dyn Fn(&TopicPartition, &Range<i64>) -> i64| -> Offsets {
            self.state.all_readable().map(|(at, offsets)| (at.clone(), offset(&at, &offsets))).collect()
        };
        let offsets = match position {
            Position::Earliest => each(&|_, offsets| offsets.start),
            Position::Latest => each(&|_, offsets| offsets.end),
            Position::Offsets(listed) if listed.is_empty() => Offsets::new(),
            Position::Offsets(listed) => self.source.offsets_of(listed).await?,
            Position::Timestamp(millis) => {
                let found = self.source.offsets_at(*millis, &partitions).await?;
                each(&|at, offsets| found.get(at).map_or(offsets.end, |offset| offsets.end.min(*offset)))
            }
            Position::ConsumerGroup(group) => {
                let committed = self.source.offsets_of_group(group, &partitions).await?;
                let none = || format!("consumer group {group} has committed no offsets of the writer's topics");
                Some(committed)
                    .filter(|it| !it.is_empty())
                    .ok_or_else(|| Reason::StartPositionRequired.because(none()))?
            }
            Position::HudiStreamer => self.streamers_offsets().await?,
            Position::ConnectFiles { location, storage } => {
                let is_read = |topic: &str| self.state.topics.contains_key(topic);
                ConnectFiles::scan(storage).await?.for_topics(location, is_read)?.offsets
            }
        };
        match offsets.keys().find(|at| partitions.binary_search(at).is_err()) {
            Some(at) => {
                Err(Reason::InvalidSpec.because(format_args!("{at} is not a partition of the writer's topics")))
            }
            None => Ok(offsets),
        }
    }

    async fn streamers_offsets(&self) -> Result<Offsets> {
        let timeline = Timeline::load(self.table, Properties::require(self.table).await?.version()?).await?;
        let unusable = |why: String| Reason::StartPositionRequired.because(why);
        let found = StreamerCheckpoint::latest(self.table, &timeline).await?;
        let found = found.ok_or_else(|| unusable("no commit of the table has a Hudi Streamer checkpoint".into()))?;
        let parsed = found.value.parse();
        let KafkaOffsets { topic, offsets } = parsed
            .map_err(|why| unusable(format!("the Streamer checkpoint of {} is not Kafka's: {why}", found.instant)))?;
        Ok(offsets
            .into_iter()
            .map(|(partition, offset)| (TopicPartition { topic: topic.clone(), partition }, offset))
            .collect())
    }
}

/// In a truncated log, a move that seems to go back or to stay can pass over records that were never read.
fn hidden_skip(Move { partition, to, .. }: &Move, read: &PartitionPosition) -> Option<String> {
    let parted = read.parted_at.filter(|parted| parted < to && *to <= read.offset)?;
    Some(format!(
        "{partition} was truncated, and its records from offset {parted} on were never read, so a reset to {to} would \
         skip some: reset it to {} or lower",
        partition.at(parted)
    ))
}

/// The stop that `position` asks for, with the offsets that it lists itself.
pub(crate) fn stop_as_asked(position: &Position) -> Stop {
    stop_of(position, if let Position::Offsets(listed) = position { listed.clone() } else { Offsets::new() })
}

fn stop_of(position: &Position, offsets: Offsets) -> Stop {
    let kind = match position {
        Position::Earliest => StopKind::Earliest,
        Position::Latest => StopKind::Latest,
        Position::Offsets(_) => StopKind::Offsets,
        Position::Timestamp(millis) => StopKind::Timestamp(*millis),
        Position::ConsumerGroup(group) => StopKind::ConsumerGroup(group.clone()),
        Position::HudiStreamer => StopKind::HudiStreamer,
        Position::ConnectFiles { location, .. } => StopKind::ConnectFiles(location.clone()),
    };
    let mut stop = Stop { kind, offsets: Default::default() };
    for (at, offset) in offsets {
        stop.offsets.entry(at.topic).or_default().insert(at.partition, offset);
    }
    stop
}
