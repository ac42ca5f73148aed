//! Finds how many rows of a row group can be decoded at a time, from its pages. It trusts no statistics.

use parquet::basic::{Encoding, Type as Physical};
use parquet::column::page::Page;
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::{
    AsBytes, BoolType, ByteArrayType, DataType, DoubleType, FixedLenByteArrayType, FloatType, Int32Type, Int64Type,
    Int96Type,
};
use parquet::errors::Result;

use super::group::Group;
use crate::file::{BATCH_BYTES, BATCH_ROWS};
use crate::sizes::VALUE_BYTES;

/// A batch has a power of two of rows, from 1 up.
const CHOICES: usize = BATCH_ROWS.ilog2() as usize + 1;
/// A batch may exceed its size by the widest row, up to this. Otherwise one wide row would make every batch one row.
const MAX_EXCESS_BYTES: usize = 24 << 20;
/// A column with longer values than this is measured row by row.
const SHORT_VALUE_BYTES: usize = 1 << 10;

/// For each choice of rows, the most that a batch decodes to.
type Peaks = [usize; CHOICES];

pub(super) fn batch_rows(group: &Group, leaves: &[usize]) -> Result<usize> {
    let mut total = [0; CHOICES];
    for &leaf in leaves {
        let peaks = peaks_of(group, leaf)?;
        total = std::array::from_fn(|choice| total[choice] + peaks[choice]);
    }
    let allowed = BATCH_BYTES + total[0].min(MAX_EXCESS_BYTES);
    Ok(1 << total.iter().rposition(|bytes| *bytes <= allowed).unwrap_or(0))
}

fn peaks_of(group: &Group, leaf: usize) -> Result<Peaks> {
    let column = group.column(leaf).column_descr();
    let width = match column.physical_type() {
        Physical::FIXED_LEN_BYTE_ARRAY => (column.type_length().unsigned_abs() as usize).max(2 * VALUE_BYTES),
        _ => VALUE_BYTES,
    };
    let even_length = match column.physical_type() {
        _ if column.max_rep_level() > 0 => None,
        Physical::BYTE_ARRAY => length_of_short_values(group, leaf)?,
        _ => Some(0),
    };
    if let Some(length) = even_length {
        return Ok(std::array::from_fn(|choice| (width + length) << choice));
    }
    require_few_levels(group, leaf)?;
    match column.physical_type() {
        Physical::BOOLEAN => row_by_row::<BoolType>(group, leaf, width),
        Physical::INT32 => row_by_row::<Int32Type>(group, leaf, width),
        Physical::INT64 => row_by_row::<Int64Type>(group, leaf, width),
        Physical::INT96 => row_by_row::<Int96Type>(group, leaf, width),
        Physical::FLOAT => row_by_row::<FloatType>(group, leaf, width),
        Physical::DOUBLE => row_by_row::<DoubleType>(group, leaf, width),
        Physical::BYTE_ARRAY => row_by_row::<ByteArrayType>(group, leaf, width),
        Physical::FIXED_LEN_BYTE_ARRAY => row_by_row::<FixedLenByteArrayType>(group, leaf, width),
    }
}

/// Measures text outside lists quickly, by the longest entry of the dictionary or the highest average of a page that holds
/// its values whole. A batch exceeds that by at most its first and last page. Long values and other encodings give `None`.
fn length_of_short_values(group: &Group, leaf: usize) -> Result<Option<usize>> {
    let mut longest = 0;
    for page in group.pages(leaf)? {
        let page = page?;
        let length = match (&page, page.encoding()) {
            (Page::DictionaryPage { buf, .. }, _) => longest_entry(buf),
            (_, Encoding::RLE_DICTIONARY | Encoding::PLAIN_DICTIONARY) => 0,
            (_, Encoding::PLAIN | Encoding::DELTA_LENGTH_BYTE_ARRAY) => {
                page.buffer().len() / page.num_values().max(1) as usize
            }
            _ => return Ok(None),
        };
        if length > SHORT_VALUE_BYTES {
            return Ok(None);
        }
        longest = longest.max(length);
    }
    Ok(Some(longest))
}

fn longest_entry(mut dictionary: &[u8]) -> usize {
    let mut longest = 0;
    while let Some((length, rest)) = dictionary.split_first_chunk() {
        let length = u32::from_le_bytes(*length) as usize;
        longest = longest.max(length);
        dictionary = rest.get(length..).unwrap_or_default();
    }
    longest
}

/// A run of a billion nulls in one list takes a few bytes of a page, and even measuring it would hold its levels.
fn require_few_levels(group: &Group, leaf: usize) -> Result<()> {
    let limit = group.limits().page_bytes;
    let most_levels = limit / VALUE_BYTES;
    if group.column(leaf).num_values().unsigned_abs() <= most_levels as u64 {
        return Ok(());
    }
    let mut pages = group.pages(leaf)?;
    while let Some(page) = pages.peek_next_page()? {
        if page.num_levels.is_some_and(|levels| levels > most_levels) {
            return Err(group.refuse(leaf, "a page decodes to", limit));
        }
        pages.skip_next_page()?;
    }
    Ok(())
}

/// This reader's values point into their pages, so a dictionary's entries are not copied.
fn row_by_row<T: DataType>(group: &Group, leaf: usize, width: usize) -> Result<Peaks> {
    let mut reader = ColumnReaderImpl::<T>::new(group.column(leaf).column_descr_ptr(), group.pages(leaf)?);
    let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
    let (mut peaks, mut open) = ([0; CHOICES], [0; CHOICES]);
    for row in 0_usize.. {
        let (_, _, levels) = reader.read_records(1, Some(&mut definitions), Some(&mut repetitions), &mut values)?;
        if levels == 0 {
            break;
        }
        let mut bytes = levels * width;
        if T::get_physical_type() == Physical::BYTE_ARRAY {
            bytes += values.iter().map(|value| value.as_bytes().len()).sum::<usize>();
        }
        if bytes > group.limits().row_bytes {
            return Err(group.refuse(leaf, "a row decodes to", group.limits().row_bytes));
        }
        for (choice, (peak, open)) in peaks.iter_mut().zip(&mut open).enumerate() {
            let starts_batch = row.is_multiple_of(1 << choice);
            *open = if starts_batch { bytes } else { *open + bytes };
            *peak = (*peak).max(*open);
        }
        definitions.clear();
        repetitions.clear();
        values.clear();
    }
    Ok(peaks)
}
