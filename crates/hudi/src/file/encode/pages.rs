//! A column chunk's finished pages, compressed and with their headers.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use parquet::basic::{Compression as Codec, Encoding, PageType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::file::reader::Length;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::blocks::Blocks;
use crate::config::Compression;
use crate::{Error, Result};

const ZSTD_LEVEL: i32 = 1;
/// One for each thread that has compressed at the same moment as another.
static IDLE_COMPRESSORS: Mutex<Vec<zstd::bulk::Compressor<'static>>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub(super) struct Pages {
    compression: Compression,
    dictionary: Blocks,
    data: Blocks,
    /// How many data pages are plain, and how many use the dictionary.
    plain: usize,
    indexed: usize,
    stored_bytes: usize,
    uncompressed_bytes: usize,
}

impl Pages {
    pub(super) fn new(compression: Compression) -> Self {
        Self {
            compression,
            dictionary: Blocks::default(),
            data: Blocks::default(),
            plain: 0,
            indexed: 0,
            stored_bytes: 0,
            uncompressed_bytes: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.plain + self.indexed == 0
    }

    /// Their size, if `more` bytes compress as the others have.
    pub(super) fn stored_bytes_with(&self, more: usize) -> usize {
        self.stored_bytes + (more * self.stored_bytes).checked_div(self.uncompressed_bytes).unwrap_or(more)
    }

    pub(super) fn add(&mut self, body: &[u8], slots: usize, encoding: Encoding) -> Result<()> {
        self.write(body, |buf| Page::DataPage {
            buf,
            num_values: slots as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        *(if encoding == Encoding::PLAIN { &mut self.plain } else { &mut self.indexed }) += 1;
        Ok(())
    }

    /// It is left out if no page uses it.
    pub(super) fn set_dictionary(&mut self, entries: &[u8], count: usize) -> Result<()> {
        if self.indexed > 0 {
            let page = |buf| Page::DictionaryPage {
                buf,
                num_values: count as u32,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            };
            self.write(entries, page)?;
        }
        Ok(())
    }

    pub(super) fn finish(
        self,
        column: &ColumnDescPtr,
        statistics: Option<Statistics>,
        slots: usize,
        rows: usize,
    ) -> Result<(Blocks, ColumnCloseResult)> {
        // From these counts a reader knows whether the dictionary holds every value, and so may filter by it.
        let counts = [
            (PageType::DICTIONARY_PAGE, Encoding::PLAIN, self.indexed.min(1)),
            (PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, self.indexed),
            (PageType::DATA_PAGE, Encoding::PLAIN, self.plain),
        ];
        let counts = counts.into_iter().filter(|(.., count)| *count > 0);
        let counts =
            counts.map(|(page_type, encoding, count)| PageEncodingStats { page_type, encoding, count: count as i32 });
        let codec = match self.compression {
            Compression::Zstd => Codec::ZSTD(Default::default()),
            Compression::Snappy => Codec::SNAPPY,
            Compression::Gzip => Codec::GZIP(Default::default()),
        };
        let description = ColumnChunkMetaData::builder(column.clone())
            .set_compression(codec)
            .set_encodings(counts.clone().map(|it| it.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(counts.collect())
            .set_total_compressed_size(self.stored_bytes as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_num_values(slots as i64)
            .set_dictionary_page_offset((self.indexed > 0).then_some(0))
            .set_data_page_offset(self.dictionary.len() as i64);
        let metadata = statistics.into_iter().fold(description, |it, statistics| it.set_statistics(statistics)).build();
        let closed = ColumnCloseResult {
            bytes_written: self.stored_bytes as u64,
            rows_written: rows as u64,
            metadata: metadata.map_err(Error::encoding)?,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        Ok((self.dictionary.followed_by(self.data), closed))
    }

    fn write(&mut self, body: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<()> {
        let page = page(compress(self.compression, body).map_err(Error::encoding)?.into());
        let mut sink = TrackedWrite::new(if page.is_data_page() { &mut self.data } else { &mut self.dictionary });
        let written = SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, body.len()));
        let written = written.map_err(Error::encoding)?;
        self.stored_bytes += written.compressed_size;
        self.uncompressed_bytes += written.uncompressed_size;
        sink.flush().map_err(Error::encoding)
    }
}

fn compress(compression: Compression, body: &[u8]) -> io::Result<Vec<u8>> {
    match compression {
        Compression::Zstd => {
            let idle = || IDLE_COMPRESSORS.lock().unwrap_or_else(PoisonError::into_inner);
            let kept = idle().pop();
            let mut compressor = kept.map_or_else(|| zstd::bulk::Compressor::new(ZSTD_LEVEL), Ok)?;
            // Few sizes of buffer leave the allocator little to hold.
            let mut compressed = Vec::with_capacity(zstd::zstd_safe::compress_bound(body.len()).next_power_of_two());
            compressor.compress_to_buffer(body, &mut compressed)?;
            idle().push(compressor);
            Ok(compressed)
        }
        Compression::Snappy => snap::raw::Encoder::new().compress_vec(body).map_err(io::Error::other),
        Compression::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(body)?;
            encoder.finish()
        }
    }
}
