//! Decoded rows as columns, with the partition and the bucket that each goes to.
//!
//! Rows stay in the [`Part`] that they were decoded in. Everything else refers to them by a [`Row`], and gathers their
//! values only to encode them.

use std::collections::BTreeMap;
use std::mem::replace;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, StringArray, UInt32Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::{interleave, take, take_record_batch};
use tributary_decode::Message;
use tributary_hudi::Result;
use tributary_hudi::file::BATCH_ROWS;
use tributary_hudi::keygen::Keyed;
use tributary_hudi::sizes::{RowSizes, steps_of};
use tributary_ledger::{Partition, SequenceNumber};

/// Names one of the [`RoutedRows`]. Rows order as their records arrived, but with buckets only within each bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Row {
    pub(crate) part: u32,
    pub(crate) index: u32,
}

/// The rows that go to one partition, or to one bucket of it, in the order they arrived.
#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub(crate) partition: &'a str,
    /// It is `None` where the table has no buckets.
    pub(crate) bucket: Option<u32>,
    pub(crate) rows: &'a [Row],
}

/// The rows of one partition, by bucket.
type Buckets = BTreeMap<Option<u32>, Vec<Row>>;

#[derive(Default)]
pub(crate) struct RoutedRows {
    parts: Vec<Part>,
    by_partition: BTreeMap<String, Buckets>,
    len: usize,
    held_bytes: usize,
    /// The size of the largest row.
    pub(crate) widest_row: usize,
}

/// The rows of one step of decoding.
pub(crate) struct Part {
    pub(crate) columns: RecordBatch,
    pub(crate) keys: Option<StringArray>,
    notes: RowNotes,
    row_bytes: Vec<u32>,
}

/// What is known of a part's rows beside their values.
pub(crate) struct RowNotes {
    pub(crate) is_delete: BooleanBuffer,
    /// For each update that has left unchanged values out, the columns that it lacks.
    pub(crate) missing_columns: BTreeMap<u32, Vec<usize>>,
    /// The partitions that the session reads, which are the same for every part.
    pub(crate) source_partitions: Arc<[Partition]>,
    /// It is empty on a table that has no use for origins.
    pub(crate) origins: Vec<RowOrigin>,
}

/// Where a row was read. It holds its sequence number in pieces, which saves 8 bytes of padding for each row.
#[derive(Clone, Copy)]
pub(crate) struct RowOrigin {
    partition: u32,
    generation: i32,
    offset: i64,
}

/// Rows that are ready to be stamped and encoded.
pub(crate) struct Gathered {
    pub(crate) keys: Option<ArrayRef>,
    pub(crate) columns: Vec<ArrayRef>,
}

impl RowOrigin {
    pub(crate) fn of(message: &Message) -> Self {
        let SequenceNumber { generation, offset } = message.sequence_number();
        Self { partition: message.partition as u32, generation, offset }
    }

    /// Returns an index into [`RoutedRows::source_partitions`].
    pub(crate) fn partition(self) -> usize {
        self.partition as usize
    }

    pub(crate) fn sequence_number(self) -> SequenceNumber {
        SequenceNumber { generation: self.generation, offset: self.offset }
    }
}

impl Part {
    /// Puts the rows in the order of their routes, and renumbers them there. That is cheap while they are in the
    /// processor's cache, and a bucket's rows are later read from memory in runs.
    fn sort_by_route(&mut self, routes: &mut [Buckets]) -> Result<()> {
        let rows = routes.iter_mut().flat_map(BTreeMap::values_mut).flatten();
        let order = UInt32Array::from_iter_values(rows.zip(0..).map(|(row, sorted)| replace(&mut row.index, sorted)));
        let columns = take_record_batch(&self.columns, &order)?;
        if let Some(keys) = &mut self.keys {
            // A key of one text field is that very column.
            let shared = self.columns.columns().iter().position(|column| column.to_data().ptr_eq(&keys.to_data()));
            *keys = match shared {
                Some(shared) => columns.column(shared).as_string().clone(),
                None => take(keys, &order, None)?.as_string().clone(),
            };
        }
        self.columns = columns;
        let RowNotes { is_delete, origins, .. } = &mut self.notes;
        *is_delete = BooleanBuffer::collect_bool(order.len(), |row| is_delete.value(order.value(row) as usize));
        *origins = order.values().iter().map(|&row| origins[row as usize]).collect();
        Ok(())
    }

    /// Returns the memory that it holds, together with its rows' entries in the routes.
    fn held_bytes(&self) -> usize {
        self.columns.get_array_memory_size()
            + self.keys.as_ref().map_or(0, Array::get_array_memory_size)
            + self.columns.num_rows() * size_of::<Row>()
            + size_of_val(&self.notes.origins[..])
    }
}

