//! A column chunk's least and greatest values, by which readers skip it.

use std::cmp::Ordering;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Float32Type, Float64Type};
use parquet::basic::Type as Physical;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::ColumnDescriptor;

/// A longer bound is replaced by a shorter and looser one.
const MAX_BYTES: usize = 64;

type Range<T> = Option<(T, T)>;

#[derive(Clone)]
pub(super) enum Bounds {
    Flags(Range<bool>),
    Ints(Range<i32>),
    Longs(Range<i64>),
    /// NaNs are counted, and not ranged.
    Floats(Range<f32>, u64),
    Doubles(Range<f64>, u64),
    /// With their width.
    Decimals(Range<i128>, usize),
    Bytes(Range<Vec<u8>>),
}

impl Bounds {
    pub(super) fn new(physical: Physical, width: usize) -> Self {
        match physical {
            Physical::BOOLEAN => Self::Flags(None),
            Physical::INT32 => Self::Ints(None),
            Physical::INT64 => Self::Longs(None),
            Physical::FLOAT => Self::Floats(None, 0),
            Physical::DOUBLE => Self::Doubles(None, 0),
            Physical::FIXED_LEN_BYTE_ARRAY => Self::Decimals(None, width),
            Physical::BYTE_ARRAY | Physical::INT96 => Self::Bytes(None),
        }
    }

    /// Apart from [`Self::cover`], which sees a dictionary's values only once each.
    pub(super) fn count_nans(&mut self, array: &dyn Array, rows: &[u32]) {
        fn count<T: Copy + Into<f64>>(values: &[T], rows: &[u32]) -> u64 {
            rows.iter().filter(|&&row| values[row as usize].into().is_nan()).count() as u64
        }
        match (self, array.data_type()) {
            (Self::Floats(_, nans), DataType::Float32) => {
                *nans += count(array.as_primitive::<Float32Type>().values(), rows)
            }
            (Self::Doubles(_, nans), DataType::Float64) => {
                *nans += count(array.as_primitive::<Float64Type>().values(), rows)
            }
            _ => {}
        }
    }

    /// Takes in values in the plain encoding.
    pub(super) fn cover(&mut self, plain: &[u8]) {
        let (fours, eights) = (plain.as_chunks().0.iter().copied(), plain.as_chunks().0.iter().copied());
        match self {
            Self::Flags(range) => widen(range, plain.iter().map(|byte| *byte != 0), Ord::cmp),
            Self::Ints(range) => widen(range, fours.map(i32::from_le_bytes), Ord::cmp),
            Self::Longs(range) => widen(range, eights.map(i64::from_le_bytes), Ord::cmp),
            Self::Floats(range, _) => {
                widen(range, fours.map(f32::from_le_bytes).filter(|it| !it.is_nan()), f32::total_cmp)
            }
            Self::Doubles(range, _) => {
                widen(range, eights.map(f64::from_le_bytes).filter(|it| !it.is_nan()), f64::total_cmp)
            }
            Self::Decimals(range, width) => {
                let signed = |bytes: &[u8]| {
                    bytes.iter().fold(-i128::from(bytes[0] >> 7), |high, low| high << 8 | i128::from(*low))
                };
                widen(range, plain.chunks_exact(*width).map(signed), Ord::cmp);
            }
            Self::Bytes(range) => {
                // The first eight bytes, as a number, settle most comparisons without a call.
                fn keyed(value: &[u8]) -> (u64, &[u8]) {
                    let padded =
                        || value.iter().zip((0..8).rev()).map(|(byte, place)| u64::from(*byte) << (8 * place)).sum();
                    (value.first_chunk().map_or_else(padded, |start| u64::from_be_bytes(*start)), value)
                }
                let mut rest = plain;
                let values = std::iter::from_fn(|| {
                    let (length, value) = rest.split_first_chunk()?;
                    let (value, later) = value.split_at_checked(u32::from_le_bytes(*length) as usize)?;
                    rest = later;
                    Some(keyed(value))
                });
                let mut wider = range.as_ref().map(|(least, most)| (keyed(least), keyed(most)));
                widen(&mut wider, values, Ord::cmp);
                // One byte more than a bound can have shows that the value goes on.
                let start = |value: &[u8]| value[..value.len().min(MAX_BYTES + 1)].to_vec();
                *range = wider.map(|((_, least), (_, most))| (start(least), start(most)));
            }
        }
    }

    pub(super) fn statistics(self, column: &ColumnDescriptor, nulls: u64) -> Statistics {
        macro_rules! of {
            ($range:expr) => {{
                let (least, most) = $range.unzip();
                let statistics = ValueStatistics::new(least, most, None, Some(nulls), false);
                statistics.with_backwards_compatible_min_max(column.sort_order().is_signed())
            }};
        }
        match self {
            Self::Flags(range) => Statistics::Boolean(of!(range)),
            Self::Ints(range) => Statistics::Int32(of!(range)),
            Self::Longs(range) => Statistics::Int64(of!(range)),
            // Java's reader knows no count of NaNs, and would skip them along with the values in the range.
            Self::Floats(range, nans) => Statistics::Float(of!(range.filter(|_| nans == 0)).with_nan_count(Some(nans))),
            Self::Doubles(range, nans) => {
                Statistics::Double(of!(range.filter(|_| nans == 0)).with_nan_count(Some(nans)))
            }
            Self::Decimals(range, width) => {
                let stored = |value: i128| FixedLenByteArray::from(value.to_be_bytes()[16 - width..].to_vec());
                Statistics::FixedLenByteArray(of!(range.map(|(least, most)| (stored(least), stored(most)))))
            }
            Self::Bytes(range) => {
                let short = range.as_ref().and_then(|(least, most)| Some((below(least), above(most)?)));
                let is_exact = range.as_ref().zip(short.as_ref()).map(|(it, short)| (it.0 == short.0, it.1 == short.1));
                let (is_least_exact, is_most_exact) = is_exact.unwrap_or_default();
                let statistics = of!(short.map(|(least, most)| (ByteArray::from(least), ByteArray::from(most))));
                Statistics::ByteArray(statistics.with_min_is_exact(is_least_exact).with_max_is_exact(is_most_exact))
            }
        }
    }
}

fn widen<T: Copy>(range: &mut Range<T>, mut values: impl Iterator<Item = T>, order: impl Fn(&T, &T) -> Ordering) {
    let Some(start) = range.or_else(|| values.next().map(|first| (first, first))) else { return };
    *range = Some(values.fold(start, |(least, most), value| {
        (std::cmp::min_by(least, value, &order), std::cmp::max_by(most, value, &order))
    }));
}

/// Cut between characters, if it is text.
fn below(value: &[u8]) -> Vec<u8> {
    let is_a_start = |end: &usize| value.get(*end).is_none_or(|byte| byte & 0xc0 != 0x80);
    value[..(0..=value.len().min(MAX_BYTES)).rfind(is_a_start).unwrap_or(0)].to_vec()
}

/// `None` if there is no short one.
fn above(value: &[u8]) -> Option<Vec<u8>> {
    if value.len() <= MAX_BYTES {
        return Some(value.to_vec());
    }
    let start = below(value);
    let Ok(text) = str::from_utf8(&start) else {
        let last = start.iter().rposition(|byte| *byte < u8::MAX)?;
        return Some([&start[..last], &[start[last] + 1]].concat());
    };
    let (at, next) = text.char_indices().rev().find_map(|(at, it)| Some((at, char::from_u32(u32::from(it) + 1)?)))?;
    Some(format!("{}{next}", &text[..at]).into())
}
