//! Turns a chunk's messages into a batch's rows and dead letters.
//!
//! Every step works on the whole chunk at once. The [`Decoder`] makes records of the messages, and the [`Transformer`]
//! makes rows of the records. The [`Requirements`] find the rows that the table cannot take, and the others get keys.
//!
//! Each step may find faults in some records. A faulty record becomes a dead letter if it can, and the first that
//! cannot halts the chunk. So the batch always gets a prefix of the chunk, and a checkpoint can say just what it holds.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use tributary_base::{HOW_TO_RAISE, Memory, Reason, Result};
use tributary_decode::{
    Chunk, DecodeError, Decoder, Halt, Letter, Message, Ownership, RecordSettings, Records, Redactor, plan_columns,
};
use tributary_hudi::keygen::{KeyGenerator, Keyed};
use tributary_hudi::ordering::without_negative_zeros;
use tributary_ledger::{Definition, Partition};
use tributary_transform::{Requirements, Transformed, Transformer};

use crate::batch::Batch;
use crate::dead_letters::Budget;
use crate::rows::{RowNotes, RowOrigin};
use crate::strategy::Strategy;
use crate::unfillable::UnfillableRecords;

/// After one row of a chunk has no key, the others are tried this many at a time.
const RETRY_ROWS: usize = 256;

pub(crate) struct Processor {
    pub(crate) decoder: Decoder,
    transformer: Transformer,
    requirements: Requirements,
    /// It is set if dead letters must not hold all that was read.
    redactor: Option<Redactor>,
    pub(crate) keys: KeyGenerator,
    /// The partitions that the reader was opened with.
    partitions: Arc<[Partition]>,
    /// It is set where bad records become dead letters.
    pub(crate) budget: Option<Budget>,
    pub(crate) unfillable: UnfillableRecords,
    /// The most messages that are decoded in one step, however small they are.
    pub(crate) step_rows: usize,
    max_record_bytes: usize,
    keeps_origins: bool,
    ordering_fields: Vec<String>,
}

/// The first message of a chunk that the batch has not taken, and why.
pub(crate) struct Halted {
    pub(crate) index: usize,
    pub(crate) halt: Halt,
}

/// Why messages cannot become rows, by their indices in the chunk.
type Faults = BTreeMap<usize, Halt>;

/// The rows of a chunk that are kept and have no known fault.
struct GoodRows {
    /// For each row, the index of its message in the chunk.
    messages: Vec<usize>,
    rows: RecordBatch,
    /// It ends before the first row that has no valid key or partition.
    keyed: Keyed,
}

impl Processor {
    /// Fails on settings that do not suit the table.
    pub(crate) fn new(
        definition: &Definition,
        ownership: &Ownership,
        settings: &RecordSettings,
        partitions: Vec<Partition>,
        memory: Memory,
    ) -> Result<Self> {
        let Definition { config, schema, .. } = definition;
        let partitions: Arc<[Partition]> = partitions.into();
        let settings = &settings.for_table(definition);
        let plans = plan_columns(definition, ownership, settings)?;
        let mut decoder = Decoder::new(definition, ownership, &plans, settings, Arc::clone(&partitions))?;
        decoder.limit_records(memory.record_bytes());
        Ok(Self {
            transformer: Transformer::new(&plans, decoder.schema(), settings)?,
            requirements: Requirements::new(config, ownership, &plans),
            redactor: Redactor::new(settings, schema),
            decoder,
            keys: KeyGenerator::new(config, schema)?,
            partitions,
            budget: None,
            unfillable: UnfillableRecords::default(),
            step_rows: usize::MAX,
            max_record_bytes: memory.record_bytes(),
            keeps_origins: Strategy::of(config).keeps_origins,
            ordering_fields: ownership.ordering_fields.clone(),
        })
    }

