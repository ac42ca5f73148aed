//! One column chunk: its values and levels, gathered into pages.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::blocks::Blocks;
use super::bounds::Bounds;
use super::dictionary::{Dictionary, put_plain};
use super::hybrid;
use super::pages::Pages;
use crate::config::Compression;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct Leaf {
    physical: Physical,
    /// Of a decimal.
    width: usize,
    max_definition: u8,
    max_repetition: u8,
    /// A page, or the dictionary, ends once it is larger.
    open_bytes: usize,
    page: Page,
    /// While values are being looked up.
    dictionary: Option<Dictionary>,
    bounds: Option<Bounds>,
    slots: usize,
    values: usize,
    pages: Pages,
}

/// The page that is being filled.
#[derive(Clone, Default)]
struct Page {
    slots: usize,
    definitions: Vec<u8>,
    repetitions: Vec<u8>,
    /// In the plain encoding, but with a byte for each boolean.
    plain: Vec<u8>,
    indices: Vec<u32>,
}

impl Leaf {
    pub(super) fn new(column: &ColumnDescriptor, compression: Compression, open_bytes: usize) -> Self {
        let physical = column.physical_type();
        let width = column.type_length().max(0) as usize;
        Self {
            physical,
            width,
            max_definition: column.max_def_level() as u8,
            max_repetition: column.max_rep_level() as u8,
            open_bytes,
            page: Page::default(),
            // Version 1 readers know no dictionary of booleans or decimals.
            dictionary: (!matches!(physical, Physical::BOOLEAN | Physical::FIXED_LEN_BYTE_ARRAY))
                .then(Dictionary::default),
            bounds: Some(Bounds::new(physical, width)),
            slots: 0,
            values: 0,
            pages: Pages::new(compression),
        }
    }

    pub(super) fn expect_unique(&mut self) {
        self.dictionary = None;
    }

    pub(super) fn keep_no_bounds(&mut self) {
        self.bounds = None;
    }

    pub(super) fn slots(&self) -> usize {
        self.slots + self.page.slots
    }

    /// About what it will take in the file.
    pub(super) fn stored_bytes(&self) -> usize {
        let dictionary = self.dictionary.as_ref().map_or(0, |dictionary| dictionary.entries().len());
        self.pages.stored_bytes_with(self.page.plain.len() + self.page.indices.len() + dictionary)
    }

    pub(super) fn overhead_bytes(&self) -> usize {
        size_of::<Self>() + self.dictionary.as_ref().map_or(0, Dictionary::lookup_bytes)
    }

    /// The levels of `count` values of a top-level column.
    pub(super) fn push_present(&mut self, count: usize) {
        self.push_levels(std::iter::repeat_n(self.max_definition, count), std::iter::empty());
    }

    pub(super) fn push_levels(
        &mut self,
        definitions: impl ExactSizeIterator<Item = u8>,
        repetitions: impl Iterator<Item = u8>,
    ) {
        self.page.slots += definitions.len();
        if self.max_definition > 0 {
            self.page.definitions.extend(definitions);
        }
        if self.max_repetition > 0 {
            self.page.repetitions.extend(repetitions);
        }
    }

    pub(super) fn push_values(&mut self, array: &dyn Array, rows: &[u32]) -> Result<()> {
        macro_rules! numbers {
            ($kind:ty) => {{
                let values: &[_] = array.as_primitive::<$kind>().values();
                self.add::<false, _>(rows.iter().map(|&row| values[row as usize].to_le_bytes()))
            }};
        }
        self.values += rows.len();
        self.bounds.iter_mut().for_each(|bounds| bounds.count_nans(array, rows));
        match array.data_type() {
            DataType::Int32 => numbers!(Int32Type),
            DataType::Date32 => numbers!(Date32Type),
            DataType::Int64 => numbers!(Int64Type),
            DataType::Timestamp(..) => numbers!(TimestampMicrosecondType),
            DataType::Float32 => numbers!(Float32Type),
            DataType::Float64 => numbers!(Float64Type),
            DataType::Boolean => {
                let flags = array.as_boolean();
                self.add::<false, _>(rows.iter().map(|&row| [u8::from(flags.value(row as usize))]))
            }
            DataType::Decimal128(..) => {
                let values = array.as_primitive::<Decimal128Type>().values();
                let unscaled = rows.iter().map(|&row| values[row as usize].to_be_bytes());
                unscaled.for_each(|bytes| self.page.plain.extend_from_slice(&bytes[bytes.len() - self.width..]));
                Ok(())
            }
            DataType::Utf8 => {
                self.add_strings(array.as_string::<i32>().value_offsets(), array.as_string::<i32>().values(), rows)
            }
            DataType::Binary => {
                self.add_strings(array.as_binary::<i32>().value_offsets(), array.as_binary::<i32>().values(), rows)
            }
            other => Err(Error::encoding(format_args!("a table stores no {other}"))),
        }
    }

