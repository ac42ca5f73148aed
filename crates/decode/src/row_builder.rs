//! Collects records as columns. Each is built in steps, and then kept or abandoned.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};
use tributary_base::Memory;
use tributary_hudi::schema::{DELETE_MARKER, Field, Type};
use tributary_hudi::sizes::fixed_bytes;

use crate::changes::placeholder::Placeholder;
use crate::columns::budget::SizeBudget;
use crate::columns::column::Typing;
use crate::columns::column::{Column, Values};
use crate::columns::new_fields::NewFields;
use crate::columns::record::Record;
use crate::columns::time::Finer;
use crate::columns::typed;
use crate::error::DecodeError;
use crate::fields::drops::Drops;
use crate::fields::names::Names;
use crate::fields::names::has_same_letters;
use crate::json::fast;
use crate::json::reader::{Wrapping, read_text};
use crate::node::Node;
use crate::settings::formats::Notation;
use crate::settings::formats::{Decimals, Timestamps};
use crate::settings::wanted::Wanted;

/// The columns to collect.
#[derive(Default)]
pub(crate) struct RowColumns {
    /// Those that a record's own fields fill.
    pub(crate) read: Vec<Field>,
    /// The names among those which are part of the key or the partition path.
    pub(crate) identifying: Vec<String>,
    /// The names of fields that are not wanted, and do not count as unknown.
    pub(crate) ignored: Vec<String>,
    /// Those that get their value from [`RowBuilder::assign`].
    pub(crate) assigned: Vec<Field>,
    /// What each row will take besides, once it has all of the table's columns.
    pub(crate) other_bytes: usize,
}

/// Builds a batch row by row. A row begins with [`Self::read`], gets its other values from [`Self::assign`], and is
/// then kept by [`Self::end`] or dropped by [`Self::abandon`].
pub(crate) struct RowBuilder {
    output: SchemaRef,
    /// A record of the fields that are read, and of the delete marker even if it is not among them.
    read: Column,
    assigned: Vec<Column>,
    delete_marker: usize,
    new_fields: NewFields,
    rows: usize,
    /// What a row takes even if it is all null.
    fixed_bytes: usize,
    /// About what the records since the last [`Self::finish`] have taken, whether they were kept or not.
    decoded_bytes: usize,
}

impl RowBuilder {
    /// Every column takes nulls, since what a row must have is known only once it is transformed.
    pub(crate) fn new(columns: RowColumns) -> Self {
        let RowColumns { read: mut fields, identifying, ignored, assigned, other_bytes } = columns;
        let sizes = fields.iter().chain(&assigned).map(|field| fixed_bytes(&field.ty.arrow()));
        let fixed_bytes = other_bytes + sizes.sum::<usize>();
        let delete_marker = fields.iter().position(|field| field.name == DELETE_MARKER).unwrap_or_else(|| {
            fields.push(Field::new(DELETE_MARKER, Type::Boolean, true));
            fields.len() - 1
        });
        let output: Vec<_> = fields.iter().chain(&assigned).map(|field| field.arrow().with_nullable(true)).collect();
        let mut read = Column::new(&Field::new("", Type::Record(fields.clone()), false));
        for column in read.children_mut() {
            column.accepts_null = true;
        }
        if let Values::Record(record) = &mut read.values {
            record.identifying = fields.iter().map(|field| identifying.contains(&field.name)).collect();
            *record.names = Names::new(&fields, &ignored);
        }
        let mut builder = Self {
            output: Arc::new(Schema::new(output)),
            read,
            assigned: assigned.into_iter().map(|field| Column::new(&Field { nullable: true, ..field })).collect(),
            delete_marker,
            new_fields: NewFields::default(),
            rows: 0,
            fixed_bytes,
            decoded_bytes: 0,
        };
        builder.limit_records(Memory::default().record_bytes());
        builder
    }

