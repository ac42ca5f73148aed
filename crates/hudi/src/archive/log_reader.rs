//! Reads the commits of a version 6 archive, whichever release wrote it.

use std::error::Error as StdError;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use bytes::Buf;

use super::Visitor;
use super::log::FOLDER;
use crate::log::{BlockKind, read_blocks};
use crate::{Error, Result, Storage, compute};

type Outcome<T> = Result<T, Box<dyn StdError>>;

pub(super) async fn visit_commits(storage: &Storage, visit: &mut Visitor<'_>) -> Result<()> {
    for file in storage.list_folder(FOLDER).await?.objects {
        if !file.location.filename().is_some_and(|name| name.starts_with(".commits_.archive.")) {
            continue;
        }
        let path = storage.relative(&file.location);
        for block in read_blocks(storage, path, file.size).await? {
            if let (BlockKind::AvroData, Some(schema)) = (block.kind, &block.schema) {
                let content = storage.get_range(path, block.content).await?;
                compute(|| visit_block(schema, &content, visit).map_err(|error| Error::damaged(path, error)))?;
            }
        }
    }
    Ok(())
}

fn visit_block(schema: &str, mut content: &[u8], visit: &mut Visitor<'_>) -> Outcome<()> {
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
        if let Some(name) = name.filter(|_| entry["actionState"] == "COMPLETED") {
            let time = entry["commitTime"].as_str().unwrap_or_default().parse()?;
            visit(time, serde_json::from_value(entry[name].take())?);
        }
    }
    Ok(())
}
