//! A column chunk's distinct values.

use std::hash::Hasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// If few values have come twice by the time a dictionary has this many, it is given up, having cost little.
const TRIAL_ENTRIES: usize = 1024;
/// In the plain encoding, text and bytes have their length in front, in this many bytes.
pub(super) const LENGTH_BYTES: usize = 4;

#[derive(Clone, Default)]
pub(super) struct Dictionary {
    /// The entries are in the plain encoding, as the dictionary's page holds them.
    entries: Vec<u8>,
    /// Where each entry starts and ends.
    spans: Vec<(usize, usize)>,
    table: HashTable<u32>,
    hasher: RandomState,
    lookups: usize,
}

/// Appends a value in the plain encoding.
#[inline]
pub(super) fn put_plain<const HAS_LENGTH: bool>(out: &mut Vec<u8>, value: &[u8]) {
    if HAS_LENGTH {
        out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    }
    out.extend_from_slice(value);
}

impl Dictionary {
    /// Returns the index of a value, and adds the value if it is new.
    #[inline]
    pub(super) fn index_of<const HAS_LENGTH: bool>(&mut self, value: &[u8]) -> u32 {
        let Self { entries, spans, table, hasher, lookups } = self;
        *lookups += 1;
        let value_at = |index: u32| {
            let (start, end) = spans[index as usize];
            // A length that the compiler knows makes the comparison one instruction.
            if HAS_LENGTH { &entries[start + LENGTH_BYTES..end] } else { &entries[start..][..value.len()] }
        };
        // A column that has had one value so far needs no hashing.
        if spans.len() == 1 && value_at(0) == value {
            return 0;
        }
        let hash = |value: &[u8]| {
            let mut hasher = std::hash::BuildHasher::build_hasher(hasher);
            hasher.write(value);
            hasher.finish()
        };
        if let Some(&known) = table.find(hash(value), |&index| value_at(index) == value) {
            return known;
        }
        let (index, start) = (spans.len() as u32, entries.len());
        table.insert_unique(hash(value), index, |&index| hash(value_at(index)));
        put_plain::<HAS_LENGTH>(entries, value);
        spans.push((start, entries.len()));
        index
    }

    /// Counts values that equal one just looked up.
    pub(super) fn count_repeats(&mut self, count: usize) {
        self.lookups += count;
    }

    pub(super) fn len(&self) -> usize {
        self.spans.len()
    }

    /// Returns the memory that it holds beside the entries.
    pub(super) fn lookup_bytes(&self) -> usize {
        self.spans.capacity() * size_of::<(usize, usize)>() + self.table.allocation_size()
    }

    pub(super) fn entries(&self) -> &[u8] {
        &self.entries
    }

    pub(super) fn entry(&self, index: u32) -> &[u8] {
        let (start, end) = self.spans[index as usize];
        &self.entries[start..end]
    }

    /// Returns each entry that `indices` name, once.
    pub(super) fn entries_among(&self, indices: &[u32]) -> impl Iterator<Item = &[u8]> {
        let mut is_used = vec![false; self.len()];
        // The only entry of a constant column needs no search.
        let searched = if self.len() == 1 { &indices[..indices.len().min(1)] } else { indices };
        for &index in searched {
            is_used[index as usize] = true;
        }
        (0..self.len() as u32).filter(move |&index| is_used[index as usize]).map(|index| self.entry(index))
    }

    /// Whether the first entries show the column to be nearly unique.
    #[inline]
    pub(super) fn has_failed_its_trial(&self) -> bool {
        self.len() == TRIAL_ENTRIES && self.lookups < TRIAL_ENTRIES + TRIAL_ENTRIES / 16
    }

    pub(super) fn saves_space(&self) -> bool {
        self.lookups > 2 * self.len()
    }
}
