//! Each type gives the right value or a named error.

use arrow::array::AsArray;
use arrow::datatypes::{Float32Type, Float64Type};
use serde_json::{Value, json};

use super::{decimal, decoder_for, logical, printed, record};

/// Checks pairs of input and printed value, then pairs of input and a part of the error.
#[track_caller]
fn check(ty: Value, accepted: &[(&str, &str)], refused: &[(&str, &str)]) {
    let mut decoder = decoder_for(&record("row", json!({"v": ty})));
    for (input, why) in refused {
        let error = decoder.push(format!(r#"{{"v":{input}}}"#).as_bytes()).expect_err(input);
        assert!(error.field.as_ref().unwrap().starts_with('v') && error.to_string().contains(why), "{input}: {error}");
    }
    for (input, expected) in accepted {
        decoder.push(format!(r#"{{"v": {input} }}"#).as_bytes()).expect(input);
        let expected = if *expected == "null" { "[{}]".into() } else { format!(r#"[{{"v":{expected}}}]"#) };
        assert_eq!(printed(&decoder.finish().unwrap()), expected, "{input}");
    }
}

#[test]
fn integers_are_exact() {
    check(
        json!("int"),
        &[("-2147483648", "-2147483648"), (r#""42""#, "42"), ("1.0", "1"), ("12e2", "1200"), (r#""\u0037""#, "7")],
        &[("2147483648", "out of range"), ("1.5", "after the point"), ("true", "not a number"), ("[1]", "an array")],
    );
    check(
        json!("long"),
        &[("9007199254740993.0", "9007199254740993"), ("-0", "0"), ("0e999", "0"), ("100e-2", "1")],
        &[
            ("9223372036854775808", "out of range"),
            ("1.00000000000000000001", "after the point"),
            ("1e2000000000", "more digits"),
            (r#""""#, "not a number"),
            (r#"" 1""#, "not a number"),
            (r#""null""#, "not a number"),
        ],
    );
}

#[test]
fn floats_round_once_and_never_overflow() {
    check(json!("float"), &[(r#""1.5""#, "1.5")], &[("1e39", "out of range")]);
    check(json!("double"), &[("-7", "-7.0"), ("0.1", "0.1")], &[("1e309", "out of range"), (r#""x""#, "not a number")]);
    let mut decoder = decoder_for(&record("row", json!({"f": "float", "d": "double"})));
    // Through a double, this would become a tie and round down to 1.
    decoder.push(br#"{"f": 1.00000005960464477539062501, "d": "-Infinity"}"#).unwrap();
    let batch = decoder.finish().unwrap();
    assert_eq!(batch["f"].as_primitive::<Float32Type>().value(0), 1.0 + f32::EPSILON);
    assert_eq!(batch["d"].as_primitive::<Float64Type>().value(0), f64::NEG_INFINITY);
}

#[test]
fn decimals_are_exact() {
    check(
        decimal(5, 2),
        &[("-12.34", "-12.34"), (r#""999.99""#, "999.99"), ("1.5E2", "150.00"), ("0.100000", "0.10"), ("7", "7.00")],
        &[
            ("1000", "more digits than"),
            ("0.001", "after the point"),
            (r#""1,5""#, "not a number"),
            (r#"".""#, "not a"),
        ],
    );
    let widest = "-9999999999999999999999999999.9999999999";
    check(decimal(38, 10), &[(widest, widest)], &[("1e28", "more digits"), (&"9".repeat(60), "more digits")]);
}

#[test]
fn booleans_strings_and_bytes() {
    check(
        json!("boolean"),
        &[("true", "true"), (r#""False""#, "false"), ("1", "true")],
        &[("2", "neither"), (r#""yes""#, "neither")],
    );
    check(
        json!("string"),
        &[(r#""\ud83d\ude00\n""#, r#""😀\n""#), (r#""""#, r#""""#), ("1.50", r#""1.50""#), ("[1]", r#""[1]""#)],
        &[(r#""\ud83d""#, "invalid JSON")],
    );
    let all_ones = r#""ffff""#;
    check(json!("bytes"), &[(r#""\/\/8=""#, all_ones), (r#""__8""#, all_ones)], &[(r#""!""#, "not base64")]);
    let fixed = json!({"type": "fixed", "name": "F", "size": 2});
    check(fixed, &[(r#""//8=""#, all_ones)], &[(r#""AA==""#, "another length")]);
    let uuid = r#""123e4567-e89b-12d3-a456-426614174000""#;
    check(logical("string", "uuid"), &[(uuid, uuid)], &[(&uuid.replace('e', "g"), "hexadecimal")]);
    let suit = json!({"type": "enum", "name": "Suit", "symbols": ["HEARTS"]});
    check(suit, &[(r#""HEARTS""#, r#""HEARTS""#)], &[(r#""hearts""#, "not one of the symbols")]);
}

#[test]
fn timestamps_keep_their_declared_unit() {
    let moment = r#""2026-01-01T00:00:00.123Z""#;
    let last = r#""9999-12-31T23:59:59Z""#;
    check(
        logical("long", "timestamp-millis"),
        &[
            ("1767225600123", moment),
            (r#""1767225600123""#, moment),
            (r#""2025-12-31t19:00:00.123000000-05:00""#, moment),
            (r#""2026-01-01T01:00:00.123+0100""#, moment),
            (r#""2026-01-01 01:00:00.123+01""#, moment),
            (r#""2025-12-31T23:59:60.123z""#, moment),
            (r#""2026-01-01T00:00:00.1230009Z""#, moment),
            (last, last),
            ("0", r#""1970-01-01T00:00:00Z""#),
            ("86400000", r#""1970-01-02T00:00:00Z""#),
            ("-1", r#""1969-12-31T23:59:59.999Z""#),
        ],
        &[
            ("1767225600123456", "format.timestamps.unit to Microseconds"),
            ("1767225600", "format.timestamps.unit to Seconds"),
            ("9223372036854775806", "another unit"),
            ("1767225600.5", "format.timestamps.unit to Seconds"),
            (r#""2026-01-01T00:00:00""#, "format.timestamps.timeZone"),
            (r#""2026-02-30T00:00:00Z""#, "nor text such as"),
        ],
    );
    check(logical("long", "timestamp-micros"), &[("1767225600123456", r#""2026-01-01T00:00:00.123456Z""#)], &[]);
    check(
        logical("long", "timestamp-nanos"),
        &[(r#""2026-01-01T00:00:00.123456789Z""#, "1767225600123456789"), ("5", "5")],
        &[(last, "out of range")],
    );
    let wall = r#""2026-01-01T00:00:00.123""#;
    check(
        logical("long", "local-timestamp-millis"),
        &[("1767225600123", wall), (r#""2026-01-01 00:00:00.123""#, wall)],
        &[(moment, "a local timestamp cannot hold")],
    );
}

#[test]
fn dates_and_times_are_numbers_or_text() {
    let day = r#""2026-01-01""#;
    check(
        logical("int", "date"),
        &[("20454", day), (day, day), (r#""0001-01-01""#, r#""0001-01-01""#)],
        &[("1767225600", "another unit"), (r#""26-1-1""#, "yyyy-MM-dd"), (r#""2026-02-29""#, "yyyy-MM-dd")],
    );
    check(
        logical("int", "time-millis"),
        &[(r#""01:00:00.5""#, "3600500"), ("86399999", "86399999"), (r#""01:00:00.0005""#, "3600000")],
        &[("43200000000", "past 838 hours")],
    );
    check(
        logical("long", "time-micros"),
        &[(r#""00:00:01.000002""#, "1000002"), (r#""-30:00:00""#, "-108000000000")],
        &[(r#""839:00:00""#, "HH:mm:ss")],
    );
}

#[test]
fn nested_errors_name_the_path_but_no_key() {
    let item = record("Item", json!({"n": "int", "note": ["null", "string"]}));
    check(
        json!({"type": "map", "values": {"type": "array", "items": item}}),
        &[(r#"{"b":[{"x":[],"n":1},{"note":"a","n":2}],"a":[]}"#, r#"{"b":[{"n":1},{"n":2,"note":"a"}],"a":[]}"#)],
        &[
            (r#"{"a":[{"n":1},{}]}"#, "`v.n`: a value is required"),
            (r#"{"a":[{"n":1,"n":1}]}"#, "`v.n`: the field appears twice"),
            (r#"{"a":[null]}"#, "`v`: expected record, found null"),
            (r#"{"a":[],"b":[],"\u0061":[]}"#, "`v`: the map has a key twice"),
        ],
    );
}

#[test]
fn a_nullable_value_is_plain_or_wrapped() {
    check(
        json!(["null", "long", "int"]),
        &[("null", "null"), (r#"{"long": 1}"#, "1"), (r#"{"int": 2}"#, "2")],
        &[
            (r#"{"string":"1"}"#, "an object"),
            (r#"{"long":1,"x":2}"#, "an object"),
            (r#"{"long":{"long":1}}"#, "object"),
        ],
    );
    check(json!(["null", "string"]), &[(r#"{"string":"a"}"#, r#""a""#)], &[]);
    check(json!(["null", {"type": "array", "items": "int"}]), &[(r#"{"array":[1]}"#, "[1]")], &[]);
    check(
        json!(["null", {"type": "map", "values": "int"}]),
        &[(r#"{"map":{"map":1}}"#, r#"{"map":1}"#), (r#"{"map":1,"b":2}"#, r#"{"map":1,"b":2}"#), ("{}", "{}")],
        &[(r#"{"map":1,"map":2}"#, "twice")],
    );
    check(
        json!(["null", record("geo.Point", json!({"x": ["null", "int"]}))]),
        &[(r#"{"geo.Point":{"x":{"int":1}}}"#, r#"{"x":1}"#), (r#"{"Point":{"x":1},"x":2}"#, r#"{"x":2}"#)],
        &[(r#"{"Point":{"x":"a"}}"#, "`v.x`")],
    );
}

#[test]
fn a_union_takes_the_member_that_suits_the_value() {
    check(
        json!(["null", "float", "string", "long", "boolean"]),
        &[
            ("16777217", r#"{"member2":16777217}"#),
            ("1.5", r#"{"member0":1.5}"#),
            (r#""1""#, r#"{"member1":"1"}"#),
            ("true", r#"{"member3":true}"#),
            (r#"{"float":1}"#, r#"{"member0":1.0}"#),
            ("null", "null"),
        ],
        &[("[]", "no member"), (r#"{"int":null}"#, "cannot be null"), (r#"{"long":"x"}"#, "not a number")],
    );
    let (cat, dog) = (record("Cat", json!({"lives": ["null", "int"]})), record("Dog", json!({"bark": "string"})));
    check(
        json!([cat, dog]),
        &[(r#"{"bark":"a"}"#, r#"{"member1":{"bark":"a"}}"#), (r#"{"Cat":{"x":1}}"#, r#"{"member0":{}}"#)],
        &[(r#"{"bark":"a","x":1}"#, "no member"), (r#"{"lives":"x"}"#, "`v.lives`")],
    );
}

#[test]
fn a_missing_field_takes_its_avro_default() {
    let fields = json!([
        {"name": "n", "type": ["int", "null"], "default": 7},
        {"name": "bytes", "type": "bytes", "default": "\u{FF}a"},
        {"name": "price", "type": decimal(5, 2), "default": "\u{FB}."},
        {"name": "either", "type": ["bytes", "string"], "default": "a"},
        {"name": "p", "type": record("P", json!({"l": {"type": "array", "items": "bytes"}})), "default": {"l": ["b"]}},
        {"name": "bad", "type": "int", "default": "x"},
    ]);
    let mut decoder = decoder_for(&json!({"type": "record", "name": "row", "fields": fields}));
    assert!(
        decoder.push(b"{}").unwrap_err().to_string().contains("`bad`: it is missing, and its default is not valid")
    );
    decoder.push(br#"{"bad":1}"#).unwrap();
    decoder.push(br#"{"bad":1,"n":null}"#).unwrap();
    let rest = r#""bytes":"ff61","price":-12.34,"either":{"member0":"61"},"p":{"l":["62"]},"bad":1"#;
    assert_eq!(printed(&decoder.finish().unwrap()), format!(r#"[{{"n":7,{rest}}},{{{rest}}}]"#));
}
