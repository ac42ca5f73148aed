//! A table that follows its data merges nothing that its producers tell apart.

use tributary_decode::changes::Envelope;
use tributary_decode::{DecimalSeparator, Notation, draft_table};

use super::*;

/// Returns the types that the first records give to a table which is keyed by `id` and ordered by `ts`.
fn first_types(notation: Notation, messages: &[Value]) -> Result<Vec<String>> {
    let config = table(json!({"id": "long", "ts": "long"}), &["ts"]).config;
    let (draft, settings) = draft_table(&config, &RecordSettings { notation, ..RecordSettings::default() })?;
    let schema = take_json(&draft, settings, messages)?.schema.unwrap();
    Ok(schema.fields()[1..].iter().map(|field| format!("{} {}", field.name, field.ty)).collect())
}

#[test]
fn names_with_other_signs_get_other_columns() {
    let messages = ["Margin %", "Margin $", "margin%", "1.5", "15", "user-id", "userId"].map(|name| json!({name: 1}));
    let expected = ["Margin__ long", "Margin___2 long", "_1_5 long", "_15 long", "user_id long"];
    assert_eq!(first_types(Notation::Typed, &messages).unwrap(), expected);
}

#[test]
fn an_inferred_column_takes_no_field_with_further_signs_or_other_numbers() {
    let messages = ["Change", "Change %", "change", "pm10", "pm1.0"].map(|name| json!({name: 1}));
    let expected = ["Change long", "Change__ long", "pm10 long", "pm1_0 long"];
    assert_eq!(first_types(Notation::Typed, &messages).unwrap(), expected);
}

#[test]
fn an_address_is_no_number_with_thousands() {
    let notation = Notation::Cells(Some(DecimalSeparator::Comma));
    assert_eq!(first_types(notation, &[json!({"ip": "192.168.100.200"})]).unwrap(), ["ip string"]);
}

#[test]
fn text_orders_a_table_only_if_its_order_is_sure() {
    let ordered_by = |ts: &str| first_types(Notation::Typed, &[json!({"ts": ts}), json!({"ts": ts})]);
    assert_eq!(ordered_by("9").unwrap(), ["ts long"]);
    assert_eq!(ordered_by("2026-03-04 9:00:00").unwrap(), ["ts local-timestamp-micros"]);
    assert!(ordered_by("3/4/2026 9:00").unwrap_err().message.contains("declare it as a string"));
}

#[test]
fn a_key_cell_with_a_fraction_stays_text() {
    let messages = [json!({"id": "2"}), json!({"id": "1.10"})];
    assert_eq!(first_types(Notation::Cells(None), &messages).unwrap(), ["id string"]);
}

#[test]
fn a_point_that_may_part_thousands_asks_for_the_separator() {
    let types_of = |cell: &str| first_types(Notation::Cells(Some(DecimalSeparator::Doubtful)), &[json!({"n": cell})]);
    assert_eq!(types_of("2.5").unwrap(), ["n double"]);
    assert!(types_of("2.000").unwrap_err().message.contains("format.csv.decimalSeparator"));
}

#[test]
fn a_tombstone_in_a_dump_of_change_events_is_passed_over() {
    let settings = RecordSettings { envelope: Some(Envelope::Debezium), ..RecordSettings::default() };
    let sample = take_json(&table(json!({"id": "long"}), &[]), settings, &[Value::Null]).unwrap();
    assert_eq!((sample.filtered, sample.bad.len()), (1, 0));
}

#[test]
fn a_column_of_doubles_takes_the_cells_that_pandas_writes_for_infinity() {
    let inferred = Definition { is_inferred: true, ..table(json!({"id": "long", "x": optional("double")}), &[]) };
    let settings = RecordSettings { notation: Notation::Cells(None), ..RecordSettings::default() };
    let sample = take_json(&inferred, settings, &["inf", "-inf", "info"].map(|x| json!({"id": "1", "x": x}))).unwrap();
    assert_eq!((sample.row_count, sample.bad.len()), (2, 1));
}
