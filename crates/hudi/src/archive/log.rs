//! The archive of version 6: log files of Avro blocks, with an entry for each state of each instant.

use std::collections::BTreeMap;
use std::error::Error as StdError;

use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use apache_avro::{AvroResult, Schema};
use bytes::{Buf, BufMut, Bytes};
use futures::TryStreamExt;
use object_store::PutPayload;
use serde_json::json;
use tributary_base::compute;
use tributary_storage::Storage;

use super::{InstantContents, InstantFiles, Visitor, read_contents};
use crate::config::TableVersion;
use crate::log::{BlockKind, CONTENT_VERSION, PRESENT, frame, read_blocks};
use crate::metadata::{CommitMetadata, avro};
use crate::timeline::{Action, InstantTime};
use crate::{Error, Result};

const FOLDER: &str = ".hoodie/archived";

/// The blocks of a file, by the schema that their entries share.
type Blocks = BTreeMap<String, Block>;

/// The entries of one Avro block, as they are encoded.
#[derive(Default)]
struct Block {
    count: u32,
    /// Each entry is a length and a datum.
    records: Vec<u8>,
}

/// Stores the instants in the log of this round, and returns once that log exists. Whoever wrote it saw all of the
/// round's instants, since none is deleted before.
pub(super) async fn append(
    storage: &Storage,
    instants: Vec<InstantFiles>,
    before: InstantTime,
    round: u64,
) -> Result<()> {
    // The write token names the round's end, so the file of a ledger that was lost is never mistaken for this one.
    let digits = before.to_string();
    let path = format!("{FOLDER}/.commits_.archive.{round}_{}-{}-0", &digits[..8], &digits[8..]);
    if storage.head_if_present(&path).await?.is_some() {
        return Ok(());
    }
    let mut blocks = Blocks::new();
    let mut contents = read_contents(storage, instants);
    while let Some(instant) = contents.try_next().await? {
        compute(|| add_states(&mut blocks, &instant))?;
    }
    let framed = blocks.into_iter().flat_map(|(schema, Block { count, records })| {
        let content = [&CONTENT_VERSION.to_be_bytes()[..], &count.to_be_bytes(), &records].concat();
        frame(BlockKind::AvroData, before, &schema, vec![content.into()])
    });
    Ok(storage.put_if_absent(&path, PutPayload::from_iter(framed)).await?)
}

/// Adds one entry for each of the three states that an instant went through.
fn add_states(blocks: &mut Blocks, InstantContents { instant, metadata, plan }: &InstantContents) -> Result<()> {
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
        if let Some((name, bytes)) = content
            && !bytes.is_empty()
        {
            let (schema, record) = avro::read(&file, bytes)?;
            fields.push((name, schema, record));
        }
        add_entry(blocks, fields).map_err(Error::encoding)?;
    }
    Ok(())
}

/// Adds an entry whose schema has just the fields that it fills, each typed as its timeline file typed it.
fn add_entry(blocks: &mut Blocks, fields: Vec<(&str, Schema, Value)>) -> AvroResult<()> {
    let mut declared = Vec::new();
    let mut datum = Vec::new();
    for (name, schema, value) in fields {
        datum.push(PRESENT);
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

/// Shows `visit` each archived commit, whichever release wrote it.
pub(super) async fn visit_commits(storage: &Storage, visit: &mut Visitor<'_>) -> Result<()> {
    for (path, size) in list_logs(storage).await? {
        for block in read_blocks(storage, &path, size).await? {
            if let (BlockKind::AvroData, Some(schema)) = (block.kind, &block.schema) {
                let content = storage.get_range(&path, block.content).await?;
                compute(|| visit_block(schema, &content, visit).map_err(|error| Error::damaged(&path, error)))?;
            }
        }
    }
    Ok(())
}

/// Fails at the first log that is cut short. Nothing lists these logs, so one that is missing goes unnoticed.
pub(super) async fn require_whole(storage: &Storage) -> Result<()> {
    for (path, size) in list_logs(storage).await? {
        read_blocks(storage, &path, size).await?;
    }
    Ok(())
}

/// Returns the path and the size of each log.
async fn list_logs(storage: &Storage) -> Result<Vec<(String, u64)>> {
    let mut files = storage.list_folder(FOLDER).await?.objects;
    files.retain(|file| file.location.filename().is_some_and(|name| name.starts_with(".commits_.archive.")));
    Ok(files.iter().map(|file| (storage.relative(&file.location).to_owned(), file.size)).collect())
}

fn visit_block(schema: &str, mut content: &[u8], visit: &mut Visitor<'_>) -> Result<(), Box<dyn StdError>> {
    let schema = Schema::parse_str(schema)?;
    let reader = GenericDatumReader::builder(&schema).build()?;
    let _version_and_count = content.try_get_u64()?;
    while !content.is_empty() {
        let length = content.try_get_u32()? as usize;
        let mut datum = content.split_off(..length).ok_or("an entry runs past its block")?;
        let Value::Record(mut fields) = reader.read_value(&mut datum)? else { continue };
        // Other fields may hold what JSON cannot, such as a metric that is not a number.
        fields.retain(|(name, _)| name.ends_with("CommitMetadata") || name == "commitTime" || name == "actionState");
        let mut entry = serde_json::Value::try_from(Value::Record(fields))?;
        let names = ["hoodieCommitMetadata", "hoodieReplaceCommitMetadata"];
        if let Some(name) = names.into_iter().find(|name| entry[name].is_object())
            && entry["actionState"] == "COMPLETED"
        {
            let time = entry["commitTime"].as_str().unwrap_or_default().parse()?;
            visit(time, serde_json::from_value(entry[name].take())?);
        }
    }
    Ok(())
}
