//! A column chunk's finished pages, compressed and with their headers.

use std::io::{self, Write};
use std::sync::{Mutex, PoisonError};

use bytes::Bytes;
use parquet::basic::{Compression as Codec, Encoding, PageType};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::config::Compression;
use crate::{Error, Result};

const ZSTD_LEVEL: i32 = 1;
/// One for each thread that has compressed at the same moment as another.
static IDLE_COMPRESSORS: Mutex<Vec<zstd::bulk::Compressor<'static>>> = Mutex::new(Vec::new());

#[derive(Clone)]
pub(super) struct Pages {
    compression: Compression,
    dictionary: Bytes,
    data: Vec<Bytes>,
    /// How many data pages use the dictionary.
    indexed: usize,
    stored_bytes: usize,
    uncompressed_bytes: usize,
}

impl Pages {
    pub(super) fn new(compression: Compression) -> Self {
        Self {
            compression,
            dictionary: Bytes::new(),
            data: Vec::new(),
            indexed: 0,
            stored_bytes: 0,
            uncompressed_bytes: 0,
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    /// Their size, if `more` bytes compress as the others have.
    pub(super) fn stored_bytes_with(&self, more: usize) -> usize {
        self.stored_bytes + (more * self.stored_bytes).checked_div(self.uncompressed_bytes).unwrap_or(more)
    }

    pub(super) fn add(&mut self, body: &[u8], slots: usize, encoding: Encoding) -> Result<()> {
        let page = self.frame(body, |buf| Page::DataPage {
            buf,
            num_values: slots as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })?;
        self.data.push(page);
        self.indexed += usize::from(encoding != Encoding::PLAIN);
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
            self.dictionary = self.frame(entries, page)?;
        }
        Ok(())
    }

    pub(super) fn finish(
        self,
        column: &ColumnDescPtr,
        statistics: Option<Statistics>,
        slots: usize,
        rows: usize,
    ) -> Result<(Bytes, ColumnCloseResult)> {
        // From these counts a reader knows whether the dictionary holds every value, and so may filter by it.
        let counts = [
            (PageType::DICTIONARY_PAGE, Encoding::PLAIN, self.indexed.min(1)),
            (PageType::DATA_PAGE, Encoding::RLE_DICTIONARY, self.indexed),
            (PageType::DATA_PAGE, Encoding::PLAIN, self.data.len() - self.indexed),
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
        let pages: Vec<&[u8]> = [&self.dictionary].into_iter().chain(&self.data).map(AsRef::as_ref).collect();
        Ok((pages.concat().into(), closed))
    }

    fn frame(&mut self, body: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<Bytes> {
        const HEADER_ROOM: usize = 64;
        let compressed = compress(self.compression, body).map_err(Error::encoding)?;
        let mut sink = TrackedWrite::new(Vec::with_capacity(compressed.len() + HEADER_ROOM));
        let page = CompressedPage::new(page(compressed.into()), body.len());
        let written = SerializedPageWriter::new(&mut sink).write_page(page).map_err(Error::encoding)?;
        self.stored_bytes += written.compressed_size;
        self.uncompressed_bytes += written.uncompressed_size;
        Ok(sink.into_inner().map_err(Error::encoding)?.into())
    }
}

fn compress(compression: Compression, body: &[u8]) -> io::Result<Vec<u8>> {
    match compression {
        Compression::Zstd => {
            let idle = || IDLE_COMPRESSORS.lock().unwrap_or_else(PoisonError::into_inner);
            let kept = idle().pop();
            let mut compressor = kept.map_or_else(|| zstd::bulk::Compressor::new(ZSTD_LEVEL), Ok)?;
            compressor.compress(body).inspect(|_| idle().push(compressor))
        }
        Compression::Snappy => snap::raw::Encoder::new().compress_vec(body).map_err(io::Error::other),
        Compression::Gzip => {
            let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
            encoder.write_all(body)?;
            encoder.finish()
        }
    }
}
