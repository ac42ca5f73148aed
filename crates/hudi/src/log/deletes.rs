//! The contents of a delete block: an Avro array of key, partition path and ordering value. It carries no schema, so
//! the branch numbers of the value's union are the format. `deletes.avsc` spells them out.

use arrow::datatypes::DataType;
use bytes::Bytes;

use super::CONTENT_VERSION;
use super::datum::{END_OF_ITEMS, PRESENT, put_bytes, put_long, take_bytes, take_items, take_long};
use crate::ordering::OrderingValue;
use crate::{Error, Result};

/// These are the branches of the ordering value's union.
const NULL: i64 = 0;
const INT: i64 = 2;
const LONG: i64 = 3;
const FLOAT: i64 = 4;
const DOUBLE: i64 = 5;
const STRING: i64 = 7;
const DATE: i64 = 8;
const TIME_MICROS: i64 = 10;
const TIMESTAMP_MICROS: i64 = 11;
const SEVERAL: i64 = 12;

/// The branch and the value by which Hudi marks an unconditional delete: the int 0.
const UNCONDITIONAL: [u8; 2] = [2 * INT as u8, 0];

/// One entry of a delete block.
#[derive(Clone, Debug, PartialEq)]
pub struct Delete {
    /// The record key that is deleted.
    pub key: String,
    /// The delete's ordering value. Null deletes whatever the row's value is, and Hudi spells that as the int 0.
    pub ordering: OrderingValue,
}

/// The deletes of one block, as they are encoded.
#[derive(Default)]
pub(super) struct DeleteList {
    count: i64,
    items: Vec<u8>,
}

impl DeleteList {
    /// Adds a delete. `ordering_types` are those of the table's ordering columns: readers throw at a value of any other
    /// type.
    pub(super) fn push(&mut self, delete: &Delete, partition: &str, ordering_types: &[DataType]) -> Result<()> {
        for text in [&delete.key, partition] {
            self.items.push(PRESENT);
            put_bytes(&mut self.items, text.as_bytes());
        }
        self.count += 1;
        put_ordering(&mut self.items, &delete.ordering, ordering_types)
    }

    /// Returns the size of the deletes so far.
    pub(super) fn bytes(&self) -> usize {
        self.items.len()
    }

    /// Returns the content of the block, in pieces.
    pub(super) fn into_content(mut self) -> Vec<Bytes> {
        let mut count = Vec::new();
        put_long(&mut count, self.count);
        self.items.push(END_OF_ITEMS);
        let length = (count.len() + self.items.len()) as u32;
        vec![[&CONTENT_VERSION.to_be_bytes()[..], &length.to_be_bytes(), &count].concat().into(), self.items.into()]
    }
}

fn put_ordering(out: &mut Vec<u8>, ordering: &OrderingValue, types: &[DataType]) -> Result<()> {
    match (ordering, types) {
        (OrderingValue::Null, []) => out.extend(UNCONDITIONAL),
        (OrderingValue::Integer(number), _) => {
            put_long(out, if matches!(types, [DataType::Int32 | DataType::Date32]) { INT } else { LONG });
            put_long(out, *number);
        }
        (OrderingValue::Float(number), [DataType::Float32]) => {
            put_long(out, FLOAT);
            out.extend((*number as f32).to_le_bytes());
        }
        (OrderingValue::Float(number), _) => {
            put_long(out, DOUBLE);
            out.extend(number.to_le_bytes());
        }
        (OrderingValue::Text(text), _) => {
            put_long(out, STRING);
            put_bytes(out, text.as_bytes());
        }
        (OrderingValue::Several(values), _) if values.len() == types.len() => {
            put_long(out, SEVERAL);
            out.push(PRESENT);
            put_long(out, values.len() as i64);
            for (value, ty) in values.iter().zip(types.chunks(1)) {
                put_ordering(out, value, ty)?;
            }
            out.push(END_OF_ITEMS);
        }
        _ => return Err(Error::encoding("a delete block cannot hold a null or decimal ordering value")),
    }
    Ok(())
}

/// Reads the content of a delete block. An error names `path`.
pub(super) fn decode_deletes(path: &str, content: &[u8]) -> Result<Vec<Delete>> {
    let datum = content.strip_prefix(&CONTENT_VERSION.to_be_bytes()).and_then(|rest| rest.get(4..));
    let mut datum = datum.ok_or_else(|| Error::damaged(path, "a delete block is of an unsupported version"))?;
    take_items(&mut datum, take_delete)
        .ok_or_else(|| Error::damaged(path, "a delete is cut short, or has no key or an unsupported ordering value"))
}

