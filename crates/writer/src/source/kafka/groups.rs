//! Consumer groups, seen from outside. We never join one.

use rdkafka::Offset;
use rdkafka::consumer::Consumer as _;
use tributary_commit::{Reason, Result, TopicPartition};

use super::describe::Call;
use super::{KafkaSettings, client, native};
use crate::source::Offsets;

/// Blocks. A group with members may commit again, so its offsets are no place to start from.
pub(super) fn committed(settings: &KafkaSettings, group: &str, partitions: &[TopicPartition]) -> Result<Offsets> {
    let consumer = client::create(settings, Some(group))?;
    let call = Call::new(settings, &consumer);
    if native::group_members(&consumer, group, call.time_left()).map_err(|code| call.failed(code))? > 0 {
        let why = format!("consumer group {group} has live members: stop them first");
        return Err(Reason::StartPositionRequired.because(why));
    }
    let offsets = consumer.committed_offsets(call.list(partitions, Offset::Invalid)?, call.time_left());
    call.plain_offsets(&offsets.map_err(|error| call.call_failed(&error))?)
}
