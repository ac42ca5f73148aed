//! Consumer groups, seen from outside. We never join one.

use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::{Offset as KafkaOffset, TopicPartitionList};
use tributary_base::{Reason, Result};
use tributary_ledger::Partition;

use super::client::{self, Consumer};
use super::describe::Call;
use super::{KafkaSettings, native};
use crate::source::Offsets;

/// Blocks. A group with members may commit again, so its offsets are no place to start from.
pub(super) fn committed(settings: &KafkaSettings, group: &str, partitions: &[Partition]) -> Result<Offsets> {
    let consumer = client::create(settings, Some(group))?;
    let call = Call::new(settings, &consumer);
    if native::group_members(&consumer, group, call.time_left()).map_err(|code| call.failed(code))? > 0 {
        let why = format!("consumer group {group} has live members: stop them first");
        return Err(Reason::StartPositionRequired.because(why));
    }
    let offsets = consumer.committed_offsets(call.list(partitions, KafkaOffset::Invalid)?, call.time_left());
    call.plain_offsets(&offsets.map_err(|error| call.call_failed(&error))?)
}

/// Blocks. `kept` is the client whose last commit succeeded.
pub(super) fn commit(settings: &KafkaSettings, kept: &mut Option<Consumer>, offsets: &Offsets) -> Result<()> {
    let consumer = kept.take().map_or_else(|| client::create(settings, Some(&settings.group_id)), Ok)?;
    let (call, mut list) = (Call::new(settings, &consumer), TopicPartitionList::new());
    for (Partition { stream: topic, number: partition }, offset) in offsets {
        list.add_partition_offset(topic, *partition, KafkaOffset::Offset(offset.index))
            .map_err(|error| call.call_failed(&error))?;
    }
    consumer.commit(&list, CommitMode::Sync).map_err(|error| call.call_failed(&error))?;
    client::serve_events(&consumer);
    *kept = Some(consumer);
    Ok(())
}
