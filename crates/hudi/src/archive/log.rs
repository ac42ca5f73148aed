//! The archive of version 6: log files of Avro blocks, with an entry for each state of each instant.

use std::collections::BTreeMap;

use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{AvroResult, Schema};
use bytes::{BufMut, Bytes};
use futures::TryStreamExt;
use object_store::PutPayload;
use serde_json::json;
use tributary_base::compute;
use tributary_storage::Storage;

use super::{Archived, Entry, read_entries};
use crate::config::TableVersion;
use crate::log::{BlockKind, CONTENT_VERSION, frame};
use crate::metadata::{CommitMetadata, avro};
use crate::timeline::{Action, InstantTime};
use crate::{Error, Result};

pub(super) const FOLDER: &str = ".hoodie/archived";

/// The blocks of a file, by the schema that their entries share.
type Blocks = BTreeMap<String, Block>;

#[derive(Default)]
struct Block {
    count: u32,
    /// Each entry is a length and a datum.
    records: Vec<u8>,
}

/// Returns once the round's file exists. Whoever wrote it saw all of the round's instants, since none is deleted before.
pub(super) async fn append(storage: &Storage, entries: Vec<Entry>, before: InstantTime, round: u64) -> Result<()> {
    // The write token names the round's end, so the file of a ledger that was lost is never mistaken for this one.
    let digits = before.to_string();
    let path = format!("{FOLDER}/.commits_.archive.{round}_{}-{}-0", &digits[..8], &digits[8..]);
    if storage.head_if_present(&path).await?.is_some() {
        return Ok(());
    }
    let mut blocks = Blocks::new();
    let mut instants = read_entries(storage, entries);
    while let Some(archived) = instants.try_next().await? {
        compute(|| add_states(&mut blocks, &archived))?;
    }
    let framed = blocks.into_iter().flat_map(|(schema, Block { count, records })| {
        let content = [&CONTENT_VERSION.to_be_bytes()[..], &count.to_be_bytes(), &records].concat();
        frame(BlockKind::AvroData, before, &schema, vec![content.into()])
    });
    Ok(storage.put_if_absent(&path, PutPayload::from_iter(framed)).await?)
}

fn add_states(blocks: &mut Blocks, archived: &Archived) -> Result<()> {
    let Archived { instant, metadata, plan } = archived;
    let file = instant.path(TableVersion::V6);
    let (plan_field, result_field) = match instant.action {
        Action::Commit | Action::DeltaCommit => (None, Some("hoodieCommitMetadata")),
        Action::ReplaceCommit => (Some("hoodieRequestedReplaceMetadata"), Some("hoodieReplaceCommitMetadata")),
        Action::Clean => (Some("hoodieCleanerPlan"), Some("hoodieCleanMetadata")),
        Action::Rollback => (None, Some("hoodieRollbackMetadata")),
        _ => (None, None),
    };
    // The archive holds commits as Avro, where the timeline has JSON.
    let metadata = if instant.action.writes_data() {
        Bytes::from(CommitMetadata::decode(&file, metadata)?.encode_avro(instant.action)?)
    } else {
        metadata.clone()
    };
    let states = [
        ("REQUESTED", instant.time, plan_field.zip(plan.as_ref())),
        ("INFLIGHT", instant.time, None),
        ("COMPLETED", instant.completed().unwrap_or(instant.time), result_field.zip(Some(&metadata))),
    ];
    for (state, reached, content) in states {
        let texts = [
            ("commitTime", instant.time.to_string()),
            ("actionType", instant.action.to_string()),
            ("actionState", state.to_owned()),
            ("stateTransitionTime", reached.to_string()),
        ];
        let mut fields: Vec<_> = texts.map(|(name, text)| (name, Schema::String, Value::String(text))).into();
        if let Some((name, bytes)) = content.filter(|(_, bytes)| !bytes.is_empty()) {
            let (schema, record) = avro::read(&file, bytes)?;
            fields.push((name, schema, record));
        }
        add_entry(blocks, fields).map_err(Error::encoding)?;
    }
    Ok(())
}

/// An entry's schema has just the fields that it fills, each typed as its timeline file typed it.
fn add_entry(blocks: &mut Blocks, fields: Vec<(&str, Schema, Value)>) -> AvroResult<()> {
    let mut declared = Vec::new();
    let mut datum = Vec::new();
    for (name, schema, value) in fields {
        /// The second branch of a union, as Avro spells the number 1.
        const NOT_NULL: u8 = 2;
        datum.push(NOT_NULL);
        GenericDatumWriter::builder(&schema).validate(false).build()?.write_value(&mut datum, value)?;
        // Hudi 1.2.0 casts some of the entry's own texts to Java's strings.
        let schema = match schema {
            Schema::String => json!({"type": "string", "avro.java.string": "String"}),
            other => json!(other),
        };
        declared.push(json!({"name": name, "type": ["null", schema], "default": null}));
    }
    let schema = json!({
        "type": "record", "name": "HoodieArchivedMetaEntry", "namespace": "org.apache.hudi.avro.model", "fields": declared,
    });
    let Block { count, records } = blocks.entry(schema.to_string()).or_default();
    *count += 1;
    records.put_u32(datum.len() as u32);
    records.put_slice(&datum);
    Ok(())
}
