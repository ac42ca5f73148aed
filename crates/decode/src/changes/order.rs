//! Gives change events ordering values that rise in the order in which the database made the changes.
//!
//! An event's own position does not always do that. A failover starts the log's numbering again, a snapshot's row has
//! no position of its own, and a transaction may begin before a snapshot and commit after it. But Debezium sends each
//! key's changes in their true order, through one Kafka partition. So each partition has a clock: an event gets its own
//! value, unless that would put it before an earlier event, and then it gets the clock's.
//!
//! After a restart, a connector sends some events again. One that is certainly such a repeat keeps its own value, and
//! so loses. Taking a repeat for a new event is safe, since all that followed it comes again too.

use std::fmt::Write;

use tributary_base::{Reason, Result};
use tributary_hudi::ordering::OrderingValue;

use super::clock::{EventClock, Floor, LastEvent};
use super::columns::{EventValue, Source, event_value};
use super::event::Event;
use super::position::summarize;
use crate::chunk::Message;
use crate::error::DecodeError;
use crate::node::Node;
use crate::plan::ownership::Ownership;
use crate::settings::record::RecordSettings;

/// What an event's own value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scale {
    /// Its LSN, or for a database without one, its time in microseconds.
    Lsn,
    /// Its time in milliseconds. Its position decides between equal values.
    Time,
}

pub(crate) struct EventOrder {
    scale: Scale,
    /// What the first ordering field holds, if it is one of the events' columns.
    first_field: Option<EventValue>,
    /// There is one for each of the partitions that the reader was opened with.
    pub(crate) clocks: Vec<EventClock>,
}

/// Where an event stands among the changes of its partition.
#[derive(Clone, Copy)]
pub(crate) struct Rank {
    scale: Scale,
    value: i64,
    position: Option<[u64; 2]>,
}

impl Scale {
    /// Returns the scale of the first of the events' columns among the ordering fields, or `None` if no value needs to
    /// be derived.
    pub fn of(ownership: &Ownership, settings: &RecordSettings) -> Result<Option<Self>> {
        let is_of_events =
            |field: &&String| settings.envelope.is_some() && settings.transform.operand_of(field).is_none();
        let fields = ownership.ordering_fields.iter().filter(is_of_events);
        for (field, which) in fields.filter_map(|field| Some((field, event_value(field)?))) {
            match which {
                EventValue::Source(Source::Lsn) => return Ok(Some(Self::Lsn)),
                EventValue::Sequence | EventValue::Source(Source::Time | Source::File) => return Ok(Some(Self::Time)),
                EventValue::ProcessedAt => return Ok(None),
                _ if ownership.ordering_fields.first() != Some(field) => {}
                _ => {
                    return Err(Reason::InvalidSpec.because(format_args!(
                        "the table is ordered by {field}, which does not rise with a row's changes: order by _event_seq"
                    )));
                }
            }
        }
        Ok(None)
    }
}

impl EventOrder {
    pub(crate) fn new(ownership: &Ownership, settings: &RecordSettings, partitions: usize) -> Result<Option<Self>> {
        let first_field = ownership.ordering_fields.first().and_then(|field| event_value(field));
        let clocks = vec![EventClock::default(); partitions];
        Ok(Scale::of(ownership, settings)?.map(|scale| Self { scale, first_field, clocks }))
    }

    /// Moves the clock of the message's partition past the event.
    pub(crate) fn rank(&mut self, event: &Event<'_>, message: &Message) -> Result<Rank, DecodeError> {
        let clock = &mut self.clocks[message.partition];
        let scale = self.scale;
        let mut new = summarize(event, scale, message.offset)?;
        // Files are found in no certain order, so one that starts earlier than the last one ended does not follow it.
        if let Some(last) = &clock.last
            && last.offset.segment != new.offset.segment
            && new.occurred_millis < last.occurred_millis
        {
            clock.last = None;
        }
        if !clock.last.is_some_and(|last| is_repeat(&new, &last)) {
            new.value = value_after(clock, &new, scale);
            clock.last = Some(new);
        }
        Ok(Rank { scale, value: new.value, position: new.position })
    }

