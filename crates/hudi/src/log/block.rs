//! The framing of log blocks. All numbers are big-endian.

use std::ops::Range;

use bytes::{Buf, BufMut, Bytes};
use tributary_storage::Storage;

use crate::timeline::InstantTime;
use crate::{Error, Result};

const MAGIC: &[u8; 6] = b"#HUDI#";
const FORMAT_VERSION: u32 = 1;

/// These are the keys of a header's entries.
const INSTANT_TIME: u32 = 0;
const TARGET_INSTANT_TIME: u32 = 1;
const SCHEMA: u32 = 2;
const IS_PARTIAL: u32 = 7;

/// This much is read at first, in the hope that the whole header is in it.
const HEADER_GUESS: u64 = 16 << 10;
/// A header holds a schema and, from Java, a bitmap of row positions.
const MAX_HEADER: u64 = 16 << 20;
/// The magic and the block's length, which that length does not count.
const PREFIX: u64 = 14;
/// Our footer has a count of entries, which is 0, and then the length of the block up to there.
const FOOTER_BYTES: usize = 12;

/// What a block holds. The numbers are those of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockKind {
    /// It undoes the earlier blocks of [`Block::target`].
    Rollback = 0,
    /// It holds deleted keys.
    Delete = 1,
    /// It holds rows as Avro records.
    AvroData = 3,
    /// It holds rows as a Parquet file.
    ParquetData = 5,
}

/// A block's header, and where its content is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// The path of the log file.
    pub path: String,
    /// What the block holds.
    pub kind: BlockKind,
    /// The instant of the write that made it.
    pub instant: InstantTime,
    /// The instant of the write that a rollback undoes.
    pub target: Option<InstantTime>,
    /// The Avro schema of its rows, with meta columns.
    pub schema: Option<String>,
    /// Where the content lies in the file.
    pub content: Range<u64>,
}

/// Returns a whole block around `content`, in pieces so that the content is not copied.
pub(crate) fn frame(kind: BlockKind, instant: InstantTime, schema: &str, mut content: Vec<Bytes>) -> Vec<Bytes> {
    let content_bytes: usize = content.iter().map(Bytes::len).sum();
    let mut header = Vec::new();
    header.put_u32(FORMAT_VERSION);
    header.put_u32(kind as u32);
    let instant = instant.to_string();
    let entries = [(INSTANT_TIME, instant.as_str()), (SCHEMA, schema)];
    header.put_u32(entries.len() as u32);
    for (key, value) in entries {
        header.put_u32(key);
        header.put_u32(value.len() as u32);
        header.put_slice(value.as_bytes());
    }
    header.put_u64(content_bytes as u64);

    let length = (header.len() + content_bytes + FOOTER_BYTES) as u64;
    let footer = [&0_u32.to_be_bytes()[..], &(length + MAGIC.len() as u64).to_be_bytes()].concat();
    content.insert(0, [MAGIC, &length.to_be_bytes()[..], &header].concat().into());
    content.push(footer.into());
    content
}

/// Reads the headers of a log file's blocks, in order.
pub async fn read_blocks(storage: &Storage, path: &str, size: u64) -> Result<Vec<Block>> {
    let mut blocks = Vec::new();
    let mut start = 0;
    let mut wanted = HEADER_GUESS;
    while start < size {
        let end = size.min(start + wanted);
        match parse_header(path, &storage.get_range(path, start..end).await?, start..size) {
            Ok((block, next)) => {
                blocks.push(block);
                start = next;
                wanted = HEADER_GUESS;
            }
            Err(HeaderError::CutShort) if end < size && wanted < MAX_HEADER => wanted *= 32,
            Err(HeaderError::CutShort) => {
                return Err(Error::damaged(path, format!("the block at byte {start} is cut short")));
            }
            Err(HeaderError::Wrong(what)) => {
                return Err(Error::damaged(path, format!("the block at byte {start} {what}")));
            }
        }
    }
    Ok(blocks)
}

