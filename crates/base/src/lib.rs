//! What every other crate shares: the problems that status shows, secrets, and what a process takes from its machine.
//!
//! Nothing here knows about Hudi, Kafka or Kubernetes.
//!
//! # Invariants
//!
//! - A [`Problem`] may be shown to anybody who can read status, and a [`Secret`] never prints.
//! - A [`Host`] is the source of wall-clock time and of randomness, so that a seed can replay a run.

#![warn(missing_docs)]

mod batch_memory;
mod compute;
mod file_memory;
mod host;
mod memory;
mod panics;
mod problem;
mod rest;
#[cfg(feature = "sabotage")]
pub mod sabotage;
mod secret;

pub use batch_memory::{BatchMemory, BatchShare};
pub use compute::compute;
pub use file_memory::{FileMemory, Reservation};
pub use host::{Clock, Host};
pub use memory::{HOW_TO_RAISE, Memory};
pub use panics::catch_panic;
pub use problem::{Problem, Reason, Result};
pub use rest::{Rescans, Rest, Sleeper};
pub use secret::{Login, Secret, Tls};

/// Tells whether the simulation has switched the named safeguard off. This build has no switches, so it is false.
#[cfg(not(feature = "sabotage"))]
#[macro_export]
macro_rules! sabotaged {
    ($switch:ident) => {
        false
    };
}

/// Tells whether the simulation has switched the named safeguard off.
#[cfg(feature = "sabotage")]
#[macro_export]
macro_rules! sabotaged {
    ($switch:ident) => {
        $crate::sabotage::Sabotage::$switch.is_active()
    };
}
