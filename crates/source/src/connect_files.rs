//! Where a Kafka Connect sink stopped, read from the names of its files: `topic+partition+first+last.ext`.

use std::collections::{BTreeMap, BTreeSet};

use futures::TryStreamExt;
use tributary_base::{Reason, Result};
use tributary_ledger::Partition;
use tributary_storage::Storage;

use crate::files::is_temporary;
use crate::seek::ListedOffsets;

/// More than any topic has. It keeps a stray name from making us list billions of missing partitions.
const MAX_PARTITIONS: i32 = 100_000;

/// What the names of a sink's files tell.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct ConnectFiles {
    /// Each partition's highest `last`, plus one.
    pub offsets: ListedOffsets,
    /// How many files have such a name.
    pub files: u64,
    /// By topic, a name that has a first offset and no last, as the S3 sink's do.
    pub without_end: BTreeMap<String, String>,
}

impl ConnectFiles {
    /// Lists the folder. Its memory grows with the partitions, not with the files.
    pub async fn scan(storage: &Storage) -> Result<Self> {
        let mut found = Self::default();
        let mut objects = storage.stream_all();
        while let Some(object) = objects.try_next().await? {
            found.add(storage.relative(&object.location));
        }
        Ok(found)
    }

    fn add(&mut self, path: &str) {
        if is_temporary(path) {
            return;
        }
        let Some((at, last)) = parse(path) else { return };
        match last {
            Some(last) => {
                self.files += 1;
                let next = self.offsets.entry(at).or_default();
                *next = (*next).max(last + 1);
            }
            None => _ = self.without_end.entry(at.stream).or_insert_with(|| path.to_owned()),
        }
    }

    /// Keeps the topics that are wanted, and fails unless their files tell where they end.
    pub fn for_topics(mut self, location: &str, is_wanted: impl Fn(&str) -> bool) -> Result<Self> {
        self.offsets.retain(|at, _| is_wanted(&at.stream));
        let why = match self.without_end.iter().find(|(topic, _)| is_wanted(topic)) {
            Some((_, name)) => format!("{name} holds no end offset in its name: use the sink's consumer group instead"),
            None if self.offsets.is_empty() => {
                "no file is named topic+partition+first+last.ext for these topics".into()
            }
            None => return Ok(self),
        };
        Err(Reason::StartPositionRequired.because(format_args!("in {location}, {why}")))
    }

    /// Lists the partitions that have no file, though a higher one has.
    pub fn gaps(&self) -> Vec<Partition> {
        let highest: BTreeMap<&str, i32> = self.offsets.keys().map(|at| (at.stream.as_str(), at.number)).collect();
        let all = highest.into_iter().flat_map(|(topic, end)| (0..end).map(move |it| Partition::new(topic, it)));
        all.filter(|at| !self.offsets.contains_key(at)).collect()
    }

    /// Lists the topics that have files.
    pub fn topics(&self) -> BTreeSet<&str> {
        self.offsets.keys().map(|at| at.stream.as_str()).collect()
    }
}

/// A topic's name may hold dots, but never a `+`.
fn parse(path: &str) -> Option<(Partition, Option<i64>)> {
    let (topic, numbers) = path.rsplit('/').next()?.split_once('+').filter(|(topic, _)| !topic.is_empty())?;
    let number = |text: &str| text.parse::<i64>().ok().filter(|number| (0..i64::MAX).contains(number));
    let numbers: Vec<i64> = numbers.split('.').next()?.split('+').map(number).collect::<Option<_>>()?;
    let (partition, last) = match numbers[..] {
        [partition, _] => (partition, None),
        [partition, first, last] if first <= last => (partition, Some(last)),
        _ => return None,
    };
    let partition = i32::try_from(partition).ok().filter(|partition| *partition < MAX_PARTITIONS)?;
    Some((Partition::new(topic, partition), last))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn found(paths: &[&str]) -> ConnectFiles {
        let mut found = ConnectFiles::default();
        paths.iter().for_each(|path| found.add(path));
        found
    }

    #[test]
    fn each_partition_ends_after_its_highest_file_wherever_that_is() {
        let found = found(&[
            "day=2/hour=1/pg.public.orders+0+0000000100+0000000199.snappy.parquet",
            "pg.public.orders+0+0+99.parquet",
            "day=1/pg.public.orders+002+4999999000+5000000000.avro",
            "other+0+5+5",
            "+tmp/pg.public.orders/pg.public.orders+0+200+299.parquet",
            "_temporary/0/other+0+6+9.json",
            "day=2/.other+0+6+9.json.crc",
            "other+0+6+9.json.tmp",
            "other+0+9+6.json",
            "other+-1+1+2.json",
            "other+0+1+9223372036854775807.json",
            "logs/other/0/log",
        ]);
        let offsets: Vec<String> = found.offsets.iter().map(|(at, offset)| format!("{at}:{offset}")).collect();
        assert_eq!(offsets, ["other/0:6", "pg.public.orders/0:200", "pg.public.orders/2:5000000001"]);
        assert_eq!(found.gaps(), [Partition { stream: "pg.public.orders".into(), number: 1 }]);
    }

    #[test]
    fn names_without_an_end_are_refused_for_their_own_topic_only() {
        let paths = ["a+0+0000000000.json", "a+0+0+9.json", "b+0+0+9.json"];
        let refusal = found(&paths).for_topics("s3://raw", |_| true).unwrap_err();
        assert!(refusal.message.contains("a+0+0000000000.json holds no end offset"), "{refusal}");
        assert_eq!(found(&paths).for_topics("s3://raw", |topic| topic == "b").unwrap().topics(), ["b"].into());
        assert!(found(&paths).for_topics("s3://raw", |topic| topic == "c").is_err());
    }
}
