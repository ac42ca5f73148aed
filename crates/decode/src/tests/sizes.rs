//! What a few bytes of a message may decode to.

use serde_json::{Value, json};
use tributary_hudi::log::put_long;

use super::{decoder_for, record};
use crate::avro::buffer::AvroBuffer;
use crate::avro::schema::parse_schema;
use crate::json::connect;
use crate::node::Node;
use crate::protobuf;
use crate::row_builder::RowBuilder;

const LIMIT: usize = 1 << 20;
/// Of 800 bytes each, so 1,310 are within the limit.
const FITTING: usize = LIMIT / 800;

fn wide() -> Value {
    record("item", (0..100).map(|number| (format!("c{number}"), json!(["null", "long"]))).collect())
}

fn list_of(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

fn limited(avro: &Value) -> RowBuilder {
    let mut decoder = decoder_for(avro);
    decoder.limit_records(LIMIT);
    decoder
}

fn empty_items(count: usize) -> Value {
    vec![json!({}); count].into()
}

#[test]
fn the_elements_of_all_lists_and_maps_count_together() {
    let types = json!({"list": list_of(wide()), "map": {"type": "map", "values": "item"}, "text": "string"});
    let mut decoder = limited(&record("row", types));
    let message = |listed: usize, mapped: usize| {
        let map: Value = (0..mapped).map(|key| (key.to_string(), json!({}))).collect();
        json!({"list": empty_items(listed), "map": map, "text": "x"}).to_string()
    };
    // A name with an escape sends the whole record to the general reader, once the fast one has read its elements.
    for spelling in ["text", r"t\u0065xt"] {
        let mut push = |listed, mapped| decoder.push(message(listed, mapped).replace("text", spelling).as_bytes());
        for (listed, mapped, field) in [(FITTING + 1, 0, "list"), (FITTING, 1, "map"), (300_000, 0, "list")] {
            let error = push(listed, mapped).unwrap_err();
            assert!(error.field.as_deref() == Some(field) && error.why.contains("limit of 1 MiB"), "{error}");
        }
        push(FITTING - 10, 10).unwrap();
    }
    assert_eq!(decoder.finish().unwrap().num_rows(), 2);
}

#[test]
fn a_union_does_not_take_another_member_for_lack_of_room() {
    let members = [
        record("first", json!({"v": list_of(wide())})),
        json!({"type": "map", "values": list_of(record("narrow", json!({"n": ["null", "int"]})))}),
    ];
    let mut decoder = limited(&record("row", json!({"u": members})));
    let error = decoder.push(json!({"u": {"v": empty_items(FITTING + 1)}}).to_string().as_bytes()).unwrap_err();
    assert!(error.why.contains("limit of 1 MiB"), "{error}");
}

#[test]
fn defaults_nulls_and_refused_records_count_towards_a_step() {
    let mut item = record("item", json!({"text": "string"}));
    item["fields"][0]["default"] = "x".repeat(9998).into();
    let mut decoder = limited(&record("row", json!({"list": list_of(item), "other": ["null", "long"]})));
    let message = |count| json!({"list": empty_items(count)}).to_string();
    decoder.push(message(100).as_bytes()).unwrap();
    assert_eq!(decoder.decoded_bytes(), message(100).len() + 2 * 8 + 100 * (8 + 10_000));
    assert!(decoder.push(message(200).as_bytes()).unwrap_err().why.contains("limit of 1 MiB"));
    assert!(decoder.decoded_bytes() > 1_000_000 + LIMIT);
    decoder.finish().unwrap();
    assert_eq!(decoder.decoded_bytes(), 0);
}

#[test]
fn avro_counts_the_fields_that_its_producer_lacks_and_its_symbols() {
    let symbol = json!({"type": "enum", "name": "e", "symbols": ["s".repeat(792)]});
    for (written, stored) in [(record("item", json!({"c0": ["null", "long"]})), wide()), (symbol, json!("string"))] {
        let row = |items| record("row", json!({"list": list_of(items)}));
        let (wire, mut decoder) = (parse_schema(&row(written).to_string(), &[]).unwrap(), limited(&row(stored)));
        let mut push = |count: usize| {
            let mut message = Vec::new();
            put_long(&mut message, count as i64);
            message.extend(vec![0; count + 1]);
            decoder.read(Node::Avro(&wire, &message), false).and_then(|()| decoder.end())
        };
        push(FITTING).unwrap();
        assert!(push(FITTING + 1).unwrap_err().why.contains("limit of 1 MiB"));
    }
}

#[test]
fn rewriting_as_avro_stops_at_the_limit() {
    let mut bytes = Vec::new();
    let fields: String = (1..=100).map(|number| format!("double c{number} = {number};")).collect();
    let proto = format!("syntax = 'proto3'; message Row {{ repeated Item list = 1; }} message Item {{ {fields} }}");
    let types = protobuf::schema::compile(&proto, Vec::new()).unwrap();
    let error = types[&vec![0]].fields.to_avro(&[0x0a, 0].repeat(100_000), &mut AvroBuffer::new(&mut bytes, LIMIT));
    assert!(error.unwrap_err().why.contains("limit of 1 MiB") && bytes.len() < 3 * LIMIT);

    let fields: Value = (0..100).map(|number| json!({"field": format!("c{number}"), "type": "int64"})).collect();
    let wire = connect::parse_schema(&list_of(json!({"type": "struct", "fields": fields})).to_string()).unwrap();
    let error =
        connect::to_avro(&wire, Some(&empty_items(100_000).to_string()), &mut AvroBuffer::new(&mut bytes, LIMIT));
    assert!(error.unwrap_err().why.contains("limit of 1 MiB") && bytes.len() < 3 * LIMIT);
}
