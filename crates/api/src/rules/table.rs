//! The rules of a `HudiTable`.

use super::{Rule, all_differ};
use crate::units::{is_duration, is_size};
use crate::{HudiTableSpec, IndexType, Storage, TableType, WriteMode};

pub const DELETE_RETENTION: &str = "deletes.retention must be a duration such as 12h or 90d, from 1ms to 3650d";
pub const TARGET_SIZE: &str = "files.targetSize must be a size such as 128Mi, from 1 byte to 16Gi";

/// CEL for the accessors of the same meaning.
#[rustfmt::skip]
macro_rules! cel {
    (keyed) => { "(has(self.recordKey) && size(self.recordKey) > 0)" };
    (merge_on_read) => { "(self.?type.orValue('') == 'MergeOnRead')" };
    (upsert) => { concat!("(has(self.writeMode) ? self.writeMode == 'Upsert' : ", cel!(keyed), " || has(self.adopt) && has(self.index))") };
    (bucket) => { concat!("(self.?index.?type.hasValue() ? self.index.type == 'Bucket' : ", cel!(merge_on_read), ")") };
    (grouped) => { "(has(self.columnGroups) && size(self.columnGroups) > 0)" };
}

pub const RULES: &[Rule<HudiTableSpec>] = &[
    Rule {
        message: "location must be s3://BUCKET/PATH, gs://BUCKET/PATH, abfss://CONTAINER@HOST/PATH or file:///PATH",
        cel: "self.location.matches('^((s3|gs|abfss)://[^/]|file:///[^/])')",
        holds: |spec| {
            let mut rests = ["s3://", "gs://", "abfss://", "file:///"].iter().map(|to| spec.location.strip_prefix(to));
            rests.any(|rest| rest.is_some_and(|rest| !rest.is_empty() && !rest.starts_with('/')))
        },
    },
    Rule {
        message: "a cloud location needs exactly one of storage.credentials.ambient and storage.credentials.secretRef",
        cel: "self.location.startsWith('file://') || \
              self.?storage.?credentials.?ambient.orValue(false) != self.?storage.?credentials.?secretRef.hasValue()",
        holds: |spec| spec.local_path().is_some() || spec.uses_ambient_credentials() != spec.storage_secret().is_some(),
    },
    Rule {
        message: "storage.volumeClaimName is only for a file:// location",
        cel: "self.location.startsWith('file://') || !self.?storage.?volumeClaimName.hasValue()",
        holds: |spec| spec.local_path().is_some() || spec.volume_claim_name().is_none(),
    },
    Rule {
        message: "storage.kmsKeyId is only for an s3:// location",
        cel: "self.location.startsWith('s3://') || !self.?storage.?kmsKeyId.hasValue()",
        holds: |spec| spec.location.starts_with("s3://") || storage(spec, |storage| storage.kms_key_id.is_none()),
    },
    Rule {
        message: "storage.endpoint must be an http:// or https:// URL, without a user or password",
        cel: "!self.?storage.?endpoint.hasValue() || self.storage.endpoint.matches('^https?://[^@]+$')",
        holds: |spec| storage(spec, |storage| storage.endpoint.as_deref().is_none_or(is_endpoint)),
    },
    Rule {
        message: "tableVersion must be 6, 8 or 9",
        cel: "self.?tableVersion.orValue(9) in [6, 8, 9]",
        holds: |spec| matches!(spec.table_version(), 6 | 8 | 9),
    },
    Rule {
        message: "MergeOnRead needs tableVersion 8 or 9: version 6 cannot merge the logs of several writers",
        cel: concat!("!", cel!(merge_on_read), " || self.?tableVersion.orValue(9) != 6"),
        holds: |spec| spec.table_type() != TableType::MergeOnRead || spec.table_version() != 6,
    },
    Rule {
        message: "writeMode Upsert needs a recordKey",
        cel: concat!("!", cel!(upsert), " || has(self.adopt) || ", cel!(keyed)),
        holds: |spec| !upserts(spec) || spec.adopt.is_some() || !spec.record_key.is_empty(),
    },
    Rule {
        message: "recordKey names a column twice",
        cel: "!has(self.recordKey) || self.recordKey.all(a, self.recordKey.exists_one(b, a == b))",
        holds: |spec| all_differ(&spec.record_key),
    },
    Rule {
        message: "an append table takes no index: it never looks a key up",
        cel: concat!(cel!(upsert), " || !has(self.index)"),
        holds: |spec| upserts(spec) || spec.index.is_none(),
    },
    Rule {
        message: "an append table takes no orderingFields: it keeps every row",
        cel: concat!(cel!(upsert), " || !has(self.orderingFields) || size(self.orderingFields) == 0"),
        holds: |spec| upserts(spec) || spec.ordering_fields.is_empty(),
    },
    Rule {
        message: "an append table takes no columnGroups: it never merges rows",
        cel: concat!(cel!(upsert), " || !", cel!(grouped)),
        holds: |spec| upserts(spec) || spec.column_groups.is_empty(),
    },
    Rule {
        message: "several orderingFields need tableVersion 9",
        cel: "!has(self.orderingFields) || size(self.orderingFields) <= 1 || self.?tableVersion.orValue(9) >= 9",
        holds: |spec| spec.ordering_fields.len() <= 1 || spec.table_version() >= 9,
    },
    Rule {
        message: "MergeOnRead upserts need a Bucket index: only then can several writers share a file group",
        cel: concat!("!", cel!(upsert), " || !", cel!(merge_on_read), " || ", cel!(bucket)),
        holds: |spec| spec.table_type() != TableType::MergeOnRead || spec.index_type() != Some(IndexType::Simple),
    },
    Rule {
        message: "a Bucket index, which is MergeOnRead's default, needs index.buckets",
        cel: concat!("!", cel!(upsert), " || !", cel!(bucket), " || self.?index.?buckets.hasValue()"),
        holds: |spec| spec.index_type() != Some(IndexType::Bucket) || spec.buckets().is_some(),
    },
    Rule {
        message: "index.buckets and index.hashFields need index.type Bucket",
        cel: concat!(
            "!",
            cel!(upsert),
            " || ",
            cel!(bucket),
            " || !has(self.index) || ",
            "!has(self.index.buckets) && (!has(self.index.hashFields) || size(self.index.hashFields) == 0)"
        ),
        holds: |spec| {
            spec.index_type() != Some(IndexType::Simple)
                || spec.index.as_ref().is_none_or(|index| index.buckets.is_none() && index.hash_fields.is_empty())
        },
    },
    Rule {
        message: "index.scope Global needs a Simple index: buckets are per partition",
        cel: concat!("!", cel!(upsert), " || !", cel!(bucket), " || self.?index.?scope.orValue('') != 'Global'"),
        holds: |spec| spec.index_type() != Some(IndexType::Bucket) || !spec.index_is_global(),
    },
    Rule {
        message: "index.hashFields must be among recordKey",
        cel: "!self.?index.?hashFields.hasValue() || \
              self.index.hashFields.all(field, has(self.recordKey) && field in self.recordKey)",
        holds: |spec| spec.hash_fields().iter().all(|field| spec.record_key.contains(field)),
    },
    Rule {
        message: "columnGroups need CopyOnWrite: on MergeOnRead the readers merge, with one ordering",
        cel: concat!("!", cel!(merge_on_read), " || !", cel!(grouped)),
        holds: |spec| spec.table_type() != TableType::MergeOnRead || spec.column_groups.is_empty(),
    },
    Rule {
        message: "columnGroups need different names",
        cel: "!has(self.columnGroups) || self.columnGroups.all(a, self.columnGroups.exists_one(b, a.name == b.name))",
        holds: |spec| all_differ(spec.column_groups.iter().map(|group| &group.name)),
    },
    Rule {
        message: "a column group's orderingFields must be among its fields",
        cel: "!has(self.columnGroups) || self.columnGroups.all(group, \
              !has(group.orderingFields) || group.orderingFields.all(field, field in group.fields))",
        holds: |spec| {
            let mut groups = spec.column_groups.iter();
            groups.all(|group| group.ordering_fields.iter().all(|field| group.fields.contains(field)))
        },
    },
    Rule {
        message: "a column group cannot hold a column of recordKey",
        cel: "!has(self.columnGroups) || !has(self.recordKey) || \
              self.columnGroups.all(group, self.recordKey.all(field, !(field in group.fields)))",
        holds: |spec| {
            spec.column_groups.iter().flat_map(|group| &group.fields).all(|field| !spec.record_key.contains(field))
        },
    },
    Rule {
        message: "partitionBy names a field twice",
        cel: "!has(self.partitionBy) || self.partitionBy.all(a, self.partitionBy.exists_one(b, a.field == b.field))",
        holds: |spec| all_differ(spec.partition_by.iter().map(|level| &level.field)),
    },
    Rule {
        message: "in partitionBy, from, timeZone and epochUnit need a dateFormat",
        cel: "!has(self.partitionBy) || self.partitionBy.all(level, \
              has(level.dateFormat) || !has(level.from) && !has(level.timeZone) && !has(level.epochUnit))",
        holds: |spec| {
            let mut plain = spec.partition_by.iter().filter(|level| level.date_format.is_none());
            plain.all(|level| level.from.is_none() && level.time_zone.is_none() && level.epoch_unit.is_none())
        },
    },
    Rule {
        message: "in partitionBy, dateFormat takes only yyyy, MM, dd, HH and the separators - / _ . : and space",
        cel: "!has(self.partitionBy) || self.partitionBy.all(level, \
              !has(level.dateFormat) || level.dateFormat.matches('^(yyyy|MM|dd|HH|[-/_.: ])+$'))",
        holds: |spec| spec.partition_by.iter().filter_map(|level| level.date_format.as_deref()).all(is_date_format),
    },
    Rule {
        message: "maintenance.clustering.sortBy needs an append table",
        cel: concat!("size(self.?maintenance.?clustering.?sortBy.orValue([])) == 0 || !", cel!(upsert)),
        holds: |spec| {
            let clustering = spec.maintenance.as_ref().and_then(|maintenance| maintenance.clustering.as_ref());
            clustering.is_none_or(|clustering| clustering.sort_by.is_empty()) || !upserts(spec)
        },
    },
    Rule {
        message: DELETE_RETENTION,
        cel: concat!("!self.?deletes.?retention.hasValue() || ", is_duration!("self.deletes.retention", "87600h")),
        holds: |spec| spec.delete_retention().is_ok(),
    },
    Rule {
        message: TARGET_SIZE,
        cel: concat!("!self.?files.?targetSize.hasValue() || ", is_size!("self.files.targetSize")),
        holds: |spec| spec.target_file_size().is_ok(),
    },
];

fn upserts(spec: &HudiTableSpec) -> bool {
    spec.write_mode() == WriteMode::Upsert
}

fn storage(spec: &HudiTableSpec, holds: fn(&Storage) -> bool) -> bool {
    spec.storage.as_ref().is_none_or(holds)
}

pub(super) fn is_endpoint(url: &str) -> bool {
    let rest = url.strip_prefix("http://").or(url.strip_prefix("https://"));
    rest.is_some_and(|rest| !rest.is_empty() && !rest.contains('@'))
}

fn is_date_format(mut format: &str) -> bool {
    const PARTS: [&str; 10] = ["yyyy", "MM", "dd", "HH", "-", "/", "_", ".", ":", " "];
    while let Some(rest) = PARTS.iter().find_map(|part| format.strip_prefix(part)) {
        format = rest;
    }
    format.is_empty()
}
