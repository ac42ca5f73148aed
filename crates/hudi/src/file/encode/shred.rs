//! Takes nested values apart into leaves, with the definition and repetition levels that put them together again.

use std::slice::IterMut;

use arrow::array::{Array, AsArray};
use arrow::datatypes::{DataType, Field};

use super::chunk::ChunkWriter;
use crate::{Error, Result};

/// One entry of a leaf column. It is a value, or a null or an empty list at some level above it.
#[derive(Clone, Copy)]
struct Slot {
    /// The index in the array at hand. It means nothing once the slot has stopped short of that array's level.
    index: u32,
    definition: u8,
    repetition: u8,
}

/// The levels of the array at hand.
#[derive(Clone, Copy, Default)]
struct Depth {
    definition: u8,
    repetition: u8,
}

/// Adds `rows` of a top-level column to as many of `leaves` as it has.
pub(super) fn column(field: &Field, array: &dyn Array, rows: &[u32], leaves: &mut IterMut<ChunkWriter>) -> Result<()> {
    if array.data_type() != field.data_type() {
        return Err(Error::encoding(format_args!(
            "{} is {}, not {}",
            field.name(),
            array.data_type(),
            field.data_type()
        )));
    }
    if array.null_count() == 0 && !field.data_type().is_nested() {
        let leaf = next(leaves)?;
        leaf.push_present(rows.len());
        return leaf.push_values(array, rows);
    }
    let slots = rows.iter().map(|&index| Slot { index, definition: 0, repetition: 0 });
    descend(field, array, slots.collect(), Depth::default(), leaves)
}

fn descend(
    field: &Field,
    array: &dyn Array,
    mut slots: Vec<Slot>,
    mut depth: Depth,
    leaves: &mut IterMut<ChunkWriter>,
) -> Result<()> {
    let is_valid = |slot: &Slot| array.nulls().is_none_or(|nulls| nulls.is_valid(slot.index as usize));
    let mut reaching = slots.iter_mut().filter(|slot| slot.definition == depth.definition);
    if field.is_nullable() {
        for slot in reaching {
            slot.definition += u8::from(is_valid(slot));
        }
        depth.definition += 1;
    } else if array.null_count() > 0 && !reaching.all(|slot| is_valid(slot)) {
        return Err(Error::encoding(format_args!("{} is required, and has a null", field.name())));
    }
    let within = Depth { definition: depth.definition + 1, repetition: depth.repetition + 1 };
    match field.data_type() {
        DataType::Struct(fields) => {
            let mut children = fields.iter().zip(array.as_struct().columns());
            children.try_for_each(|(field, child)| descend(field, child, slots.clone(), depth, leaves))
        }
        DataType::List(element) => {
            let list = array.as_list::<i32>();
            descend(element, list.values(), elements(&slots, list.value_offsets(), depth), within, leaves)
        }
        DataType::Map(entry, _) => {
            let map = array.as_map();
            descend(entry, map.entries(), elements(&slots, map.value_offsets(), depth), within, leaves)
        }
        _ => {
            let leaf = next(leaves)?;
            leaf.push_levels(slots.iter().map(|slot| slot.definition), slots.iter().map(|slot| slot.repetition));
            let present = slots.iter().filter(|slot| slot.definition == depth.definition).map(|slot| slot.index);
            leaf.push_values(array, &present.collect::<Vec<_>>())
        }
    }
}

/// Replaces each list that has elements by them.
fn elements(lists: &[Slot], offsets: &[i32], depth: Depth) -> Vec<Slot> {
    let mut slots = Vec::with_capacity(2 * lists.len());
    for &list in lists {
        let (at, is_present) = (list.index as usize, list.definition == depth.definition);
        let range = if is_present { offsets[at] as u32..offsets[at + 1] as u32 } else { 0..0 };
        let (first, definition) = (range.start, depth.definition + 1);
        let repetition = |index| if index == first { list.repetition } else { depth.repetition + 1 };
        if range.is_empty() {
            slots.push(list);
        }
        slots.extend(range.map(|index| Slot { index, definition, repetition: repetition(index) }));
    }
    slots
}

fn next<'a>(leaves: &mut IterMut<'a, ChunkWriter>) -> Result<&'a mut ChunkWriter> {
    leaves.next().ok_or_else(|| Error::encoding("the rows have more columns than the file"))
}
