//! Lets the readers say that a record has a field for which there is no column yet.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::json::syntax::is_blank;

/// All record types of one builder share it, on one thread at a time.
#[derive(Clone, Default)]
pub(crate) struct NewFields {
    is_reported: Arc<AtomicBool>,
    /// Whether an empty list or object is reported too.
    pub(crate) reports_empty: bool,
}

impl NewFields {
    /// Tells whether a field with this value is not to be reported yet.
    pub(crate) fn waits_for_type(&self, json: &str) -> bool {
        if self.reports_empty { json.trim_ascii() == "null" } else { is_blank(json) }
    }

    #[cold]
    pub(crate) fn report(&self) {
        self.is_reported.store(true, Ordering::Relaxed);
    }

    /// Tells whether one has been reported since the last call.
    #[inline]
    pub(crate) fn take(&self) -> bool {
        self.is_reported.load(Ordering::Relaxed) && self.is_reported.swap(false, Ordering::Relaxed)
    }
}