impl RoutedRows {
    /// Adds the rows as a new part, and returns the memory that they hold.
    pub(crate) fn add(&mut self, keyed: Keyed, notes: RowNotes) -> Result<usize> {
        let count = keyed.batch.num_rows();
        let mut routes = routes_of(&keyed, self.parts.len() as u32);
        let mut part = Part { columns: keyed.batch, keys: keyed.keys, notes, row_bytes: Vec::new() };
        if keyed.buckets.is_some() && part.notes.missing_columns.is_empty() {
            part.sort_by_route(&mut routes)?;
        }
        for (path, buckets) in keyed.partitions.into_iter().zip(routes).filter(|(_, buckets)| !buckets.is_empty()) {
            let known = self.by_partition.entry(path).or_default();
            for (bucket, rows) in buckets {
                known.entry(bucket).or_default().extend(rows);
            }
        }

        let sizes = RowSizes::of_batch(&part.columns);
        part.row_bytes = (0..count).map(|row| sizes.row(row) as u32).collect();
        self.widest_row = part.row_bytes.iter().fold(self.widest_row, |widest, row| widest.max(*row as usize));
        let held_bytes = part.held_bytes();
        self.held_bytes += held_bytes;
        self.len += count;
        self.parts.push(part);
        Ok(held_bytes)
    }

    pub(crate) fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    /// Returns the memory that a row holds on average.
    pub(crate) fn mean_row_bytes(&self) -> usize {
        self.held_bytes / self.len.max(1)
    }

    pub(crate) fn parts(&self) -> &[Part] {
        &self.parts
    }

    pub(crate) fn part_of(&self, row: Row) -> &Part {
        &self.parts[row.part as usize]
    }

    /// Returns the paths of the partitions that have rows.
    pub(crate) fn partitions(&self) -> impl ExactSizeIterator<Item = &str> {
        self.by_partition.keys().map(String::as_str)
    }

    pub(crate) fn routes(&self) -> impl Iterator<Item = Route<'_>> {
        self.by_partition.iter().flat_map(|(partition, buckets)| {
            buckets.iter().map(move |(&bucket, rows)| Route { partition, bucket, rows })
        })
    }

    /// Returns every row, a route at a time.
    pub(crate) fn all(&self) -> impl Iterator<Item = Row> {
        self.routes().flat_map(|route| route.rows).copied()
    }

    pub(crate) fn key(&self, row: Row) -> &str {
        self.part_of(row).keys.as_ref().map_or("", |keys| keys.value(row.index as usize))
    }

    pub(crate) fn is_delete(&self, row: Row) -> bool {
        self.part_of(row).notes.is_delete.value(row.index as usize)
    }

    /// Returns the columns that an update lacks, if it lacks any.
    pub(crate) fn missing_columns(&self, row: Row) -> Option<&[usize]> {
        self.part_of(row).notes.missing_columns.get(&row.index).map(Vec::as_slice)
    }

    pub(crate) fn source_partitions(&self) -> &[Partition] {
        self.parts.first().map_or(&[], |part| &part.notes.source_partitions)
    }

    /// The table's strategy must keep origins.
    pub(crate) fn origin(&self, row: Row) -> RowOrigin {
        self.part_of(row).notes.origins[row.index as usize]
    }

    pub(crate) fn row_bytes(&self, row: Row) -> usize {
        self.part_of(row).row_bytes[row.index as usize] as usize
    }

    /// Cuts `rows` into runs that are gathered at once, each of about `max_bytes` or of one larger row.
    pub(crate) fn steps<'a>(&'a self, rows: &'a [Row], max_bytes: usize) -> impl Iterator<Item = &'a [Row]> {
        steps_of(rows, max_bytes, move |row| self.row_bytes(*row).max(max_bytes / BATCH_ROWS))
    }

    /// Copies the values of these rows into columns of their own.
    pub(crate) fn gather(&self, rows: &[Row]) -> Result<Gathered> {
        // Only the parts that hold these rows are handed to the kernel, whose cost grows with their number.
        const UNUSED: usize = usize::MAX;
        let mut used: Vec<&Part> = Vec::new();
        let mut index_in_used = vec![UNUSED; self.parts.len()];
        let locate = |&row: &Row| {
            let index = &mut index_in_used[row.part as usize];
            if *index == UNUSED {
                *index = used.len();
                used.push(self.part_of(row));
            }
            (*index, row.index as usize)
        };
        let indices: Vec<(usize, usize)> = rows.iter().map(locate).collect();

        let width = used.first().map_or(0, |part| part.columns.num_columns());
        let column = |index| {
            interleave(&used.iter().map(|part| part.columns.column(index).as_ref()).collect::<Vec<_>>(), &indices)
        };
        let keys: Option<Vec<&dyn Array>> = used.iter().map(|part| Some(part.keys.as_ref()? as &dyn Array)).collect();
        Ok(Gathered {
            keys: keys.map(|keys| interleave(&keys, &indices)).transpose()?,
            columns: (0..width).map(column).collect::<Result<_, _>>()?,
        })
    }
}

/// Returns the rows of each of `keyed.partitions`.
fn routes_of(keyed: &Keyed, part: u32) -> Vec<Buckets> {
    let mut routes = vec![Buckets::new(); keyed.partitions.len()];
    for (index, &partition) in keyed.partition_of_row[..keyed.batch.num_rows()].iter().enumerate() {
        let bucket = keyed.buckets.as_ref().map(|buckets| buckets[index]);
        routes[partition as usize].entry(bucket).or_default().push(Row { part, index: index as u32 });
    }
    routes
}
