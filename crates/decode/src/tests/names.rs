//! Fields meet their columns by one rule.

use serde_json::{Value, json};

use super::{decoder_for, evolved, printed, read_avro, record, schema};

fn table() -> Value {
    let text = json!(["null", "string"]);
    let place = record("place", json!({"zip_code": ["null", "long"]}));
    let mut table = record(
        "row",
        json!({"agent": text, "city": text, "home": ["null", place], "user_id": text, "userId2": text, "user_id2": text}),
    );
    let agent = table["fields"].as_array_mut().unwrap().iter_mut().find(|field| field["name"] == "agent").unwrap();
    agent["aliases"] = json!(["user-agent"]);
    table
}

#[test]
fn json_fields_match_exactly_or_by_alias_or_by_their_letters() {
    let mut decoder = decoder_for(&table());
    for (message, row, unknown_fields) in [
        (r#"{"CITY":"Quito"}"#, r#"{"city":"Quito"}"#, ""),
        (r#"{"user-agent":"curl"}"#, r#"{"agent":"curl"}"#, ""),
        (r#"{"User ID":"7","Home":{"zipCode":1,"x":2}}"#, r#"{"home":{"zip_code":1},"user_id":"7"}"#, "home.x"),
        (r#"{"CITY":5,"City":"b","city":"a"}"#, r#"{"city":"a"}"#, "CITY City"),
        (r#"{"city":null,"CITY":"b"}"#, "{}", "CITY"),
        (r#"{"agent":null,"user-agent":"curl"}"#, r#"{"agent":"curl"}"#, ""),
        // Two columns have these letters, and none has those.
        (r#"{"USERID2":"7","cityé":"a","-":"b"}"#, "{}", "- USERID2 cityé"),
    ] {
        decoder.push(message.as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(decoder.unknown_fields().into_keys()).join(" "), unknown_fields, "{message}");
        assert_eq!(printed(&decoder.finish().unwrap()), format!("[{row}]"), "{message}");
    }
    for (message, field) in [(r#"{"CITY":"a","City":"b"}"#, "city"), (r#"{"AGENT":"a","user-agent":null}"#, "agent")] {
        let error = decoder.push(message.as_bytes()).unwrap_err().to_string();
        assert_eq!(error, format!("field `{field}`: two fields fit the column, and neither has its exact name"));
    }
}

#[test]
fn avro_fields_match_in_the_same_way_and_add_no_column() {
    let table = schema(&table());
    let producer = |fields| json!({"type": "record", "name": "row", "fields": fields});
    let renamed = producer(json!([
        {"name": "town", "type": "string", "aliases": ["city"]},
        {"name": "HOME", "type": record("home", json!({"zipCode": "int"}))},
    ]));
    assert_eq!(read_avro(&table, &renamed, b"\x02a\x0e").unwrap(), r#"[{"city":"a","home":{"zip_code":7}}]"#);

    let two = producer(json!([{"name": "CITY", "type": "string"}, {"name": "City", "type": "string"}]));
    assert!(read_avro(&table, &two, b"\x02a\x02b").unwrap_err().why.starts_with("two fields"));

    let beside_exact = producer(json!([{"name": "userId", "type": "string"}, {"name": "user_id", "type": "string"}]));
    let grown = evolved(Some(&table), &beside_exact).unwrap();
    assert_eq!(read_avro(&grown, &beside_exact, b"\x02a\x02b").unwrap(), r#"[{"user_id":"b","userId":"a"}]"#);
}