    /// Adds the chunk's records to `batch`: all of them, or all before the one that it returns. The decoder must have
    /// been prepared for the chunk.
    pub(crate) fn process(&mut self, chunk: &Chunk, batch: &mut Batch) -> Result<Option<Halted>> {
        let clocks_before = self.decoder.clocks().to_vec();
        let mut records = self.decoder.decode(chunk, self.step_length(chunk))?;
        let transformed = self.transformer.apply(&records)?;
        let decoded = records.len();

        // Only the rows that pass every other check are keyed, so the faults of keys are found last.
        let mut faults = self.requirements.faults(&records, &transformed);
        self.find_unfillable_updates(chunk, &records, &mut faults);
        let mut good = self.good_rows(&transformed, &faults, decoded)?;
        self.find_bad_keys(&good, &mut faults);

        let halted = self.set_aside(chunk, &faults, batch).or_else(|| self.halt_after_step(chunk, decoded));
        let taken = halted.as_ref().map_or(chunk.messages.len(), |halted| halted.index);
        if good.keyed.refused.is_some() || taken < decoded {
            good = self.good_rows(&transformed, &faults, taken)?;
        }
        if taken < decoded {
            // The messages that are not taken must leave no trace in the clocks or the counts.
            self.decoder.clocks().copy_from_slice(&clocks_before);
            records = self.decoder.decode(chunk, taken)?;
        }
        if let Some(budget) = &mut self.budget {
            budget.pass(taken);
        }

        let notes = self.notes_of(&good.messages, chunk, &records, &transformed);
        let message_bytes = chunk.messages[..taken].iter().map(|message| chunk.size_of(message)).sum();
        batch.add(good.keyed, notes, message_bytes)?;
        batch.filtered += taken - transformed.is_kept.slice(0, taken).count_set_bits();
        batch.tally.add_unknown_fields(&records.unknown_fields);
        Ok(halted)
    }

    /// Returns how many messages may be decoded at once. The step ends before the first that is too large.
    fn step_length(&self, chunk: &Chunk) -> usize {
        let messages = chunk.messages.iter().take(self.step_rows);
        messages.take_while(|message| chunk.size_of(message) <= self.max_record_bytes).count()
    }

    /// Says why a step has ended after `decoded` messages, unless the chunk has no more.
    fn halt_after_step(&self, chunk: &Chunk, decoded: usize) -> Option<Halted> {
        if chunk.size_of(chunk.messages.get(decoded)?) <= self.max_record_bytes {
            return Some(Halted { index: decoded, halt: Halt::Later });
        }
        // It is never set aside, since its dead letter could not be held either.
        let mib = self.max_record_bytes >> 20;
        let problem =
            Reason::BadRecord.because(format_args!("it is larger than the limit of {mib} MiB; {HOW_TO_RAISE}"));
        Some(Halted { index: decoded, halt: Halt::Stall(problem) })
    }

    fn find_unfillable_updates(&self, chunk: &Chunk, records: &Records, faults: &mut Faults) {
        for &index in records.unchanged().keys() {
            let message = &chunk.messages[index];
            if let Some(error) = self.unfillable.error_of(&self.partitions[message.partition], message.offset) {
                faults.entry(index).or_insert(Halt::Bad(error));
            }
        }
    }

    /// Selects and keys the good rows among the first `count` messages.
    fn good_rows(&self, transformed: &Transformed, faults: &Faults, count: usize) -> Result<GoodRows> {
        let is_good = |index| index < count && transformed.is_kept.value(index) && !faults.contains_key(&index);
        let selected = BooleanBuffer::collect_bool(transformed.is_kept.len(), is_good);
        let messages = selected.set_indices().collect();
        let rows = filter_record_batch(&transformed.rows, &BooleanArray::new(selected, None));
        let rows = without_negative_zeros(rows.map_err(tributary_hudi::Error::from)?, &self.ordering_fields)?;
        Ok(GoodRows { messages, keyed: self.keys.generate(rows.clone()), rows })
    }

