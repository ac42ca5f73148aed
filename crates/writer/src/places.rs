//! Turns a position of any type into offsets.

use std::ops::Range;

use tributary_commit::{LogPosition, Move, Reason, Result, Stop, StopKind, TopicPartition};
use tributary_hudi::Storage;
use tributary_hudi::properties::Properties;
use tributary_hudi::streamer::{KafkaOffsets, StreamerCheckpoint};
use tributary_hudi::timeline::Timeline;

use crate::connect_files::ConnectFiles;
use crate::positions::{is_of_topic, of_shard};
use crate::source::{Offsets, Source, SourceState};
use crate::{Position, Reset};

pub struct Resolver<'a> {
    pub source: &'a dyn Source,
    /// What the source holds now.
    pub state: &'a SourceState,
    pub table: &'a Storage,
    pub now_millis: i64,
}

impl Resolver<'_> {
    /// Where each partition starts.
    pub(crate) async fn start(&self, position: &Position) -> Result<Vec<Move>> {
        self.moves(position, |_| None).await
    }

    pub async fn reset(&self, reset: &Reset, committed: &LogPosition, is_append: bool) -> Result<Vec<Move>> {
        let current =
            |at: &TopicPartition| committed.offset(at).filter(|_| is_of_topic(committed, self.state, &at.topic));
        let moves = self.moves(&reset.to, current).await?;
        match moves.iter().find(|step| step.from > Some(step.to)) {
            Some(Move { partition, .. }) if is_append && !reset.allow_duplicates => {
                Err(Reason::InvalidSpec.because(format_args!(
                    "the reset moves {partition} backwards, which doubles rows of an append table: set allowDuplicates"
                )))
            }
            _ => Ok(moves),
        }
    }

    pub(crate) async fn stop(&self, position: &Position) -> Result<Stop> {
        let listed = if *position == Position::Earliest { Offsets::new() } else { self.offsets(position).await? };
        Ok(stop_of(position, listed))
    }

    /// A partition that the position leaves out stays where it is, or starts at its beginning.
    async fn moves(&self, to: &Position, current: impl Fn(&TopicPartition) -> Option<i64>) -> Result<Vec<Move>> {
        let listed = self.offsets(to).await?;
        let mut moves = Vec::new();
        for (partition, Range { start, end }) in of_shard(self.state, 0, 1) {
            let from = current(&partition);
            // An offset that another pipeline left, and that has expired, is a loss for onDataLoss to judge.
            let (least, unlisted) = match to {
                Position::Offsets(_) => (start, start),
                Position::ConnectFiles { .. } => (0, 0),
                _ => (0, start),
            };
            let offset = listed.get(&partition).copied();
            if let Some(offset) = offset.filter(|offset| !(least..=end).contains(offset)) {
                let why = format!("{partition} cannot be read from offset {offset}, only from {start} to {end}");
                return Err(Reason::InvalidSpec.because(why));
            }
            if offset.or(from).is_none() && matches!(to, Position::ConnectFiles { .. }) {
                tracing::warn!("{partition} has no Connect file, and is read from offset 0");
            }
            moves.push(Move { partition, from, to: offset.or(from).unwrap_or(unlisted) });
        }
        Ok(moves)
    }

    async fn offsets(&self, position: &Position) -> Result<Offsets> {
        let readable = of_shard(self.state, 0, 1);
        let partitions: Vec<TopicPartition> = readable.iter().map(|(at, _)| at.clone()).collect();
        let each = |offset: &dyn Fn(&TopicPartition, &Range<i64>) -> i64| -> Offsets {
            readable.iter().map(|(at, offsets)| (at.clone(), offset(at, offsets))).collect()
        };
        let offsets = match position {
            Position::Earliest => each(&|_, offsets| offsets.start),
            Position::Latest => each(&|_, offsets| offsets.end),
            Position::Offsets(listed) => listed.clone(),
            Position::Timestamp(millis) if *millis > self.now_millis => {
                return Err(
                    Reason::InvalidSpec.because("the position's timestamp is in the future, and has no offsets yet")
                );
            }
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
        match offsets.keys().find(|at| self.state.readable(at).is_none()) {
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