    /// Returns the columns that are read, and then those that are assigned.
    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.output
    }

    /// Makes a record bad if decoding adds more than these bytes to it. All columns share that one budget.
    pub(crate) fn limit_records(&mut self, bytes: usize) {
        let budget = SizeBudget::new(bytes);
        self.for_each_column(|column| column.budget = budget.clone());
    }

    fn for_each_column(&mut self, mut visit: impl FnMut(&mut Column)) {
        for column in self.roots() {
            column.for_each(&mut visit);
        }
    }

    /// Lists the columns that lie within no other.
    fn roots(&mut self) -> impl Iterator<Item = &mut Column> {
        self.assigned.iter_mut().chain([&mut self.read])
    }

    /// Lists the columns of [`Self::schema`].
    fn columns(&mut self) -> impl Iterator<Item = &mut Column> {
        self.read.children_mut().iter_mut().chain(&mut self.assigned)
    }

    /// Returns the record whose fields are read. Its columns are the first of [`Self::schema`].
    #[inline]
    pub(crate) fn record(&mut self) -> &mut Record {
        let Values::Record(record) = &mut self.read.values else { unreachable!("it was made as a record") };
        record
    }

    pub(crate) fn decoded_bytes(&self) -> usize {
        self.decoded_bytes
    }

    /// Tells each column how its values are written, and returns the paths of the timestamps among them.
    pub(crate) fn set_formats(&mut self, decimals: Decimals, timestamps: &Timestamps) -> Vec<String> {
        let mut timestamp_paths = Vec::new();
        for column in self.columns() {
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

    /// Says how the format holds the values of a record's own fields. A CSV file cannot tell an empty string from a
    /// missing one, so a string that is required is empty where it is missing.
    pub(crate) fn set_notation(&mut self, notation: Notation) {
        self.read.for_each(&mut |column| column.notation = notation);
        let Record { columns, defaults, .. } = self.record();
        for (column, default) in columns.iter().zip(defaults) {
            if notation != Notation::Typed && column.field.ty == Type::String && !column.field.nullable {
                default.get_or_insert_with(|| r#""""#.into());
            }
        }
    }

    /// Refuses a time that is finer than its column, in the fields at these dotted paths.
    pub(crate) fn keep_times_exact(&mut self, paths: &[String]) {
        for column in self.columns() {
            column.for_each_leaf(&column.field.name.clone(), &mut |path, leaf| {
                if paths.iter().any(|exact| has_same_letters(exact, path)) {
                    leaf.finer = Finer::Refused;
                }
            });
        }
    }

    /// Says for each column that a record's own field fills where its type comes from.
    pub(crate) fn set_typing(&mut self, typing_of: impl Fn(&str) -> Typing) {
        for column in self.read.children_mut().iter_mut().filter(|column| column.name() != DELETE_MARKER) {
            column.set_typing(typing_of(column.name()));
        }
    }

    /// Has text for bytes read as one character for each byte, as Canal writes it.
    pub(crate) fn take_bytes_as_latin_1(&mut self) {
        self.read.for_each(&mut |column| column.takes_latin_1 = true);
    }

    /// From now on, [`Self::has_met_new_field`] tells of the `wanted` fields that have a value and no column.
    pub(crate) fn watch_for_new_fields(&mut self, wanted: &Wanted) {
        self.read.report_new_fields(&self.new_fields, wanted);
    }

    /// Does as [`Self::watch_for_new_fields`] does, and takes an empty list or object for a value.
    pub(crate) fn watch_for_any_field(&mut self, wanted: &Wanted) {
        self.new_fields.reports_empty = true;
        self.watch_for_new_fields(wanted);
    }

    /// Tells whether a record has had such a field since the last call.
    #[inline]
    pub(crate) fn has_met_new_field(&self) -> bool {
        self.new_fields.take()
    }

    /// Keeps parts of the column `name` from being read. The error names a part that the column cannot do without.
    pub(crate) fn drop_within(&mut self, name: &str, drops: &Drops) -> Result<(), DecodeError> {
        let column = self.columns().find(|column| column.field.name == name);
        column.map_or(Ok(()), |column| column.drop_within(drops).map_err(|error| error.under(name)))
    }

    /// Begins a row. With `key_only`, all but the key and the partition fields stay null.
    #[inline]
    pub(crate) fn read(&mut self, record: Node<'_>, key_only: bool) -> Result<(), DecodeError> {
        self.record().reads_key_only = key_only;
        self.decoded_bytes += record.size();
        match record {
            Node::Json(text) if !key_only && fast::read_record(&mut self.read, text) => Ok(()),
            Node::Json(text) => read_text(&mut self.read, text, Wrapping::Refused),
            other => other.read_into(&mut self.read),
        }
    }

    /// Begins a row that has only this value, in the column `name`.
    pub(crate) fn read_one(&mut self, name: &str, value: Node<'_>) -> Result<(), DecodeError> {
        for column in self.read.children_mut() {
            if column.name() == name {
                value.convert_into(column).map_err(|error| error.under(name))?;
            } else {
                column.push_null();
            }
        }
        self.read.end_value();
        Ok(())
    }

    /// Gives the row that has begun its value in the column at `index` among the assigned ones.
    pub(crate) fn assign(&mut self, index: usize, value: Option<Node<'_>>) -> Result<(), DecodeError> {
        let column = &mut self.assigned[index];
        match value {
            Some(value) => {
                let read = column.budget.spend(value.size()).and_then(|()| value.convert_into(column));
                read.map_err(|error| error.under(column.name()))?;
            }
            None => column.push_null(),
        }
        Ok(())
    }

    /// Makes null each value of the row that is the placeholder, and returns the names of their columns.
    pub(crate) fn take_placeholders(&mut self, placeholder: &Placeholder) -> Vec<String> {
        let mut names = Vec::new();
        for column in self.columns().filter(|column| placeholder.ends(column)) {
            column.truncate(column.len() - 1);
            column.push_null();
            names.push(column.field.name.clone());
        }
        names
    }

    /// Tells whether the row that has begun has the delete marker set.
    #[inline]
    pub(crate) fn is_marked_deleted(&mut self) -> bool {
        self.read.children_mut()[self.delete_marker].ends_with_true()
    }

    /// Sets the delete marker of the row that has begun.
    pub(crate) fn mark_deleted(&mut self) {
        let marker = &mut self.read.children_mut()[self.delete_marker];
        marker.truncate(self.rows);
        _ = typed::boolean(marker, true);
    }

    /// Tells whether the row that has begun is null in the column at `index` in [`Self::schema`].
    pub(crate) fn is_null(&mut self, index: usize) -> bool {
        self.columns().nth(index).is_some_and(|column| column.ends_with_null())
    }

    /// Keeps the row. After an error it must be abandoned.
    #[inline]
    pub(crate) fn end(&mut self) -> Result<(), DecodeError> {
        self.read.budget.check_not_exceeded()?;
        self.count_row();
        Ok(())
    }

    /// Drops the row that has begun.
    pub(crate) fn abandon(&mut self) {
        self.decoded_bytes += self.read.budget.renew();
        let rows = self.rows;
        for column in self.roots() {
            column.truncate(rows);
        }
    }

    /// Adds a row of nulls, in place of any that has begun.
    pub(crate) fn push_nulls(&mut self) {
        self.abandon();
        self.columns().for_each(Column::push_null);
        self.read.end_value();
        self.count_row();
    }

    #[inline]
    fn count_row(&mut self) {
        self.decoded_bytes += self.fixed_bytes + self.read.budget.renew();
        self.rows += 1;
    }

    /// Counts the fields of the rows so far that reached no column, by their dotted paths.
    pub(crate) fn unknown_fields(&mut self) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for column in self.roots() {
            column.count_unknown_fields(&mut counts);
        }
        counts
    }

    /// Takes the rows, in buffers of their exact size, and starts again from none.
    pub(crate) fn finish(&mut self) -> tributary_hudi::Result<RecordBatch> {
        let columns: Result<Vec<ArrayRef>, _> = self.columns().map(|column| column.to_array()).collect();
        self.for_each_column(Column::trim);
        self.rows = 0;
        self.abandon();
        self.decoded_bytes = 0;
        Ok(RecordBatch::try_new(Arc::clone(&self.output), columns?)?)
    }
}
