//! One pass of a merge, which finds the winners among a share of the keys.

use std::hash::BuildHasher;

use arrow::array::BooleanBufferBuilder;
use foldhash::HashMap;

use crate::ordering::OrderingValue;
use crate::precedence::Version;

/// What a key costs in the map beyond its text, with the map's slack and growth.
const ENTRY_BYTES: usize = 200;

/// What the logs did to the base file's rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// The rows of the base file that stay.
    pub kept: u64,
    /// The rows of the base file that a logged row replaces.
    pub updates: u64,
    /// The logged rows whose key the base file does not have.
    pub inserts: u64,
    /// The rows of the base file that are deleted.
    pub deletes: u64,
}

/// A share of the keys: those whose hash leaves this remainder.
#[derive(Clone, Copy)]
pub(super) struct Share {
    remainder: u64,
    modulus: u64,
}

impl Share {
    pub(super) const ALL: Self = Self { remainder: 0, modulus: 1 };

    /// Splits the share in two.
    pub(super) fn halves(self) -> [Self; 2] {
        [self.remainder, self.remainder + self.modulus].map(|remainder| Self { remainder, modulus: self.modulus * 2 })
    }

    fn contains(self, key: &str) -> bool {
        self.modulus == 1 || foldhash::quality::FixedState::default().hash_one(key) % self.modulus == self.remainder
    }
}

/// Where a logged row is. No block has more rows than 32 bits can count, and every key has one of these.
#[derive(Clone, Copy)]
pub(super) struct LoggedRow {
    pub(super) input: u32,
    pub(super) row: u32,
}

/// The logged change that wins for a key.
struct Winner {
    version: Version,
    /// It is `None` for a delete, and once a row of the base file has won over it.
    row: Option<LoggedRow>,
    /// It replaces a row of the base file.
    is_update: bool,
}

/// The winners among one share of the keys. It must be given all of the logs' changes, in order, before any row of the
/// base file.
pub(super) struct Pass {
    share: Share,
    winners: HashMap<Box<str>, Winner>,
    /// About what `winners` takes.
    bytes: usize,
    /// They cover the finished passes, and this one so far.
    counts: Counts,
}

impl Pass {
    pub(super) fn new(share: Share, counts: Counts) -> Self {
        Self { share, winners: HashMap::default(), bytes: 0, counts }
    }

    /// Tells whether the keys take more than `budget` bytes, and are enough to be split.
    pub(super) fn has_outgrown(&self, budget: usize) -> bool {
        self.bytes > budget && self.winners.len() > 1
    }

    /// Takes the next change in the logs. A delete has no `row`.
    pub(super) fn add_logged(&mut self, key: &str, version: Version, row: Option<LoggedRow>) {
        if !self.share.contains(key) {
            return;
        }
        let Some(winner) = self.winners.get_mut(key) else {
            self.bytes += key.len() + heap_bytes(version.ordering()) + ENTRY_BYTES;
            self.winners.insert(key.into(), Winner { version, row, is_update: false });
            return;
        };
        if version.wins_over(winner.version.ordering()) {
            self.bytes = self.bytes + heap_bytes(version.ordering()) - heap_bytes(winner.version.ordering());
            winner.version.give_way_to(version);
            winner.row = row;
        }
    }

    /// Takes a row of the base file, and tells whether this pass keeps it.
    pub(super) fn add_stored(&mut self, key: &str, ordering: impl FnOnce() -> OrderingValue) -> bool {
        if !self.share.contains(key) {
            return false;
        }
        if let Some(logged) = self.winners.get_mut(key) {
            if logged.version.wins_over(&ordering()) {
                logged.is_update = true;
                self.counts.deletes += u64::from(logged.row.is_none());
                return false;
            }
            logged.row = None;
        }
        self.counts.kept += 1;
        true
    }

    /// Marks the logged rows that win, in the marks of their inputs.
    pub(super) fn finish(mut self, marks: &mut [BooleanBufferBuilder]) -> Counts {
        for winner in self.winners.values() {
            let Some(LoggedRow { input, row }) = winner.row else { continue };
            marks[input as usize].set_bit(row as usize, true);
            if winner.is_update {
                self.counts.updates += 1;
            } else {
                self.counts.inserts += 1;
            }
        }
        self.counts
    }
}

/// Returns what an ordering value holds beside itself.
fn heap_bytes(value: &OrderingValue) -> usize {
    match value {
        OrderingValue::Text(text) => text.len(),
        OrderingValue::Several(values) => size_of_val(&**values) + values.iter().map(heap_bytes).sum::<usize>(),
        _ => 0,
    }
}
