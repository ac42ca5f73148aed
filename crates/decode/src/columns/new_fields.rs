//! Lets the readers say that a record has a field for which there is no column yet.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// All record types of one builder share it, on one thread at a time.
#[derive(Clone, Default)]
pub(crate) struct NewFields(Arc<AtomicBool>);

impl NewFields {
    #[cold]
    pub(crate) fn report(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Tells whether one has been reported since the last call.
    #[inline]
    pub(crate) fn take(&self) -> bool {
        self.0.load(Ordering::Relaxed) && self.0.swap(false, Ordering::Relaxed)
    }
}