    /// The key generator stops at a row that it refuses, so it is run again on the rows after each such row.
    fn find_bad_keys(&self, good: &GoodRows, faults: &mut Faults) {
        let Some(first) = &good.keyed.refused else { return };
        let mut next = first.row;
        while next < good.rows.num_rows() {
            let count = RETRY_ROWS.min(good.rows.num_rows() - next);
            let Some(refused) = self.keys.generate(good.rows.slice(next, count)).refused else {
                next += count;
                continue;
            };
            let error = DecodeError::new(refused.why).under(&refused.field);
            faults.insert(good.messages[next + refused.row], Halt::Bad(error));
            if self.budget.is_none() {
                // Without dead letters, the first one halts the chunk.
                return;
            }
            next += refused.row + 1;
        }
    }

    /// Makes dead letters of the faulty records, up to the first that cannot become one.
    fn set_aside(&mut self, chunk: &Chunk, faults: &Faults, batch: &mut Batch) -> Option<Halted> {
        for (&index, fault) in faults {
            match self.dead_letter(chunk, index, fault) {
                Ok(letter) => batch.set_aside(letter),
                Err(halt) => return Some(Halted { index, halt }),
            }
        }
        None
    }

    /// Makes a record's dead letter and charges it to the budget, or says why the chunk must halt there.
    fn dead_letter(&mut self, chunk: &Chunk, index: usize, fault: &Halt) -> Result<Letter, Halt> {
        let (Halt::Bad(error), Some(_)) = (fault, &self.budget) else { return Err(fault.clone()) };
        let message = &chunk.messages[index];
        let mut letter = letter_as_read(chunk, message, &self.partitions[message.partition], error);
        if let Err(why) = self.finish_letter(&mut letter, chunk, message) {
            let problem = Reason::BadRecord.because(format_args!("{error}. It cannot be set aside: {why}"));
            return Err(Halt::Stall(problem));
        }
        let is_admitted = self.budget.as_mut().is_some_and(|budget| budget.admit(index));
        if is_admitted { Ok(letter) } else { Err(fault.clone()) }
    }

    /// Makes the letter of `message` fit to be stored. A Parquet row has no bytes of its own, and becomes JSON.
    fn finish_letter(&mut self, letter: &mut Letter, chunk: &Chunk, message: &Message) -> Result<(), DecodeError> {
        if let Some(row) = &mut letter.value {
            self.decoder.make_readable(chunk, row)?;
        }
        let Some(redactor) = &self.redactor else { return Ok(()) };
        redactor.redact(letter, &mut self.decoder, chunk, message).map_err(|error| {
            DecodeError::new(format!(
                "what transform.drop names cannot be taken out of it ({error}). \
                 To store it whole, set badRecords.keepOriginal"
            ))
        })
    }

    /// Returns the notes on the rows that are made of the chunk's `messages`.
    fn notes_of(&self, messages: &[usize], chunk: &Chunk, records: &Records, transformed: &Transformed) -> RowNotes {
        let is_delete = BooleanBuffer::collect_bool(messages.len(), |row| transformed.is_delete.value(messages[row]));
        let mut missing_columns = BTreeMap::new();
        for (message, columns) in records.unchanged() {
            if let Ok(row) = messages.binary_search(message)
                && !is_delete.value(row)
            {
                missing_columns.insert(row as u32, columns.clone());
            }
        }
        let mut origins = Vec::new();
        if self.keeps_origins {
            origins = messages.iter().map(|&index| RowOrigin::of(&chunk.messages[index])).collect();
        }
        RowNotes { is_delete, missing_columns, source_partitions: Arc::clone(&self.partitions), origins }
    }
}

fn letter_as_read(chunk: &Chunk, message: &Message, partition: &Partition, error: &DecodeError) -> Letter {
    let header = |(name, value): (_, Option<&[u8]>)| (String::from_utf8_lossy(name).into(), value.map(Vec::from));
    Letter {
        topic: chunk.file.as_ref().unwrap_or(&partition.stream).clone(),
        partition: partition.number,
        offset: message.offset.index,
        timestamp: message.timestamp,
        key: chunk.bytes_at(&message.key).map(Vec::from),
        value: chunk.bytes_at(&message.value).map(Vec::from),
        headers: chunk.headers_of(message).map(header).collect(),
        field: error.field.clone(),
        reason: error.why.clone(),
    }
}
