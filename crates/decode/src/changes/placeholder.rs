//! Debezium's stand-in for a large value that an update did not change, and the database therefore did not send.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use md5::{Digest, Md5};

use crate::columns::column::{Column, Values};

const DEFAULT: &str = "__debezium_unavailable_value";

/// The value that a connector sends for one that has not changed, in every form that it can take.
#[derive(Clone, Debug)]
pub struct Placeholder {
    bytes: Vec<u8>,
    /// It is spelled as bytes and as text; then as bytes in base64 and in hexadecimal, as an hstore, and as an array's
    /// UUID.
    spellings: [Vec<u8>; 6],
}

impl Default for Placeholder {
    fn default() -> Self {
        Self::of_bytes(DEFAULT.into())
    }
}

impl Placeholder {
    /// Parses the connector's `unavailable.value.placeholder`, which is text, or `hex:` and bytes. It returns `None` if
    /// that stands for nothing.
    pub fn new(setting: &str) -> Option<Self> {
        let bytes = match setting.strip_prefix("hex:") {
            Some(digits) => hex::decode(digits).ok()?,
            None => setting.into(),
        };
        (!bytes.is_empty()).then(|| Self::of_bytes(bytes))
    }

    fn of_bytes(bytes: Vec<u8>) -> Self {
        let text = String::from_utf8_lossy(&bytes);
        let spellings = [
            bytes.clone(),
            text.as_bytes().into(),
            BASE64_STANDARD.encode(&bytes).into(),
            hex::encode(&bytes).into(),
            serde_json::json!({&*text: text}).to_string().into(),
            uuid::Builder::from_md5_bytes(Md5::digest(&bytes).into()).into_uuid().to_string().into(),
        ];
        Self { bytes, spellings }
    }

    /// Tells whether it is the column's last value.
    pub(crate) fn ends(&self, column: &Column) -> bool {
        match &column.values {
            Values::Bytes(strings) => {
                let value = &strings.data[strings.offsets.last_range()];
                self.spellings.iter().any(|spelling| spelling == value)
            }
            Values::List(offsets, elements) => match (&elements.values, offsets.last_range()) {
                (Values::Ints(values), range) => self.is_spelled_by(&values[range]),
                (Values::Longs(values), range) => self.is_spelled_by(&values[range]),
                (_, range) => range.len() == 1 && self.ends(elements),
            },
            Values::Map(map) => map.offsets.last_range().len() == 1 && self.ends(&map.values),
            _ => false,
        }
    }

    /// An array of numbers has one for each of the placeholder's bytes, which are signed in Java.
    fn is_spelled_by<Number: Copy + Into<i64>>(&self, numbers: &[Number]) -> bool {
        numbers.iter().map(|number| (*number).into()).eq(self.bytes.iter().map(|byte| i64::from(byte.cast_signed())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_has_the_spellings_that_debezium_gives_it() {
        let spellings = Placeholder::default().spellings.map(|it| String::from_utf8(it).unwrap());
        assert_eq!(spellings[2], "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ==");
        assert_eq!(spellings[4], format!(r#"{{"{DEFAULT}":"{DEFAULT}"}}"#));
        assert_eq!(spellings[5], "b68a35a7-17ad-35b3-af2a-ae46edb4545a");
        assert_eq!(Placeholder::new("hex:3f3f").unwrap().bytes, b"??");
        assert!(Placeholder::new("hex:zz").is_none() && Placeholder::new("hex:").is_none());
    }
}
