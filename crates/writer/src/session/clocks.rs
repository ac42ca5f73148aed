//! Starts the clock of a partition whose change events come to a table that may hold earlier ones.

use arrow::array::AsArray;
use arrow::compute::max;
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use tributary_commit::{Checkpoint, EventClock, Floor, Result, Table, TopicPartition};
use tributary_hudi::ordering::OrderingValue;
use tributary_hudi::scan_columns;

use crate::WorkerConfig;
use crate::records::Ownership;
use crate::records::debezium::{LSN_COLUMN, Scale, TIME_COLUMN};

/// Gives a clock to each of the `partitions` that has none. Times need no start, since they rise whatever happens to a
/// database's log. LSNs do not, so their clocks start above the table's highest.
pub(super) async fn start_clocks(
    config: &WorkerConfig,
    table: &Table,
    ownership: &Ownership,
    checkpoint: &mut Checkpoint,
    partitions: &[TopicPartition],
) -> Result<()> {
    let lacks_clock = |at: &&TopicPartition| checkpoint.log().get(at).is_some_and(|it| it.event_clock.is_none());
    let unstarted: Vec<&TopicPartition> = partitions.iter().filter(lacks_clock).collect();
    if unstarted.is_empty() || Scale::of(ownership, &config.records)? != Some(Scale::Lsn) {
        return Ok(());
    }
    let clock = EventClock { last: None, floor: highest_in(table, config).await? };
    for partition in unstarted {
        if let Some(position) = checkpoint.position_mut(partition) {
            position.event_clock = Some(clock);
        }
    }
    Ok(())
}

/// Among the rows and the remembered deletes. `None` for a table that has neither.
async fn highest_in(table: &Table, config: &WorkerConfig) -> Result<Option<Floor>> {
    let lists = table.ledger().deletes.lists.iter().filter(|list| list.group == config.column_group);
    let of_deletes =
        lists.filter_map(|list| if let Some(OrderingValue::Integer(lsn)) = list.highest { Some(lsn) } else { None });
    let (mut value, mut occurred_millis) = (of_deletes.max(), None);
    let mut batches =
        scan_columns(table.storage(), &[LSN_COLUMN, TIME_COLUMN], config.memory.key_cache_bytes()).await?;
    while let Some(batch) = batches.try_next().await? {
        let highest = |name| max(batch.column_by_name(name)?.as_primitive_opt::<Int64Type>()?);
        value = value.max(highest(LSN_COLUMN));
        occurred_millis = occurred_millis.max(highest(TIME_COLUMN));
    }
    // Without times, no event is known to be newer than the table's.
    Ok(value.map(|value| Floor { value, offset: 0, occurred_millis: occurred_millis.unwrap_or(i64::MAX) }))
}
