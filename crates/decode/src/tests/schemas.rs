//! One parser reads every Avro schema, but a producer's may have what a table's may not.

use serde_json::json;
use tributary_hudi::schema::TableSchema;

use super::record;
use crate::avro::schema::parse_schema;

#[test]
fn only_a_table_refuses_what_avro_does_not_allow() {
    let point = |name| record(name, json!({"x": "int"}));
    for (types, refusal) in [
        (json!({"a": {"type": {"type": "int"}}}), "not a name, a union or a type definition"),
        (json!({"a": point("P"), "b": point("P")}), "defines the type `shop.P` a second time"),
        (json!({"a": point("shop.geo.P"), "b": "geo.P"}), "has the unknown type `geo.P`"),
        (json!({"a": {"type": "enum", "name": "E", "symbols": []}}), "needs a valid `symbols`"),
    ] {
        let text = record("shop.Row", types).to_string();
        parse_schema(&text, &[]).unwrap();
        let error = TableSchema::parse(&text).unwrap_err().to_string();
        assert!(error.contains(refusal), "{error}");
    }
}

#[test]
fn a_name_means_an_earlier_definition_that_is_complete() {
    let row = record("shop.Row", json!({"a": "P"})).to_string();
    let point = record("shop.P", json!({"x": "int"})).to_string();
    assert!(parse_schema(&row, &[]).unwrap_err().contains("unknown type `P`"));
    assert_eq!(parse_schema(&row, &[point]).unwrap().field("a").unwrap().fields().len(), 1);
    let recursive = record("Row", json!({"next": ["null", "Row"]})).to_string();
    assert!(parse_schema(&recursive, &[]).unwrap_err().contains("`Row` is recursive"));
}

#[test]
fn a_long_namespace_around_many_types_is_refused() {
    let field = |number| json!({"name": format!("f{number}"), "type": {"type": "fixed", "name": format!("T{number}"), "size": 1}});
    let fields: Vec<_> = (0..1000).map(field).collect();
    let text = json!({"type": "record", "name": "Row", "namespace": "n".repeat(100_000), "fields": fields}).to_string();
    assert!(parse_schema(&text, &[]).unwrap_err().contains("16 MiB of namespaces"));
    assert!(TableSchema::parse(&text).is_err());
}
