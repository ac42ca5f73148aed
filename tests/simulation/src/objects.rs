//! The store's contents. Modification times are simulated, and ETags count up.

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use chrono::DateTime;
use object_store::path::Path;
use object_store::{Error, ObjectMeta, PutMode, Result};

#[derive(Default)]
pub(crate) struct Objects {
    by_path: BTreeMap<String, (ObjectMeta, Bytes)>,
    writes: u64,
}

impl Objects {
    pub(crate) fn get(&self, path: &str) -> Result<(ObjectMeta, Bytes)> {
        self.by_path.get(path).cloned().ok_or_else(|| Error::NotFound { path: path.into(), source: "absent".into() })
    }

    /// Returns the new ETag.
    pub(crate) fn put(&mut self, location: &Path, bytes: Bytes, mode: &PutMode, now_millis: i64) -> Result<String> {
        let path = location.to_string();
        let stored = self.by_path.get(&path).map(|(meta, _)| &meta.e_tag);
        match mode {
            PutMode::Create if stored.is_some() => return Err(Error::AlreadyExists { path, source: "exists".into() }),
            PutMode::Update(expected) if stored != Some(&expected.e_tag) => {
                return Err(Error::Precondition { path, source: "changed".into() });
            }
            _ => self.writes += 1,
        }
        let meta = ObjectMeta {
            location: location.clone(),
            last_modified: DateTime::from_timestamp_millis(now_millis).unwrap_or_default(),
            size: bytes.len() as u64,
            e_tag: Some(self.writes.to_string()),
            version: None,
        };
        self.by_path.insert(path, (meta, bytes));
        Ok(self.writes.to_string())
    }

    pub(crate) fn remove(&mut self, path: &str) -> bool {
        self.by_path.remove(path).is_some()
    }

    /// What starts with `prefix` and sorts after `after`.
    pub(crate) fn list<'a>(&'a self, prefix: &'a str, after: &'a str) -> impl Iterator<Item = &'a ObjectMeta> {
        let rest = self.by_path.range::<str, _>((Bound::Excluded(after.max(prefix)), Bound::Unbounded));
        rest.take_while(move |(path, _)| path.starts_with(prefix)).map(|(_, (meta, _))| meta)
    }
}
