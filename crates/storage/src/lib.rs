//! Object stores and local disks, behind one [`Storage`] type: locations, credentials, retries and conditional writes.
//!
//! [`config`] builds a [`Storage`] from a location and its settings.
//!
//! # Invariants
//!
//! - A store's errors are told apart in this crate and nowhere else, by their type and status and never by their text.
//! - No message that leaves this crate holds a secret.
//! - What a store can do is stated in its [`Abilities`] when it is built.

#![warn(missing_docs)]

mod abilities;
mod conditions;
pub mod config;
mod error;
mod failure;
mod opener;
mod storage;

pub use abilities::{Abilities, Listing};
pub use conditions::RequestConditions;
pub use error::{Error, Result};
pub use opener::FolderOpener;
pub use storage::{Storage, Versioned};

/// How many small requests are sent to the store at once.
pub const CONCURRENT_REQUESTS: usize = 16;
