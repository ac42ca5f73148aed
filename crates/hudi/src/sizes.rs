//! What rows take in memory, which their encoded size does not tell: a dictionary, a run of nulls or a column that a
//! file lacks can each make a few bytes stand for very many.
//!
//! A value counts as 8 bytes or its width if that is more, null or not. Text counts its length on top of that.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch, UInt32Array};
use arrow::compute::take_record_batch;
use arrow::datatypes::{DataType, Fields};

use crate::Result;
use crate::schema::find_stored_field;

/// Narrower values count as this too, since levels and indices stand beside them while they are encoded.
pub const VALUE_BYTES: usize = 8;

/// Returns what a value of this type takes even when it is null or empty.
pub fn fixed_bytes(ty: &DataType) -> usize {
    match ty {
        DataType::Struct(fields) => fields.iter().map(|field| fixed_bytes(field.data_type())).sum(),
        DataType::FixedSizeBinary(width) => (width.unsigned_abs() as usize).max(VALUE_BYTES),
        other => other.primitive_width().unwrap_or(0).max(VALUE_BYTES),
    }
}

/// Tells the size of any run of rows, at a cost that does not grow with the run.
#[derive(Default)]
pub struct RowSizes<'a> {
    /// What every row takes, whatever it holds.
    fixed: usize,
    /// The offsets of each column of text or bytes.
    texts: Vec<&'a [i32]>,
    lists: Vec<ListSizes<'a>>,
}

/// A column of lists or maps.
struct ListSizes<'a> {
    offsets: &'a [i32],
    elements: RowSizes<'a>,
}

impl<'a> RowSizes<'a> {
    /// Measures the rows of these columns.
    pub fn of(columns: impl IntoIterator<Item = &'a dyn Array>) -> Self {
        let mut sizes = Self::default();
        for column in columns {
            sizes.add(column, None);
        }
        sizes
    }

    /// Measures the rows of a batch.
    pub fn of_batch(batch: &'a RecordBatch) -> Self {
        Self::of(batch.columns().iter().map(AsRef::as_ref))
    }

    /// Measures the rows of a batch with the nulls that [`crate::schema::conform`] adds for the fields of `target` that
    /// they lack.
    pub(crate) fn once_conformed(batch: &'a RecordBatch, target: &Fields) -> Self {
        let mut sizes = Self::default();
        sizes.add_fields(batch.schema_ref().fields(), batch.columns(), Some(target));
        sizes
    }

    /// Counts a column. `target` is the type that it will be conformed to, if any.
    fn add(&mut self, array: &'a dyn Array, target: Option<&DataType>) {
        let target_of_elements = match target {
            Some(DataType::List(element) | DataType::Map(element, _)) => Some(element.data_type()),
            _ => None,
        };
        match array.data_type() {
            DataType::Struct(fields) => {
                let target = if let Some(DataType::Struct(target)) = target { Some(target) } else { None };
                return self.add_fields(fields, array.as_struct().columns(), target);
            }
            DataType::Utf8 => self.texts.push(array.as_string::<i32>().value_offsets()),
            DataType::Binary => self.texts.push(array.as_binary::<i32>().value_offsets()),
            DataType::List(_) => {
                let list = array.as_list::<i32>();
                self.add_list(list.value_offsets(), list.values(), target_of_elements);
            }
            DataType::Map(..) => {
                let map = array.as_map();
                self.add_list(map.value_offsets(), map.entries(), target_of_elements);
            }
            _ => {}
        }
        self.fixed += fixed_bytes(array.data_type());
    }

    fn add_list(&mut self, offsets: &'a [i32], values: &'a dyn Array, target: Option<&DataType>) {
        let mut elements = Self::default();
        elements.add(values, target);
        self.lists.push(ListSizes { offsets, elements });
    }

    /// Counts the columns of a batch or a struct, and the fields of `target` that they lack.
    fn add_fields(&mut self, fields: &Fields, columns: &'a [ArrayRef], target: Option<&Fields>) {
        let mut targets = vec![None; fields.len()];
        for (index, wanted) in target.into_iter().flatten().enumerate() {
            match find_stored_field(fields, wanted.name(), index) {
                Some(found) => targets[found] = Some(wanted.data_type()),
                None => self.fixed += fixed_bytes(wanted.data_type()),
            }
        }
        for (column, target) in columns.iter().zip(targets) {
            self.add(column, target);
        }
    }

