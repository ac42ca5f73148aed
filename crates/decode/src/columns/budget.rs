//! Bounds what one record decodes to. Its own text is bounded by its message, but `{}` may stand for a thousand nulls,
//! a missing field for a long default, and one byte for an enum's symbol.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tributary_base::{HOW_TO_RAISE, Memory};

use crate::error::DecodeError;

/// The bytes that decoding may add to the record at hand. All of its columns share one, on one thread at a time.
#[derive(Clone)]
pub(crate) struct SizeBudget(Arc<Account>);

struct Account {
    limit: usize,
    spent: AtomicUsize,
    /// It outlasts a refund, so that a union does not choose another member for lack of budget.
    was_exceeded: AtomicBool,
}

impl Default for SizeBudget {
    fn default() -> Self {
        Self::new(Memory::default().record_bytes())
    }
}

impl SizeBudget {
    pub(crate) fn new(limit: usize) -> Self {
        Self(Arc::new(Account { limit, spent: AtomicUsize::new(0), was_exceeded: AtomicBool::new(false) }))
    }

    pub(crate) fn limit(&self) -> usize {
        self.0.limit
    }

    #[inline]
    pub(crate) fn spend(&self, bytes: usize) -> Result<(), DecodeError> {
        let Account { limit, spent, was_exceeded } = &*self.0;
        let total = spent.load(Ordering::Relaxed) + bytes;
        if total > *limit {
            was_exceeded.store(true, Ordering::Relaxed);
            return Err(too_large(*limit));
        }
        spent.store(total, Ordering::Relaxed);
        Ok(())
    }

    /// Gives back the bytes of values that are dropped, to be read again in another way.
    pub(crate) fn refund(&self, bytes: usize) {
        self.0.spent.store(self.0.spent.load(Ordering::Relaxed).saturating_sub(bytes), Ordering::Relaxed);
    }

    #[inline]
    pub(crate) fn check_not_exceeded(&self) -> Result<(), DecodeError> {
        if self.0.was_exceeded.load(Ordering::Relaxed) { Err(too_large(self.0.limit)) } else { Ok(()) }
    }

    /// Starts on the next record, and returns what the last one took.
    #[inline]
    pub(crate) fn renew(&self) -> usize {
        let Account { limit, spent, was_exceeded } = &*self.0;
        let taken = if was_exceeded.load(Ordering::Relaxed) { *limit } else { spent.load(Ordering::Relaxed) };
        spent.store(0, Ordering::Relaxed);
        was_exceeded.store(false, Ordering::Relaxed);
        taken
    }
}

#[cold]
pub(crate) fn too_large(limit: usize) -> DecodeError {
    let mib = limit >> 20;
    DecodeError::new(format!(
        "the record decodes to more than the limit of {mib} MiB, with its nulls and defaults; {HOW_TO_RAISE}"
    ))
}
