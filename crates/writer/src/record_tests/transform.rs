//! A transform keeps, deletes and fills rows by the names that it is given.

use serde_json::{Value, json};
use tributary_base::Reason;
use tributary_decode::{Assignment, Condition, Operand, Operator, RecordSettings, Transform};
use tributary_hudi::schema::TableSchema;
use tributary_ledger::Definition;

use super::{optional, record, rows_of, table, take_json};

pub(super) fn people() -> Definition {
    let text = optional("string");
    let user = record("user", json!({"name": text, "email": text}));
    let columns = json!({
        "id": "long", "card": text, "user": optional(user), "friends": optional(json!({"type": "array", "items": "user"})),
        "tags": optional(json!({"type": "map", "values": "string"})), "copy": optional("user"),
    });
    table(columns, &[])
}

pub(super) fn dropping(names: &[&str]) -> RecordSettings {
    let drop = names.iter().map(|name| (*name).to_owned()).collect();
    RecordSettings { transform: Transform { drop, ..Transform::default() }, ..RecordSettings::default() }
}

fn condition(path: &str, operator: Operator, values: &[&str]) -> Condition {
    Condition { path: path.parse().unwrap(), operator, values: values.iter().map(|it| (*it).to_owned()).collect() }
}

fn set(field: &str, path: &str) -> Assignment {
    Assignment { field: field.into(), operand: Operand::Path(path.parse().unwrap()) }
}

/// The record in Kafka Connect's frame, whose schema has its fields as strings.
fn framed(payload: Value) -> Value {
    let fields = payload.as_object().unwrap().keys().map(|name| json!({"field": name, "type": "string"}));
    json!({"schema": {"type": "struct", "fields": fields.collect::<Value>()}, "payload": payload})
}

#[test]
fn a_drop_reaches_every_depth_in_every_spelling() {
    let person = json!({"name": "n", "EMAIL": "secret", "ssn": "secret"});
    let message =
        json!({"id": 1, "card": "secret", "user": person, "friends": [person], "tags": {"pin": "secret", "a": "b"}});
    for card in ["card", "Card", "value.card", "value.CARD?"] {
        let mut settings =
            dropping(&[card, "user.email", "value.User.ssn", "friends.email", "friends.ssn", "tags.PIN"]);
        settings.transform.set.push(set("copy", "value.user"));
        let sample = take_json(&people(), settings, std::slice::from_ref(&message)).unwrap();
        let person = json!({"name": "n"});
        assert_eq!(
            rows_of(&sample),
            [json!({"id": 1, "user": person, "friends": [person], "tags": {"a": "b"}, "copy": person})]
        );
        assert!(sample.unknown_fields.is_empty(), "{:?}", sample.unknown_fields);
    }
}

#[test]
fn a_drop_spares_a_column_that_only_looks_like_it() {
    let table = table(json!({"id": "long", "user_id": optional("long"), "deleted": optional("boolean")}), &[]);
    let mut settings = dropping(&["_id", "__deleted", "userId"]);
    settings.transform.set.push(set("user_id", "value.userId"));
    let message = json!({"id": 1, "_id": 2, "userId": 3, "deleted": false, "__deleted": "true"});
    let sample = take_json(&table, settings, &[message]).unwrap();
    assert_eq!(rows_of(&sample), [json!({"id": 1, "user_id": 3, "deleted": false})]);
}

#[test]
fn a_drop_that_the_table_cannot_honour_is_refused() {
    let inner = record("inner", json!({"card": "string"}));
    let map = json!({"type": "map", "values": "inner"});
    let table = table(json!({"id": "long", "card": optional("string"), "value": inner, "byName": map}), &[]);
    for (name, why) in [
        ("ID", "names id, but the table requires it"),
        ("value.value.card", "names value.card, but the table requires it"),
        ("value.card", "write card or value.value.card"),
        ("byName.ann.card", "only as a whole"),
    ] {
        let problem = take_json(&table, dropping(&[name]), &[]).err().unwrap();
        assert!(problem.reason == Reason::InvalidSpec && problem.message.contains(why), "{problem}");
    }
}

#[test]
fn a_record_that_the_filter_discards_may_be_of_any_shape() {
    let mut settings = RecordSettings::default();
    settings.transform.filter.push(condition("value.Kind", Operator::In, &["person"]));
    let messages = [
        json!({"kind": "person", "id": 1}),
        json!({"kind": "robot", "id": "R2"}),
        json!({"kind": {"of": "person"}}),
        framed(json!({"kind": "pet", "legs": "4"})),
        json!({"kind": "person", "id": "x"}),
    ];
    let sample = take_json(&people(), settings, &messages).unwrap();
    assert_eq!((rows_of(&sample), sample.filtered), (vec![json!({"id": 1})], 3));
    assert_eq!((sample.bad.len(), sample.bad[0].offset, sample.changed_columns.len()), (1, 4, 0));
}

