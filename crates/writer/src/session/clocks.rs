//! Starts the clock of a partition whose change events come to a table that may hold earlier ones.

use arrow::array::AsArray;
use arrow::compute::max;
use arrow::datatypes::Int64Type;
use futures::TryStreamExt;
use tributary_base::Result;
use tributary_decode::changes::{LSN_COLUMN, Scale, TIME_COLUMN};
use tributary_decode::{EventClock, Floor, Ownership};
use tributary_hudi::ordering::OrderingValue;
use tributary_hudi::scan_columns;
use tributary_ledger::{Checkpoint, Ledger, Offset, Partition};
use tributary_table::Table;

use crate::config::WorkerConfig;

/// Gives a clock to each of the `partitions` that has none. It starts above what other clocks have given, for the
/// events that are newer than theirs. The table may also have LSNs that no clock knows of. Times need no such search,
/// since they rise whatever happens to a database's log.
pub(super) async fn start_clocks(
    config: &WorkerConfig,
    table: &Table,
    ownership: &Ownership,
    checkpoint: &mut Checkpoint,
    partitions: &[Partition],
) -> Result<()> {
    let Some(scale) = Scale::of(ownership, &config.records)? else { return Ok(()) };
    let mut unstarted = Vec::new();
    for partition in partitions {
        if let Some(position) = checkpoint.position.get(partition)
            && EventClock::read(&position.notes)?.is_none()
        {
            unstarted.push(partition);
        }
    }
    if unstarted.is_empty() {
        return Ok(());
    }

    let mut floor = highest_of_other_writers(table.ledger(), config)?;
    if scale == Scale::Lsn
        && let Some(stored) = highest_in_table(table, config).await?
        && floor.is_none_or(|of_clocks| of_clocks.value < stored.value)
    {
        floor = Some(stored);
    }
    for partition in unstarted {
        if let Some(position) = checkpoint.position.get_mut(partition) {
            EventClock::write(Some(EventClock { last: None, floor }), &mut position.notes)?;
        }
    }
    Ok(())
}

fn highest_of_other_writers(ledger: &Ledger, config: &WorkerConfig) -> Result<Option<Floor>> {
    // The writers of column groups may keep their clocks on another scale.
    if !ledger.definition.column_groups.is_empty() {
        return Ok(None);
    }
    let mut events = Vec::new();
    for (_, checkpoint) in ledger.checkpoints.iter().filter(|(writer_id, _)| **writer_id != config.writer_id) {
        for (_, position) in checkpoint.position.partitions() {
            if let Some(EventClock { last: Some(event), .. }) = EventClock::read(&position.notes)? {
                events.push(event);
            }
        }
    }
    let latest = events.iter().max_by_key(|event| (event.occurred_millis, event.position));
    let highest = events.iter().map(|event| event.value).max();
    Ok(latest.zip(highest).map(|(latest, value)| Floor {
        value,
        offset: Offset::default(),
        occurred_millis: latest.occurred_millis,
        position: latest.position,
    }))
}

/// Searches the rows and the remembered deletes. A table that has neither gives `None`.
async fn highest_in_table(table: &Table, config: &WorkerConfig) -> Result<Option<Floor>> {
    let (mut value, mut occurred_millis) = (None, None);
    for list in table.ledger().deletes.lists.iter().filter(|list| list.group == config.column_group) {
        if let Some(OrderingValue::Integer(lsn)) = list.highest {
            value = value.max(Some(lsn));
        }
    }
    let mut batches =
        scan_columns(table.storage(), &[LSN_COLUMN, TIME_COLUMN], config.memory.key_cache_bytes()).await?;
    while let Some(batch) = batches.try_next().await? {
        let highest = |name| max(batch.column_by_name(name)?.as_primitive_opt::<Int64Type>()?);
        value = value.max(highest(LSN_COLUMN));
        occurred_millis = occurred_millis.max(highest(TIME_COLUMN));
    }
    // Without times, no event is known to be newer than the table's. Nor is one of the very same time.
    let (occurred_millis, position) = (occurred_millis.unwrap_or(i64::MAX), Some([u64::MAX; 2]));
    Ok(value.map(|value| Floor { value, offset: Offset::default(), occurred_millis, position }))
}
