//! One message is one row, or leaves no trace.

use arrow::array::Array;
use serde_json::{Value, json};

use super::{decimal, decoder_for, logical, printed, record};

#[test]
fn a_message_is_exactly_one_object() {
    let mut decoder = decoder_for(&record("row", json!({"id": ["null", "string"]})));
    let nested = |depth| format!(r#"{{"x":{}"[\"["{}}}"#, "[".repeat(depth), "]".repeat(depth)).into_bytes();
    let refused: [(&[u8], &str); 9] = [
        (b"", "invalid JSON"),
        (br#"{"id":"#, "invalid JSON"),
        (br#"{"id":"a"}{"id":"b"}"#, "trailing characters"),
        (br#"{"id":"a","x":tru}"#, "invalid JSON"),
        (br#"[{"id":"a"}]"#, "expected record, found an array"),
        (b"null", "expected record, found null"),
        (b"{\"x\":\"\xFF\"}", "invalid UTF-8"),
        (&nested(129), "limit of 128 levels"),
        (&nested(100_000), "limit of 128 levels"),
    ];
    for (message, why) in refused {
        let error = decoder.push(message).unwrap_err();
        assert!(error.why.contains(why), "{error}");
    }
    decoder.push("\u{FEFF}{\n  \"x\": {\"id\": 1},\n  \"i\\u0064\": \"a\"\n}\r\n".as_bytes()).unwrap();
    decoder.push(&nested(128)).unwrap();
    assert_eq!(printed(&decoder.finish().unwrap()), r#"[{"id":"a"},{}]"#);
    assert_eq!(decoder.finish().unwrap().num_rows(), 0);
}

#[test]
fn a_small_batch_after_a_large_one_holds_little() {
    let mut decoder = decoder_for(&record("row", json!({"id": "string", "n": "long"})));
    for rows in [1000, 1] {
        (0..rows).for_each(|_| decoder.push(br#"{"id":"abc","n":1}"#).unwrap());
        let batch = decoder.finish().unwrap();
        let bytes: usize = batch.columns()[..2].iter().map(Array::get_buffer_memory_size).sum();
        assert_eq!(bytes, rows * (3 + 4 + 8) + 4);
    }
}

fn wide_schema() -> Value {
    let item = record("Item", json!({"price": decimal(9, 2), "tags": {"type": "array", "items": ["null", "string"]}}));
    record(
        "row",
        json!({
            "id": "string", "n": ["null", "int"], "x": "double", "flag": "boolean", "blob": ["null", "bytes"],
            "at": logical("long", "timestamp-millis"), "wall": logical("long", "local-timestamp-micros"),
            "day": logical("int", "date"), "time": logical("long", "time-micros"),
            "item": ["null", item], "items": ["null", {"type": "map", "values": "Item"}],
            "any": ["null", "long", "string", "Item"],
        }),
    )
}

#[test]
fn mutated_messages_never_panic_quote_or_leave_a_trace() {
    let good = r#"{"id":"SECRETé","n":{"int":1},"x":-1.5e3,"flag":true,"blob":"SECRETAA","SECRET":[{"a":1}],
        "at":"2026-01-01T00:00:00.123+01:00","wall":"2026-01-01 00:00:00","day":"2026-01-01","time":"01:02:03.4",
        "item":{"Item":{"price":"1.25","tags":["SECRET",null]}},"any":{"price":3,"tags":[]},
        "items":{"map":{"SECRET":{"price":1e2,"tags":[{"string":"\n"}]},"b":{"tags":[],"price":0}}}}"#;
    let pieces = ["\"SECRET\"", "null", "{}", "[]", "{", "]", "\"", "\\", ",", ":", "-", "9999999999", "e", ".", "é"];
    let mut random = fastrand::Rng::with_seed(7);
    let (mut decoder, mut clean) = (decoder_for(&wide_schema()), decoder_for(&wide_schema()));
    let mut accepted = 0;
    for round in 1..=10_000 {
        let mut message = good.as_bytes().to_vec();
        for _ in 0..random.usize(0..3) {
            let start = random.usize(..message.len());
            let range = start..(start + random.usize(..8)).min(message.len());
            match random.u8(..3) {
                0 => message[start] = random.u8(..),
                1 => drop(message.drain(range)),
                _ => drop(message.splice(range, pieces[random.usize(..pieces.len())].bytes())),
            }
        }
        match decoder.push(&message) {
            Ok(()) => {
                serde_json::from_slice::<serde::de::IgnoredAny>(&message).unwrap();
                clean.push(&message).unwrap();
                accepted += 1;
            }
            Err(error) => assert!(!error.to_string().contains("SECRET"), "{error}"),
        }
        if round % 100 == 0 {
            let (batch, expected) = (decoder.finish().unwrap(), clean.finish().unwrap());
            assert_eq!((&batch, batch.get_array_memory_size()), (&expected, expected.get_array_memory_size()));
            batch.columns().iter().for_each(|column| column.to_data().validate_full().unwrap());
        }
    }
    assert!((3_000..7_000).contains(&accepted), "{accepted}");
}
