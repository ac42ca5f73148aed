//! Collects rows of the table's schema, each built in steps and then kept or abandoned.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanArray, RecordBatch, new_null_array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter_record_batch;
use arrow::datatypes::{Schema, SchemaRef};
use tributary_hudi::schema::{DELETE_MARKER, Field, TableSchema, Type, conform};
use tributary_hudi::sizes::fixed_bytes;

use super::allowance::Allowance;
use super::column::{Column, Values};
use super::json::{self, Wrapping};
use super::names::Names;
use super::{Decimals, DecodeError, Node, Timestamps, json_text, placeholder, quick};

/// What a record must hold for one top-level field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnRole {
    /// The whole record key: neither null nor empty.
    Key,
    /// Non-null in every record, deletes too.
    Identity,
    /// Non-null, but for a delete that applies whatever the order.
    Ordering,
    /// As the schema says, but a delete may leave it out or null.
    Data,
    /// Never read, and all null.
    Ignored,
}

#[derive(Clone, Copy)]
pub(crate) struct ColumnPlan {
    pub(crate) role: ColumnRole,
    /// It gets its value from [`RowBuilder::assign`], and not from the record's field of its name.
    pub(crate) is_assigned: bool,
    /// It is part of the key or the partition path.
    pub(crate) identifies: bool,
}

/// What is known of a row once its values are in.
#[derive(Clone, Copy, Default)]
pub(crate) struct Ending<'a> {
    pub(crate) is_delete: bool,
    pub(crate) may_delete_unordered: bool,
    /// The schema's columns that keep their earlier value.
    pub(crate) unchanged: &'a [usize],
}

#[derive(Clone, Debug)]
pub struct Decoded {
    /// The schema's columns in their stored types, each marked nullable.
    pub batch: RecordBatch,
    /// Set for the rows that delete their key.
    pub deletes: BooleanBuffer,
}

#[derive(Clone, Copy)]
enum Slot {
    Read(usize),
    Assigned(usize),
    Empty,
}

pub struct RowBuilder {
    output: SchemaRef,
    /// A record of the fields that are read, and of the delete marker even if it is not a column.
    read: Column,
    assigned: Vec<Column>,
    /// For each output column.
    slots: Vec<Slot>,
    /// Output columns.
    required: Vec<(usize, ColumnRole)>,
    delete_marker: usize,
    deletes: Vec<bool>,
    allowance: Allowance,
    /// What a row takes even if it is all null.
    fixed_bytes: usize,
    /// About what the records since the last [`Self::finish`] have taken, whether they were kept or not.
    decoded_bytes: usize,
}

impl RowBuilder {
    /// `roles` has one entry for each of the schema's fields.
    pub fn new(schema: &TableSchema, roles: &[ColumnRole]) -> Self {
        let plan = |&role| ColumnPlan { role, is_assigned: false, identifies: role == ColumnRole::Identity };
        Self::planned(schema, &roles.iter().map(plan).collect::<Vec<_>>(), &[])
    }

    /// The fields named in `dropped` are passed over without counting as unknown.
    pub(crate) fn planned(schema: &TableSchema, plans: &[ColumnPlan], dropped: &[String]) -> Self {
        let (mut fields, mut identifying, mut passed_over) = (Vec::new(), Vec::new(), dropped.to_vec());
        let (mut assigned, mut slots, mut required) = (Vec::new(), Vec::new(), Vec::new());
        for (index, (field, plan)) in schema.fields().iter().zip(plans).enumerate() {
            if plan.role != ColumnRole::Ignored && (plan.role != ColumnRole::Data || !field.nullable) {
                required.push((index, plan.role));
            }
            if plan.role != ColumnRole::Ignored && !plan.is_assigned {
                slots.push(Slot::Read(fields.len()));
                fields.push(field.clone());
                identifying.push(plan.identifies);
                continue;
            }
            passed_over.push(field.name.clone());
            slots.push(if plan.role == ColumnRole::Ignored { Slot::Empty } else { Slot::Assigned(assigned.len()) });
            assigned.extend(
                (plan.role != ColumnRole::Ignored).then(|| Column::new(&Field { nullable: true, ..field.clone() })),
            );
        }
        let delete_marker = fields.iter().position(|field| field.name == DELETE_MARKER).unwrap_or_else(|| {
            fields.push(Field::new(DELETE_MARKER, Type::Boolean, true));
            identifying.push(false);
            fields.len() - 1
        });
        // Whether a null is allowed is known only at the end of a record, which is where the marker may be.
        let names = Box::new(Names::new(&fields, &passed_over));
        let mut read = Column::new(&Field::new("", Type::Record(fields), false));
        read.children_mut().iter_mut().for_each(|column| column.accepts_null = true);
        if let Values::Record(record) = &mut read.values {
            (record.identifying, record.names) = (identifying, names);
        }
        let output: Vec<_> = schema.fields().iter().map(|field| field.arrow().with_nullable(true)).collect();
        let mut builder = Self {
            allowance: Allowance::default(),
            fixed_bytes: output.iter().map(|field| fixed_bytes(field.data_type())).sum(),
            decoded_bytes: 0,
            output: Arc::new(Schema::new(output)),
            read,
            assigned,
            slots,
            required,
            delete_marker,
            deletes: Vec::new(),
        };
        builder.share_allowance();
        builder
    }