fn take_delete(input: &mut &[u8]) -> Option<Delete> {
    *input = input.strip_prefix(&[PRESENT])?;
    let key = str::from_utf8(take_bytes(input)?).ok()?.to_owned();
    if take_long(input)? != NULL {
        let _partition = take_bytes(input)?;
    }
    Some(Delete { key, ordering: take_ordering(input)? })
}

fn take_ordering(input: &mut &[u8]) -> Option<OrderingValue> {
    if let Some(rest) = input.strip_prefix(&UNCONDITIONAL) {
        *input = rest;
        return Some(OrderingValue::Null);
    }
    let branch = take_long(input)?;
    if branch != SEVERAL {
        return take_value(branch, input);
    }
    *input = input.strip_prefix(&[PRESENT])?;
    let values = take_items(input, |input| take_value(take_long(input)?, input))?;
    Some(OrderingValue::Several(values.into()))
}

/// Takes an ordering value of one field, whose `branch` of the union has been read.
fn take_value(branch: i64, input: &mut &[u8]) -> Option<OrderingValue> {
    Some(match branch {
        NULL => OrderingValue::Null,
        INT | LONG | DATE | TIME_MICROS | TIMESTAMP_MICROS => OrderingValue::Integer(take_long(input)?),
        FLOAT => OrderingValue::Float(f32::from_le_bytes(input.split_off(..4)?.try_into().ok()?).into()),
        DOUBLE => OrderingValue::Float(f64::from_le_bytes(input.split_off(..8)?.try_into().ok()?)),
        STRING => OrderingValue::Text(str::from_utf8(take_bytes(input)?).ok()?.into()),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use OrderingValue::{Float, Integer, Null, Several, Text};
    use apache_avro::Schema;
    use apache_avro::reader::datum::GenericDatumReader;
    use serde_json::json;

    use super::*;

    fn content(deletes: &[Delete], types: &[DataType]) -> Vec<u8> {
        let mut list = DeleteList::default();
        deletes.iter().for_each(|delete| list.push(delete, "p", types).unwrap());
        list.into_content().concat()
    }

    #[test]
    fn a_long_takes_the_branch_that_java_expects() {
        let content = content(&[Delete { key: "k".into(), ordering: Integer(1) }], &[DataType::Int64]);
        assert_eq!(content, [0, 0, 0, 3, 0, 0, 0, 10, 2, 2, 2, b'k', 2, 2, b'p', 6, 2, 0]);
    }

    #[test]
    fn every_ordering_type_is_read_back_by_us_and_by_an_avro_library() {
        let schema = Schema::parse_str(include_str!("deletes.avsc")).unwrap();
        let cases = [
            (Null, vec![], json!({"value": 0})),
            (Integer(0), vec![DataType::Int64], json!({"value": 0})),
            (Integer(i64::MIN), vec![DataType::Int64], json!({"value": i64::MIN})),
            (Integer(-3), vec![DataType::Date32], json!({"value": -3})),
            (Float(1.5), vec![DataType::Float32], json!({"value": 1.5})),
            (Float(0.1), vec![DataType::Float64], json!({"value": 0.1})),
            (
                Several([Integer(0), Text("é".into())].into()),
                vec![DataType::Int32, DataType::Utf8],
                json!({"wrappedValues": [{"value": 0}, {"value": "é"}]}),
            ),
        ];
        for (ordering, types, wrapped) in cases {
            let deletes = ["a", "b"].map(|key| Delete { key: key.into(), ordering: ordering.clone() });
            let content = content(&deletes, &types);
            assert_eq!(decode_deletes("f", &content).unwrap(), deletes);

            let read = GenericDatumReader::builder(&schema).build().unwrap().read_value(&mut &content[8..]).unwrap();
            let listed = ["a", "b"].map(|key| json!({"recordKey": key, "partitionPath": "p", "orderingVal": wrapped}));
            assert_eq!(serde_json::Value::try_from(read).unwrap(), json!({"deleteRecordList": listed}));
            assert!((0..content.len()).all(|cut| decode_deletes("f", &content[..cut]).is_err()));
        }
    }
}
