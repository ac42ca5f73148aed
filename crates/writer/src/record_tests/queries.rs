//! A query gives each record the row that it would get alone, and hides what it is told to hide.

use tributary_decode::{DecimalSeparator, Notation, Transform, draft_table};

use super::*;
use crate::parse_query;

fn querying(sql: &str) -> RecordSettings {
    let transform = Transform { query: Some(parse_query(sql).unwrap().into()), ..Transform::default() };
    RecordSettings { transform, ..RecordSettings::default() }
}

fn run(settings: RecordSettings, messages: &[Value]) -> Sample {
    let inferred = Definition { is_inferred: true, ..table(json!({"id": "long"}), &[]) };
    take_json(&inferred, settings, messages).unwrap()
}

#[test]
fn similar_names_stay_apart() {
    let sql = r#"SELECT id, n, _n AS marked, "p_€" AS eur, "p_$" AS usd FROM records"#;
    let sample = run(querying(sql), &[json!({"id": 1, "n": 1, "p_€": 5}), json!({"id": 2, "_n": 2, "p_$": 6})]);
    assert_eq!(rows_of(&sample), [json!({"id": 1, "n": 1, "eur": 5}), json!({"id": 2, "marked": 2, "usd": 6})]);
}

#[test]
fn a_wildcard_withholds_a_field_in_every_spelling() {
    let message = json!({"id": 1, "email": "a", "EMAIL": "a", "E-Mail": "a", "email_": "a"});
    assert_eq!(rows_of(&run(querying("SELECT * EXCLUDE (email) FROM records"), &[message])), [json!({"id": 1})]);
    assert!(parse_query("SELECT * EXCLUDE (visitor.email) FROM records").unwrap_err().message.contains("top-level"));
}

#[test]
fn the_parts_of_a_list_that_are_not_named_are_not_read() {
    let message = json!({"id": 1, "items": [{"sku": "tea", "notes": [1, "mixed"]}]});
    let sample = run(querying("SELECT id, item.sku FROM records, unnest(items) AS t(item)"), &[message]);
    assert_eq!(rows_of(&sample), [json!({"id": 1, "sku": "tea"})]);
}

#[test]
fn seconds_keep_their_digits_and_milliseconds_are_not_taken_for_them() {
    let messages = [json!({"id": 1, "s": 1_772_645_785.123}), json!({"id": 2, "s": 1_772_645_785_123_i64})];
    let sample = run(querying("SELECT id, epoch_ms(to_timestamp(s)) AS ms FROM records"), &messages);
    assert_eq!((rows_of(&sample), sample.bad.len()), (vec![json!({"id": 1, "ms": 1_772_645_785_123_i64})], 1));
}

#[test]
fn cells_that_are_numbers_are_compared_as_numbers() {
    let sql =
        "SELECT id, a < b AS less, x < y AS before, greatest(a, b) AS most, coalesce(a, 0) AS amount FROM records";
    let settings = RecordSettings { notation: Notation::Cells(Some(DecimalSeparator::Comma)), ..querying(sql) };
    let sample = run(settings, &[json!({"id": "1", "a": "9,5", "b": "10", "x": "ab", "y": "b"})]);
    assert_eq!(rows_of(&sample), [json!({"id": 1, "less": true, "before": true, "most": 10.0, "amount": 9.5})]);
}

#[test]
fn a_copied_field_gets_the_type_that_its_envelope_states() {
    let types = json!({"id": "bigint", "n": "int", "bio": "text"});
    let event = json!({"type": "INSERT", "mysqlType": types, "data": [{"id": "1", "n": "2", "bio": "2026-03-04"}]});
    let envelope = Some(tributary_decode::changes::Envelope::Canal);
    let schema =
        run(RecordSettings { envelope, ..querying("SELECT id, n, bio FROM records") }, &[event]).schema.unwrap();
    assert_eq!(["n", "bio"].map(|name| schema.field(name).unwrap().ty.to_string()), ["long", "string"]);
}

#[test]
fn text_is_a_number_beside_one_in_a_case_and_in_a_cast() {
    let sql = "SELECT id, CASE WHEN id > 0 THEN a ELSE 0 END AS amount, CAST(b AS INT) AS count FROM records";
    let settings = RecordSettings { notation: Notation::Cells(None), ..querying(sql) };
    let sample = run(settings, &[json!({"id": "1", "a": "12.5", "b": "3.0"})]);
    assert_eq!(rows_of(&sample), [json!({"id": 1, "amount": 12.5, "count": 3})]);
}

#[test]
fn a_float_equals_the_number_that_spells_it() {
    let sql = "SELECT id FROM records WHERE CAST(x AS FLOAT) = 0.1";
    assert_eq!(rows_of(&run(querying(sql), &[json!({"id": 1, "x": 0.1})])), [json!({"id": 1})]);
}

#[test]
fn a_column_that_no_row_fills_is_named() {
    let sql = "SELECT id, md5(visitor.emial) AS hash FROM records";
    let sample = run(querying(sql), &[json!({"id": 1, "visitor": {"email": "a"}})]);
    assert_eq!(sample.columns_without_values, ["hash"]);
}

