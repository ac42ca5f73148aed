//! A value lands in the member of its own branch. In these messages a branch's index and each number count double, as
//! Avro spells them.

use serde_json::{Value, json};

use super::{builder_for, decoder_for, evolved, printed, read_avro, record, schema};
use crate::avro::schema::parse_schema;
use crate::node::Node;

fn event(name: &str) -> Value {
    record(name, json!({"amount": "long"}))
}

fn row(body: Value) -> Value {
    record("row", json!({"body": body}))
}

fn in_member(index: usize, value: &str) -> String {
    format!(r#"[{{"body":{{"member{index}":{value}}}}}]"#)
}

const FIVE: &str = r#"{"amount":5}"#;

#[test]
fn records_that_look_alike_keep_their_branch_in_any_order() {
    let first = row(json!([event("shop.Paid"), event("shop.Refunded")]));
    let reordered = row(json!(["null", event("shop.Refunded"), event("shop.Paid")]));
    for table in [evolved(None, &first).unwrap(), schema(&row(json!([event("Paid"), event("Refunded")])))] {
        assert_eq!(read_avro(&table, &first, &[0, 10]).unwrap(), in_member(0, FIVE));
        assert_eq!(read_avro(&table, &first, &[2, 10]).unwrap(), in_member(1, FIVE));
        assert_eq!(read_avro(&table, &reordered, &[2, 10]).unwrap(), in_member(1, FIVE));
        assert_eq!(read_avro(&table, &row(event("shop.Refunded")), &[10]).unwrap(), in_member(1, FIVE));
    }
}

#[test]
fn a_new_branch_or_a_new_field_in_one_grows_the_union_also_within_a_list() {
    let list_of = |union| row(json!({"type": "array", "items": union}));
    let table = evolved(None, &list_of(json!([event("a.Paid"), "string"]))).unwrap();
    let paid = record("a.Paid", json!({"amount": "long", "fee": "long"}));
    let later = list_of(json!([event("b.Paid"), "long", paid]));
    let table = evolved(Some(&table), &later).unwrap();
    assert_eq!(
        read_avro(&table, &later, &[6, 0, 10, 2, 12, 4, 14, 2, 0]).unwrap(),
        r#"[{"body":[{"member2":{"amount":5}},{"member3":6},{"member0":{"amount":7,"fee":1}}]}]"#
    );
}

#[test]
fn an_alias_of_either_side_finds_a_renamed_branch() {
    let aliased =
        |name, alias| json!({"type": "record", "name": name, "aliases": [alias], "fields": event(name)["fields"]});
    let plain = |name| row(json!([event("Paid"), event(name)]));
    let with_alias = row(json!([event("Paid"), aliased("Returned", "Refunded")]));
    assert_eq!(read_avro(&schema(&plain("Refunded")), &with_alias, &[2, 10]).unwrap(), in_member(1, FIVE));
    assert_eq!(read_avro(&schema(&with_alias), &plain("Refunded"), &[2, 10]).unwrap(), in_member(1, FIVE));
}

#[test]
fn the_members_of_a_table_from_the_first_release_get_their_names() {
    let released =
        schema(&row(json!([event("tributary.record.body.member0"), event("tributary.record.body.member1")])));
    let first = row(json!([event("Paid"), event("Refunded")]));
    let table = evolved(Some(&released), &first).unwrap();
    assert_eq!(table.arrow(), released.arrow());
    assert_eq!(released.evolve(&schema(&first)).unwrap(), table);
    let reordered = row(json!([event("Refunded"), event("Paid")]));
    assert_eq!(read_avro(&table, &reordered, &[0, 10]).unwrap(), in_member(1, FIVE));
}

#[test]
fn a_declared_union_keeps_its_members_places() {
    let table = schema(&row(json!([event("Paid"), event("Refunded")])));
    let grown = table.evolve(&schema(&row(json!(["string", event("Refunded"), event("Paid")])))).unwrap();
    assert_eq!(grown, schema(&row(json!([event("Paid"), event("Refunded"), "string"]))));
}

#[test]
fn plain_values_keep_their_kind() {
    let state = |name| json!({"type": "enum", "name": name, "symbols": ["OK"]});
    let day = json!({"type": "int", "logicalType": "date"});
    let producer = row(json!([state("Payment"), state("Refund"), day, "long"]));
    let table = evolved(None, &producer).unwrap();
    for (branch, value) in [r#""OK""#, r#""OK""#, r#""1970-01-01""#, "0"].into_iter().enumerate() {
        assert_eq!(read_avro(&table, &producer, &[2 * branch as u8, 0]).unwrap(), in_member(branch, value));
    }
    let promoted = row(json!(["int", "string"]));
    let table = schema(&row(json!(["string", "long"])));
    assert_eq!(read_avro(&table, &promoted, &[0, 10]).unwrap(), in_member(1, "5"));
}

#[test]
fn branches_that_a_column_could_not_tell_apart_are_refused() {
    let table = evolved(None, &row(event("Paid"))).unwrap();
    let refused = evolved(Some(&table), &row(json!([event("Paid"), event("Refunded")]))).unwrap_err();
    assert_eq!(refused, "field `body`: it is record in the table, and cannot become a union");
    let refused = evolved(None, &row(json!([event("Paid"), record("Cancelled", json!({}))]))).unwrap_err();
    assert!(refused.starts_with("field `body`: it has a branch with no field to store"), "{refused}");
}

#[test]
fn json_that_fits_two_records_must_name_one() {
    let mut decoder = decoder_for(&row(json!([event("Paid"), event("Refunded")])));
    let error = decoder.push(br#"{"body": {"amount": 5}}"#).unwrap_err();
    assert!(error.to_string().starts_with("field `body`: it fits several members"), "{error}");
    decoder.push(br#"{"body": {"Refunded": {"amount": 5}}}"#).unwrap();
    assert_eq!(printed(&decoder.finish().unwrap()), in_member(1, FIVE));
}

#[test]
fn a_decimals_scale_is_read_wherever_kafka_connect_puts_it() {
    let name = "org.apache.kafka.connect.data.Decimal";
    let producer = row(json!({"type": "bytes", "connect.name": name, "connect.parameters": {"scale": "2"}}));
    assert_eq!(read_avro(&evolved(None, &producer).unwrap(), &producer, &[2, 123]).unwrap(), r#"[{"body":1.23}]"#);
    let unclear = row(json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 1.5}));
    assert!(evolved(None, &unclear).unwrap_err().contains("scale"));
}

#[test]
fn producers_that_take_turns_in_one_batch_keep_their_branches() {
    let first = row(json!([event("shop.Paid"), event("shop.Refunded")]));
    let reordered = row(json!([event("shop.Refunded"), event("shop.Paid")]));
    let mut rows = builder_for(&evolved(None, &first).unwrap());
    for producer in [&first, &reordered, &first] {
        let wire = parse_schema(&producer.to_string(), &[]).unwrap();
        for message in [[0, 10], [0, 10], [2, 10]] {
            rows.read(Node::Avro(&wire, &message), false).unwrap();
            rows.end().unwrap();
        }
    }
    let expected = [0, 0, 1, 1, 1, 0, 0, 0, 1].map(|index| format!(r#"{{"body":{{"member{index}":{FIVE}}}}}"#));
    assert_eq!(printed(&rows.finish().unwrap()), format!("[{}]", expected.join(",")));
}
