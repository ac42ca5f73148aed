//! The documents of a YAML or JSON file, however an editor saved it.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use tributary_api::without_value;

pub(super) const MAX_FILE_BYTES: usize = 4 << 20;
const MAX_NESTING: usize = 128;

/// Reads a file, or for `-` standard input, up to one byte past the limit.
pub(super) fn read(file: &Path) -> io::Result<Vec<u8>> {
    let input: Box<dyn Read> = if file == Path::new("-") { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    input.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Returns the documents of a file. An empty document is `Null`.
pub(super) fn parse(bytes: &[u8]) -> Result<Vec<Value>, String> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(format!("a file may have at most {} MiB", MAX_FILE_BYTES >> 20));
    }
    // A byte order mark overrides the encoding, which matters since Windows PowerShell redirects output as UTF-16.
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err("not UTF-8 text: save it as UTF-8".into());
    }
    // Files that were joined with `cat` each keep their byte order mark.
    let text = text.trim_start_matches('\u{feff}').replace("\n\u{feff}", "\n");
    check_nesting(&text)?;
    let documents = serde_yaml::Deserializer::from_str(&text).map(|document| {
        let mut yaml = serde_yaml::Value::deserialize(document)
            .map_err(|error| format!("not valid YAML: {}", without_value(&error)))?;
        yaml.apply_merge().map_err(|error| error.to_string())?;
        let mut json = serde_json::to_value(yaml).map_err(|error| error.to_string())?;
        drop_nulls(&mut json);
        Ok(json)
    });
    documents.collect()
}

/// The parser has this limit too, but first scans the whole text, in time that grows with the square of the depth.
fn check_nesting(text: &str) -> Result<(), String> {
    let mut depth = 0_usize;
    for byte in text.bytes() {
        match byte {
            b'[' | b'{' if depth == MAX_NESTING => return Err(format!("brackets nest deeper than {MAX_NESTING}")),
            b'[' | b'{' => depth += 1,
            b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    Ok(())
}

/// To the API server, a field with no value is a field left out.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