    /// Makes a record bad if decoding adds more than these bytes to it.
    pub(crate) fn limit_records(&mut self, bytes: usize) {
        self.allowance = Allowance::new(bytes);
        self.share_allowance();
    }

    fn share_allowance(&mut self) {
        let allowance = self.allowance.clone();
        self.for_each_column(|column| column.allowance = allowance.clone());
    }

    fn for_each_column(&mut self, mut visit: impl FnMut(&mut Column)) {
        self.assigned.iter_mut().chain([&mut self.read]).for_each(|column| column.for_each(&mut visit));
    }

    pub(crate) fn decoded_bytes(&self) -> usize {
        self.decoded_bytes
    }

    /// Tells each column how its values are spelled, and returns the paths of the timestamps among them.
    pub(crate) fn set_spelling(&mut self, decimals: Decimals, timestamps: &Timestamps) -> Vec<String> {
        let mut timestamp_paths = Vec::new();
        for column in self.read.children_mut().iter_mut().chain(&mut self.assigned) {
            column.for_each_leaf(&column.field.name.clone(), &mut |path, leaf| {
                leaf.decimals = decimals;
                if let Type::Timestamp { .. } = leaf.field.ty {
                    leaf.times = timestamps.of_column(path);
                    timestamp_paths.push(path.to_owned());
                }
            });
        }
        timestamp_paths
    }

    /// Adds a JSON object as a row, or nothing.
    pub fn push(&mut self, message: &[u8]) -> Result<(), DecodeError> {
        let read = json_text(message).and_then(|text| self.read(Node::Json(text), false));
        read.and_then(|()| self.end(Ending::default())).inspect_err(|_| self.abandon())
    }

    /// Begins a row. With `key_only`, all but the key and the partition fields stay null.
    #[inline]
    pub(crate) fn read(&mut self, record: Node<'_>, key_only: bool) -> Result<(), DecodeError> {
        if let Values::Record(fields) = &mut self.read.values {
            fields.reads_key_only = key_only;
        }
        self.decoded_bytes += record.size();
        match record {
            Node::Json(text) if !key_only && quick::read_record(&mut self.read, text) => Ok(()),
            Node::Json(text) => json::read_text(&mut self.read, text, Wrapping::Refused),
            other => other.read_into(&mut self.read),
        }
    }

    /// Begins a row that has only this value, in the schema's column `index`.
    pub(crate) fn read_one(&mut self, index: usize, value: Node<'_>) -> Result<(), DecodeError> {
        let wanted = if let Slot::Read(place) = self.slots[index] { Some(place) } else { None };
        for (place, column) in self.read.children_mut().iter_mut().enumerate() {
            match wanted == Some(place) {
                true => value.convert_into(column).map_err(|error| error.within(column))?,
                false => column.push_null(),
            }
        }
        self.read.end_value();
        Ok(())
    }

    /// Gives the row that has begun its value in the schema's column `index`.
    pub(crate) fn assign(&mut self, index: usize, value: Option<Node<'_>>) -> Result<(), DecodeError> {
        let Slot::Assigned(place) = self.slots[index] else { return Ok(()) };
        let column = &mut self.assigned[place];
        match value {
            Some(value) => {
                let read = self.allowance.spend(value.size()).and_then(|()| value.convert_into(column));
                read.map_err(|error| error.within(column))?;
            }
            None => column.push_null(),
        }
        Ok(())
    }

    /// Makes null each value of the row that is Debezium's placeholder, and lists their columns.
    pub(crate) fn take_placeholders(&mut self, found: &mut Vec<usize>) {
        for index in 0..self.slots.len() {
            if let Some(column) = self.column(index).filter(|column| placeholder::ends(column)) {
                column.truncate(column.len() - 1);
                column.push_null();
                found.push(index);
            }
        }
    }

    /// Whether the row that has begun has the delete marker set.
    #[inline]
    pub(crate) fn is_marked_deleted(&mut self) -> bool {
        self.read.children_mut()[self.delete_marker].ends_with_true()
    }

    /// Whether the row that has begun is null in the schema's column `index`.
    pub(crate) fn is_null(&mut self, index: usize) -> bool {
        self.column(index).is_some_and(|column| column.ends_with_null())
    }

    /// Whether a field of the record that has just been read reached a column.
    #[inline]
    pub(crate) fn has_filled_a_column(&self) -> bool {
        matches!(&self.read.values, Values::Record(record) if record.has_filled)
    }

    /// Whether a record's field of this name reaches the schema's column `index`.
    pub(crate) fn is_filled_by(&self, index: usize, name: &str) -> bool {
        let (Slot::Read(place), Values::Record(record)) = (self.slots[index], &self.read.values) else { return false };
        record.names.look_up(name).column() == Some(place)
    }

