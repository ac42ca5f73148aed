//! Bounds what one record decodes to. Its own text is bounded by its message, but `{}` may stand for a thousand nulls,
//! a missing field for a long default, and one byte for an enum's symbol.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use tributary_base::{HOW_TO_RAISE, Memory};

use super::DecodeError;

/// The bytes that decoding may add to the record at hand. All of its columns share one, on one thread at a time.
#[derive(Clone)]
pub(super) struct Allowance(Arc<Account>);

struct Account {
    limit: usize,
    spent: AtomicUsize,
    /// It outlasts a refund, so that a union does not choose another member for lack of room.
    was_exceeded: AtomicBool,
}

impl Default for Allowance {
    fn default() -> Self {
        Self::new(Memory::default().record_bytes())
    }
}

impl Allowance {
    pub(super) fn new(limit: usize) -> Self {
        Self(Arc::new(Account { limit, spent: AtomicUsize::new(0), was_exceeded: AtomicBool::new(false) }))
    }

    #[inline]
    pub(super) fn spend(&self, bytes: usize) -> Result<(), DecodeError> {
        let Account { limit, spent, was_exceeded } = &*self.0;
        let total = spent.load(Ordering::Relaxed) + bytes;
        if total > *limit {
            was_exceeded.store(true, Ordering::Relaxed);
            return Err(too_large(*limit));
        }
        spent.store(total, Ordering::Relaxed);
        Ok(())
    }

    /// For values that are dropped, to be read again in another way.
    pub(super) fn refund(&self, bytes: usize) {
        self.0.spent.store(self.0.spent.load(Ordering::Relaxed).saturating_sub(bytes), Ordering::Relaxed);
    }

    #[inline]
    pub(super) fn require_kept(&self) -> Result<(), DecodeError> {
        if self.0.was_exceeded.load(Ordering::Relaxed) { Err(too_large(self.0.limit)) } else { Ok(()) }
    }

    /// Starts on the next record, and returns what the last one took.
    #[inline]
    pub(super) fn renew(&self) -> usize {
        let Account { limit, spent, was_exceeded } = &*self.0;
        let taken = if was_exceeded.load(Ordering::Relaxed) { *limit } else { spent.load(Ordering::Relaxed) };
        spent.store(0, Ordering::Relaxed);
        was_exceeded.store(false, Ordering::Relaxed);
        taken
    }
}

/// A message that is being rewritten as Avro, where every absent field takes a byte.
pub struct Rewritten<'a> {
    bytes: &'a mut Vec<u8>,
    limit: usize,
}

impl<'a> Rewritten<'a> {
    /// Starts again in `bytes`. `limit` is that of the record.
    pub fn new(bytes: &'a mut Vec<u8>, limit: usize) -> Self {
        bytes.clear();
        Self { bytes, limit }
    }

    /// Fails once it is longer than any record within the limit can be: its message, and as much again.
    #[inline]
    pub(super) fn require_room(&self) -> Result<(), DecodeError> {
        if self.bytes.len() > 2 * self.limit { Err(too_large(self.limit)) } else { Ok(()) }
    }

    /// Fails if no record within the limit has this many values.
    #[inline]
    pub(super) fn require_room_for(&self, values: usize) -> Result<(), DecodeError> {
        if values > self.limit / tributary_hudi::sizes::VALUE_BYTES { Err(too_large(self.limit)) } else { Ok(()) }
    }
}

impl Deref for Rewritten<'_> {
    type Target = Vec<u8>;

    fn deref(&self) -> &Vec<u8> {
        self.bytes
    }
}

impl DerefMut for Rewritten<'_> {
    fn deref_mut(&mut self) -> &mut Vec<u8> {
        self.bytes
    }
}

#[cold]
fn too_large(limit: usize) -> DecodeError {
    let mib = limit >> 20;
    DecodeError::new(format!(
        "the record decodes to more than the limit of {mib} MiB, with its nulls and defaults; {HOW_TO_RAISE}"
    ))
}
