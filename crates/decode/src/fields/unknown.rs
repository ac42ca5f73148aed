//! Counts the fields of one record type that reached no column.

use indexmap::IndexSet;

/// Producers choose the names, so only so many are told apart, and only by their start.
const MAX_NAMES: usize = 256;
const MAX_NAME_BYTES: usize = 100;
/// This stands for all names beyond the limit.
const OTHERS: &str = "*";

/// Stands for a field's name.
#[derive(Clone, Copy)]
pub(crate) struct NameId(u32);

#[derive(Default)]
pub(crate) struct UnknownFields {
    names: IndexSet<String, foldhash::fast::RandomState>,
    /// Each occurrence with its row, so that it goes when the row is abandoned or read again in another way.
    found: Vec<(u32, NameId)>,
}

impl UnknownFields {
    #[inline]
    pub(crate) fn id_of(&mut self, name: &str) -> NameId {
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let index = self.names.get_index_of(name).unwrap_or_else(|| {
            self.names.insert_full(if self.names.len() < MAX_NAMES { name } else { OTHERS }.to_owned()).0
        });
        NameId(index as u32)
    }

    pub(crate) fn name_of(&self, NameId(index): NameId) -> &str {
        &self.names[index as usize]
    }

    #[inline]
    pub(crate) fn add(&mut self, row: usize, name: NameId) {
        self.found.push((row as u32, name));
    }

    /// Keeps those of the first `rows` rows.
    pub(crate) fn truncate(&mut self, rows: usize) {
        self.found.truncate(self.found.partition_point(|(row, _)| (*row as usize) < rows));
    }

    pub(crate) fn trim(&mut self) {
        self.found.shrink_to(4 * self.found.len());
    }

    pub(crate) fn counts(&self) -> impl Iterator<Item = (&str, u64)> {
        let mut counts = vec![0; self.names.len()];
        for (_, NameId(index)) in &self.found {
            counts[*index as usize] += 1;
        }
        self.names.iter().map(String::as_str).zip(counts).filter(|(_, count)| *count > 0)
    }
}