    /// Returns what these rows take together.
    pub fn bytes(&self, rows: Range<usize>) -> usize {
        let span = |offsets: &[i32]| offsets[rows.start] as usize..offsets[rows.end] as usize;
        let texts: usize = self.texts.iter().map(|offsets| span(offsets).len()).sum();
        let lists: usize = self.lists.iter().map(|list| list.elements.bytes(span(list.offsets))).sum();
        self.fixed * rows.len() + texts + lists
    }

    /// Returns what one row takes.
    pub fn row(&self, row: usize) -> usize {
        self.bytes(row..row + 1)
    }

    /// Returns the longest run from the start of `rows` that is within `max_bytes`, or else the first row alone.
    pub(crate) fn first_step(&self, rows: Range<usize>, max_bytes: usize) -> Range<usize> {
        let mut fits = rows.end.min(rows.start + 1);
        let mut too_far = rows.end + 1;
        while fits + 1 < too_far {
            let middle = fits.midpoint(too_far);
            if self.bytes(rows.start..middle) <= max_bytes {
                fits = middle;
            } else {
                too_far = middle;
            }
        }
        rows.start..fits
    }

    /// Cuts the first `rows` into runs that are within `max_bytes`. A larger row is a run of its own.
    pub fn steps(&self, rows: usize, max_bytes: usize) -> Vec<Range<usize>> {
        let step_from = |start: usize| (start < rows).then(|| self.first_step(start..rows, max_bytes));
        std::iter::successors(step_from(0), |last| step_from(last.end)).collect()
    }
}

/// Cuts `items` into runs that are within `max_bytes`. A larger item is a run of its own.
pub fn steps_of<T>(mut items: &[T], max_bytes: usize, bytes_of: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut bytes = 0;
        let fitting = items.iter().take_while(|item| {
            bytes += bytes_of(item);
            bytes <= max_bytes
        });
        items.split_off(..fitting.count().max(1))
    })
}

/// Copies these rows. Unlike a slice, the result holds nothing of the other rows.
pub(crate) fn copy_of_rows(batch: &RecordBatch, rows: Range<usize>) -> Result<RecordBatch> {
    if rows.len() == batch.num_rows() || batch.num_columns() == 0 {
        return Ok(batch.slice(rows.start, rows.len()));
    }
    Ok(take_record_batch(batch, &UInt32Array::from_iter_values(rows.map(|row| row as u32)))?)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::array::{Int32Array, ListArray, StringArray, StructArray};
    use arrow::buffer::OffsetBuffer;
    use arrow::datatypes::Field;

    use super::*;

    #[test]
    fn rows_count_their_text_their_elements_and_the_fields_that_they_lack() {
        let number = |name: &str| Arc::new(Field::new(name, DataType::Int32, true));
        let items = StructArray::from(vec![(number("a"), Arc::new(Int32Array::new_null(4)) as _)]);
        let element = Arc::new(Field::new_struct("element", vec![number("a")], true));
        let list = ListArray::new(element, OffsetBuffer::from_lengths([0, 3, 1]), Arc::new(items), None);
        let text = StringArray::from(vec![Some("12345"), None, Some("1")]);
        let batch = RecordBatch::try_from_iter([("text", Arc::new(text) as _), ("list", Arc::new(list) as _)]).unwrap();
        let sizes = RowSizes::of_batch(&batch);
        assert_eq!([0, 1, 2].map(|row| sizes.row(row)), [16 + 5, 16 + 3 * 8, 16 + 1 + 8]);
        assert_eq!(RowSizes::of_batch(&batch.slice(1, 2)).bytes(0..2), 40 + 25);
        assert_eq!(sizes.steps(3, 61), [0..2, 2..3]);
        assert_eq!(sizes.steps(3, 1), [0..1, 1..2, 2..3]);

        let wider = Field::new_struct("element", vec![number("b"), number("A")], true);
        let target = Fields::from(vec![number("new"), Arc::new(Field::new_list("list", wider, true))]);
        assert_eq!(RowSizes::once_conformed(&batch, &target).row(1), 40 + 8 + 3 * 8);
    }

    #[test]
    fn a_step_is_within_its_bytes_or_one_item() {
        let steps: Vec<_> = steps_of(&[1, 2, 9, 3, 1, 1], 4, |bytes| *bytes).collect();
        assert_eq!(steps, [&[1, 2][..], &[9], &[3, 1], &[1]]);
    }
}
