//! Takes messages into a batch, up to the first that can be neither written nor set aside.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use tributary_base::{HOW_TO_RAISE, Memory, Reason, Result};
use tributary_decode::{Chunk, DecodeError, EventClock, Halt, Letter, Ownership, RecordSettings};
use tributary_hudi::keygen::{KeyGenerator, Keyed};
use tributary_hudi::ordering::without_negative_zeros;
use tributary_ledger::{Definition, Partition};
use tributary_transform::Transformed;

use crate::batch::{Batch, Origins};
use crate::dead_letters::Budget;
use crate::pipeline::Pipeline;
use crate::write::{Orphans, Patch};

/// After one row of a chunk has no key, the others are tried this many at a time.
const RETRY_ROWS: usize = 256;

pub(crate) struct Intake {
    pipeline: Pipeline,
    pub(crate) keys: KeyGenerator,
    /// Those that the reader was opened with.
    partitions: Arc<[Partition]>,
    /// Set where bad records are set aside.
    pub(crate) budget: Option<Budget>,
    pub(crate) orphans: Orphans,
    /// The most rows that are decoded in one step, however small they are.
    pub(crate) step_rows: usize,
    max_record_bytes: usize,
    is_append: bool,
    ordering_fields: Vec<String>,
}

/// Why messages have not become rows, by their places in the chunk.
type Faults = BTreeMap<usize, Halt>;

/// The first message that is not taken, and why.
pub(crate) struct Stop {
    pub(crate) place: usize,
    pub(crate) halt: Halt,
}

/// Some of a step's rows, with their keys.
struct Selection {
    /// Of each row's message in the chunk.
    places: Vec<usize>,
    rows: RecordBatch,
    keyed: Keyed,
}

impl Intake {
    pub(crate) fn new(
        definition: &Definition,
        ownership: &Ownership,
        settings: &RecordSettings,
        partitions: Vec<Partition>,
    ) -> Result<Self> {
        let Definition { config, schema, .. } = definition;
        let partitions: Arc<[Partition]> = partitions.into();
        Ok(Self {
            pipeline: Pipeline::new(definition, ownership, settings, Arc::clone(&partitions))?,
            keys: KeyGenerator::new(config, schema)?,
            partitions,
            budget: None,
            orphans: Orphans::default(),
            step_rows: usize::MAX,
            max_record_bytes: Memory::default().record_bytes(),
            is_append: config.is_append(),
            ordering_fields: ownership.ordering_fields.clone(),
        })
    }

    pub(crate) fn keep_within(&mut self, memory: Memory) {
        self.max_record_bytes = memory.record_bytes();
        self.pipeline.decoder.limit_records(self.max_record_bytes);
    }

    /// For each partition, where the order of its change events stands. There are none unless that order is derived.
    pub(crate) fn clocks(&mut self) -> &mut [EventClock] {
        self.pipeline.decoder.clocks()
    }

    /// The names in the transform that have matched a field of some record's schema.
    pub(crate) fn matched_names(&self) -> &BTreeSet<String> {
        self.pipeline.decoder.matched_names()
    }

    pub(crate) fn recall_matched_names(&mut self, names: &BTreeSet<String>) {
        self.pipeline.decoder.recall_matched_names(names);
    }

    /// Fetches the schemas that the chunk's messages name.
    pub(crate) async fn prepare(&mut self, chunk: &Chunk) -> Result<()> {
        self.pipeline.decoder.prepare(chunk).await
    }

    /// Adds the chunk's records to `batch`: all of them, or all before the stop that it returns.
    pub(crate) fn take(&mut self, chunk: &Chunk, batch: &mut Batch) -> Result<Option<Stop>> {
        let clocks_before = self.clocks().to_vec();
        let mut records = self.pipeline.decoder.decode(chunk, self.step_length(chunk))?;
        let transformed = self.pipeline.transformer.apply(&records)?;
        let mut faults = self.pipeline.requirements.faults(&records, &transformed);
        for &place in records.unchanged().keys() {
            let message = &chunk.messages[place];
            if let Some(error) = self.orphans.fault_of(&self.partitions[message.partition], message.offset.packed()) {
                faults.entry(place).or_insert(Halt::Bad(error));
            }
        }
        let mut selection = self.select(&transformed, &faults, records.len())?;
        self.add_rows_without_key(&selection, &mut faults);

        let stop = self.set_aside(chunk, &faults, batch).or_else(|| self.stop_after(chunk, records.len()));
        let taken = stop.as_ref().map_or(chunk.messages.len(), |stop| stop.place);
        if selection.keyed.refused.is_some() || taken < records.len() {
            selection = self.select(&transformed, &faults, taken)?;
        }
        if taken < records.len() {
            // The messages from the stop on must leave no trace in the clocks or the counts.
            self.clocks().copy_from_slice(&clocks_before);
            records = self.pipeline.decoder.decode(chunk, taken)?;
        }
        if let Some(budget) = &mut self.budget {
            budget.pass(taken);
        }

        let Selection { places, keyed, .. } = selection;
        let mut patches = BTreeMap::new();
        for (place, columns) in records.unchanged() {
            if let Ok(row) = places.binary_search(place)
                && !transformed.is_delete.value(*place)
            {
                patches.insert(row as u32, Patch { columns: columns.clone() });
            }
        }
        let deletes = BooleanBuffer::collect_bool(places.len(), |row| transformed.is_delete.value(places[row]));
        let message_bytes = chunk.messages[..taken].iter().map(|message| chunk.size_of(message)).sum();
        batch.add(keyed, deletes, patches, self.origins_of(chunk, &places), message_bytes)?;
        batch.filtered += taken - transformed.is_kept.slice(0, taken).count_set_bits();
        batch.count_unknown_fields(&records.unknown_fields);
        Ok(stop)
    }

