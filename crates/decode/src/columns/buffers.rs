//! The buffers that hold values of variable length, in the layout that Arrow has for them.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow::error::ArrowError;

use crate::error::DecodeError;

/// A buffer keeps this much capacity, or that for four times the values that it last had.
const KEPT_BYTES: usize = 4 << 10;

/// Where each variable-length value starts, and the last one ends.
pub(crate) struct Offsets(Vec<i32>);

/// Strings or byte strings, side by side in one buffer.
#[derive(Default)]
pub(crate) struct ByteStrings {
    pub(crate) offsets: Offsets,
    pub(crate) data: Vec<u8>,
}

impl Default for Offsets {
    fn default() -> Self {
        Self(vec![0])
    }
}

impl Offsets {
    #[inline]
    pub(crate) fn push(&mut self, end: usize) -> Result<(), DecodeError> {
        self.0.push(end.try_into().map_err(|_| DecodeError::new("the column is past 2 GiB in one batch"))?);
        Ok(())
    }

    /// Returns where the last value lies.
    pub(crate) fn last_range(&self) -> Range<usize> {
        self.0[self.0.len().saturating_sub(2)] as usize..self.end()
    }

    pub(crate) fn push_empty(&mut self) {
        self.0.push(self.0[self.0.len() - 1]);
    }

    pub(crate) fn end(&self) -> usize {
        self.0[self.0.len() - 1] as usize
    }

    /// Returns where the values that are kept end.
    pub(crate) fn truncate(&mut self, len: usize) -> usize {
        self.0.truncate(len + 1);
        self.end()
    }

    pub(crate) fn trim(&mut self) {
        trim(&mut self.0);
    }

    pub(crate) fn to_buffer(&self) -> OffsetBuffer<i32> {
        OffsetBuffer::new(self.0.clone().into())
    }
}

impl ByteStrings {
    #[inline]
    pub(crate) fn push(&mut self, value: &[u8]) -> Result<(), DecodeError> {
        self.data.extend_from_slice(value);
        self.offsets.push(self.data.len())
    }

    pub(crate) fn get(&self, index: usize) -> &[u8] {
        &self.data[self.offsets.0[index] as usize..self.offsets.0[index + 1] as usize]
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.data.truncate(self.offsets.truncate(len));
    }

    pub(crate) fn trim(&mut self) {
        self.offsets.trim();
        trim(&mut self.data);
    }

    pub(crate) fn to_text(&self, nulls: Option<NullBuffer>) -> Result<ArrayRef, ArrowError> {
        Ok(Arc::new(StringArray::try_new(self.offsets.to_buffer(), Buffer::from_vec(self.data.clone()), nulls)?))
    }
}

/// Frees the capacity that the present values are far from needing.
pub(crate) fn trim<T>(values: &mut Vec<T>) {
    values.shrink_to((4 * values.len()).max(KEPT_BYTES / size_of::<T>()));
}
