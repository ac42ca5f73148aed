//! Fetches a text file piece by piece, as UTF-8, whether or not it is compressed.

use std::io;
use std::pin::Pin;

use async_compression::tokio::bufread::{GzipDecoder, ZstdDecoder};
use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use futures::{StreamExt, stream};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::io::StreamReader;
use tributary_base::HOW_TO_RAISE;
use tributary_base::{Problem, Reason, Result};
use tributary_hudi::Error;
use tributary_storage::Storage;

/// Text is fetched in ranges, since a response that waits for a slow commit would time out.
pub(super) const RANGE_BYTES: u64 = 2 << 20;
const GZIP: &[u8] = b"\x1f\x8b";
const ZSTD: &[u8] = b"\x28\xb5\x2f\xfd";

pub(super) struct TextFile {
    path: String,
    bytes: Pin<Box<dyn AsyncRead + Send>>,
    /// It counts unless the file starts with a byte-order mark.
    encoding: &'static Encoding,
    is_started: bool,
    /// UTF-8 needs none. It is checked record by record, so that a stray byte costs only its own.
    decoder: Option<Decoder>,
}

impl TextFile {
    pub(super) fn new(
        folder: &Storage,
        path: &str,
        size: u64,
        first_range: Bytes,
        encoding: &'static Encoding,
    ) -> Self {
        let (is_gzip, is_zstd) = (first_range.starts_with(GZIP), first_range.starts_with(ZSTD));
        let (folder, file) = (folder.clone(), path.to_owned());
        let later = stream::iter((RANGE_BYTES..size).step_by(RANGE_BYTES as usize)).then(move |start| {
            let (folder, file) = (folder.clone(), file.clone());
            async move { folder.get_range(&file, start..size.min(start + RANGE_BYTES)).await.map_err(io::Error::other) }
        });
        let stored = StreamReader::new(stream::iter([Ok(first_range)]).chain(later).boxed());
        // Compressed files that were joined end to end are one file.
        let bytes: Pin<Box<dyn AsyncRead + Send>> = if is_gzip {
            let mut decoder = GzipDecoder::new(stored);
            decoder.multiple_members(true);
            Box::pin(decoder)
        } else if is_zstd {
            let mut decoder = ZstdDecoder::new(stored);
            decoder.multiple_members(true);
            Box::pin(decoder)
        } else {
            Box::pin(stored)
        };
        Self { path: path.to_owned(), bytes, encoding, is_started: false, decoder: None }
    }

    /// Appends the next piece to `text`, and returns whether that was the last.
    pub(super) async fn read_into(&mut self, text: &mut Vec<u8>) -> Result<bool> {
        let start = text.len();
        text.reserve(RANGE_BYTES as usize);
        let read = (&mut self.bytes).take(RANGE_BYTES).read_to_end(text).await;
        let is_last = (read.map_err(|error| self.problem_of(error))? as u64) < RANGE_BYTES;
        if !std::mem::replace(&mut self.is_started, true) {
            let (encoding, mark_length) = Encoding::for_bom(&text[start..]).unwrap_or((self.encoding, 0));
            text.drain(start..start + mark_length);
            self.decoder = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        }
        if let Some(decoder) = &mut self.decoder {
            let encoded = text.split_off(start);
            text.resize(
                start + decoder.max_utf8_buffer_length_without_replacement(encoded.len()).unwrap_or_default(),
                0,
            );
            let (result, _, written) =
                decoder.decode_to_utf8_without_replacement(&encoded, &mut text[start..], is_last);
            text.truncate(start + written);
            if result != DecoderResult::InputEmpty {
                return Err(not_in_format(&self.path, format_args!("is not text in {}", decoder.encoding().name())));
            }
        }
        Ok(is_last)
    }

    fn problem_of(&self, error: io::Error) -> Problem {
        match error.downcast::<tributary_storage::Error>() {
            Ok(of_store) => unreadable(of_store.into()),
            Err(error) => not_in_format(&self.path, format_args!("cannot be decompressed: {error}")),
        }
    }
}

/// A file in another format is no run of bad records. As dead letters, its pieces would count as read and be of no use.
pub(super) fn not_in_format(path: &str, fault: impl std::fmt::Display) -> Problem {
    Reason::BadRecord.because(format_args!("{path} {fault}. Correct the file, or put an empty one in its place"))
}

/// Damage to a source's file is no damage to the table.
pub(super) fn unreadable(error: Error) -> Problem {
    match error {
        Error::Damaged { .. } => Reason::BadRecord.because(error),
        Error::Invalid(_) => Reason::BadRecord.because(format_args!("{error}; {HOW_TO_RAISE}")),
        other => other.into(),
    }
}
