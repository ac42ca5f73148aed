//! Finds the keys that come twice among more than fit in memory, by reading them once for each range of their hashes.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use tributary_base::compute;

/// This many hashes take 128 MiB.
const MAX_HELD: usize = 8 << 20;

pub(super) struct KeyHashes {
    /// The hashes that this reading is for. It ends lower once they prove too many.
    range: RangeInclusive<u128>,
    held: Vec<u128>,
    max_held: usize,
    pub(super) duplicates: BTreeSet<u128>,
}

impl Default for KeyHashes {
    fn default() -> Self {
        Self { range: 0..=u128::MAX, held: Vec::new(), max_held: MAX_HELD, duplicates: BTreeSet::new() }
    }
}

impl KeyHashes {
    pub(super) fn add(&mut self, hash: u128) {
        if !self.range.contains(&hash) {
            return;
        }
        self.held.push(hash);
        if self.held.len() >= self.max_held {
            self.note_duplicates();
            let kept = self.max_held / 4 * 3;
            if self.held.len() > kept {
                self.held.truncate(kept);
                self.range = *self.range.start()..=self.held[kept - 1];
            }
        }
    }

    /// Ends a reading of all keys, and returns whether they must be read again.
    pub(super) fn end_reading(&mut self) -> bool {
        self.note_duplicates();
        self.held.clear();
        let Some(next) = self.range.end().checked_add(1) else { return false };
        self.range = next..=u128::MAX;
        true
    }

    fn note_duplicates(&mut self) {
        compute(|| self.held.sort_unstable());
        self.duplicates.extend(self.held.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]));
        self.held.dedup();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_limit_finds_the_same_duplicates() {
        let all: Vec<u128> = (0..100).map(|it| it * 37 % 100).chain([0, 99, 50]).chain([7; 30]).collect();
        for (max_held, least_readings) in [(8, 13), (40, 3), (1000, 1)] {
            let (mut hashes, mut readings) = (KeyHashes { max_held, ..KeyHashes::default() }, 0);
            while readings == 0 || hashes.end_reading() {
                readings += 1;
                all.iter().for_each(|hash| hashes.add(*hash));
            }
            assert_eq!(hashes.duplicates, [0, 7, 50, 99].into());
            assert!((least_readings..=2 * least_readings).contains(&readings), "{readings} with room for {max_held}");
        }
    }
}