#[test]
fn a_path_finds_whatever_fills_its_column() {
    let mut table = record("row", json!({"id": "long", "kind": optional("string"), "copy_of": optional("string")}));
    table["fields"][1]["aliases"] = json!(["sort"]);
    let table = Definition { schema: TableSchema::parse(&table.to_string()).unwrap(), ..people() };
    let mut settings = RecordSettings::default();
    settings.transform.filter.push(condition("value.kind", Operator::In, &["a", "1.50"]));
    settings.transform.set.push(set("copyOf", "value.kind"));
    let kinds = [("sort", json!("a")), ("_kind", json!("a")), ("kind", json!({"string": "a"})), ("kind", json!("1.5"))];
    let sample = take_json(&table, settings, &kinds.map(|(name, kind)| json!({"id": 1, name: kind}))).unwrap();
    assert_eq!((rows_of(&sample), sample.filtered), (vec![json!({"id": 1, "kind": "a", "copy_of": "a"}); 3], 1));
}

#[test]
fn a_condition_finds_a_number_or_a_time_in_any_spelling() {
    let typed =
        |name: &str| json!({"field": "v", "type": "int32", "name": format!("org.apache.kafka.connect.data.{name}")});
    let instant = json!({"field": "v", "type": "int64", "name": "org.apache.kafka.connect.data.Timestamp"});
    let ratio = json!({"field": "v", "type": "double"});
    for (field, value, listed, copied) in [
        (typed("Date"), json!(20457), "2026-01-04", "2026-01-04"),
        (typed("Date"), json!(20457), "20457", "2026-01-04"),
        (instant, json!(1500), "1970-01-01T01:00:01.5+01:00", "1970-01-01T00:00:01.500Z"),
        (ratio, json!(1), "1.0", "1"),
    ] {
        let mut settings = dropping(&["v"]);
        settings.transform.filter.push(condition("value.v", Operator::In, &[listed]));
        settings.transform.set.push(set("card", "value.v"));
        let schema = json!({"type": "struct", "fields": [{"field": "id", "type": "int64"}, field]});
        let sample =
            take_json(&people(), settings, &[json!({"schema": schema, "payload": {"id": 1, "v": value}})]).unwrap();
        assert_eq!(rows_of(&sample), [json!({"id": 1, "card": copied})]);
    }
}

#[test]
fn a_delete_needs_only_its_key_and_its_ordering_value() {
    let table = table(json!({"id": "string", "ts": optional("long"), "fare": "int"}), &["ts"]);
    let mut settings = RecordSettings::default();
    settings.transform.delete_when.push(condition("value.op", Operator::In, &["D"]));
    let messages = [
        json!({"id": "a", "ts": null, "fare": 1}),
        json!({"id": "a", "_hoodie_is_deleted": true}),
        json!({"id": "a", "ts": 1, "_hoodie_is_deleted": false}),
        json!({"id": "a", "ts": 1, "fare": 1, "_hoodie_is_deleted": 2}),
        json!({"id": "", "ts": 1, "fare": 1}),
        json!({"id": "b", "ts": 1, "fare": null, "_hoodie_is_deleted": true}),
        json!({"id": "c", "ts": 1, "op": "D"}),
    ];
    let sample = take_json(&table, settings, &messages).unwrap();
    let fields: Vec<_> = sample.bad.iter().filter_map(|letter| letter.field.as_deref()).collect();
    assert_eq!(fields, ["ts", "ts", "fare", "_hoodie_is_deleted", "id"]);
    assert_eq!(rows_of(&sample), [json!({"id": "b", "ts": 1}), json!({"id": "c", "ts": 1})]);
}

#[test]
fn a_name_must_match_in_one_of_the_records_own_schemas() {
    let table = table(json!({"id": "string", "nmae": optional("string")}), &[]);
    let messages = [framed(json!({"id": "1"})), framed(json!({"id": "2", "name": "ann"}))];
    let filtering = |path| {
        let mut settings = RecordSettings::default();
        settings.transform.filter.push(condition(path, Operator::DoesNotExist, &[]));
        settings
    };
    for settings in [filtering("value.nmae"), filtering("value.name.first"), dropping(&["nmae"])] {
        let problem = take_json(&table, settings, &messages).err().unwrap();
        assert!(problem.reason == Reason::InvalidSpec && problem.message.contains("matches no field"), "{problem}");
    }
    for (settings, rows) in
        [(filtering("value.NAME"), 1), (filtering("value.nmae?"), 2), (dropping(&["name", "ssn?"]), 2)]
    {
        let sample = take_json(&table, settings, &messages).unwrap();
        assert_eq!(sample.row_count, rows);
    }
}

#[test]
fn a_constant_that_its_column_cannot_hold_is_refused() {
    let mut settings = RecordSettings::default();
    settings.transform.set.push(Assignment { field: "id".into(), operand: Operand::Constant("one".into()) });
    let problem = take_json(&people(), settings, &[]).err().unwrap();
    assert!(problem.reason == Reason::InvalidSpec && problem.message.contains("`id`"), "{problem}");
}
