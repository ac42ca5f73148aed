//! The decoded records of one commit, as columns, and the place in the table that each row goes to.

use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{interleave, take_record_batch};
use tributary_decode::Letter;
use tributary_hudi::file::BATCH_ROWS;
use tributary_hudi::keygen::Keyed;
use tributary_hudi::sizes::{RowSizes, steps_of};
use tributary_ledger::{Partition, RecordCounts, SequenceNumber, Tally};

use crate::pack::Packer;
use crate::write::Patch;

/// A part of a batch, and a row in it. They order as the records arrived; with buckets, only within each.
pub(crate) type Row = (u32, u32);

/// By bucket; `None` where the table has no buckets.
pub(crate) type Buckets = BTreeMap<Option<u32>, Vec<Row>>;

#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) parts: Vec<Part>,
    /// By partition path.
    pub(crate) routes: BTreeMap<String, Buckets>,
    /// Every partition path, also of the rows that have moved to the packer.
    pub(crate) partitions: BTreeSet<String>,
    /// For each part, what each of its rows takes.
    row_bytes: Vec<Vec<u32>>,
    pub(crate) widest_row: usize,
    pub(crate) rows: usize,
    /// What it counts as against the limit.
    pub(crate) bytes: usize,
    /// Of `parts` and `routes`.
    pub(crate) held_bytes: usize,
    /// Has the rows that are counted here, but are no longer in `parts`.
    pub(crate) packer: Packer,
    pub(crate) letters: Vec<Letter>,
    /// The records that make neither a row nor a letter.
    pub(crate) filtered: usize,
    /// Its records are counted only once it is written.
    tally: Tally,
    pub(crate) message_bytes: usize,
}

pub(crate) struct Part {
    pub(crate) columns: RecordBatch,
    pub(crate) keys: Option<StringArray>,
    deletes: BooleanBuffer,
    /// By row.
    patches: BTreeMap<u32, Patch>,
    origins: Origins,
}

/// Where the rows of a part were read. An append table has no use for that, and leaves it empty.
#[derive(Default)]
pub(crate) struct Origins {
    pub(crate) partitions: Arc<[Partition]>,
    /// For each row, its place in `partitions`, its leader epoch or -1, and its offset.
    pub(crate) rows: Vec<(u32, i32, i64)>,
}

/// Rows ready to be stamped and encoded.
pub(crate) struct Gathered {
    pub(crate) keys: Option<ArrayRef>,
    pub(crate) columns: Vec<ArrayRef>,
}

impl Part {
    /// Puts the rows in the order given, and renumbers them. It is cheap while they are in the processor's cache, and
    /// a bucket's rows are later read from memory in runs.
    fn regrouped<'a>(self, rows: impl Iterator<Item = &'a mut Row>) -> tributary_hudi::Result<Self> {
        let order = rows.zip(0..).map(|((_, row), place)| std::mem::replace(row, place));
        let order = UInt32Array::from_iter_values(order);
        let columns = take_record_batch(&self.columns, &order)?;
        // A key of one text field is that very column.
        let is_keys =
            |column: &ArrayRef| self.keys.as_ref().is_some_and(|keys| column.to_data().ptr_eq(&keys.to_data()));
        let keys = match self.columns.columns().iter().position(is_keys) {
            Some(shared) => Some(columns.column(shared).clone()),
            None => self.keys.map(|keys| arrow::compute::take(&keys, &order, None)).transpose()?,
        };
        let deletes = BooleanBuffer::collect_bool(order.len(), |row| self.deletes.value(order.value(row) as usize));
        let rows = order.values().iter().map(|&row| self.origins.rows[row as usize]).collect();
        let (keys, origins) = (keys.map(|keys| keys.as_string().clone()), Origins { rows, ..self.origins });
        Ok(Self { columns, keys, deletes, patches: self.patches, origins })
    }
}

impl Batch {
    /// The rows were `message_bytes` long in the source.
    pub(crate) fn add(
        &mut self,
        keyed: Keyed,
        deletes: BooleanBuffer,
        patches: BTreeMap<u32, Patch>,
        origins: Origins,
        message_bytes: usize,
    ) -> tributary_hudi::Result<()> {
        let rows = keyed.batch.num_rows();
        self.message_bytes += message_bytes;
        if rows == 0 {
            return Ok(());
        }
        let index = self.parts.len() as u32;
        let mut routed: Vec<Buckets> = vec![Buckets::new(); keyed.partitions.len()];
        for (row, &partition) in keyed.partition_of_row[..rows].iter().enumerate() {
            let bucket = keyed.buckets.as_ref().map(|buckets| buckets[row]);
            routed[partition as usize].entry(bucket).or_default().push((index, row as u32));
        }
        let mut part = Part { columns: keyed.batch, keys: keyed.keys, deletes, patches, origins };
        if keyed.buckets.is_some() && part.patches.is_empty() {
            part = part.regrouped(routed.iter_mut().flat_map(BTreeMap::values_mut).flatten())?;
        }
        for (path, buckets) in keyed.partitions.into_iter().zip(routed).filter(|(_, buckets)| !buckets.is_empty()) {
            if !self.routes.contains_key(&path) {
                self.partitions.insert(path.clone());
            }
            let known = self.routes.entry(path).or_default();
            buckets.into_iter().for_each(|(bucket, rows)| known.entry(bucket).or_default().extend(rows));
        }
        let key_bytes = part.keys.as_ref().map_or(0, Array::get_array_memory_size);
        let held_bytes = part.columns.get_array_memory_size()
            + key_bytes
            + rows * size_of::<Row>()
            + size_of_val(&part.origins.rows[..]);
        self.bytes += held_bytes.max(message_bytes);
        self.held_bytes += held_bytes;
        self.rows += rows;
        let sizes = RowSizes::of_batch(&part.columns);
        let row_bytes: Vec<u32> = (0..rows).map(|row| sizes.row(row) as u32).collect();
        self.widest_row = row_bytes.iter().fold(self.widest_row, |widest, row| widest.max(*row as usize));
        self.row_bytes.push(row_bytes);
        self.parts.push(part);
        Ok(())
    }

