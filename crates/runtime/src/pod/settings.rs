//! A stored table's fixed settings, in the words of a spec.

use tributary_api as api;
use tributary_hudi::config::{ColumnGroup, EpochUnit, Index, PartitionField};
use tributary_hudi::kind::Layout;
use tributary_ledger::Definition;

pub(super) fn of(Definition { config, column_groups, .. }: &Definition) -> api::TableSettings {
    api::TableSettings {
        record_key: config.record_key.clone(),
        write_mode: if config.kind().layout == Layout::NewFile {
            api::WriteMode::Append
        } else {
            api::WriteMode::Upsert
        },
        ordering_fields: config.ordering_fields.clone(),
        partition_by: config.partition_by.iter().map(partition_field).collect(),
        partition_path: api::PartitionPath { hive_style: Some(config.hive_style), url_encode: Some(config.url_encode) },
        index: config.index.as_ref().map(index),
        column_groups: column_groups.iter().map(column_group).collect(),
        timeline_time_zone: config.inherited.as_ref().map_or("UTC", |inherited| &inherited.timeline_zone).to_owned(),
    }
}

fn partition_field(PartitionField { field, from, date }: &PartitionField) -> api::PartitionField {
    api::PartitionField {
        field: field.clone(),
        from: from.clone(),
        date_format: date.as_ref().map(|date| date.pattern.clone()),
        time_zone: date.as_ref().map(|date| date.time_zone.clone()),
        epoch_unit: date.as_ref().and_then(|date| date.epoch_unit).map(|unit| match unit {
            EpochUnit::Seconds => api::EpochUnit::Seconds,
            EpochUnit::Milliseconds => api::EpochUnit::Milliseconds,
            EpochUnit::Microseconds => api::EpochUnit::Microseconds,
        }),
    }
}

fn index(index: &Index) -> api::Index {
    match index {
        Index::Bucket { buckets, hash_fields } => api::Index {
            index_type: Some(api::IndexType::Bucket),
            scope: Some(api::IndexScope::Partition),
            buckets: Some(*buckets),
            hash_fields: hash_fields.clone(),
        },
        Index::Simple { global } => api::Index {
            index_type: Some(api::IndexType::Simple),
            scope: Some(if *global { api::IndexScope::Global } else { api::IndexScope::Partition }),
            ..api::Index::default()
        },
    }
}

fn column_group(ColumnGroup { name, fields, ordering_fields }: &ColumnGroup) -> api::ColumnGroup {
    api::ColumnGroup { name: name.clone(), fields: fields.clone(), ordering_fields: ordering_fields.clone() }
}
