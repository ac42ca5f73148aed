//! Checks that each bad record which a commit passes becomes a letter once, in whichever folder, and stays one.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use arrow::array::AsArray;
use arrow::datatypes::{Int32Type, Int64Type};
use bytes::Bytes;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use super::{Commit, Time};
use crate::record::{Entry, Topics, bad_value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Letter {
    commit: Time,
    topic: String,
    partition: usize,
    offset: i64,
    value: String,
}

#[derive(Default)]
pub(super) struct Letters {
    /// Committed, and in no folder yet.
    owed: BTreeSet<Letter>,
    /// By path.
    published: BTreeMap<String, Bytes>,
}

impl Letters {
    pub(super) fn on_commit(&mut self, commit: &Commit, topics: &Topics) {
        let Some(batch) = commit.batch.as_ref().filter(|batch| batch.kind == "read") else { return };
        for &(partition, from, to) in &batch.moves {
            for offset in from.unwrap_or(to)..to {
                if let Some(Entry::Bad(serial)) = topics[&batch.writer][partition].get(offset as usize) {
                    let (topic, value) = (batch.writer.clone(), bad_value(*serial));
                    self.owed.insert(Letter { commit: commit.time, topic, partition, offset, value });
                }
            }
        }
    }

    pub(super) fn on_put(&mut self, path: &str, bytes: &Bytes) -> Result<()> {
        if path.contains("/_staging/") {
            return Ok(());
        }
        if let Some(first) = self.published.insert(path.into(), bytes.clone()) {
            ensure!(first == bytes, "{path} was published before, and differently");
            return Ok(());
        }
        for letter in decode(path, bytes).context(path.to_owned())? {
            ensure!(self.owed.remove(&letter), "{path} holds {letter:?}, which is not committed or is there twice");
        }
        Ok(())
    }

    pub(super) fn on_delete(&self, path: &str) -> Result<()> {
        ensure!(!self.published.contains_key(path), "the dead letters in {path} were deleted");
        Ok(())
    }

    pub(super) fn first_owed(&self) -> Option<String> {
        self.owed.first().map(|letter| format!("{letter:?} is in no folder"))
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &str> {
        self.published.keys().map(String::as_str)
    }
}

fn decode(path: &str, bytes: &Bytes) -> Result<Vec<Letter>> {
    let name = path.rsplit('/').next().unwrap_or(path);
    let commit = name.split('-').next().unwrap_or(name).parse()?;
    let mut letters = Vec::new();
    for rows in ParquetRecordBatchReaderBuilder::try_new(bytes.clone())?.build()? {
        let rows = rows?;
        letters.extend((0..rows.num_rows()).map(|row| Letter {
            commit,
            topic: rows["topic"].as_string::<i32>().value(row).into(),
            partition: rows["partition"].as_primitive::<Int32Type>().value(row) as usize,
            offset: rows["offset"].as_primitive::<Int64Type>().value(row),
            value: String::from_utf8_lossy(rows["value"].as_binary::<i32>().value(row)).into(),
        }));
    }
    Ok(letters)
}
