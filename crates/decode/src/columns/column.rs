//! Column buffers that can be cut back to the last good row, which Arrow's builders cannot.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{
    ArrayRef, BinaryArray, BooleanArray, BooleanBufferBuilder, ListArray, MapArray, PrimitiveArray, StructArray,
};
use arrow::buffer::{Buffer, NullBuffer};
use arrow::datatypes::{
    ArrowPrimitiveType, DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type,
    TimestampMicrosecondType,
};
use arrow::error::ArrowError;
use foldhash::HashSet;
use tributary_hudi::schema::{Field, Type};
use tributary_hudi::sizes::fixed_bytes;

use super::budget::SizeBudget;
use super::buffers::{ByteStrings, Offsets, trim};
use super::new_fields::NewFields;
use super::record::Record;
use super::time::Finer;
use crate::error::DecodeError;
use crate::fields::drops::{Dropped, Drops};
use crate::fields::names::is_same_name;
use crate::schema::wire::Wire;
use crate::settings::formats::Notation;
use crate::settings::formats::{Decimals, TimeSettings};
use crate::settings::wanted::Wanted;

/// The values of one field, with what is needed to read more of them.
pub(crate) struct Column {
    pub(crate) field: Field,
    pub(crate) values: Values,
    pub(crate) accepts_null: bool,
    pub(crate) decimals: Decimals,
    pub(crate) times: TimeSettings,
    pub(crate) finer: Finer,
    pub(crate) notation: Notation,
    /// Whether text for bytes has one character for each byte, and is not base64.
    pub(crate) takes_latin_1: bool,
    pub(crate) typing: Typing,
    /// Whether it is a column of strings that takes any other value as its JSON text.
    pub(crate) takes_json: bool,
    /// An enum's symbols.
    pub(crate) symbols: HashSet<String>,
    pub(crate) budget: SizeBudget,
    /// What one of its values takes, even a null.
    pub(crate) fixed_bytes: usize,
    /// The producer's branch that a union's member took last.
    pub(crate) last_branch: Option<Wire>,
    data_type: DataType,
    len: usize,
    /// The indexes of the nulls, rising. Unlike a bitmap, a list costs a value that is not null nothing.
    nulls: Vec<usize>,
}

/// Where a column's type comes from, which decides what else it takes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Typing {
    /// Somebody has chosen it, so the column takes whatever can be read as that type.
    Declared,
    /// Earlier values had it. A value of another type is taken only if that loses nothing.
    Inferred,
    /// A query is to see each value as it was sent, so not even `"42"` is taken for a number.
    AsSent,
}

/// The buffers of a column, by the physical type of its values.
pub(crate) enum Values {
    Flags(Vec<bool>),
    Ints(Vec<i32>),
    Longs(Vec<i64>),
    Floats(Vec<f32>),
    Doubles(Vec<f64>),
    Decimals(Vec<i128>),
    Bytes(ByteStrings),
    List(Offsets, Box<Column>),
    Map(Box<MapEntries>),
    Record(Record),
    Union(Vec<Column>),
}

pub(crate) struct MapEntries {
    pub(crate) offsets: Offsets,
    pub(crate) keys: ByteStrings,
    pub(crate) values: Column,
    /// The keys whose entries the transform drops.
    dropped: Vec<String>,
    /// Scratch space for finding a repeated key.
    order: Vec<usize>,
}