    /// Moves the rows out. It goes on counting them.
    pub(crate) fn take_rows(&mut self) -> Self {
        let (parts, routes, held_bytes) = (take(&mut self.parts), take(&mut self.routes), take(&mut self.held_bytes));
        Self {
            rows: parts.iter().map(|part| part.columns.num_rows()).sum(),
            parts,
            routes,
            held_bytes,
            row_bytes: take(&mut self.row_bytes),
            ..Self::default()
        }
    }

    pub(crate) fn set_aside(&mut self, letter: Letter) {
        self.bytes += letter.bytes();
        self.letters.push(letter);
    }

    pub(crate) fn count_unknown_fields(&mut self, counts: &BTreeMap<String, u64>) {
        self.tally.add_unknown_fields(counts);
    }

    /// Of its rows, `applied` have been written, and the others have lost to newer ones.
    pub(crate) fn tally(&self, applied: usize) -> Tally {
        let mut tally = self.tally.clone();
        tally.add_records(RecordCounts {
            applied: applied as u64,
            outdated: (self.rows - applied) as u64,
            filtered: self.filtered as u64,
            dead_lettered: self.letters.len() as u64,
        });
        tally
    }

    pub(crate) fn patch(&self, (part, row): Row) -> Option<&Patch> {
        self.parts[part as usize].patches.get(&row)
    }

    /// Each partition or bucket that has rows, with them.
    pub(crate) fn areas(&self) -> impl Iterator<Item = (&str, Option<u32>, &[Row])> {
        self.routes.iter().flat_map(|(path, buckets)| {
            buckets.iter().map(move |(bucket, rows)| (path.as_str(), *bucket, rows.as_slice()))
        })
    }

    pub(crate) fn key(&self, (part, row): Row) -> &str {
        self.parts[part as usize].keys.as_ref().map_or("", |keys| keys.value(row as usize))
    }

    pub(crate) fn is_delete(&self, (part, row): Row) -> bool {
        self.parts[part as usize].deletes.value(row as usize)
    }

    /// The source partition and the offset of a row of an upsert table.
    pub(crate) fn origin(&self, (part, row): Row) -> (&Partition, i64) {
        let Origins { partitions, rows } = &self.parts[part as usize].origins;
        let (partition, _, offset) = rows[row as usize];
        (&partitions[partition as usize], offset)
    }

    /// Those that the session reads, which are the same for every part.
    pub(crate) fn source_partitions(&self) -> &[Partition] {
        self.parts.first().map_or(&[], |part| &part.origins.partitions)
    }

    /// Which of the [`Self::source_partitions`] a row of an upsert table is from, and its place there.
    pub(crate) fn place(&self, (part, row): Row) -> (usize, SequenceNumber) {
        let (partition, leader_epoch, offset) = self.parts[part as usize].origins.rows[row as usize];
        (partition as usize, SequenceNumber { generation: leader_epoch, offset })
    }

    pub(crate) fn row_bytes(&self, (part, row): Row) -> usize {
        self.row_bytes[part as usize][row as usize] as usize
    }

    /// Cuts `rows` into runs that are gathered at once, each of about `max_bytes` or of one larger row.
    pub(crate) fn steps<'a>(&'a self, rows: &'a [Row], max_bytes: usize) -> impl Iterator<Item = &'a [Row]> {
        steps_of(rows, max_bytes, move |row| self.row_bytes(*row).max(max_bytes / BATCH_ROWS))
    }

    pub(crate) fn gather(&self, rows: &[Row]) -> tributary_hudi::Result<Gathered> {
        // Only the parts that hold these rows are handed to the kernel, whose cost grows with their number.
        let mut parts: Vec<&Part> = Vec::new();
        let mut places = vec![usize::MAX; self.parts.len()];
        let mut locate = |&(part, row): &Row| {
            let place = &mut places[part as usize];
            if *place == usize::MAX {
                *place = parts.len();
                parts.push(&self.parts[part as usize]);
            }
            (*place, row as usize)
        };
        let indices: Vec<(usize, usize)> = rows.iter().map(&mut locate).collect();

        let width = parts.first().map_or(0, |part| part.columns.num_columns());
        let column = |index| {
            interleave(&parts.iter().map(|part| part.columns.column(index).as_ref()).collect::<Vec<_>>(), &indices)
        };
        let keys: Option<Vec<&dyn Array>> = parts.iter().map(|part| Some(part.keys.as_ref()? as &dyn Array)).collect();
        Ok(Gathered {
            keys: keys.map(|keys| interleave(&keys, &indices)).transpose()?,
            columns: (0..width).map(column).collect::<Result<_, _>>()?,
        })
    }
}
