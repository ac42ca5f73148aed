//! The buffer into which Protobuf and Kafka Connect's JSON are rewritten as Avro.

use tributary_hudi::sizes::VALUE_BYTES;

use crate::columns::budget::too_large;
use crate::error::DecodeError;

/// A message that is being rewritten as Avro, where every absent field takes a byte.
pub(crate) struct AvroBuffer<'a> {
    pub(crate) bytes: &'a mut Vec<u8>,
    limit: usize,
}

impl<'a> AvroBuffer<'a> {
    /// Starts again in `bytes`. `limit` is that of the record.
    pub(crate) fn new(bytes: &'a mut Vec<u8>, limit: usize) -> Self {
        bytes.clear();
        Self { bytes, limit }
    }

    /// Fails once it is longer than any record within the limit can be: its message, and as much again.
    #[inline]
    pub(crate) fn check_size(&self) -> Result<(), DecodeError> {
        if self.bytes.len() > 2 * self.limit { Err(too_large(self.limit)) } else { Ok(()) }
    }

    /// Fails if no record within the limit has this many values.
    #[inline]
    pub(crate) fn check_count(&self, values: usize) -> Result<(), DecodeError> {
        if values > self.limit / VALUE_BYTES { Err(too_large(self.limit)) } else { Ok(()) }
    }
}
