//! Decodes and routes messages into a batch, up to the first that can be neither written nor set aside.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::datatypes::{Date32Type, Int32Type};
use tributary_commit::{Definition, ROWS_PER_FILE, Reason, Result, TopicPartition};
use tributary_hudi::file::BATCH_BYTES;
use tributary_hudi::keygen::KeyGenerator;
use tributary_hudi::ordering::{rows_with_nan, without_negative_zeros};
use tributary_hudi::schema::DELETE_MARKER;
use tributary_hudi::sizes::{RowSizes, copy_of_rows};

use crate::batch::{Batch, Origins};
use crate::dead_letters::{Budget, Letter};
use crate::decode::{DecodeError, Decoded};
use crate::memory::{HOW_TO_RAISE, Memory};
use crate::records::{Halt, Ownership, Parser, RecordSettings};
use crate::source::Chunk;
use crate::write::{Orphans, Patch};

/// After one row of a chunk has no key, the others are tried this many at a time.
const RETRY_ROWS: usize = 256;

pub(crate) struct Intake {
    parser: Parser,
    pub(crate) keys: KeyGenerator,
    /// Those that the reader was opened with.
    partitions: Arc<[TopicPartition]>,
    /// Set where bad records are set aside.
    pub(crate) budget: Option<Budget>,
    pub(crate) orphans: Orphans,
    /// The most rows that are decoded in one step, however small they are.
    pub(crate) step_rows: usize,
    max_record_bytes: usize,
    is_append: bool,
    ordering_fields: Vec<String>,
    /// The only ordering column, of a table with logs.
    logged_ordering: Option<String>,
}

/// A chunk's rows, before they have keys. Messages are known by their place in the chunk.
struct Parsed {
    decoded: Decoded,
    /// Each row's message.
    origins: Vec<usize>,
    bad: BTreeMap<usize, DecodeError>,
    unchanged: BTreeMap<usize, Vec<usize>>,
    halt: Option<(usize, Halt)>,
}

impl Intake {
    pub(crate) fn new(
        definition: &Definition,
        ownership: &Ownership,
        settings: &RecordSettings,
        partitions: Vec<TopicPartition>,
    ) -> Result<Self> {
        let Definition { config, schema, .. } = definition;
        Ok(Self {
            parser: Parser::new(definition, ownership, settings)?,
            keys: KeyGenerator::new(config, schema)?,
            partitions: partitions.into(),
            budget: None,
            orphans: Orphans::default(),
            step_rows: usize::MAX,
            max_record_bytes: Memory::default().record_bytes(),
            is_append: config.is_append(),
            ordering_fields: ownership.ordering_fields.clone(),
            logged_ordering: match &ownership.ordering_fields[..] {
                [only] if config.writes_logs() => Some(only.clone()),
                _ => None,
            },
        })
    }

    pub(crate) fn keep_within(&mut self, memory: Memory) {
        self.max_record_bytes = memory.record_bytes();
        self.parser.rows.limit_records(self.max_record_bytes);
        self.parser.documents.max_record_bytes = self.max_record_bytes;
    }

    /// Fetches the schemas that the chunk's messages name.
    pub(crate) async fn prepare(&mut self, chunk: &Chunk) -> Result<()> {
        self.parser.documents.prepare(chunk, &self.partitions).await
    }

