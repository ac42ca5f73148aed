//! Refuses the settings of another engine's table under which we would read or write it wrongly.

use super::{
    BASE_FILE_FORMAT, DROPS_PARTITION_COLUMNS, MERGE_MODE, META_FIELDS, PAYLOAD_CLASS, Properties, payload_orders,
};
use crate::{Error, Result};

const BOOTSTRAP_PATH: &str = "hoodie.bootstrap.base.path";
const PARTIAL_UPDATE_MODE: &str = "hoodie.table.partial.update.mode";
const DELETE_FIELD: &str = "hoodie.record.merge.property.hoodie.payload.delete.field";

impl Properties {
    /// Fails unless the table's own Parquet files hold all of its rows and columns.
    pub(crate) fn require_readable(&self) -> Result<()> {
        self.require_unset_or(BASE_FILE_FORMAT, "PARQUET", "only Parquet is supported")?;
        if self.get(BOOTSTRAP_PATH).is_some() {
            return Err(self.refusal(BOOTSTRAP_PATH, "a bootstrapped table keeps its rows elsewhere"));
        }
        self.require_off("hoodie.table.multiple.base.file.formats.enable", "only Parquet is supported")?;
        self.require_off(DROPS_PARTITION_COLUMNS, "the files must hold their partition columns")
    }

    /// Fails if the table uses a feature that our commits would break.
    pub(crate) fn require_writable(&self) -> Result<()> {
        self.require_plain_merging()?;
        if !self.has_meta_columns() {
            return Err(self.refusal(META_FIELDS, "rows must have their keys and commit times stored"));
        }
        self.require_unset_or("hoodie.timeline.path", "timeline", "only timeline is supported")?;
        self.require_unset_or("hoodie.timeline.history.path", "history", "only history is supported")?;
        self.require_unset_or("hoodie.table.format", "native", "only native is supported")?;
        self.require_off("hoodie.table.cdc.enabled", "our commits write no change files")?;
        let why = "only the text form of partition metadata is supported";
        self.require_off("hoodie.partition.metafile.use.base.format", why)?;
        let why = "use a date format with slashes instead";
        self.require_off("hoodie.datasource.write.slash.separated.date.partitioning", why)
    }

    /// Fails if the table's rows merge by code of Hudi's or of a user's that we do not have.
    pub(crate) fn require_plain_merging(&self) -> Result<()> {
        let custom = [
            (PAYLOAD_CLASS, self.payload().filter(|payload| payload_orders(payload).is_none())),
            (MERGE_MODE, self.get(MERGE_MODE).filter(|mode| *mode == "CUSTOM")),
            (PARTIAL_UPDATE_MODE, self.get(PARTIAL_UPDATE_MODE).filter(|mode| *mode != "NONE")),
            (DELETE_FIELD, self.get(DELETE_FIELD)),
        ];
        for (key, value) in custom {
            if let Some(value) = value {
                return Err(Error::invalid(format!("{key} is {value}, and only plain merging is supported")));
            }
        }
        Ok(())
    }

    fn require_off(&self, key: &str, why: &str) -> Result<()> {
        if self.is_true(key) { Err(self.refusal(key, why)) } else { Ok(()) }
    }

    fn require_unset_or(&self, key: &str, supported: &str, why: &str) -> Result<()> {
        if self.get(key).is_some_and(|value| value != supported) { Err(self.refusal(key, why)) } else { Ok(()) }
    }

    fn refusal(&self, key: &str, why: &str) -> Error {
        Error::invalid(format!("{key} is {}: {why}", self.get(key).unwrap_or_default()))
    }
}
