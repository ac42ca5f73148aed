//! Writes one column chunk, by gathering its values and levels into pages.
//!
//! Each *slot* of a chunk is a value, a null or an empty list. A page ends only between rows, which a page index requires.

use arrow::array::{Array, AsArray};
use arrow::datatypes::{
    DataType, Date32Type, Decimal128Type, Float32Type, Float64Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use parquet::basic::{Encoding, Type as Physical};
use parquet::column::writer::ColumnCloseResult;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::blocks::Blocks;
use super::dictionary::{Dictionary, LENGTH_BYTES, put_plain};
use super::hybrid;
use super::pages::Pages;
use super::statistics::ChunkStatistics;
use crate::config::Compression;
use crate::file::statistics::Bounds;
use crate::{Error, Result};

#[derive(Clone)]
pub(super) struct ChunkWriter {
    physical: Physical,
    /// The bytes that one value takes, unless values have their length in front.
    width: usize,
    max_definition: u8,
    max_repetition: u8,
    /// A page, or the dictionary, ends once it is larger than this.
    open_bytes: usize,
    page: OpenPage,
    /// The dictionary is dropped once the chunk goes on with plain values.
    dictionary: Option<Dictionary>,
    statistics: Option<ChunkStatistics>,
    pages: Pages,
}

/// The page that is being filled. It has either plain values or indices into the dictionary.
#[derive(Clone, Default)]
struct OpenPage {
    slots: usize,
    values: usize,
    definitions: Vec<u8>,
    repetitions: Vec<u8>,
    /// The values in the plain encoding, except that a boolean takes a whole byte.
    plain: Vec<u8>,
    indices: Vec<u32>,
}

impl ChunkWriter {
    pub(super) fn new(column: &ColumnDescriptor, compression: Compression, open_bytes: usize) -> Self {
        let physical = column.physical_type();
        // Version 1 readers know no dictionary of booleans or decimals.
        let takes_dictionary = !matches!(physical, Physical::BOOLEAN | Physical::FIXED_LEN_BYTE_ARRAY);
        Self {
            physical,
            width: match physical {
                Physical::BOOLEAN => 1,
                Physical::INT32 | Physical::FLOAT => 4,
                Physical::INT64 | Physical::DOUBLE => 8,
                _ => column.type_length().max(0) as usize,
            },
            max_definition: column.max_def_level() as u8,
            max_repetition: column.max_rep_level() as u8,
            open_bytes,
            page: OpenPage::default(),
            dictionary: takes_dictionary.then(Dictionary::default),
            statistics: Some(ChunkStatistics::default()),
            pages: Pages::new(compression),
        }
    }

    pub(super) fn disable_dictionary(&mut self) {
        self.dictionary = None;
    }

    pub(super) fn disable_statistics(&mut self) {
        self.statistics = None;
    }

    pub(super) fn is_empty(&self) -> bool {
        self.page.slots == 0 && self.pages.is_empty()
    }

    /// Estimates the bytes that the chunk will take in the file.
    pub(super) fn stored_bytes(&self) -> usize {
        let dictionary = self.dictionary.as_ref().map_or(0, |dictionary| dictionary.entries().len());
        self.pages.stored_bytes_with(self.page.plain.len() + self.page.indices.len() + dictionary)
    }

    /// Returns the memory that the writer holds beside its values.
    pub(super) fn overhead_bytes(&self) -> usize {
        size_of::<Self>() + self.dictionary.as_ref().map_or(0, Dictionary::lookup_bytes)
    }

    /// Adds the levels of `count` rows of a top-level column, none of which is null.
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

    /// Adds the values at `rows`, whose levels have been added.
    pub(super) fn push_values(&mut self, array: &dyn Array, rows: &[u32]) -> Result<()> {
        macro_rules! add_numbers {
            ($kind:ty) => {{
                let values: &[_] = array.as_primitive::<$kind>().values();
                self.add::<false, _>(rows.iter().map(|&row| values[row as usize].to_le_bytes()))
            }};
        }
        self.page.values += rows.len();
        if let Some(statistics) = &mut self.statistics {
            statistics.count_nans(array, rows);
        }
        match array.data_type() {
            DataType::Int32 => add_numbers!(Int32Type),
            DataType::Date32 => add_numbers!(Date32Type),
            DataType::Int64 => add_numbers!(Int64Type),
            DataType::Timestamp(..) => add_numbers!(TimestampMicrosecondType),
            DataType::Float32 => add_numbers!(Float32Type),
            DataType::Float64 => add_numbers!(Float64Type),
            DataType::Boolean => {
                let flags = array.as_boolean();
                self.add::<false, _>(rows.iter().map(|&row| [u8::from(flags.value(row as usize))]))
            }
            DataType::Decimal128(..) => {
                let values = array.as_primitive::<Decimal128Type>().values();
                for &row in rows {
                    let unscaled = values[row as usize].to_be_bytes();
                    self.page.plain.extend_from_slice(&unscaled[unscaled.len() - self.width..]);
                }
            }
            DataType::Utf8 => {
                self.add_strings(array.as_string::<i32>().value_offsets(), array.as_string::<i32>().values(), rows)
            }
            DataType::Binary => {
                self.add_strings(array.as_binary::<i32>().value_offsets(), array.as_binary::<i32>().values(), rows)
            }
            other => return Err(Error::encoding(format_args!("a table stores no {other}"))),
        }
        Ok(())
    }

    /// Adds `count` rows of a top-level column, which all have this text.
    pub(super) fn push_repeated(&mut self, text: &str, count: usize) {
        self.push_present(count);
        self.page.values += count;
        match &mut self.dictionary {
            Some(dictionary) if count > 0 => {
                self.page.indices.extend(std::iter::repeat_n(dictionary.index_of::<true>(text.as_bytes()), count));
                dictionary.count_repeats(count - 1);
            }
            _ => self.add::<true, _>(std::iter::repeat_n(text, count)),
        }
    }

    /// Says that the last row is whole, so that a full page or dictionary may end here.
    pub(super) fn end_rows(&mut self, page_bytes: usize) -> Result<()> {
        if self.dictionary.as_ref().is_some_and(|dictionary| dictionary.entries().len() > self.open_bytes) {
            self.end_dictionary()?;
        }
        let OpenPage { slots, plain, indices, .. } = &self.page;
        let is_full = plain.len() + size_of_val(&indices[..]) + slots >= page_bytes.min(self.open_bytes);
        if is_full { self.end_page() } else { Ok(()) }
    }

    /// Compresses what is still open, and frees the buffers.
    pub(super) fn seal(&mut self) -> Result<()> {
        self.end_dictionary()?;
        self.end_page()?;
        self.page = OpenPage::default();
        Ok(())
    }

    /// Returns the bytes of a sealed chunk, and their description for the footer.
    pub(super) fn finish(self, column: &ColumnDescPtr) -> Result<(Blocks, ColumnCloseResult)> {
        self.pages.finish(column, self.statistics.as_ref()).map_err(Error::encoding)
    }

    fn add_strings(&mut self, offsets: &[i32], bytes: &[u8], rows: &[u32]) {
        self.add::<true, _>(
            rows.iter().map(|&row| &bytes[offsets[row as usize] as usize..offsets[row as usize + 1] as usize]),
        );
    }

    #[inline]
    fn add<const HAS_LENGTH: bool, V: AsRef<[u8]>>(&mut self, mut values: impl Iterator<Item = V>) {
        if let Some(dictionary) = &mut self.dictionary {
            for value in values.by_ref() {
                self.page.indices.push(dictionary.index_of::<HAS_LENGTH>(value.as_ref()));
                // Before any page has used it, the dictionary can be dropped in the middle of a row.
                if dictionary.has_failed_its_trial() && self.pages.is_empty() {
                    self.page.make_plain(dictionary);
                    self.dictionary = None;
                    break;
                }
            }
        }
        for value in values {
            put_plain::<HAS_LENGTH>(&mut self.page.plain, value.as_ref());
        }
    }

    /// Makes later values plain. The earlier ones become plain too, if no page has used the dictionary and it saves little.
    fn end_dictionary(&mut self) -> Result<()> {
        let Some(dictionary) = &self.dictionary else { return Ok(()) };
        if self.pages.is_empty() && !dictionary.saves_space() {
            self.page.make_plain(dictionary);
        } else {
            self.end_page()?;
        }
        match self.dictionary.take() {
            Some(dictionary) => self.pages.set_dictionary(dictionary.entries(), dictionary.len()),
            None => Ok(()),
        }
    }

    fn end_page(&mut self) -> Result<()> {
        if self.page.slots == 0 {
            return Ok(());
        }
        self.add_page_statistics();
        let OpenPage { slots, repetitions, plain, indices, .. } = &self.page;
        let encoding = if indices.is_empty() { Encoding::PLAIN } else { Encoding::RLE_DICTIONARY };
        let continued_lists = repetitions.iter().filter(|level| **level > 0).count();
        let rows = slots - continued_lists;
        if self.max_definition == 0 && indices.is_empty() && self.physical != Physical::BOOLEAN {
            // Such a page is nothing but its values, so they need no copy.
            self.pages.add(plain, encoding, *slots, rows)?;
        } else {
            self.pages.add(&self.page_body(), encoding, *slots, rows)?;
        }
        self.page.clear(4 * self.open_bytes);
        Ok(())
    }

    fn add_page_statistics(&mut self) {
        let Some(statistics) = &mut self.statistics else { return };
        let OpenPage { slots, values, plain, indices, .. } = &self.page;
        let has_lengths = self.physical == Physical::BYTE_ARRAY;
        let bounds = match &self.dictionary {
            Some(dictionary) => {
                let start = if has_lengths { LENGTH_BYTES } else { 0 };
                Bounds::of(self.physical, dictionary.entries_among(indices).map(|entry| &entry[start..]))
            }
            None if has_lengths => Bounds::of(self.physical, values_with_lengths(plain)),
            None => Bounds::of(self.physical, plain.chunks_exact(self.width)),
        };
        statistics.add_page(bounds, slots - values);
    }

    /// Encodes the open page's levels and values.
    fn page_body(&self) -> Vec<u8> {
        let OpenPage { slots, definitions, repetitions, plain, indices, .. } = &self.page;
        let mut body = Vec::with_capacity((plain.len() + 2 * indices.len() + slots / 4 + 64).next_power_of_two());
        if self.max_repetition > 0 {
            hybrid::encode_levels(repetitions, self.max_repetition, &mut body);
        }
        if self.max_definition > 0 {
            hybrid::encode_levels(definitions, self.max_definition, &mut body);
        }
        if !indices.is_empty() {
            hybrid::encode_indices(indices, &mut body);
        } else if self.physical == Physical::BOOLEAN {
            hybrid::pack(plain, 1, &mut body);
        } else {
            body.extend_from_slice(plain);
        }
        body
    }
}

impl OpenPage {
    /// Replaces the page's indices by the values that they stand for.
    fn make_plain(&mut self, dictionary: &Dictionary) {
        for index in std::mem::take(&mut self.indices) {
            self.plain.extend_from_slice(dictionary.entry(index));
        }
    }

    /// Empties the page. Its buffers shrink, or every column would keep room for the largest value that it has ever had.
    fn clear(&mut self, kept_bytes: usize) {
        self.slots = 0;
        self.values = 0;
        for buffer in [&mut self.definitions, &mut self.repetitions, &mut self.plain] {
            buffer.clear();
            buffer.shrink_to(kept_bytes);
        }
        self.indices.clear();
        self.indices.shrink_to(kept_bytes / size_of::<u32>());
    }
}

fn values_with_lengths(mut plain: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || {
        let (length, rest) = plain.split_first_chunk()?;
        let (value, later) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
        plain = later;
        Some(value)
    })
}
