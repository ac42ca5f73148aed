//! Record keys, partition paths and buckets, spelled as Hudi's own key generators spell them.

mod bucket;
mod date;
mod folder;
mod partition;
mod properties;
mod record_key;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeSet, HashSet};
use std::fmt::Display;

use arrow::array::{RecordBatch, StringArray};

pub use self::bucket::bucket_of;
use self::partition::Partitioner;
pub use self::properties::properties;
use self::record_key::RecordKey;
use crate::config::{Index, TableConfig};
use crate::schema::{Field, TableSchema};
use crate::{Error, Result};

/// A bucket's number takes the first 8 characters of its file id.
const MAX_BUCKETS: u32 = 99_999_999;

/// Gives each row of a batch its key, partition and bucket.
#[derive(Clone, Debug)]
pub struct KeyGenerator {
    record_key: Option<RecordKey>,
    partitioner: Partitioner,
    /// The number of buckets, and the hash fields.
    buckets: Option<(u32, Vec<String>)>,
}

/// The rows of a batch up to the first that cannot be keyed.
#[derive(Clone, Debug)]
pub struct Keyed {
    /// With the derived columns filled.
    pub batch: RecordBatch,
    /// `None` for a table without a record key.
    pub keys: Option<StringArray>,
    /// The distinct partition paths, in order of appearance. An unpartitioned table has the path `""`.
    pub partitions: Vec<String>,
    /// Indexes into `partitions`.
    pub partition_of_row: Vec<u32>,
    /// `None` without a bucket index.
    pub buckets: Option<Vec<u32>>,
    pub refused: Option<RefusedRow>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusedRow {
    pub row: usize,
    pub field: String,
    pub why: String,
}

/// How many rows of a batch are still good. Each step looks only at those, so the earliest refusal wins.
struct GoodRows {
    count: usize,
    refused: Option<RefusedRow>,
}

impl GoodRows {
    fn refuse(&mut self, row: usize, field: &str, why: impl Display) {
        self.count = row;
        self.refused = Some(RefusedRow { row, field: field.to_owned(), why: why.to_string() });
    }
}

impl KeyGenerator {
    /// Checks the table's key, partition and hash fields against `schema`, which includes the derived columns.
    pub fn new(config: &TableConfig, schema: &TableSchema) -> Result<Self> {
        let record_key = RecordKey::new(config, schema)?;
        let partitioner = Partitioner::new(config, schema)?;
        if config.inherited.is_none() {
            properties::check_readable(config)?;
        }
        let buckets = match &config.index {
            Some(_) if record_key.is_none() => return Err(Error::invalid("an index needs a record key")),
            Some(Index::Bucket { buckets, hash_fields }) => {
                if !(1..=MAX_BUCKETS).contains(buckets) {
                    return Err(Error::invalid(format!("the number of buckets must be from 1 to {MAX_BUCKETS}")));
                }
                if let Some(stray) = hash_fields.iter().find(|field| !config.record_key.contains(field)) {
                    return Err(setting_error("hash", stray, "is not part of the record key"));
                }
                let hashed = if hash_fields.is_empty() { &config.record_key } else { hash_fields };
                Some((*buckets, hashed.clone()))
            }
            Some(Index::Simple { .. }) | None => None,
        };
        Ok(Self { record_key, partitioner, buckets })
    }

    /// Refuses the rows of these partitions, which would hide another or be hidden by one.
    pub fn refuse_nested(&mut self, partitions: BTreeSet<String>) {
        self.partitioner.nested = partitions;
    }

    /// Keys `batch`, which must have the columns of the schema that this generator was made with, the derived ones
    /// marked nullable.
    pub fn generate(&self, batch: RecordBatch) -> Keyed {
        let mut good = GoodRows { count: batch.num_rows(), refused: None };
        let (schema, mut columns, _) = batch.into_parts();
        // Derived columns come first, since a key may include one.
        let levels = self.partitioner.read_levels(&mut columns, &mut good);
        let keys = self.record_key.as_ref().map(|record_key| record_key.generate(&columns, &mut good));
        let (partitions, partition_of_row) = self.partitioner.join_levels(&levels, &mut good);

        let keys = keys.map(|keys| keys.slice(0, good.count));
        let buckets = self.buckets.as_ref().zip(keys.as_ref()).map(|((buckets, hash_fields), keys)| {
            (0..good.count).map(|row| bucket_of(keys.value(row), hash_fields, *buckets)).collect()
        });
        if good.refused.is_some() {
            columns = columns.iter().map(|column| column.slice(0, good.count)).collect();
        }
        let batch = RecordBatch::try_new(schema, columns).expect("derived columns are nullable strings");
        Keyed { batch, keys, partitions, partition_of_row, buckets, refused: good.refused }
    }
}

fn setting_error(role: &str, field: &str, problem: impl Display) -> Error {
    Error::invalid(format!("{role} field `{field}` {problem}"))
}

fn find_field<'a>(schema: &'a TableSchema, role: &str, name: &str) -> Result<(usize, &'a Field)> {
    let position =
        schema.position(name).ok_or_else(|| setting_error(role, name, "is not a top-level field of the schema"))?;
    Ok((position, &schema.fields()[position]))
}

fn check_distinct<'a>(role: &str, mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    let mut seen = HashSet::new();
    names.find(|name| !seen.insert(*name)).map_or(Ok(()), |name| Err(setting_error(role, name, "is listed twice")))
}
