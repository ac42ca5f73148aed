//! A column chunk's distinct values.

use std::hash::Hasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

/// If few values have come twice by the time it has this many, it is given up, having cost little.
const TRIAL_ENTRIES: usize = 1024;

#[derive(Clone, Default)]
pub(super) struct Dictionary {
    /// In the plain encoding, as its page holds them.
    entries: Vec<u8>,
    /// Where each entry starts and ends.
    spans: Vec<(usize, usize)>,
    table: HashTable<u32>,
    hasher: RandomState,
    lookups: usize,
}

#[inline]
pub(super) fn put_plain<const HAS_LENGTH: bool>(out: &mut Vec<u8>, value: &[u8]) {
    if HAS_LENGTH {
        out.extend_from_slice(&(value.len() as u32).to_le_bytes());
    }
    out.extend_from_slice(value);
}

impl Dictionary {
    #[inline]
    pub(super) fn index_of<const HAS_LENGTH: bool>(&mut self, value: &[u8]) -> u32 {
        let Self { entries, spans, table, hasher, lookups } = self;
        *lookups += 1;
        let value_at = |index: u32| {
            let (start, end) = spans[index as usize];
            // A length that the compiler knows makes the comparison one instruction.
            if HAS_LENGTH { &entries[start + 4..end] } else { &entries[start..][..value.len()] }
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

    /// What it holds beside the entries.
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

    /// One that has failed does not pay either.
    #[inline]
    pub(super) fn has_failed_its_trial(&self) -> bool {
        self.len() == TRIAL_ENTRIES && self.lookups < TRIAL_ENTRIES + TRIAL_ENTRIES / 16
    }

    pub(super) fn pays(&self) -> bool {
        self.lookups > 2 * self.len()
    }
}
