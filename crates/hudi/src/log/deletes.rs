//! The contents of a delete block. It carries no schema, so the union's branch numbers are the format.

use std::sync::LazyLock;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::types::Value;
use apache_avro::writer::datum::GenericDatumWriter;
use arrow::datatypes::DataType;
use bytes::Bytes;

use super::CONTENT_VERSION;
use crate::ordering::OrderingValue;
use crate::{Error, Result};

const INT: u32 = 2;
const LONG: u32 = 3;
const FLOAT: u32 = 4;
const DOUBLE: u32 = 5;
const STRING: u32 = 7;
const SEVERAL: u32 = 12;

static SCHEMA: LazyLock<Schema> =
    LazyLock::new(|| Schema::parse_str(include_str!("deletes.avsc")).expect("the embedded schema is valid"));

#[derive(Clone, Debug, PartialEq)]
pub struct Delete {
    pub key: String,
    /// Null deletes whatever the row's value is. Hudi spells that as the int 0.
    pub ordering: OrderingValue,
}

/// `ordering_types` are those of the table's ordering columns: readers throw at a value of any other type.
pub fn encode_deletes(partition: &str, deletes: Vec<Delete>, ordering_types: &[DataType]) -> Result<Bytes> {
    let present = |text: String| Value::Union(1, Box::new(Value::String(text)));
    let record = |delete: Delete| {
        Ok(Value::Record(vec![
            ("recordKey".into(), present(delete.key)),
            ("partitionPath".into(), present(partition.to_owned())),
            ("orderingVal".into(), wrap(delete.ordering, ordering_types)?),
        ]))
    };
    let records = Value::Array(deletes.into_iter().map(record).collect::<Result<_>>()?);
    let list = Value::Record(vec![("deleteRecordList".into(), records)]);
    let writer = GenericDatumWriter::builder(&SCHEMA).validate(false).build();
    let datum = writer.and_then(|writer| writer.write_value_to_vec(list)).map_err(Error::encoding)?;
    Ok([&CONTENT_VERSION.to_be_bytes()[..], &(datum.len() as u32).to_be_bytes(), &datum].concat().into())
}

fn wrap(ordering: OrderingValue, types: &[DataType]) -> Result<Value> {
    let branch = |index, field: &str, value| Value::Union(index, Box::new(Value::Record(vec![(field.into(), value)])));
    let (index, value) = match (ordering, types) {
        (OrderingValue::Null, []) => (INT, Value::Int(0)),
        (OrderingValue::Integer(number), [DataType::Int32 | DataType::Date32]) => (INT, Value::Int(number as i32)),
        (OrderingValue::Integer(number), _) => (LONG, Value::Long(number)),
        (OrderingValue::Float(number), [DataType::Float32]) => (FLOAT, Value::Float(number as f32)),
        (OrderingValue::Float(number), _) => (DOUBLE, Value::Double(number)),
        (OrderingValue::Text(text), _) => (STRING, Value::String(text.into())),
        (OrderingValue::Several(values), _) => {
            let values = values.into_iter().zip(types.chunks(1)).map(|(value, types)| wrap(value, types));
            let values = Value::Union(1, Box::new(Value::Array(values.collect::<Result<_>>()?)));
            return Ok(branch(SEVERAL, "wrappedValues", values));
        }
        (OrderingValue::Null | OrderingValue::Decimal(..), _) => {
            return Err(Error::encoding("a delete block cannot hold a null or decimal ordering value"));
        }
    };
    Ok(branch(index, "value", value))
}

pub(super) fn decode_deletes(path: &str, content: &[u8]) -> Result<Vec<Delete>> {
    let datum = content.strip_prefix(&CONTENT_VERSION.to_be_bytes()).and_then(|rest| rest.get(4..));
    let mut datum = datum.ok_or_else(|| Error::damaged(path, "a delete block is of an unsupported version"))?;
    let list = GenericDatumReader::builder(&SCHEMA).build().and_then(|reader| reader.read_value(&mut datum));
    let deletes = match unwrapped(list.map_err(|error| Error::damaged(path, error))?) {
        Value::Array(records) => records.into_iter().map(read_delete).collect(),
        _ => None,
    };
    deletes.ok_or_else(|| Error::damaged(path, "a delete has no key, or an unsupported ordering value"))
}

fn read_delete(record: Value) -> Option<Delete> {
    let Value::Record(fields) = record else { return None };
    let [key, _partition, ordering] = <[_; 3]>::try_from(fields).ok()?.map(|(_, value)| unwrapped(value));
    let Value::String(key) = key else { return None };
    let ordering = if ordering == Value::Int(0) { OrderingValue::Null } else { read_ordering(ordering)? };
    Some(Delete { key, ordering })
}

fn read_ordering(value: Value) -> Option<OrderingValue> {
    Some(match unwrapped(value) {
        Value::Null => OrderingValue::Null,
        Value::Int(number) => OrderingValue::Integer(number.into()),
        Value::Long(number) => OrderingValue::Integer(number),
        Value::Float(number) => OrderingValue::Float(number.into()),
        Value::Double(number) => OrderingValue::Float(number),
        Value::String(text) => OrderingValue::Text(text.into()),
        Value::Array(values) => OrderingValue::Several(values.into_iter().map(read_ordering).collect::<Option<_>>()?),
        _ => return None,
    })
}

/// Looks through unions and records of one field.
fn unwrapped(value: Value) -> Value {
    match value {
        Value::Union(_, inner) => unwrapped(*inner),
        Value::Record(mut fields) if fields.len() == 1 => unwrapped(fields.remove(0).1),
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use OrderingValue::{Float, Integer, Null, Several, Text};

    use super::*;

    #[test]
    fn a_long_takes_the_branch_that_java_expects() {
        let delete = Delete { key: "k".into(), ordering: Integer(1) };
        let content = encode_deletes("p", vec![delete], &[DataType::Int64]).unwrap();
        assert_eq!(content[..], [0, 0, 0, 3, 0, 0, 0, 10, 2, 2, 2, b'k', 2, 2, b'p', 6, 2, 0]);
    }

    #[test]
    fn every_ordering_type_survives_a_round_trip() {
        let cases = [
            (Null, vec![]),
            (Integer(0), vec![DataType::Int64]),
            (Integer(-3), vec![DataType::Date32]),
            (Float(1.5), vec![DataType::Float32]),
            (Several([Integer(0), Text("é".into())].into()), vec![DataType::Int32, DataType::Utf8]),
        ];
        for (ordering, types) in cases {
            let deletes = vec![Delete { key: "k".into(), ordering }];
            let content = encode_deletes("", deletes.clone(), &types).unwrap();
            assert_eq!(decode_deletes("f", &content).unwrap(), deletes);
        }
    }
}