    /// `count` rows of a top-level column, which all have this text.
    pub(super) fn push_repeated(&mut self, text: &str, count: usize) -> Result<()> {
        self.push_present(count);
        self.values += count;
        let Some(dictionary) = self.dictionary.as_mut().filter(|_| count > 0) else {
            return self.add::<true, _>(std::iter::repeat_n(text, count));
        };
        self.page.indices.extend(std::iter::repeat_n(dictionary.index_of::<true>(text.as_bytes()), count));
        dictionary.count_repeats(count - 1);
        Ok(())
    }

    /// A page may end only between rows.
    pub(super) fn end_rows(&mut self, page_bytes: usize) -> Result<()> {
        if self.dictionary.as_ref().is_some_and(|dictionary| dictionary.entries().len() > self.open_bytes) {
            self.end_dictionary()?;
        }
        let Page { slots, plain, indices, .. } = &self.page;
        let is_full = plain.len() + size_of_val(&indices[..]) + slots >= page_bytes.min(self.open_bytes);
        if is_full { self.flush() } else { Ok(()) }
    }

    pub(super) fn seal(&mut self) -> Result<()> {
        self.end_dictionary()?;
        self.flush()?;
        self.page = Page::default();
        Ok(())
    }

    /// It must be sealed.
    pub(super) fn finish(self, column: &ColumnDescPtr, rows: usize) -> Result<(Blocks, ColumnCloseResult)> {
        let statistics = self.bounds.map(|bounds| bounds.statistics(column, (self.slots - self.values) as u64));
        self.pages.finish(column, statistics, self.slots, rows)
    }

    fn add_strings(&mut self, offsets: &[i32], bytes: &[u8], rows: &[u32]) -> Result<()> {
        self.add::<true, _>(
            rows.iter().map(|&row| &bytes[offsets[row as usize] as usize..offsets[row as usize + 1] as usize]),
        )
    }

    #[inline]
    fn add<const HAS_LENGTH: bool, V: AsRef<[u8]>>(&mut self, mut values: impl Iterator<Item = V>) -> Result<()> {
        if let Some(dictionary) = &mut self.dictionary {
            for value in values.by_ref() {
                self.page.indices.push(dictionary.index_of::<HAS_LENGTH>(value.as_ref()));
                // Before any page has used it, it can be dropped in the middle of a row.
                if dictionary.has_failed_its_trial() && self.pages.is_empty() {
                    self.end_dictionary()?;
                    break;
                }
            }
        }
        values.for_each(|value| put_plain::<HAS_LENGTH>(&mut self.page.plain, value.as_ref()));
        Ok(())
    }

    /// Later values are plain. So are the earlier ones, if the dictionary has not paid and no page has used it.
    fn end_dictionary(&mut self) -> Result<()> {
        let Some(dictionary) = self.dictionary.take() else { return Ok(()) };
        if self.pages.is_empty() && !dictionary.pays() {
            std::mem::take(&mut self.page.indices)
                .iter()
                .for_each(|&it| self.page.plain.extend_from_slice(dictionary.entry(it)));
            return Ok(());
        }
        self.flush()?;
        self.bounds.iter_mut().for_each(|bounds| bounds.cover(dictionary.entries()));
        self.pages.set_dictionary(dictionary.entries(), dictionary.len())
    }

    fn flush(&mut self) -> Result<()> {
        let Page { slots, definitions, repetitions, plain, indices } = &mut self.page;
        if *slots == 0 {
            return Ok(());
        }
        let is_only_plain = self.max_definition == 0 && indices.is_empty() && self.physical != Physical::BOOLEAN;
        let size = (plain.len() + 2 * indices.len() + *slots / 4 + 64).next_power_of_two();
        let mut body = Vec::with_capacity(if is_only_plain { 0 } else { size });
        for (levels, highest) in [(&*repetitions, self.max_repetition), (&*definitions, self.max_definition)] {
            if highest > 0 {
                hybrid::encode_levels(levels, highest, &mut body);
            }
        }
        let encoding = if indices.is_empty() { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY };
        match self.physical {
            _ if is_only_plain => {}
            _ if !indices.is_empty() => hybrid::encode_indices(indices, &mut body),
            Physical::BOOLEAN => hybrid::pack(plain, 1, &mut body),
            _ => body.extend_from_slice(plain),
        }
        self.bounds.iter_mut().for_each(|bounds| bounds.cover(plain));
        self.slots += *slots;
        self.pages.add(if is_only_plain { plain } else { &body }, std::mem::take(slots), encoding)?;
        // Otherwise every column would keep the room for the largest value that it has ever had.
        let kept_bytes = 4 * self.open_bytes;
        for buffer in [definitions, repetitions, plain] {
            buffer.clear();
            buffer.shrink_to(kept_bytes);
        }
        indices.clear();
        indices.shrink_to(kept_bytes / size_of::<u32>());
        Ok(())
    }
}
