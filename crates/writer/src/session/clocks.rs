//! Starts the clock of a partition whose change events come to a table that may hold earlier ones.

use arrow::array::AsArray;
use arrow::compute::max;
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use tributary_commit::{Checkpoint, EventClock, Floor, LastEvent, Ledger, Result, Table, TopicPartition};
use tributary_hudi::ordering::OrderingValue;
use tributary_hudi::scan_columns;

use crate::WorkerConfig;
use crate::records::Ownership;
use crate::records::debezium::{LSN_COLUMN, Scale, TIME_COLUMN};

/// Gives a clock to each of the `partitions` that has none. It starts above what other clocks have given, for the
/// events that are newer than theirs. The table may also have LSNs that no clock knows of. Times need no such search,
/// since they rise whatever happens to a database's log.
pub(super) async fn start_clocks(
    config: &WorkerConfig,
    table: &Table,
    ownership: &Ownership,
    checkpoint: &mut Checkpoint,
    partitions: &[TopicPartition],
) -> Result<()> {
    let lacks_clock = |at: &&TopicPartition| checkpoint.log().get(at).is_some_and(|it| it.event_clock.is_none());
    let unstarted: Vec<&TopicPartition> = partitions.iter().filter(lacks_clock).collect();
    let Some(scale) = Scale::of(ownership, &config.records)?.filter(|_| !unstarted.is_empty()) else { return Ok(()) };
    let of_clocks = highest_of_other_writers(table.ledger(), config);
    let floor = match scale {
        Scale::Lsn => {
            let stored = highest_in(table, config).await?;
            of_clocks.filter(|floor| stored.is_none_or(|stored| floor.value >= stored.value)).or(stored)
        }
        Scale::Time => of_clocks,
    };
    let clock = EventClock { last: None, floor };
    for partition in unstarted {
        if let Some(position) = checkpoint.position_mut(partition) {
            position.event_clock = Some(clock);
        }
    }
    Ok(())
}

/// The writers of column groups may keep their clocks on another scale.
fn highest_of_other_writers(ledger: &Ledger, config: &WorkerConfig) -> Option<Floor> {
    let others = ledger
        .checkpoints
        .iter()
        .filter(|(id, _)| **id != config.writer_id && ledger.definition.column_groups.is_empty());
    let positions = others.flat_map(|(_, checkpoint)| checkpoint.log().partitions());
    let events: Vec<LastEvent> = positions.filter_map(|(_, position)| position.event_clock?.last).collect();
    let (occurred_millis, position) = events.iter().map(|event| (event.occurred_millis, event.position)).max()?;
    Some(Floor { value: events.iter().map(|event| event.value).max()?, offset: 0, occurred_millis, position })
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
    // Without times, no event is known to be newer than the table's. Nor is one of the very same time.
    let (occurred_millis, position) = (occurred_millis.unwrap_or(i64::MAX), Some([u64::MAX; 2]));
    Ok(value.map(|value| Floor { value, offset: 0, occurred_millis, position }))
}