impl Column {
    pub(crate) fn new(field: &Field) -> Self {
        let data_type = field.ty.arrow();
        let values = match (&field.ty, &data_type) {
            (Type::List(element), _) => Values::List(Offsets::default(), Box::new(Self::new(element))),
            (Type::Map(value), _) => Values::Map(Box::new(MapEntries {
                offsets: Offsets::default(),
                keys: ByteStrings::default(),
                values: Self::new(value),
                dropped: Vec::new(),
                order: Vec::new(),
            })),
            (Type::Record(fields), _) => Values::Record(Record::new(fields)),
            (Type::Union(members), _) => Values::Union(members.iter().map(Self::new).collect()),
            (_, DataType::Boolean) => Values::Flags(Vec::new()),
            (_, DataType::Int32 | DataType::Date32) => Values::Ints(Vec::new()),
            (_, DataType::Int64 | DataType::Timestamp(..)) => Values::Longs(Vec::new()),
            (_, DataType::Float32) => Values::Floats(Vec::new()),
            (_, DataType::Float64) => Values::Doubles(Vec::new()),
            (_, DataType::Decimal128(..)) => Values::Decimals(Vec::new()),
            _ => Values::Bytes(ByteStrings::default()),
        };
        let symbols = match &field.ty {
            Type::Enum(symbols) => symbols.iter().cloned().collect(),
            _ => HashSet::default(),
        };
        Self {
            field: field.clone(),
            values,
            accepts_null: field.nullable,
            decimals: Decimals::default(),
            times: TimeSettings::default(),
            finer: Finer::default(),
            notation: Notation::default(),
            takes_latin_1: false,
            typing: Typing::Declared,
            takes_json: field.ty == Type::String,
            symbols,
            budget: SizeBudget::default(),
            fixed_bytes: fixed_bytes(&data_type),
            last_branch: None,
            data_type,
            len: 0,
            nulls: Vec::new(),
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn name(&self) -> &str {
        &self.field.name
    }

    /// Returns the error for a value of the kind that was `found`, which the column cannot take.
    #[cold]
    pub(crate) fn mismatch(&self, found: &str) -> DecodeError {
        DecodeError::new(format!("expected {}, found {found}", self.field.ty))
    }

    /// Counts an element of a list or a map, which the schema does not bound in number.
    #[inline]
    pub(crate) fn admit_element(&self) -> Result<(), DecodeError> {
        self.budget.spend(self.fixed_bytes)
    }

    /// Counts the value that has just been added to `values`.
    #[inline]
    pub(crate) fn end_value(&mut self) {
        self.len += 1;
    }

    /// Ends a union's value, by making null each member that has not been given it.
    #[inline]
    pub(crate) fn end_union_value(&mut self) {
        let row = self.len;
        for member in self.children_mut() {
            if member.len == row {
                member.push_null();
            }
        }
        self.end_value();
    }

    /// Returns the columns of a record's fields or of a union's members.
    pub(crate) fn children_mut(&mut self) -> &mut [Column] {
        match &mut self.values {
            Values::Record(record) => &mut record.columns,
            Values::Union(members) => members,
            _ => &mut [],
        }
    }

    /// Visits it and every column inside it.
    pub(crate) fn for_each(&mut self, visit: &mut impl FnMut(&mut Column)) {
        visit(self);
        match &mut self.values {
            Values::List(_, elements) => elements.for_each(visit),
            Values::Map(map) => map.values.for_each(visit),
            _ => self.children_mut().iter_mut().for_each(|child| child.for_each(visit)),
        }
    }

    /// Visits each column of plain values in it, with the dotted path of record fields that leads there from `path`.
    pub(crate) fn for_each_leaf(&mut self, path: &str, visit: &mut impl FnMut(&str, &mut Column)) {
        match &mut self.values {
            Values::List(_, elements) => elements.for_each_leaf(path, visit),
            Values::Map(map) => map.values.for_each_leaf(path, visit),
            Values::Union(members) => members.iter_mut().for_each(|member| member.for_each_leaf(path, visit)),
            Values::Record(record) => {
                for column in &mut record.columns {
                    column.for_each_leaf(&format!("{path}.{}", column.field.name), visit);
                }
            }
            _ => visit(path, self),
        }
    }

    /// Sets where its type comes from, and the types of all that is inside it.
    pub(crate) fn set_typing(&mut self, typing: Typing) {
        self.for_each(&mut |column| {
            column.typing = typing;
            column.takes_json &= typing == Typing::Declared;
        });
    }

    /// Has its records report each `wanted` field that has a value and no column.
    pub(crate) fn report_new_fields(&mut self, to: &NewFields, wanted: &Wanted) {
        match &mut self.values {
            Values::List(_, elements) => elements.report_new_fields(to, wanted),
            Values::Map(map) => map.values.report_new_fields(to, &Wanted::All),
            Values::Record(record) => {
                record.new_fields = Some(to.clone());
                record.names.ignore_all_but(wanted);
                for column in &mut record.columns {
                    column.report_new_fields(to, wanted.within(&column.field.name).unwrap_or(&Wanted::All));
                }
            }
            _ => {}
        }
    }

    /// Keeps these parts of its values from being read. The error names a part that it cannot do without.
    pub(crate) fn drop_within(&mut self, drops: &Drops) -> Result<(), DecodeError> {
        match &mut self.values {
            _ if drops.is_empty() => Ok(()),
            Values::Record(record) => record.drop_fields(drops),
            Values::List(_, elements) => elements.drop_within(drops),
            Values::Map(map) => map.drop_within(drops),
            Values::Union(members) => members.iter_mut().try_for_each(|member| {
                // A path may name the member, as a query of the table does.
                let named = match drops.of_field(&member.field.name, &[], |_| false) {
                    Dropped::Whole => {
                        return Err(DecodeError::new("a union's member cannot be dropped").under(member.name()));
                    }
                    Dropped::Within(named) => named,
                };
                member.drop_within(&Drops::new([drops.paths(), named.paths()].concat()))
            }),
            _ => {
                // As text, an object would keep the fields that are dropped.
                self.takes_json = false;
                Ok(())
            }
        }
    }

    /// Adds the fields within its values that reached no column, by their dotted paths.
    pub(crate) fn count_unknown_fields(&self, counts: &mut BTreeMap<String, u64>) {
        let mut within = BTreeMap::new();
        self.count_unknown_within(&mut within);
        for (path, count) in within {
            let path = if self.field.name.is_empty() { path } else { format!("{}.{path}", self.field.name) };
            *counts.entry(path).or_default() += count;
        }
    }

    fn count_unknown_within(&self, counts: &mut BTreeMap<String, u64>) {
        match &self.values {
            Values::List(_, elements) => elements.count_unknown_within(counts),
            Values::Map(map) => map.values.count_unknown_within(counts),
            Values::Union(members) => members.iter().for_each(|member| member.count_unknown_within(counts)),
            Values::Record(record) => {
                for (name, count) in record.unknown_fields.counts() {
                    *counts.entry(name.to_owned()).or_default() += count;
                }
                record.columns.iter().for_each(|column| column.count_unknown_fields(counts));
            }
            _ => {}
        }
    }

    pub(crate) fn ends_with_null(&self) -> bool {
        self.nulls.last().is_some_and(|&row| row + 1 == self.len)
    }

    pub(crate) fn ends_with_true(&self) -> bool {
        matches!(&self.values, Values::Flags(flags) if flags.last() == Some(&true))
    }

    /// A column that accepts no null gets a blank value, which its parent's null hides.
    pub(crate) fn push_null(&mut self) {
        match &mut self.values {
            Values::Flags(values) => values.push(false),
            Values::Ints(values) => values.push(0),
            Values::Longs(values) => values.push(0),
            Values::Floats(values) => values.push(0.0),
            Values::Doubles(values) => values.push(0.0),
            Values::Decimals(values) => values.push(0),
            Values::Bytes(ByteStrings { offsets, .. }) | Values::List(offsets, _) => offsets.push_empty(),
            Values::Map(map) => map.offsets.push_empty(),
            Values::Record(_) | Values::Union(_) => self.children_mut().iter_mut().for_each(Self::push_null),
        }
        if self.accepts_null {
            self.nulls.push(self.len);
        }
        self.end_value();
    }

    /// Keeps the first `len` values, dropping any half-written one too.
    pub(crate) fn truncate(&mut self, len: usize) {
        match &mut self.values {
            Values::Flags(values) => values.truncate(len),
            Values::Ints(values) => values.truncate(len),
            Values::Longs(values) => values.truncate(len),
            Values::Floats(values) => values.truncate(len),
            Values::Doubles(values) => values.truncate(len),
            Values::Decimals(values) => values.truncate(len),
            Values::Bytes(strings) => strings.truncate(len),
            Values::List(offsets, elements) => elements.truncate_elements(offsets.truncate(len)),
            Values::Map(map) => {
                let entries = map.offsets.truncate(len);
                map.keys.truncate(entries);
                map.values.truncate_elements(entries);
            }
            Values::Record(record) => {
                record.unknown_fields.truncate(len);
                record.columns.iter_mut().for_each(|column| column.truncate(len));
            }
            Values::Union(members) => members.iter_mut().for_each(|member| member.truncate(len)),
        }
        self.nulls.truncate(self.nulls.partition_point(|&row| row < len));
        self.len = len;
    }

    fn truncate_elements(&mut self, len: usize) {
        self.budget.refund(self.len.saturating_sub(len) * self.fixed_bytes);
        self.truncate(len);
    }

    /// Frees the capacity that its present values are far from needing. Otherwise every column would keep enough for
    /// the largest record that it has ever had.
    pub(crate) fn trim(&mut self) {
        trim(&mut self.nulls);
        match &mut self.values {
            Values::Flags(values) => trim(values),
            Values::Ints(values) => trim(values),
            Values::Longs(values) => trim(values),
            Values::Floats(values) => trim(values),
            Values::Doubles(values) => trim(values),
            Values::Decimals(values) => trim(values),
            Values::Bytes(strings) => strings.trim(),
            Values::List(offsets, _) => offsets.trim(),
            Values::Map(map) => {
                map.offsets.trim();
                map.keys.trim();
                trim(&mut map.order);
            }
            Values::Record(record) => record.unknown_fields.trim(),
            Values::Union(_) => {}
        }
    }

    /// Copies the values, so that the array is no larger than it need be and our buffers are used again.
    pub(crate) fn to_array(&self) -> Result<ArrayRef, ArrowError> {
        let nulls = self.null_buffer();
        Ok(match (&self.values, &self.data_type) {
            (Values::Flags(values), _) => Arc::new(BooleanArray::new(values[..].into(), nulls)),
            (Values::Ints(values), DataType::Date32) => self.primitive::<Date32Type>(values, nulls),
            (Values::Ints(values), _) => self.primitive::<Int32Type>(values, nulls),
            (Values::Longs(values), DataType::Int64) => self.primitive::<Int64Type>(values, nulls),
            (Values::Longs(values), _) => self.primitive::<TimestampMicrosecondType>(values, nulls),
            (Values::Floats(values), _) => self.primitive::<Float32Type>(values, nulls),
            (Values::Doubles(values), _) => self.primitive::<Float64Type>(values, nulls),
            (Values::Decimals(values), _) => self.primitive::<Decimal128Type>(values, nulls),
            (Values::Bytes(strings), DataType::Utf8) => strings.to_text(nulls)?,
            (Values::Bytes(ByteStrings { offsets, data }), _) => {
                Arc::new(BinaryArray::try_new(offsets.to_buffer(), Buffer::from_vec(data.clone()), nulls)?)
            }
            (Values::List(offsets, elements), DataType::List(element)) => {
                Arc::new(ListArray::try_new(element.clone(), offsets.to_buffer(), elements.to_array()?, nulls)?)
            }
            (Values::Map(map), DataType::Map(entry, sorted)) if let DataType::Struct(fields) = entry.data_type() => {
                let columns = vec![map.keys.to_text(None)?, map.values.to_array()?];
                let entries = StructArray::try_new(fields.clone(), columns, None)?;
                Arc::new(MapArray::try_new(entry.clone(), map.offsets.to_buffer(), entries, nulls, *sorted)?)
            }
            (Values::Record(Record { columns, .. }) | Values::Union(columns), DataType::Struct(fields)) => {
                let columns = columns.iter().map(Self::to_array).collect::<Result<_, _>>()?;
                Arc::new(StructArray::try_new(fields.clone(), columns, nulls)?)
            }
            (_, other) => return Err(ArrowError::SchemaError(format!("no buffer holds {other}"))),
        })
    }

    fn primitive<T: ArrowPrimitiveType>(&self, values: &[T::Native], nulls: Option<NullBuffer>) -> ArrayRef {
        Arc::new(PrimitiveArray::<T>::new(values.to_vec().into(), nulls).with_data_type(self.data_type.clone()))
    }

    fn null_buffer(&self) -> Option<NullBuffer> {
        if self.nulls.is_empty() {
            return None;
        }
        let mut valid = BooleanBufferBuilder::new(self.len);
        valid.append_n(self.len, true);
        for &row in &self.nulls {
            valid.set_bit(row, false);
        }
        Some(valid.finish().into())
    }
}

impl MapEntries {
    /// A path's first name means the entry of that key, and that field of every value.
    fn drop_within(&mut self, drops: &Drops) -> Result<(), DecodeError> {
        for path in drops.paths().iter().filter(|path| path.len() > 1) {
            if !has_field_like(&self.values.field.ty, &path[0]) {
                return Err(DecodeError::new("a map's entry can be dropped only as a whole").under(&path[0]));
            }
        }
        self.dropped.extend(drops.names().cloned());
        self.values.drop_within(drops)
    }

    #[inline]
    pub(crate) fn drops(&self, key: &str) -> bool {
        self.dropped.iter().any(|dropped| is_same_name(dropped, key))
    }

    /// Ends the map whose entries have just been added.
    pub(crate) fn end_map(&mut self) -> Result<(), DecodeError> {
        self.order.clear();
        self.order.extend(self.offsets.end()..self.values.len());
        self.order.sort_unstable_by_key(|&entry| self.keys.get(entry));
        if self.order.windows(2).any(|pair| self.keys.get(pair[0]) == self.keys.get(pair[1])) {
            return Err(DecodeError::new("the map has a key twice"));
        }
        self.offsets.push(self.values.len())
    }
}

fn has_field_like(ty: &Type, name: &str) -> bool {
    match ty {
        Type::Record(fields) => fields.iter().any(|field| is_same_name(name, &field.name)),
        Type::List(inner) | Type::Map(inner) => has_field_like(&inner.ty, name),
        Type::Union(members) => members.iter().any(|member| has_field_like(&member.ty, name)),
        _ => false,
    }
}
