//! Reads the commits of a version 6 archive, whichever release wrote it.

use std::error::Error as StdError;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use bytes::Buf;
use tributary_base::compute;
use tributary_storage::Storage;

use super::Visitor;
use super::log::FOLDER;
use crate::log::{BlockKind, read_blocks};
use crate::{Error, Result};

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

/// Nothing lists these logs, so one that is missing goes unnoticed.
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
        let name = names.into_iter().find(|name| entry[name].is_object());
        if let Some(name) = name
            && entry["actionState"] == "COMPLETED"
        {
            let time = entry["commitTime"].as_str().unwrap_or_default().parse()?;
            visit(time, serde_json::from_value(entry[name].take())?);
        }
    }
    Ok(())
}
