//! A column chunk's finished pages, compressed and with their headers.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use parquet::basic::{Compression as Codec, Encoding, PageType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ColumnChunkMetaData, OffsetIndexBuilder, PageEncodingStats};
use parquet::file::page_index::offset_index::OffsetIndexMetaData;
use parquet::file::reader::Length;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use super::blocks::Blocks;
use super::statistics::ChunkStatistics;
use crate::config::Compression;
use crate::{Error, Result};

const ZSTD_LEVEL: i32 = 1;
/// A compressor is large, so all chunks share them. There are as many as threads have ever compressed at once.
static IDLE_COMPRESSORS: Mutex<Vec<zstd::bulk::Compressor<'static>>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub(super) struct Pages {
    compression: Compression,
    /// The dictionary's page comes first in the file, but it is finished after the pages that use it.
    dictionary: Blocks,
    data: Blocks,
    data_pages: Vec<DataPage>,
    stored_bytes: usize,
    uncompressed_bytes: usize,
}

#[derive(Clone)]
struct DataPage {
    encoding: Encoding,
    slots: usize,
    rows: usize,
    stored_bytes: usize,
}

impl Pages {
    pub(super) fn new(compression: Compression) -> Self {
        Self {
            compression,
            dictionary: Blocks::default(),
            data: Blocks::default(),
            data_pages: Vec::new(),
            stored_bytes: 0,
            uncompressed_bytes: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.data_pages.is_empty()
    }

    /// Estimates the pages' size, if `more` bytes are added that compress as the others have.
    pub(super) fn stored_bytes_with(&self, more: usize) -> usize {
        self.stored_bytes + (more * self.stored_bytes).checked_div(self.uncompressed_bytes).unwrap_or(more)
    }

    pub(super) fn add(&mut self, body: &[u8], encoding: Encoding, slots: usize, rows: usize) -> Result<()> {
        let stored_bytes = self.write(body, |buf| Page::DataPage {
            buf,
            num_values: slots as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.data_pages.push(DataPage { encoding, slots, rows, stored_bytes });
        Ok(())
    }

    /// Writes the dictionary's page, unless no data page uses it.
    pub(super) fn set_dictionary(&mut self, entries: &[u8], count: usize) -> Result<()> {
        if self.count_of(Encoding::RLE_DICTIONARY) > 0 {
            let num_values = count as u32;
            self.write(entries, |buf| Page::DictionaryPage {
                buf,
                num_values,
                encoding: Encoding::PLAIN,
                is_sorted: false,
            })?;
        }
        Ok(())
    }

    /// Returns the chunk's bytes, and their description for the footer and the page indexes.
    pub(super) fn finish(
        self,
        column: &ColumnDescPtr,
        statistics: Option<&ChunkStatistics>,
    ) -> ParquetResult<(Blocks, ColumnCloseResult)> {
        let counts = self.encoding_counts();
        let codec = match self.compression {
            Compression::Zstd => Codec::ZSTD(Default::default()),
            Compression::Snappy => Codec::SNAPPY,
            Compression::Gzip => Codec::GZIP(Default::default()),
        };
        let mut metadata = ColumnChunkMetaData::builder(column.clone())
            .set_compression(codec)
            .set_encodings(counts.iter().map(|count| count.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(counts)
            .set_total_compressed_size(self.stored_bytes as i64)
            .set_total_uncompressed_size(self.uncompressed_bytes as i64)
            .set_num_values(self.data_pages.iter().map(|page| page.slots as i64).sum())
            .set_dictionary_page_offset((self.dictionary.len() > 0).then_some(0))
            .set_data_page_offset(self.dictionary.len() as i64);
        let mut column_index = None;
        if let Some(statistics) = statistics {
            metadata = metadata.set_statistics(statistics.of_chunk(column));
            column_index = statistics.column_index(column.physical_type())?;
        }
        let closed = ColumnCloseResult {
            bytes_written: self.stored_bytes as u64,
            rows_written: self.data_pages.iter().map(|page| page.rows as u64).sum(),
            metadata: metadata.build()?,
            bloom_filter: None,
            column_index,
            offset_index: Some(self.offset_index()),
        };
        Ok((self.dictionary.followed_by(self.data), closed))
    }

    /// From these counts a reader knows whether the dictionary holds every value, and so whether it may filter by it.
    fn encoding_counts(&self) -> Vec<PageEncodingStats> {
        let indexed = self.count_of(Encoding::RLE_DICTIONARY);
        let count = |page_type, encoding, count| PageEncodingStats { page_type, encoding, count };
        let mut counts = vec![
            count(PageType::DICTIONARY_PAGE, Encoding::PLAIN, indexed.min(1)),
            count(PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, indexed),
            count(PageType::DATA_PAGE, Encoding::PLAIN, self.count_of(Encoding::PLAIN)),
        ];
        counts.retain(|pages| pages.count > 0);
        counts
    }

    fn count_of(&self, encoding: Encoding) -> i32 {
        self.data_pages.iter().filter(|page| page.encoding == encoding).count() as i32
    }

    /// Its offsets count from the chunk's start. The `parquet` crate shifts them when it copies the chunk into the file.
    fn offset_index(&self) -> OffsetIndexMetaData {
        let mut index = OffsetIndexBuilder::new();
        let mut offset = self.dictionary.len() as i64;
        for page in &self.data_pages {
            index.append_row_count(page.rows as i64);
            index.append_offset_and_size(offset, page.stored_bytes as i32);
            offset += page.stored_bytes as i64;
        }
        index.build()
    }

    /// Compresses a page, and returns the bytes that it takes with its header.
    fn write(&mut self, body: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<usize> {
        let page = page(compress(self.compression, body).map_err(Error::encoding)?.into());
        let mut sink = TrackedWrite::new(if page.is_data_page() { &mut self.data } else { &mut self.dictionary });
        let written = SerializedPageWriter::new(&mut sink).write_page(CompressedPage::new(page, body.len()));
        let written = written.map_err(Error::encoding)?;
        sink.flush().map_err(Error::encoding)?;
        self.stored_bytes += written.compressed_size;
        self.uncompressed_bytes += written.uncompressed_size;
        Ok(written.compressed_size)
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