/// Why a block's header cannot be parsed.
#[derive(Debug)]
enum HeaderError {
    /// The bytes end within the header, so reading more may help.
    CutShort,
    /// The header is invalid. The text continues a sentence about the block.
    Wrong(&'static str),
}

impl From<bytes::TryGetError> for HeaderError {
    fn from(_: bytes::TryGetError) -> Self {
        Self::CutShort
    }
}

/// Parses the header at the start of `bytes`, which are the first of `span`, the rest of the file. It also returns
/// where the next block starts.
fn parse_header(path: &str, bytes: &[u8], span: Range<u64>) -> Result<(Block, u64), HeaderError> {
    let mut rest = bytes.strip_prefix(MAGIC).ok_or(HeaderError::Wrong("does not start as a block does"))?;
    let next = (span.start + PREFIX).saturating_add(rest.try_get_u64()?);
    if next > span.end {
        return Err(HeaderError::Wrong("runs past the end of the file"));
    }
    if rest.try_get_u32()? != FORMAT_VERSION {
        return Err(HeaderError::Wrong("has an unknown format version"));
    }
    let code = rest.try_get_u32()?;
    let kinds = [BlockKind::Rollback, BlockKind::Delete, BlockKind::AvroData, BlockKind::ParquetData];
    let kind =
        kinds.into_iter().find(|kind| *kind as u32 == code).ok_or(HeaderError::Wrong("is of an unsupported type"))?;

    let mut instant = None;
    let mut target = None;
    let mut schema = None;
    for _ in 0..rest.try_get_u32()? {
        let key = rest.try_get_u32()?;
        let length = rest.try_get_u32()?;
        let value = String::from_utf8_lossy(rest.split_off(..length as usize).ok_or(HeaderError::CutShort)?);
        match key {
            INSTANT_TIME => instant = value.parse().ok(),
            TARGET_INSTANT_TIME => target = value.parse().ok(),
            SCHEMA => schema = Some(value.into_owned()),
            IS_PARTIAL if value == "true" => {
                return Err(HeaderError::Wrong("holds partial updates, which are unsupported"));
            }
            _ => {}
        }
    }
    let instant = match instant {
        Some(instant) => instant,
        // The blocks of an archive name none.
        None if path.contains(".archive.") => InstantTime::from_millis(0),
        None => return Err(HeaderError::Wrong("names no instant")),
    };

    let length = rest.try_get_u64()?;
    let start = span.start + (bytes.len() - rest.len()) as u64;
    let content = start..start.saturating_add(length);
    if content.end > next {
        return Err(HeaderError::Wrong("is shorter than its content"));
    }
    Ok((Block { path: path.to_owned(), kind, instant, target, schema, content }, next))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sample() -> Vec<u8> {
        frame(BlockKind::Delete, InstantTime::from_millis(5), "{}", vec![Bytes::from_static(b"content")]).concat()
    }

    #[test]
    fn a_framed_block_reads_back() {
        let bytes = sample();
        let (block, next) = parse_header("f", &bytes, 0..bytes.len() as u64).unwrap();
        assert_eq!(
            (block.kind, block.instant, next),
            (BlockKind::Delete, InstantTime::from_millis(5), bytes.len() as u64)
        );
        assert_eq!(&bytes[block.content.start as usize..block.content.end as usize], b"content");
        assert_eq!(bytes[bytes.len() - 8..], (bytes.len() as u64 - 8).to_be_bytes());
    }

    #[test]
    fn a_mangled_block_is_refused_or_stays_inside_the_file() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let mut bytes = sample();
            let index = random.usize(..bytes.len());
            bytes[index] = random.u8(..);
            bytes.truncate(random.usize(..bytes.len() * 2));
            if let Ok((block, next)) = parse_header("f", &bytes, 0..bytes.len() as u64) {
                assert!(block.content.end <= next && next <= bytes.len() as u64);
            }
        }
    }
}
