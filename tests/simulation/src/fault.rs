//! What can happen to a call to the store.

use std::time::Duration;

use fastrand::Rng;

use crate::millis;

const LONGEST_FREEZE_MILLIS: u64 = 25_000;
const LONGEST_DELAY_MILLIS: u64 = 4_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verb {
    Get,
    Head,
    List,
    Put,
    Delete,
}

#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    pub pod: &'a str,
    pub verb: Verb,
    /// Within the table.
    pub path: &'a str,
}

impl Call<'_> {
    pub fn replaces_ledger(&self) -> bool {
        self.verb == Verb::Put && self.path == tributary_ledger::LEDGER_PATH
    }

    pub fn stores_data(&self) -> bool {
        self.verb == Verb::Put && crate::audit::is_data_file(self.path)
    }

    pub fn publishes(&self) -> bool {
        self.verb == Verb::Put && crate::audit::is_completed_write(self.path)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// An error, and no effect.
    Refuse,
    /// It takes effect, and the caller gets an error.
    LoseReply,
    /// The caller gets an error, and it takes effect this much later.
    LandLate(Duration),
    /// The reply is lost and the client tries again, so that a conditional write collides with itself.
    Retry,
    /// The client's second try succeeds, and its first arrives this much later.
    Echo(Duration),
    /// A listing is also torn: its second half is read this much later than its first.
    Slow(Duration),
    CrashBefore,
    CrashAfter,
    /// The whole process stops between its last check and this call.
    FreezeBefore(Duration),
    FreezeAfter(Duration),
}

impl Fault {
    /// One of each, with delays that outlast the lock and the heartbeat.
    pub const EVERY: [Self; 9] = [
        Self::Refuse,
        Self::LoseReply,
        Self::LandLate(millis(LONGEST_DELAY_MILLIS)),
        Self::Retry,
        Self::Echo(millis(LONGEST_DELAY_MILLIS)),
        Self::CrashBefore,
        Self::CrashAfter,
        Self::FreezeBefore(millis(LONGEST_FREEZE_MILLIS)),
        Self::FreezeAfter(millis(LONGEST_FREEZE_MILLIS)),
    ];

    pub(crate) fn random(random: &mut Rng) -> Self {
        // Delays of every order of magnitude, since the short ones land inside the step that follows.
        let delay = millis(random.u64(..=LONGEST_DELAY_MILLIS) >> random.u32(..8));
        match random.u32(..14) {
            0 | 1 => Self::Refuse,
            2 | 3 => Self::LoseReply,
            4 | 5 => Self::LandLate(delay),
            6 => Self::Retry,
            7 => Self::Echo(delay),
            8 | 9 => Self::Slow(delay),
            10 => Self::CrashBefore,
            11 => Self::CrashAfter,
            12 => Self::FreezeBefore(random_freeze(random)),
            _ => Self::FreezeAfter(random_freeze(random)),
        }
    }
}

/// Half of them are long enough for the keeper to give the process up.
pub(crate) fn random_freeze(random: &mut Rng) -> Duration {
    millis(if random.bool() { random.u64(20_000..=LONGEST_FREEZE_MILLIS) } else { random.u64(..8_000) })
}
