//! A growing run of bytes, in blocks of one size. An allocator reuses those whole, where buffers of every size leave
//! it holding twice what is in use.

use std::collections::VecDeque;
use std::io::{self, Read, Write};

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

const BLOCK_BYTES: usize = 32 << 10;

#[derive(Clone, Default)]
pub(super) struct Blocks {
    full: VecDeque<Bytes>,
    last: Vec<u8>,
}

impl Blocks {
    /// Returns these bytes, and then `more`.
    pub(super) fn followed_by(mut self, more: Self) -> Self {
        self.full.push_back(self.last.into());
        self.full.extend(more.full);
        self.full.push_back(more.last.into());
        Self { full: self.full, last: Vec::new() }
    }
}

impl Write for Blocks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.last.len() == BLOCK_BYTES {
            self.full.push_back(std::mem::replace(&mut self.last, Vec::with_capacity(BLOCK_BYTES)).into());
        }
        // The first block grows, so that a small column stays small.
        let taken = &bytes[..bytes.len().min(BLOCK_BYTES - self.last.len())];
        self.last.reserve_exact((self.last.len() + taken.len()).next_power_of_two() - self.last.len());
        self.last.extend_from_slice(taken);
        Ok(taken.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Blocks {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.full.pop_front_if(|block| block.is_empty()).is_some() {}
        if self.full.is_empty() {
            self.full.push_back(std::mem::take(&mut self.last).into());
        }
        let count = into.len().min(self.full[0].len());
        into[..count].copy_from_slice(&self.full[0].split_to(count));
        Ok(count)
    }
}

impl Length for Blocks {
    fn len(&self) -> u64 {
        (self.full.iter().map(Bytes::len).sum::<usize>() + self.last.len()) as u64
    }
}

/// The bytes can be read only as a whole, which is how a chunk is copied into its file.
impl ChunkReader for Blocks {
    type T = Self;

    fn get_read(&self, start: u64) -> Result<Self> {
        if start == 0 { Ok(self.clone()) } else { Err(in_part()) }
    }

    fn get_bytes(&self, _: u64, _: usize) -> Result<Bytes> {
        Err(in_part())
    }
}

fn in_part() -> ParquetError {
    ParquetError::General("a chunk is read only from its start".into())
}
