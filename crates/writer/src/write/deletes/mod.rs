//! A batch and the table's remembered deletes: which of its records lose to one, and which new ones it brings.

mod filter;
mod lists;
mod origins;

pub(super) use self::filter::{DeleteFilter, Filtered, StoredRow};
pub(super) use self::lists::{DeletedKeys, store_lists};
