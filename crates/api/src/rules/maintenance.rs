//! The rules of a `HudiTable`'s `maintenance`.

use super::Rule;
use crate::units::{is_duration, is_size};
use crate::{HudiTableSpec, InvalidSpec, Maintenance};

macro_rules! period {
    ($field:literal) => {
        concat!("maintenance.", $field, " must be a duration such as 30s, 6h or 7d, from 1ms to 3650d")
    };
}

pub const COMPACTION_INTERVAL: &str = period!("compaction.interval");
pub const CLUSTERING_INTERVAL: &str = period!("clustering.interval");
pub const RETENTION: &str = period!("cleaning.retention");
pub const GRACE_PERIOD: &str = period!("archival.gracePeriod");
pub const MAX_LOG_SIZE: &str = "maintenance.compaction.maxLogSize must be a size such as 256Mi, from 1 byte to 16Gi";
pub const MEMORY_BUDGET: &str = "maintenance.memoryBudget must be a size such as 256Mi, from 1 byte to 16Gi";

pub const RULES: &[Rule<HudiTableSpec>] = &[
    Rule {
        message: COMPACTION_INTERVAL,
        cel: concat!(
            "!self.?maintenance.?compaction.?interval.hasValue() || ",
            is_duration!("self.maintenance.compaction.interval", "87600h")
        ),
        holds: |spec| parses(spec, Maintenance::compaction_interval),
    },
    Rule {
        message: CLUSTERING_INTERVAL,
        cel: concat!(
            "!self.?maintenance.?clustering.?interval.hasValue() || ",
            is_duration!("self.maintenance.clustering.interval", "87600h")
        ),
        holds: |spec| parses(spec, Maintenance::clustering_interval),
    },
    Rule {
        message: RETENTION,
        cel: concat!(
            "!self.?maintenance.?cleaning.?retention.hasValue() || ",
            is_duration!("self.maintenance.cleaning.retention", "87600h")
        ),
        holds: |spec| parses(spec, Maintenance::retention),
    },
    Rule {
        message: GRACE_PERIOD,
        cel: concat!(
            "!self.?maintenance.?archival.?gracePeriod.hasValue() || ",
            is_duration!("self.maintenance.archival.gracePeriod", "87600h")
        ),
        holds: |spec| parses(spec, Maintenance::grace_period),
    },
    Rule {
        message: MAX_LOG_SIZE,
        cel: concat!(
            "!self.?maintenance.?compaction.?maxLogSize.hasValue() || ",
            is_size!("self.maintenance.compaction.maxLogSize")
        ),
        holds: |spec| parses(spec, Maintenance::max_log_size),
    },
    Rule {
        message: MEMORY_BUDGET,
        cel: concat!("!self.?maintenance.?memoryBudget.hasValue() || ", is_size!("self.maintenance.memoryBudget")),
        holds: |spec| parses(spec, Maintenance::memory_budget),
    },
];

fn parses<T>(spec: &HudiTableSpec, setting: fn(&Maintenance) -> Result<T, InvalidSpec>) -> bool {
    spec.maintenance.as_ref().is_none_or(|maintenance| setting(maintenance).is_ok())
}