#[test]
fn a_time_is_not_guessed_from_two_digits_of_a_year_or_from_a_number() {
    for (expression, text, hint) in [("to_date(s, '%d.%m.%Y')", "01.02.26", "%y"), ("year(s)", "20260304", "unit")] {
        let sql = format!("SELECT id, {expression} AS made FROM records");
        let sample = run(querying(&sql), &[json!({"id": 1, "s": text})]);
        assert!(sample.bad[0].reason.contains(hint), "{}", sample.bad[0].reason);
    }
}

#[test]
fn computed_text_that_orders_a_table_becomes_a_time() {
    let config = table(json!({"id": "long", "ts": "long"}), &["ts"]).config;
    let query = querying("SELECT id, coalesce(updated, created) AS ts FROM records");
    let (draft, settings) = draft_table(&config, &query).unwrap();
    let sample = take_json(&draft, settings, &[json!({"id": 1, "created": "2026-03-04T10:00:00Z"})]).unwrap();
    assert_eq!(sample.schema.unwrap().field("ts").unwrap().ty.to_string(), "timestamp-micros");
}

#[test]
fn a_renamed_field_is_read_and_withheld_under_each_of_its_names() {
    let mut fields = table(json!({"id": "long", "email": optional("string")}), &[]).schema.fields().to_vec();
    fields.iter_mut().find(|field| field.name == "email").unwrap().aliases = vec!["mail".into()];
    let renamed =
        Definition { schema: TableSchema::from_fields(&fields).unwrap(), ..table(json!({"id": "long"}), &[]) };
    let messages = [
        json!({"id": 1, "mail": "a"}),
        json!({"id": 1, "email": "a", "mail": "a"}),
        json!({"id": 1, "email": null, "mail": "a"}),
    ];
    let rows = |sql| rows_of(&take_json(&renamed, querying(sql), &messages).unwrap());
    assert_eq!(rows("SELECT * EXCLUDE (email) FROM records"), vec![json!({"id": 1}); 3]);
    assert_eq!(rows("SELECT id, upper(email) AS email FROM records"), vec![json!({"id": 1, "email": "A"}); 3]);
}

#[test]
fn the_numbers_that_canal_sends_as_text_are_compared_as_numbers() {
    let event = |id, stock| json!({"type": "INSERT", "data": [{"id": id, "stock": stock, "reorder": "20"}]});
    let envelope = Some(tributary_decode::changes::Envelope::Canal);
    let settings = RecordSettings { envelope, ..querying("SELECT id FROM records WHERE stock < reorder") };
    let ids: Vec<_> =
        rows_of(&run(settings, &[event("1", "9"), event("2", "100")])).iter().map(|row| row["id"].clone()).collect();
    assert_eq!(ids, [1]);
}

#[test]
fn a_decimal_stays_exact_beside_a_written_fraction() {
    let sql = "SELECT id, CAST(round(CAST(p AS DECIMAL(10, 2)) * (1 + 0.19), 2) AS VARCHAR) AS gross FROM records";
    assert_eq!(rows_of(&run(querying(sql), &[json!({"id": 1, "p": 2.5})])), [json!({"id": 1, "gross": "2.98"})]);
}

#[test]
fn a_decimal_comma_may_follow_a_plus_and_does_not_reach_into_json() {
    let sql =
        "SELECT id, CAST(a AS DOUBLE) AS a, CAST(j ->> 'w' AS DOUBLE) AS w, (j ->> 'w') * 2 AS twice FROM records";
    let settings = RecordSettings { notation: Notation::Cells(Some(DecimalSeparator::Comma)), ..querying(sql) };
    let sample = run(settings, &[json!({"id": "1", "a": "+12,50", "j": r#"{"w":1.250}"#})]);
    assert_eq!(rows_of(&sample), [json!({"id": 1, "a": 12.5, "w": 1.25, "twice": 2.5})]);
}

#[test]
fn what_engines_disagree_on_is_refused_with_the_way_to_write_it() {
    let select = |expression| format!("SELECT id, {expression} AS made FROM records");
    for (expression, hint) in [
        ("n ^ 2", "power()"),
        (r"regexp_replace(s, '\\d', 'X', 'g')", "two backslashes"),
        ("s AT TIME ZONE 'UTC' AT TIME ZONE 'Asia/Tokyo'", "timeZone"),
    ] {
        assert!(parse_query(&select(expression)).unwrap_err().message.contains(hint), "{expression}");
    }
    for (expression, hint) in [
        ("CAST(CAST(s AS TIMESTAMP) AS BIGINT)", "epoch_ms()"),
        ("CAST(s AS TIMESTAMP) AT TIME ZONE 'Europe/Oslo'", "timeZone"),
        ("items.sku", "unnest"),
    ] {
        let sample =
            run(querying(&select(expression)), &[json!({"id": 1, "s": "2026-07-01 12:00:00", "items": [{"sku": 1}]})]);
        assert!(sample.bad[0].reason.contains(hint), "{}", sample.bad[0].reason);
    }
}

#[test]
fn a_number_is_joined_to_text_alike_whatever_the_other_records_hold() {
    let sql = "SELECT id, id || n AS joined, concat('n', n) AS named, absent || n AS nothing FROM records";
    let sample = run(querying(sql), &[json!({"id": 1, "n": 0.5}), json!({"id": 2, "n": 20})]);
    assert_eq!(rows_of(&sample)[1], json!({"id": 2, "joined": "220", "named": "n20"}));
}