    /// Adds the chunk's records to `batch`: all of them, or all before the message that it returns.
    pub(crate) fn take(&mut self, chunk: &Chunk, batch: &mut Batch) -> Result<Option<(usize, Halt)>> {
        let Parsed { mut decoded, mut origins, mut bad, unchanged, mut halt } = self.parse(chunk)?;
        decoded.batch = without_negative_zeros(decoded.batch, &self.ordering_fields)?;
        let mut keyed = self.keys.generate(decoded.batch.clone());
        let keyless = keyed.refused.as_ref().map(|refused| self.rows_without_key(&decoded, refused.row));
        let refused = self.unwritable_rows(&decoded).into_iter().chain(keyless.into_iter().flatten());
        let refused = refused.chain(self.unordered_rows(&decoded));
        bad.extend(refused.map(|(row, error)| (origins[row], error)));
        bad.extend(unchanged.keys().filter_map(|&place| {
            let message = &chunk.messages[place];
            Some((place, self.orphans.fault_of(&self.partitions[message.partition], message.offset)?))
        }));
        let has_refused_rows = bad.keys().any(|place| origins.binary_search(place).is_ok());

        let first_over = bad.keys().copied().find(|place| !self.budget.as_mut().is_some_and(|it| it.admit(*place)));
        if let Some((place, error)) = first_over.and_then(|place| bad.split_off(&place).pop_first()) {
            halt = Some((place, Halt::Bad(error)));
        }
        let taken = halt.as_ref().map_or(chunk.messages.len(), |(place, _)| *place);
        if has_refused_rows || origins.last().is_some_and(|last| *last >= taken) {
            let is_kept = |place: &usize| *place < taken && !bad.contains_key(place);
            decoded = decoded.keeping(origins.iter().map(is_kept).collect())?;
            origins.retain(is_kept);
            keyed = self.keys.generate(decoded.batch.clone());
        }
        self.budget.iter_mut().for_each(|budget| budget.pass(taken));

        let patch = |(place, columns)| Some((origins.binary_search(&place).ok()? as u32, Patch { columns }));
        let patches = unchanged.into_iter().filter_map(patch).collect();
        let message_bytes = chunk.messages[..taken].iter().map(|message| chunk.size_of(message)).sum();
        batch.add(keyed, decoded.deletes, patches, self.origins_of(chunk, &origins), message_bytes)?;
        batch.unknown_fields += self.parser.rows.take_unknown_fields();
        bad.into_iter().for_each(|(place, error)| batch.set_aside(self.letter(chunk, place, error)));
        Ok(halt)
    }

    /// `places` are those of the rows' messages in the chunk.
    fn origins_of(&self, chunk: &Chunk, places: &[usize]) -> Origins {
        if self.is_append {
            return Origins::default();
        }
        let messages = places.iter().map(|&place| &chunk.messages[place]);
        let rows = messages.map(|it| (it.partition as u32, it.leader_epoch.unwrap_or(-1), it.offset)).collect();
        Origins { partitions: Arc::clone(&self.partitions), rows }
    }

    fn parse(&mut self, chunk: &Chunk) -> Result<Parsed> {
        if let Some(rows) = &chunk.rows {
            return self.parse_columns(chunk, rows);
        }
        let (mut unchanged, mut halt) = (BTreeMap::new(), None);
        let (mut origins, mut bad) = (Vec::with_capacity(chunk.messages.len()), BTreeMap::new());
        for (place, message) in chunk.messages.iter().enumerate() {
            if place >= self.step_rows || self.parser.rows.decoded_bytes() >= BATCH_BYTES {
                halt = Some((place, Halt::Later));
                break;
            } else if chunk.size_of(message) > self.max_record_bytes {
                halt = Some((place, self.too_large()));
                break;
            }
            let at = &self.partitions[message.partition];
            match self.parser.parse(chunk, message, &at.topic, at.partition) {
                Ok(false) => {}
                Ok(true) if self.parser.unchanged.is_empty() => origins.push(place),
                Ok(true) => {
                    origins.push(place);
                    unchanged.insert(place, self.parser.unchanged.clone());
                }
                Err(Halt::Bad(error)) if self.budget.is_some() => _ = bad.insert(place, error),
                Err(other) => {
                    halt = Some((place, other));
                    break;
                }
            }
        }
        let decoded = self.parser.rows.finish()?;
        Ok(Parsed { decoded, origins, bad, unchanged, halt })
    }

