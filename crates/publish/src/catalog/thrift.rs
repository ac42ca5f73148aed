//! Thrift's binary protocol, over values of no fixed shape. Unlike generated code it keeps the fields that it does not
//! know, so that a table goes back to any release of the metastore as it came.

use std::collections::BTreeMap;
use std::io::{self, Read};

const MAX_DEPTH: usize = 32;
const MAX_REPLY_BYTES: u64 = 128 << 20;
const MAX_VALUES: usize = 4 << 20;
const CALL: [u8; 4] = [0x80, 1, 0, 1];
const REPLY: [u8; 4] = [0x80, 1, 0, 2];
const EXCEPTION: [u8; 4] = [0x80, 1, 0, 3];

const BOOL: u8 = 2;
const BYTE: u8 = 3;
const DOUBLE: u8 = 4;
const I16: u8 = 6;
const I32: u8 = 8;
const I64: u8 = 10;
const STRING: u8 = 11;
const STRUCT: u8 = 12;
const MAP: u8 = 13;
const SET: u8 = 14;
const LIST: u8 = 15;

/// A value of any Thrift type. Each `u8` is a type's code.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Value {
    /// A number or a boolean, as it is sent.
    Fixed(u8, Vec<u8>),
    Text(Vec<u8>),
    Struct(BTreeMap<i16, Value>),
    /// A list or a set, of items of one type.
    Items([u8; 2], Vec<Value>),
    Map([u8; 2], Vec<(Value, Value)>),
}

static ABSENT: Value = Value::Text(Vec::new());

impl Value {
    pub(super) fn of<const N: usize>(fields: [(i16, Self); N]) -> Self {
        Self::Struct(fields.into())
    }

    pub(super) fn flag(value: bool) -> Self {
        Self::Fixed(BOOL, vec![value.into()])
    }

    pub(super) fn short(value: i16) -> Self {
        Self::Fixed(I16, value.to_be_bytes().into())
    }

    pub(super) fn int(value: i32) -> Self {
        Self::Fixed(I32, value.to_be_bytes().into())
    }

    pub(super) fn structs(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Items([LIST, STRUCT], items.into_iter().collect())
    }

    pub(super) fn texts(items: &[String]) -> Self {
        Self::Items([LIST, STRING], items.iter().map(|item| item.as_str().into()).collect())
    }

    pub(super) fn text_map(entries: &BTreeMap<String, String>) -> Self {
        let entries = entries.iter().map(|(key, value)| (key.as_str().into(), value.as_str().into()));
        Self::Map([STRING, STRING], entries.collect())
    }

    /// A field that is absent reads as empty.
    pub(super) fn field(&self, id: i16) -> &Self {
        if let Self::Struct(fields) = self { fields.get(&id).unwrap_or(&ABSENT) } else { &ABSENT }
    }

    pub(super) fn with(mut self, id: i16, value: Self) -> Self {
        if let Self::Struct(fields) = &mut self {
            fields.insert(id, value);
        }
        self
    }

    pub(super) fn text(&self) -> String {
        if let Self::Text(bytes) = self { String::from_utf8_lossy(bytes).into() } else { String::new() }
    }

    pub(super) fn items(&self) -> &[Self] {
        if let Self::Items(_, items) = self { items } else { &[] }
    }

    pub(super) fn entries(&self) -> BTreeMap<String, String> {
        let Self::Map(_, entries) = self else { return BTreeMap::new() };
        entries.iter().map(|(key, value)| (key.text(), value.text())).collect()
    }