    /// Keeps the row. After an error it must be abandoned.
    #[inline]
    pub(crate) fn end(&mut self, ending: Ending<'_>) -> Result<(), DecodeError> {
        let is_delete = ending.is_delete || self.is_marked_deleted();
        for place in 0..self.required.len() {
            let (index, role) = self.required[place];
            let Some(column) = self.column(index) else { continue };
            if column.ends_with_null() || (role == ColumnRole::Key && column.ends_with_empty_text()) {
                let is_excused = match role {
                    ColumnRole::Data => is_delete || ending.unchanged.contains(&index),
                    ColumnRole::Ordering => is_delete && ending.may_delete_unordered,
                    _ => false,
                };
                if !is_excused {
                    return Err(lacks_value(role).within(column));
                }
            }
        }
        self.allowance.require_kept()?;
        self.decoded_bytes += self.fixed_bytes + self.allowance.renew();
        self.deletes.push(is_delete);
        Ok(())
    }

    pub(crate) fn abandon(&mut self) {
        self.decoded_bytes += self.allowance.renew();
        let rows = self.len();
        self.assigned.iter_mut().chain([&mut self.read]).for_each(|column| column.truncate(rows));
    }

    #[inline]
    fn column(&mut self, index: usize) -> Option<&mut Column> {
        match self.slots[index] {
            Slot::Read(place) => self.read.children_mut().get_mut(place),
            Slot::Assigned(place) => self.assigned.get_mut(place),
            Slot::Empty => None,
        }
    }

    /// The columns that are taken from a record.
    pub(crate) fn read_schema(&mut self) -> SchemaRef {
        let fields = self.read.children_mut().iter().map(|column| column.field.arrow().with_nullable(true));
        Arc::new(Schema::new(fields.collect::<Vec<_>>()))
    }

    /// Takes rows that are columns already, by name, and lists in order those that lack a required value.
    pub(crate) fn take_columns(
        &mut self,
        rows: &RecordBatch,
    ) -> tributary_hudi::Result<(Decoded, Vec<(usize, DecodeError)>)> {
        let read = conform(rows, &self.read_schema())?;
        let marker = read.column(self.delete_marker).as_boolean();
        let deletes = BooleanBuffer::collect_bool(marker.len(), |row| marker.is_valid(row) && marker.value(row));
        let decoded = self.arrange(read.columns(), &[], deletes)?;
        let required = self.required.iter().filter(|(index, _)| decoded.batch.column(*index).null_count() > 0);
        let required: Vec<_> = required.collect();
        let lacking = |row| {
            let is_needed = |role| role != ColumnRole::Data || !decoded.deletes.value(row);
            let (index, role) =
                required.iter().find(|(at, role)| decoded.batch.column(*at).is_null(row) && is_needed(*role))?;
            Some((row, lacks_value(*role).under(self.output.field(*index).name())))
        };
        let lacking = (0..read.num_rows()).filter_map(lacking).collect();
        Ok((decoded, lacking))
    }

    pub fn len(&self) -> usize {
        self.deletes.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many fields have been skipped since the last call, for not being in the schema.
    pub(crate) fn take_unknown_fields(&mut self) -> u64 {
        self.read.take_unknown_fields()
    }

    /// Takes the rows, in buffers of their exact size, and starts again from none.
    pub fn finish(&mut self) -> tributary_hudi::Result<Decoded> {
        let read: Result<Vec<_>, _> = self.read.children_mut().iter().map(Column::to_array).collect();
        let assigned: Result<Vec<_>, _> = self.assigned.iter().map(Column::to_array).collect();
        let deletes = BooleanBuffer::from(std::mem::take(&mut self.deletes));
        self.for_each_column(Column::trim);
        self.abandon();
        self.decoded_bytes = 0;
        self.arrange(&read?, &assigned?, deletes)
    }

    fn arrange(
        &self,
        read: &[ArrayRef],
        assigned: &[ArrayRef],
        deletes: BooleanBuffer,
    ) -> tributary_hudi::Result<Decoded> {
        let columns = self.slots.iter().zip(self.output.fields()).map(|(slot, field)| {
            let column = match *slot {
                Slot::Read(place) => read.get(place),
                Slot::Assigned(place) => assigned.get(place),
                Slot::Empty => None,
            };
            column.cloned().unwrap_or_else(|| new_null_array(field.data_type(), deletes.len()))
        });
        Ok(Decoded { batch: RecordBatch::try_new(self.output.clone(), columns.collect())?, deletes })
    }
}

impl Decoded {
    pub(crate) fn keeping(&self, is_kept: Vec<bool>) -> tributary_hudi::Result<Self> {
        let deletes =
            self.deletes.iter().zip(&is_kept).filter(|(_, is_kept)| **is_kept).map(|(is_delete, _)| is_delete);
        Ok(Self { deletes: deletes.collect(), batch: filter_record_batch(&self.batch, &BooleanArray::from(is_kept))? })
    }
}

#[cold]
fn lacks_value(role: ColumnRole) -> DecodeError {
    DecodeError::new(match role {
        ColumnRole::Key => "the record key is null or empty",
        ColumnRole::Ordering => "an ordering field needs a value",
        _ => "a value is required, but it is missing or null",
    })
}
