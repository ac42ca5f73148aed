//! Debezium's stand-in for a large value that an update did not change, and PostgreSQL therefore did not send.

use super::column::{Column, Values};

const PLACEHOLDER: &[u8] = b"__debezium_unavailable_value";
/// As text or bytes; then as bytes in base64 and in hexadecimal, as an hstore, and as an array's UUID.
const SPELLINGS: [&[u8]; 5] = [
    PLACEHOLDER,
    b"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==",
    b"5f5f646562657a69756d5f756e617661696c61626c655f76616c7565",
    br#"{"__debezium_unavailable_value":"__debezium_unavailable_value"}"#,
    b"b68a35a7-17cd-35b3-af2a-ae46edb9a65a",
];

/// Whether it is the column's last value.
pub(super) fn ends(column: &Column) -> bool {
    let spells = |numbers: &mut dyn ExactSizeIterator<Item = i64>| {
        numbers.len() == PLACEHOLDER.len() && numbers.eq(PLACEHOLDER.iter().map(|byte| i64::from(*byte)))
    };
    match &column.values {
        Values::Bytes(strings) => SPELLINGS.contains(&&strings.data[strings.offsets.last_range()]),
        Values::List(offsets, elements) => match (&elements.values, offsets.last_range()) {
            (Values::Ints(values), range) => spells(&mut values[range].iter().map(|value| i64::from(*value))),
            (Values::Longs(values), range) => spells(&mut values[range].iter().copied()),
            (_, range) => range.len() == 1 && ends(elements),
        },
        Values::Map(map) => map.offsets.last_range().len() == 1 && ends(&map.values),
        _ => false,
    }
}
