//! The order in which waiters take a free Lease. Only fairness rests on it.
//!
//! A waiter's age is the number of turns that others have had while it waited. Each winner notes its own age on the
//! Lease. The next in line is about as old, so a waiter holds back for longer the younger it is than that. No clocks
//! are compared, and waiting costs no write.

use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;

/// The annotation whose value is `TRANSITIONS:AGE`. A holder that knows no queue leaves it as it was, and then the
/// transitions do not match.
const WINNER: &str = "tributary.dev/last-winner";
/// Lets a waiter who is older than the last winner go ahead of one who is as old.
const HEAD_START: Duration = Duration::from_millis(2);
/// About as long as it takes to see that somebody else has won.
const SLOT: Duration = Duration::from_millis(8);
const MAX_SLOTS: u32 = 12;

/// One waiter's position in the queue.
#[derive(Default)]
pub struct Ticket {
    /// The Lease's transitions when it was first seen.
    drawn_at: Option<u32>,
    pub has_held_back: bool,
}

impl Ticket {
    /// Returns how many turns others have had during this wait.
    pub fn age(&mut self, lease: &Lease) -> u32 {
        let now = transitions(lease);
        // The count starts again if the Lease is replaced.
        let drawn_at = self.drawn_at.map_or(now, |drawn_at| drawn_at.min(now));
        self.drawn_at = Some(drawn_at);
        now - drawn_at
    }

    /// Returns how long to leave this free Lease to those who have waited longer.
    pub fn backoff(&mut self, lease: &Lease) -> Duration {
        match last_winners_age(lease).checked_sub(self.age(lease)) {
            None => Duration::ZERO,
            Some(behind) => HEAD_START + SLOT * behind.min(MAX_SLOTS),
        }
    }
}

/// Tells whether the last winner had to wait for more than one turn, so that others may be waiting still.
pub fn has_formed(lease: &Lease) -> bool {
    last_winners_age(lease) > 0
}

/// Notes the winner's age on a Lease that already counts its transition.
pub fn note_winner(lease: &mut Lease, age: u32) {
    let note = format!("{}:{age}", transitions(lease));
    lease.annotations_mut().insert(WINNER.into(), note);
}

fn last_winners_age(lease: &Lease) -> u32 {
    let note = lease.annotations().get(WINNER).and_then(|note| note.split_once(':'));
    note.filter(|(at, _)| at.parse() == Ok(transitions(lease))).and_then(|(_, age)| age.parse().ok()).unwrap_or(0)
}

fn transitions(lease: &Lease) -> u32 {
    lease.spec.as_ref().and_then(|spec| u32::try_from(spec.lease_transitions?).ok()).unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lease(transitions: i32, winners_age: u32) -> Lease {
        let mut lease = Lease::default();
        lease.spec.get_or_insert_default().lease_transitions = Some(transitions);
        note_winner(&mut lease, winners_age);
        lease
    }

    fn drawn_at(transitions: i32) -> Ticket {
        let mut ticket = Ticket::default();
        assert_eq!(ticket.age(&lease(transitions, 0)), 0);
        ticket
    }

    #[test]
    fn the_longer_a_waiter_has_waited_the_sooner_it_tries() {
        let backoffs = [60, 69, 70, 71, 75, 100].map(|at| drawn_at(at).backoff(&lease(100, 30)).as_millis());
        assert_eq!(backoffs, [0, 0, 2, 10, 42, 98]);
    }

    #[test]
    fn a_note_that_is_stale_or_garbled_means_no_queue() {
        let mut taken_by_another_release = lease(100, 30);
        assert!(has_formed(&taken_by_another_release));
        taken_by_another_release.spec.get_or_insert_default().lease_transitions = Some(101);
        assert!(!has_formed(&taken_by_another_release));
        for note in ["", "100", "100:-1", "100:many", "100:99999999999"] {
            let mut garbled = lease(100, 30);
            garbled.annotations_mut().insert(WINNER.into(), note.into());
            assert!(!has_formed(&garbled), "{note}");
        }
    }

    #[test]
    fn a_replaced_lease_starts_the_count_again() {
        let mut ticket = drawn_at(100);
        assert_eq!([0, 3].map(|transitions| ticket.age(&lease(transitions, 0))), [0, 3]);
    }
}