    fn code(&self) -> u8 {
        match self {
            Self::Fixed(code, _) | Self::Items([code, _], _) => *code,
            Self::Text(_) => STRING,
            Self::Struct(_) => STRUCT,
            Self::Map(..) => MAP,
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        let mut start = |codes: &[u8], length: usize| out.extend(codes.iter().chain(&(length as u32).to_be_bytes()));
        match self {
            Self::Fixed(_, bytes) => out.extend(bytes),
            Self::Text(bytes) => {
                start(&[], bytes.len());
                out.extend(bytes);
            }
            Self::Struct(fields) => {
                for (id, value) in fields {
                    out.push(value.code());
                    out.extend(id.to_be_bytes());
                    value.write(out);
                }
                out.push(0);
            }
            Self::Items([_, code], items) => {
                start(&[*code], items.len());
                for item in items {
                    item.write(out);
                }
            }
            Self::Map(codes, entries) => {
                start(codes, entries.len());
                for (key, value) in entries {
                    key.write(out);
                    value.write(out);
                }
            }
        }
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

pub(super) fn encode_call(method: &str, arguments: &Value) -> Vec<u8> {
    let mut out = CALL.to_vec();
    let sequence = Value::int(1);
    for part in [&method.into(), &sequence, arguments] {
        part.write(&mut out);
    }
    out
}

/// A reply's field 0 is the result, and any other is a declared exception. `Err` has an undeclared one's message.
pub(super) fn read_reply(input: impl Read) -> io::Result<Result<Value, String>> {
    let mut reader = Reader { input: input.take(MAX_REPLY_BYTES), values_left: MAX_VALUES };
    let kind = reader.array()?;
    if kind != REPLY && kind != EXCEPTION {
        return Err(invalid("the answer is not in Thrift's binary protocol"));
    }
    let _method = reader.value(STRING, 0)?;
    let _sequence = reader.value(I32, 0)?;
    let body = reader.value(STRUCT, 0)?;
    Ok(if kind == REPLY { Ok(body) } else { Err(body.field(1).text()) })
}

struct Reader<R> {
    input: R,
    values_left: usize,
}

impl<R: Read> Reader<R> {
    fn value(&mut self, code: u8, depth: usize) -> io::Result<Value> {
        if depth > MAX_DEPTH || self.values_left == 0 {
            return Err(invalid("the answer is past the limit of 32 levels or 4 million values"));
        }
        self.values_left -= 1;
        Ok(match code {
            BOOL | BYTE => Value::Fixed(code, self.bytes(1)?),
            I16 => Value::Fixed(code, self.bytes(2)?),
            I32 => Value::Fixed(code, self.bytes(4)?),
            DOUBLE | I64 => Value::Fixed(code, self.bytes(8)?),
            STRING => Value::Text(self.length().and_then(|length| self.bytes(length))?),
            STRUCT => {
                let mut fields = BTreeMap::new();
                while let [code @ 1..=u8::MAX] = self.array()? {
                    fields.insert(i16::from_be_bytes(self.array()?), self.value(code, depth + 1)?);
                }
                Value::Struct(fields)
            }
            SET | LIST => {
                let [item] = self.array()?;
                Value::Items(
                    [code, item],
                    (0..self.length()?).map(|_| self.value(item, depth + 1)).collect::<Result<_, _>>()?,
                )
            }
            MAP => {
                let [key, value] = self.array()?;
                let entries =
                    (0..self.length()?).map(|_| Ok((self.value(key, depth + 1)?, self.value(value, depth + 1)?)));
                Value::Map([key, value], entries.collect::<io::Result<_>>()?)
            }
            _ => return Err(invalid("the answer has a value of an unknown type")),
        })
    }

    fn length(&mut self) -> io::Result<u32> {
        self.array().map(u32::from_be_bytes)
    }

    /// Memory grows with what arrives, not with what a length promises.
    fn bytes(&mut self, length: u32) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let read = self.input.by_ref().take(length.into()).read_to_end(&mut bytes)?;
        if read == length as usize { Ok(bytes) } else { Err(invalid("the answer is cut short, or over 128 MiB")) }
    }

    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.input.read_exact(&mut bytes).map(|()| bytes)
    }
}

fn invalid(why: &str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply(body: &Value) -> Vec<u8> {
        [&REPLY[..], &encode_call("method", body)[4..]].concat()
    }

    fn sample() -> Value {
        let map = Value::text_map(&[("k".into(), "é".into())].into());
        Value::of([(0, Value::structs([Value::of([(1, map), (-7, Value::flag(true))])])), (2, Value::short(-1))])
    }

    #[test]
    fn a_value_reads_back_whole() {
        assert_eq!(read_reply(&reply(&sample())[..]).unwrap(), Ok(sample()));
    }

    #[test]
    fn a_damaged_or_deep_answer_is_an_error() {
        let whole = reply(&sample());
        assert!((0..whole.len()).all(|length| read_reply(&whole[..length]).is_err()));
        let refused = (0..whole.len()).filter(|&index| {
            let mut damaged = whole.clone();
            damaged[index] = 0xff;
            read_reply(&damaged[..]).is_err()
        });
        assert!(refused.count() > whole.len() / 2);
        let deep = (0..40).fold(sample(), |inner, _| Value::of([(0, inner)]));
        assert!(read_reply(&reply(&deep)[..]).unwrap_err().to_string().contains("32 levels"));
        assert!(read_reply(&b"HTTP/1.1 400 Bad Request"[..]).unwrap_err().to_string().contains("not in Thrift"));
    }
}