    /// How many messages may be decoded at once: none from the first that is too large.
    fn step_length(&self, chunk: &Chunk) -> usize {
        let messages = chunk.messages.iter().take(self.step_rows);
        messages.take_while(|message| chunk.size_of(message) <= self.max_record_bytes).count()
    }

    /// For a step that has decoded this many messages.
    fn stop_after(&self, chunk: &Chunk, decoded: usize) -> Option<Stop> {
        if chunk.size_of(chunk.messages.get(decoded)?) <= self.max_record_bytes {
            return Some(Stop { place: decoded, halt: Halt::Later });
        }
        // It is never set aside, since its dead letter could not be held either.
        let mib = self.max_record_bytes >> 20;
        let problem =
            Reason::BadRecord.because(format_args!("it is larger than the limit of {mib} MiB; {HOW_TO_RAISE}"));
        Some(Stop { place: decoded, halt: Halt::Stall(problem) })
    }

    /// The rows before `end` that are kept and have no fault.
    fn select(&self, transformed: &Transformed, faults: &Faults, end: usize) -> Result<Selection> {
        let is_selected = |place| place < end && transformed.is_kept.value(place) && !faults.contains_key(&place);
        let selected = BooleanBuffer::collect_bool(transformed.is_kept.len(), is_selected);
        let places = selected.set_indices().collect();
        let rows = filter_record_batch(&transformed.rows, &BooleanArray::new(selected, None));
        let rows = without_negative_zeros(rows.map_err(tributary_hudi::Error::from)?, &self.ordering_fields)?;
        Ok(Selection { places, keyed: self.keys.generate(rows.clone()), rows })
    }

    /// Without dead letters only the first one matters.
    fn add_rows_without_key(&self, Selection { places, rows, keyed }: &Selection, faults: &mut Faults) {
        let Some(mut next) = keyed.refused.as_ref().map(|refused| refused.row) else { return };
        while next < rows.num_rows() {
            let count = RETRY_ROWS.min(rows.num_rows() - next);
            let Some(refused) = self.keys.generate(rows.slice(next, count)).refused else {
                next += count;
                continue;
            };
            faults.insert(places[next + refused.row], Halt::Bad(DecodeError::new(refused.why).under(&refused.field)));
            if self.budget.is_none() {
                return;
            }
            next += refused.row + 1;
        }
    }

    /// Makes dead letters of the faults, up to the first that cannot become one.
    fn set_aside(&mut self, chunk: &Chunk, faults: &Faults, batch: &mut Batch) -> Option<Stop> {
        for (&place, fault) in faults {
            let (Halt::Bad(error), Some(budget)) = (fault, &mut self.budget) else {
                return Some(Stop { place, halt: fault.clone() });
            };
            let mut letter = letter_of(chunk, place, &self.partitions, error);
            if let Err(why) = self.pipeline.finish_letter(&mut letter, chunk, &chunk.messages[place]) {
                let problem = Reason::BadRecord.because(format_args!("{error}. It cannot be set aside: {why}"));
                return Some(Stop { place, halt: Halt::Stall(problem) });
            } else if !budget.admit(place) {
                return Some(Stop { place, halt: fault.clone() });
            }
            batch.set_aside(letter);
        }
        None
    }

    /// `places` are those of the rows' messages in the chunk.
    fn origins_of(&self, chunk: &Chunk, places: &[usize]) -> Origins {
        if self.is_append {
            return Origins::default();
        }
        let messages = places.iter().map(|&place| &chunk.messages[place]);
        let rows =
            messages.map(|it| (it.partition as u32, it.leader_epoch.unwrap_or(-1), it.offset.packed())).collect();
        Origins { partitions: Arc::clone(&self.partitions), rows }
    }
}

/// With the message as it was read.
fn letter_of(chunk: &Chunk, place: usize, partitions: &[Partition], error: &DecodeError) -> Letter {
    let message = &chunk.messages[place];
    let Partition { stream: topic, number: partition } = &partitions[message.partition];
    let header = |(name, value): (_, Option<&[u8]>)| (String::from_utf8_lossy(name).into(), value.map(Vec::from));
    Letter {
        topic: chunk.file.as_ref().unwrap_or(topic).clone(),
        partition: *partition,
        offset: message.offset.index,
        timestamp: message.timestamp,
        key: chunk.bytes_at(&message.key).map(Vec::from),
        value: chunk.bytes_at(&message.value).map(Vec::from),
        headers: chunk.headers_of(message).map(header).collect(),
        field: error.field.clone(),
        reason: error.why.clone(),
    }
}
