//! How many of the latest records may be bad.

use std::collections::VecDeque;

/// The share of bad records is measured over this many.
const WINDOW: u64 = 1000;

pub(crate) struct Budget {
    allowed: usize,
    /// The number of the next record.
    next: u64,
    /// The numbers of the bad records within the window.
    bad: VecDeque<u64>,
}

impl Budget {
    /// Where in the window the `recent` bad records were is not stored, so they count as evenly spread.
    pub(crate) fn new(max_percent: u32, recent: u32) -> Self {
        let recent = u64::from(recent).min(WINDOW);
        let bad = (1..=recent).map(|nth| nth * WINDOW / recent - 1).collect();
        Self { allowed: max_percent as usize * (WINDOW / 100) as usize, next: WINDOW, bad }
    }

    /// Tells whether the record that comes `ahead` records after the next may be set aside. If so, it is counted.
    pub(crate) fn admit(&mut self, ahead: usize) -> bool {
        let number = self.next + ahead as u64;
        let in_window = self.bad.len() - self.bad.partition_point(|earlier| earlier + WINDOW <= number);
        let is_admitted = in_window < self.allowed;
        if is_admitted {
            self.bad.push_back(number);
        }
        is_admitted
    }

    /// Moves the window past records that have been read. Any later one that was counted will be read again.
    pub(crate) fn pass(&mut self, records: usize) {
        self.next += records as u64;
        self.bad.truncate(self.bad.partition_point(|earlier| *earlier < self.next));
        self.bad.drain(..self.bad.partition_point(|earlier| earlier + WINDOW < self.next));
    }

    /// Returns how many records in the window are bad.
    pub(crate) fn recent(&self) -> u32 {
        self.bad.len() as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn admits_its_share_of_any_thousand_and_a_restart_grants_no_more() {
        let mut budget = Budget::new(5, 0);
        assert_eq!((0..100).take_while(|ahead| budget.admit(*ahead)).count(), 50);
        budget.pass(50);
        assert!(!Budget::new(5, budget.recent()).admit(0));
        assert!(!budget.admit(949) && budget.admit(950));

        let mut steady = Budget::new(5, 0);
        assert!((0..10_000).step_by(20).all(|ahead| steady.admit(ahead)));
        let mut all = Budget::new(100, 1000);
        assert!((0..3000).all(|ahead| all.admit(ahead)));
    }
}
