//! Decodes and routes messages into a batch, up to the first that the table cannot take.

use arrow::array::{Array, AsArray};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Date32Type, Int32Type};
use tributary_commit::{Definition, Reason, Result};
use tributary_hudi::config::Index;
use tributary_hudi::keygen::{KeyGenerator, Keyed, RefusedRow};
use tributary_hudi::schema::DELETE_MARKER;

use crate::batch::Batch;
use crate::decode::{ColumnRole, DecodeError, JsonDecoder};
use crate::source::Chunk;

/// The columns that one writer fills, and the ordering that decides for them.
#[derive(Clone, Debug)]
pub(crate) struct Ownership {
    /// For each column of the schema.
    pub(crate) columns: Vec<bool>,
    pub(crate) ordering_fields: Vec<String>,
    /// A group's writer never removes or moves a row.
    pub(crate) is_group: bool,
}

impl Ownership {
    pub(crate) fn new(definition: &Definition, column_group: Option<&str>) -> Result<Self> {
        let groups = &definition.column_groups;
        let missing = |name| Reason::InvalidSpec.because(format_args!("the table has no column group {name}"));
        let named = |name| groups.iter().find(|group| group.name == name).ok_or_else(|| missing(name));
        let own = column_group.map(named).transpose()?;
        let group_of = |field: &String| groups.iter().find(|group| group.fields.contains(field));
        Ok(Self {
            columns: definition.schema.fields().iter().map(|field| group_of(&field.name) == own).collect(),
            ordering_fields: own.map_or(&definition.config.ordering_fields, |group| &group.ordering_fields).clone(),
            is_group: own.is_some(),
        })
    }
}

/// A message that cannot be written.
pub(crate) struct Refusal {
    /// Its place in the chunk.
    pub(crate) message: usize,
    pub(crate) field: Option<String>,
    pub(crate) why: String,
}

pub(crate) struct Intake {
    decoder: JsonDecoder,
    keys: KeyGenerator,
    ordering_fields: Vec<String>,
    is_append: bool,
    writes_logs: bool,
}

impl Intake {
    pub(crate) fn new(definition: &Definition, ownership: &Ownership) -> Result<Self> {
        let Definition { config, schema, .. } = definition;
        // With a global index the key alone finds the row, so a delete needs nothing else.
        let is_global = config.index == Some(Index::Simple { global: true });
        let role = |(field, &is_owned): (&tributary_hudi::schema::Field, &bool)| {
            let name = &field.name;
            let is_derived = config.partition_by.iter().any(|level| level.from.is_some() && level.field == *name);
            let identifies = config.identity_fields().any(|identity| identity == name);
            let is_needed = (identifies && !field.nullable) || ownership.ordering_fields.contains(name);
            if is_derived || !(is_owned || identifies) {
                ColumnRole::Ignored
            } else if is_needed && (!is_global || config.record_key.contains(name)) {
                ColumnRole::Identity
            } else {
                ColumnRole::Data
            }
        };
        let roles: Vec<ColumnRole> = schema.fields().iter().zip(&ownership.columns).map(role).collect();
        Ok(Self {
            decoder: JsonDecoder::new(schema, &roles),
            keys: KeyGenerator::new(config, schema)?,
            ordering_fields: ownership.ordering_fields.clone(),
            is_append: config.is_append(),
            writes_logs: config.writes_logs(),
        })
    }

    /// Adds the chunk's records to `batch`: all of them, or all before the refused one. Tombstones are passed over.
    pub(crate) fn take(&mut self, chunk: &Chunk, batch: &mut Batch) -> Result<Option<Refusal>> {
        let with_values = || {
            let messages = chunk.messages.iter().enumerate();
            messages.filter_map(|(place, message)| Some((place, &chunk.bytes[message.value.clone()?])))
        };
        let refusal = |message, error: DecodeError| Refusal { message, field: error.field, why: error.why };
        let (decoded, unreadable) = match &chunk.rows {
            Some(rows) => {
                let taken = self.decoder.take_columns(&rows.slice(0, chunk.messages.len()));
                let unfit = |error| format!("{}: {error}", chunk.file.as_deref().unwrap_or_default());
                let (decoded, unreadable) = taken.map_err(|error| Reason::SchemaIncompatible.because(unfit(error)))?;
                (decoded, unreadable.map(|(row, error)| refusal(row, error)))
            }
            None => {
                let unreadable =
                    with_values().find_map(|(message, value)| Some(refusal(message, self.decoder.push(value).err()?)));
                (self.decoder.finish()?, unreadable)
            }
        };
        if decoded.batch.num_rows() == 0 {
            return Ok(unreadable);
        }
        let mut keyed = self.keys.generate(decoded.batch);
        let refused = self.first_unwritable(&keyed, &decoded.deletes).or(keyed.refused.take());
        let rows = refused.as_ref().map_or(keyed.batch.num_rows(), |refused| refused.row);
        batch.add(keyed, decoded.deletes, rows, chunk.bytes.len());

        let locate = |RefusedRow { row, field, why }| {
            with_values().nth(row).map(|(message, _)| Refusal { message, field: Some(field), why })
        };
        Ok(refused.and_then(locate).or(unreadable))
    }

    /// The first row that this kind of table would apply wrongly.
    fn first_unwritable(&self, keyed: &Keyed, deletes: &BooleanBuffer) -> Option<RefusedRow> {
        let deletes = deletes.slice(0, keyed.batch.num_rows());
        let mut faults = Vec::new();
        if self.is_append {
            faults.push((deletes.set_indices().next(), DELETE_MARKER, "an append table cannot delete"));
        }
        for field in &self.ordering_fields {
            let column = keyed.batch.column_by_name(field)?;
            if column.null_count() > 0 {
                let null = (0..column.len()).find(|&row| column.is_null(row) && !deletes.value(row));
                faults.push((null, field, "an ordering field needs a value"));
            }
            let ints = column.as_primitive_opt::<Int32Type>().map(|ints| ints.values());
            let ints = ints.or(column.as_primitive_opt::<Date32Type>().map(|dates| dates.values()));
            if let Some(ints) = ints.filter(|_| self.writes_logs && self.ordering_fields.len() == 1) {
                let zero = deletes.set_indices().find(|&row| ints[row] == 0);
                faults.push((zero, field, "Hudi would apply a delete ordered by 0 to newer rows too"));
            }
        }
        let (row, field, why) = faults.into_iter().filter_map(|(row, field, why)| Some((row?, field, why))).min()?;
        Some(RefusedRow { row, field: field.to_owned(), why: why.to_owned() })
    }
}