    /// Takes as many of a columnar file's rows as make one step.
    fn parse_columns(&mut self, chunk: &Chunk, rows: &RecordBatch) -> Result<Parsed> {
        let sizes = RowSizes::once_conformed(rows, self.parser.rows.read_schema().fields());
        let step = sizes.first_step(0..chunk.messages.len().min(self.step_rows), BATCH_BYTES);
        let (step, halt) = match sizes.bytes(step.clone()) > self.max_record_bytes {
            true => (0..0, Some((0, self.too_large()))),
            false => (step.clone(), (step.end < chunk.messages.len()).then_some((step.end, Halt::Later))),
        };
        let taken = self.parser.rows.take_columns(&copy_of_rows(rows, step.clone())?);
        let unfit = |error| format!("{}: {error}", chunk.file.as_deref().unwrap_or_default());
        let (decoded, lacking) = taken.map_err(|error| Reason::SchemaIncompatible.because(unfit(error)))?;
        let unlocated = self.parser.locators.lacking_in(rows, &decoded.deletes);
        let (origins, bad) = (step.collect(), unlocated.into_iter().chain(lacking).collect());
        Ok(Parsed { decoded, origins, bad, unchanged: BTreeMap::new(), halt })
    }

    /// It is never set aside, since its dead letter could not be held either.
    fn too_large(&self) -> Halt {
        let mib = self.max_record_bytes >> 20;
        Halt::Stall(Reason::BadRecord.because(format_args!("it is larger than the limit of {mib} MiB; {HOW_TO_RAISE}")))
    }

    fn rows_without_key(&self, decoded: &Decoded, mut next: usize) -> Vec<(usize, DecodeError)> {
        let mut found = Vec::new();
        while next < decoded.batch.num_rows() && (found.is_empty() || self.budget.is_some()) {
            let rows = RETRY_ROWS.min(decoded.batch.num_rows() - next);
            let refused = self.keys.generate(decoded.batch.slice(next, rows)).refused;
            let good = refused.as_ref().map_or(rows, |refused| refused.row + 1);
            found.extend(refused.map(|it| (next + it.row, DecodeError::new(it.why).under(&it.field))));
            next += good;
        }
        found
    }

    fn unordered_rows(&self, decoded: &Decoded) -> Vec<(usize, DecodeError)> {
        let mut found = Vec::new();
        for field in &self.ordering_fields {
            let rows = decoded.batch.column_by_name(field).map(|column| rows_with_nan(column)).unwrap_or_default();
            let error = || DecodeError::new("an ordering field cannot be NaN").under(field);
            found.extend(rows.into_iter().map(|row| (row, error())));
        }
        found
    }

    /// The deletes that this kind of table would apply wrongly.
    fn unwritable_rows(&self, Decoded { batch, deletes }: &Decoded) -> Vec<(usize, DecodeError)> {
        let refusing = |field: &str, why: &str| {
            let error = DecodeError::new(why).under(field);
            move |row| (row, error.clone())
        };
        if self.is_append {
            return deletes.set_indices().map(refusing(DELETE_MARKER, "an append table cannot delete")).collect();
        }
        let Some((field, column)) = self.logged_ordering.as_ref().and_then(|it| Some((it, batch.column_by_name(it)?)))
        else {
            return Vec::new();
        };
        let ints = column.as_primitive_opt::<Int32Type>().map(|ints| ints.values());
        let ints = ints.or(column.as_primitive_opt::<Date32Type>().map(|dates| dates.values()));
        let zeros = deletes.set_indices().filter(|&row| ints.is_some_and(|ints| ints[row] == 0));
        zeros.map(refusing(field, "Hudi would apply a delete ordered by 0 to newer rows too")).collect()
    }

    fn letter(&self, chunk: &Chunk, place: usize, DecodeError { field, why, .. }: DecodeError) -> Letter {
        let message = &chunk.messages[place];
        let TopicPartition { topic, partition } = &self.partitions[message.partition];
        let header = |(name, value): (_, Option<&[u8]>)| (String::from_utf8_lossy(name).into(), value.map(Vec::from));
        Letter {
            topic: chunk.file.as_ref().unwrap_or(topic).clone(),
            partition: *partition,
            offset: if chunk.file.is_some() { message.offset % ROWS_PER_FILE } else { message.offset },
            timestamp: message.timestamp,
            key: chunk.bytes_at(&message.key).map(Vec::from),
            value: chunk.bytes_at(&message.value).map(Vec::from),
            headers: chunk.headers_of(message).map(header).collect(),
            field,
            reason: why,
        }
    }
}
