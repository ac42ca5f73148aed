//! Decodes messages straight into Arrow columns. One message is one row, or an error that leaves no trace.

mod column;
mod defaults;
mod json;
mod number;
mod record;
mod scalar;
#[cfg(test)]
mod tests;
mod time;
mod union;

use std::fmt;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::{Schema, SchemaRef};
use tributary_hudi::schema::{DELETE_MARKER, Field, TableSchema, Type, conform};

use self::column::Column;
use self::json::Wrapping;

pub(crate) const MAX_MESSAGE_BYTES: usize = 128 << 20;
const REQUIRED: &str = "a value is required, but it is missing or null";
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// What a record must hold for one top-level field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnRole {
    /// Non-null in every record, deletes too.
    Identity,
    /// As the schema says, but a delete may leave it out or null.
    Data,
    /// Never read, and all null.
    Ignored,
}

/// Why a message is not a row. It never quotes the message, since it goes to logs and status.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DecodeError {
    /// The dotted path of record fields. Lists, maps and unions add nothing to it.
    pub field: Option<String>,
    pub why: String,
}

#[derive(Clone, Debug)]
pub struct Decoded {
    /// The schema's columns in their stored types, each marked nullable.
    pub batch: RecordBatch,
    /// Set for the rows that delete their key.
    pub deletes: BooleanBuffer,
}

/// Collects JSON objects as rows.
pub struct JsonDecoder {
    output: SchemaRef,
    /// A record of the fields that are read, and of the delete marker even if it is not a column.
    rows: Column,
    /// For each output column, its place in `rows`.
    sources: Vec<Option<usize>>,
    required: Vec<(usize, ColumnRole)>,
    delete_marker: usize,
}

impl JsonDecoder {
    /// # Panics
    /// Unless `roles` has one entry for each of the schema's fields.
    pub fn new(schema: &TableSchema, roles: &[ColumnRole]) -> Self {
        assert_eq!(roles.len(), schema.fields().len(), "each field needs a role");
        let (mut read, mut sources, mut required) = (Vec::new(), Vec::new(), Vec::new());
        for (field, &role) in schema.fields().iter().zip(roles) {
            sources.push((role != ColumnRole::Ignored).then_some(read.len()));
            if role == ColumnRole::Identity || (role == ColumnRole::Data && !field.nullable) {
                required.push((read.len(), role));
            }
            if role != ColumnRole::Ignored {
                read.push(field.clone());
            }
        }
        let delete_marker = read.iter().position(|field| field.name == DELETE_MARKER).unwrap_or_else(|| {
            read.push(Field::new(DELETE_MARKER, Type::Boolean, true));
            read.len() - 1
        });
        // Whether a null is allowed is known only at the end of a record, which is where the marker may be.
        let mut rows = Column::new(&Field::new("", Type::Record(read), false));
        rows.children_mut().iter_mut().for_each(|column| column.accepts_null = true);

        let output: Vec<_> = schema.fields().iter().map(|field| field.arrow().with_nullable(true)).collect();
        Self { output: Arc::new(Schema::new(output)), rows, sources, required, delete_marker }
    }

    /// Adds one row, or nothing.
    pub fn push(&mut self, message: &[u8]) -> Result<(), DecodeError> {
        let row = self.len();
        self.read(message).inspect_err(|_| self.rows.truncate(row))
    }

    fn read(&mut self, message: &[u8]) -> Result<(), DecodeError> {
        if message.len() > MAX_MESSAGE_BYTES {
            return Err(DecodeError::new("the message is larger than the limit of 128 MiB"));
        }
        let text = str::from_utf8(message.strip_prefix(BYTE_ORDER_MARK).unwrap_or(message))
            .map_err(|error| DecodeError::new(format!("invalid UTF-8 after {} bytes", error.valid_up_to())))?;
        json::read_text(&mut self.rows, text, Wrapping::Refused)?;

        let columns = self.rows.children_mut();
        let is_delete = columns[self.delete_marker].ends_with_true();
        for &(index, role) in &self.required {
            if columns[index].ends_with_null() && (role == ColumnRole::Identity || !is_delete) {
                return Err(DecodeError::new(REQUIRED).within(&columns[index]));
            }
        }
        Ok(())
    }

    /// Takes rows that are columns already, by name: all, or those before the first that lacks a required value.
    pub fn take_columns(
        &mut self,
        rows: &RecordBatch,
    ) -> tributary_hudi::Result<(Decoded, Option<(usize, DecodeError)>)> {
        let fields: Vec<Field> = self.rows.children_mut().iter().map(|column| column.field.clone()).collect();
        let schema = Schema::new(fields.iter().map(|field| field.arrow().with_nullable(true)).collect::<Vec<_>>());
        let read = conform(rows, &Arc::new(schema))?;
        let marker = read.column(self.delete_marker).as_boolean();
        let is_delete = |row| marker.is_valid(row) && marker.value(row);
        let lacking = self.required.iter().filter_map(|&(index, role)| {
            let nulls = read.column(index).nulls().filter(|nulls| nulls.null_count() > 0)?;
            let is_needed = |row: &usize| nulls.is_null(*row) && (role == ColumnRole::Identity || !is_delete(*row));
            Some(((0..nulls.len()).find(is_needed)?, index))
        });
        let lacking = lacking.min().map(|(row, index)| {
            (row, DecodeError { field: Some(fields[index].name.clone()), ..DecodeError::new(REQUIRED) })
        });
        let count = lacking.as_ref().map_or(read.num_rows(), |(row, _)| *row);
        let deletes = BooleanBuffer::collect_bool(count, is_delete);
        Ok((self.arrange(read.slice(0, count).columns(), deletes)?, lacking))
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Takes the rows, in buffers of their exact size, and starts again from none.
    pub fn finish(&mut self) -> tributary_hudi::Result<Decoded> {
        let read: Result<Vec<_>, _> = self.rows.children_mut().iter().map(Column::to_array).collect();
        self.rows.truncate(0);
        let read = read?;
        self.arrange(&read, read[self.delete_marker].as_boolean().values().clone())
    }

    /// From the columns that are read to the schema's.
    fn arrange(&self, read: &[ArrayRef], deletes: BooleanBuffer) -> tributary_hudi::Result<Decoded> {
        let rows = deletes.len();
        let columns = self.sources.iter().zip(self.output.fields()).map(|(source, field)| match source {
            Some(index) => read[*index].clone(),
            None => new_null_array(field.data_type(), rows),
        });
        let batch = RecordBatch::try_new(self.output.clone(), columns.collect())?;
        Ok(Decoded { batch, deletes })
    }
}

impl DecodeError {
    fn new(why: impl Into<String>) -> Self {
        Self { field: None, why: why.into() }
    }

    /// Puts a record's field in front of the path.
    fn within(self, column: &Column) -> Self {
        let name = &column.field.name;
        Self { field: Some(self.field.map_or_else(|| name.clone(), |inner| format!("{name}.{inner}"))), ..self }
    }
}

impl fmt::Display for DecodeError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.field {
            Some(field) => write!(formatter, "field `{field}`: {}", self.why),
            None => formatter.write_str(&self.why),
        }
    }
}

impl std::error::Error for DecodeError {}
