//! A value that can be read two ways is read as the writer's format says, or asked about.

use serde_json::{Value, json};
use tributary_hudi::log::put_long;

use super::{decimal, decoder_for, logical, printed, record};
use crate::avro::schema::parse_schema;
use crate::node::Node;
use crate::row_builder::RowBuilder;
use crate::settings::formats::{Decimals, TimeSettings, TimestampUnit, Timestamps};

fn reading(table: &Value, decimals: Decimals, timestamps: &Timestamps) -> RowBuilder {
    let mut decoder = decoder_for(table);
    decoder.set_formats(decimals, timestamps);
    decoder
}

/// The printed row, or the error.
fn outcome(decoder: &mut RowBuilder, message: &str) -> String {
    match decoder.push(message.as_bytes()) {
        Ok(()) => printed(&decoder.finish().unwrap()),
        Err(error) => error.to_string(),
    }
}

fn oslo_seconds() -> Timestamps {
    let usual = TimeSettings { unit: Some(TimestampUnit::Seconds), zone: Some(chrono_tz::Europe::Oslo) };
    let own = TimeSettings { unit: Some(TimestampUnit::Nanoseconds), zone: None };
    Timestamps { usual, fields: vec![("legs.at".into(), own)] }
}

#[test]
fn a_unit_and_a_zone_apply_where_json_states_none() {
    let at = json!(["null", logical("long", "timestamp-millis")]);
    let legs = json!(["null", {"type": "array", "items": record("leg", json!({"at": at}))}]);
    let mut decoder = reading(&record("row", json!({"at": at, "legs": legs})), Decimals::Text, &oslo_seconds());
    for (given, expected) in [
        ("1767225600", "2026-01-01T00:00:00Z"),
        ("1767225600.25", "2026-01-01T00:00:00.250Z"),
        ("5", "1970-01-01T00:00:05Z"),
        ("1767225600000", "outside the years"),
        (r#""2026-01-01 01:00:00""#, "2026-01-01T00:00:00Z"),
        (r#""2026-07-01T02:00:00.5""#, "2026-07-01T00:00:00.500Z"),
        (r#""2026-01-01T01:00:00Z""#, "2026-01-01T01:00:00Z"),
        (r#""2026-03-29T02:30:00""#, "skipped it"),
        (r#""2026-10-25T02:30:00""#, "read it twice"),
    ] {
        let found = outcome(&mut decoder, &format!(r#"{{"at":{given}}}"#));
        assert!(found.contains(expected), "{given}: {found}");
    }
    assert_eq!(
        outcome(&mut decoder, r#"{"legs":[{"at":1767225600000001000},{"at":"2026-01-01T01:00:00"}]}"#),
        r#"[{"legs":[{"at":"2026-01-01T00:00:00.000001Z"},{"at":"2026-01-01T00:00:00Z"}]}]"#
    );
}

#[test]
fn what_avro_states_is_obeyed() {
    let table = record("row", json!({"at": logical("long", "timestamp-micros")}));
    for (written, value, expected) in [
        (json!("long"), 1_767_225_600, "2026-01-01T00:00:00Z"),
        (logical("long", "timestamp-millis"), 1_767_225_600, "1970-01-21T10:53:45.600Z"),
        (logical("long", "local-timestamp-millis"), 1_767_225_600_000, "2025-12-31T23:00:00Z"),
        (json!({"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}), -1, "1969-12-31T22:59:59.999999Z"),
    ] {
        let wire = parse_schema(&record("row", json!({"at": written})).to_string(), &[]).unwrap();
        let (mut decoder, mut message) = (reading(&table, Decimals::Text, &oslo_seconds()), Vec::new());
        put_long(&mut message, value);
        decoder.read(Node::Avro(&wire, &message), false).unwrap();
        decoder.end().unwrap();
        assert_eq!(printed(&decoder.finish().unwrap()), format!(r#"[{{"at":"{expected}"}}]"#));
    }
}

#[test]
fn no_setting_changes_a_default() {
    let fields = json!([
        {"name": "at", "type": logical("long", "timestamp-millis"), "default": 1_767_225_600},
        {"name": "wall", "type": logical("long", "local-timestamp-micros"), "default": -1},
        {"name": "price", "type": decimal(5, 0), "default": "\u{5}"},
    ]);
    let table = json!({"type": "record", "name": "row", "fields": fields});
    for (decimals, timestamps) in [(Decimals::Bytes, oslo_seconds()), (Decimals::Either, Timestamps::default())] {
        assert_eq!(
            outcome(&mut reading(&table, decimals, &timestamps), "{}"),
            r#"[{"at":"1970-01-21T10:53:45.600Z","wall":"1969-12-31T23:59:59.999999","price":5}]"#
        );
    }
}

#[test]
fn a_decimal_that_reads_two_ways_is_asked_about() {
    let table = record("row", json!({"v": decimal(9, 0)}));
    for (decimals, given, expected) in [
        (Decimals::Either, "1500", "set format.decimals to Text"),
        (Decimals::Either, "150", ":150}"),
        (Decimals::Either, "-1500", ":-1500}"),
        (Decimals::Either, "Bdw=", ":1500}"),
        (Decimals::Text, "1500", ":1500}"),
        (Decimals::Bytes, "1500", ":-2646732}"),
        (Decimals::Bytes, "150", "set format.decimals to Text"),
        (Decimals::Bytes, "1500e-1", "set format.decimals to Text"),
    ] {
        let found = outcome(&mut reading(&table, decimals, &Timestamps::default()), &format!(r#"{{"v":"{given}"}}"#));
        assert!(found.contains(expected), "{decimals:?} {given}: {found}");
    }
}