    /// Moves the clock past a truncation, and returns its ordering value. Every earlier event of its partition has a
    /// lower value, and no later one has.
    pub(crate) fn rank_truncation(
        &mut self,
        event: &Event<'_>,
        message: &Message,
    ) -> Result<OrderingValue, DecodeError> {
        let earlier = self.clocks[message.partition].last;
        let mut rank = self.rank(event, message)?;
        if let (Some(earlier), Some(own)) = (earlier, &mut self.clocks[message.partition].last)
            && own.offset == message.offset
            && own.value == earlier.value
        {
            let is_told_apart = self.first_field == Some(EventValue::Sequence) && own.position > earlier.position;
            own.value = own.value.saturating_add((!is_told_apart).into());
            rank.value = own.value;
        }
        let mut spelled = String::new();
        match self.first_field.map(|which| rank.value(which, event, &mut spelled)).transpose()?.flatten() {
            Some(Node::Integer(value)) => Ok(OrderingValue::Integer(value)),
            Some(Node::Raw(text)) => Ok(OrderingValue::Text(String::from_utf8_lossy(text).into())),
            _ => Err(DecodeError::new("a truncation needs the time at which the database made it")),
        }
    }
}

/// Tells whether the event is certainly one that came before. Its position alone cannot tell that from a new log.
fn is_repeat(event: &LastEvent, last: &LastEvent) -> bool {
    let is_same_log = (event.database, event.server) == (last.database, last.server);
    let is_behind = event.position.is_some() && event.position < last.position && event.transaction <= last.transaction;
    let is_no_later = (event.occurred_millis, event.processed_millis) <= (last.occurred_millis, last.processed_millis);
    is_same_log && is_behind && is_no_later
}

/// Returns the lowest value, from the event's own on, that puts it after all that the clock has seen. A tie does that
/// too, since the later write wins it.
fn value_after(clock: &mut EventClock, event: &LastEvent, scale: Scale) -> i64 {
    let mut value = event.value;
    // Several databases may write the same keys, and then only their times tell the order.
    let last = clock.last.filter(|last| scale == Scale::Lsn || last.database == event.database);
    if let Some(last) = last.filter(|last| value <= last.value) {
        let is_tie_enough = match (scale, event.position, last.position) {
            (_, None, None) => true,
            (Scale::Lsn, ..) => value == last.value,
            (Scale::Time, Some(position), Some(last_position)) => position >= last_position,
            (Scale::Time, ..) => false,
        };
        value = last.value.saturating_add((!is_tie_enough).into());
    }
    if let Some(floor) = clock.floor
        && has_reached(event, &floor, scale)
    {
        clock.floor = None;
        if last.is_none_or(|last| last.value < floor.value) {
            value = value.max(floor.value.saturating_add(1));
        }
    }
    value
}

/// Tells whether the event is newer than those that the floor stands for.
fn has_reached(event: &LastEvent, floor: &Floor, scale: Scale) -> bool {
    let is_later = (event.occurred_millis, event.position) > (floor.occurred_millis, floor.position);
    event.offset >= floor.offset && (is_later || (scale == Scale::Lsn && event.has_no_value()))
}

impl Rank {
    /// Returns the value of an ordering column. `spelled` is a buffer for one that is text.
    pub(crate) fn value<'s>(
        self,
        which: EventValue,
        event: &Event<'s>,
        spelled: &'s mut String,
    ) -> Result<Option<Node<'s>>, DecodeError> {
        let value = self.value;
        let [major, minor] = self.position.unwrap_or_default();
        spelled.clear();
        match (which, self.scale) {
            (EventValue::Source(Source::Lsn), Scale::Lsn) => return Ok(Some(Node::Integer(value))),
            (EventValue::Source(Source::Time), Scale::Time) => {
                return Ok(event.number(Source::Time)?.map(|_| Node::Integer(value)));
            }
            (EventValue::Source(Source::Lsn), Scale::Time) => {
                let lsn = match event.number(Source::Lsn)? {
                    Some(lsn) if self.position.is_some() => lsn,
                    _ => value,
                };
                return Ok(Some(Node::Integer(lsn)));
            }
            // The first character puts these after the plain spellings, which a table may hold from before.
            (EventValue::Sequence, _) => _ = write!(spelled, "9{value:016}.{major:020}.{minor:020}"),
            (EventValue::Source(Source::File), _) => {
                _ = write!(spelled, "~{value:016}.{major:010}.{}", event.text(Source::File)?.unwrap_or_default());
            }
            _ => return event.value(which, spelled),
        }
        Ok(Some(Node::Raw(spelled.as_bytes())))
    }
}
