//! Guesses what a message or a file is, when it is not what the writer reads. A guess only explains an error.

use crate::node::Node;

/// These formats are known by how their bytes start.
const SIGNATURES: [(&[u8], &str); 13] = [
    (b"\x1f\x8b", "gzip: decompress it first"),
    (b"\x28\xb5\x2f\xfd", "zstd: decompress it first"),
    (b"\x04\x22\x4d\x18", "LZ4: decompress it first"),
    (b"\xff\x06\0\0sNaPpY", "Snappy: decompress it first"),
    (b"BZh", "bzip2: decompress it first"),
    (b"\xfd7zXZ\0", "xz: decompress it first"),
    (b"PK\x03\x04", "a zip archive: unpack it first"),
    (b"PAR1", "Parquet: set format.type to Parquet"),
    (b"ORC", "ORC"),
    (b"Obj\x01", "an Avro file"),
    (b"\xff\xfe", "UTF-16: save it as UTF-8"),
    (b"\xfe\xff", "UTF-16: save it as UTF-8"),
    (b"<", "XML or HTML"),
];

/// These envelopes are known by the fields that they always have.
const ENVELOPES: [(&[&str], &str); 5] = [
    (&["op", "after"], "a Debezium change event: set format.envelope to Debezium"),
    (&["op", "before"], "a Debezium change event: set format.envelope to Debezium"),
    (&["database", "table", "type", "data"], "a change event: set format.envelope to Maxwell or Canal"),
    (&["metadata", "data"], "a change event of AWS DMS: set format.envelope to Dms"),
    (&["specversion", "data"], "a CloudEvent, whose row is in `data`: pick its fields with transform.sql"),
];

/// Says what bytes look like that should have been one JSON object.
pub fn of_bytes(bytes: &[u8]) -> Option<&'static str> {
    let bytes = bytes.trim_ascii_start();
    if let Some((_, format_hint)) = SIGNATURES.iter().find(|(signature, _)| bytes.starts_with(signature)) {
        return Some(format_hint);
    }
    bytes
        .starts_with(&[0, 0])
        .then_some("a schema registry's record: set format.schemaRegistry, and format.type to its kind")
}

/// Says what a record looks like when none of its fields reaches a column.
pub(crate) fn of_record(record: Node<'_>) -> Option<&'static str> {
    let has = |name: &&str| record.has_field(|field| field == *name).unwrap_or(false);
    ENVELOPES.iter().find(|(fields, _)| fields.iter().all(has)).map(|(_, format_hint)| *format_hint)
}
