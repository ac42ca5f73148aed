//! What a set makes of its topics.

use serde_json::{Value, json};

use super::*;
use crate::{Truncations, WriteMode};

const ONE_TOPIC_EACH: &str = r"pg\.shop\.(?P<table>.*)";
const REGIONS: &str = r"(eu|us)\.shop\.(?P<table>.+)";

fn blueprint(pattern: &str, more: Value) -> Result<Blueprint, InvalidSpec> {
    let kafka = json!({"bootstrapServers": "127.0.0.1:1", "topicPattern": pattern});
    let mut spec: Template = serde_json::from_value(json!({
        "table": {"location": "file:///lake/{table}"},
        "writer": {"source": {"kafka": kafka}, "format": {"type": "Json", "envelope": "Debezium"}},
    }))
    .unwrap();
    spec.merge(&serde_json::from_value(more).unwrap());
    Blueprint::new("shop", &spec.parse("spec")?)
}

fn found(topics: &[(&str, &[&str])]) -> Discovery {
    let finding = |(topic, key): &(&str, &[&str])| {
        let key = FoundKey { columns: key.iter().map(ToString::to_string).collect(), is_stored: false };
        (topic.to_string(), TopicFinding { key: Some(key), problem: None })
    };
    Discovery { topics: topics.iter().map(finding).collect(), ..Discovery::default() }
}

fn expanded(pattern: &str, more: Value, topics: &[(&str, &[&str])]) -> Expansion {
    let expansion = expand(&blueprint(pattern, more).unwrap(), &Existing::default(), Some(&found(topics)));
    for member in expansion.members.values() {
        assert_eq!(member.table.validate(), Ok(()));
        assert!(member.writers.values().all(|writer| writer.validate().is_ok()));
    }
    expansion
}

fn reasons(expansion: &Expansion) -> Vec<(&str, &str)> {
    expansion.unplaced.iter().map(|(topic, problem)| (topic.as_str(), problem.reason.as_str())).collect()
}

#[test]
fn a_topic_gets_its_events_key_and_one_without_a_key_gets_an_append_table() {
    let more = json!({
        "table": {"type": "MergeOnRead", "index": {"buckets": 2}},
        "overrides": [{"match": "Order.*", "table": {"index": {"buckets": 8}}, "dedicated": true}],
    });
    let topics: [(_, &[_]); 3] = [("pg.shop.Order_Items", &["a", "b"]), ("pg.shop.log", &[]), ("pg.other.x", &["id"])];
    let Expansion { members, .. } = expanded(ONE_TOPIC_EACH, more, &topics);
    assert_eq!(members.keys().collect::<Vec<_>>(), ["shop-log", "shop-order-items"]);
    let Member { table, writers, is_dedicated, .. } = &members["shop-order-items"];
    let expected = json!({
        "location": "file:///lake/Order_Items", "type": "MergeOnRead", "recordKey": ["a", "b"],
        "orderingFields": ["_event_seq"], "index": {"buckets": 8},
    });
    assert_eq!((json!(table), *is_dedicated), (expected, true));
    let writer = &writers["shop-order-items"];
    assert_eq!((writer.writer_id(""), writer.topics()), ("pg.shop.Order_Items", &["pg.shop.Order_Items".into()][..]));
    assert_eq!((writer.truncations, writer.require_source_key), (Some(Truncations::Delete), Some(true)));
    let log = &members["shop-log"].table;
    assert_eq!((log.write_mode, &log.index), (Some(WriteMode::Append), &None));
}

#[test]
fn the_topic_joins_the_key_wherever_a_second_topic_could_come() {
    let key = |pattern: &str, more| {
        let Expansion { mut members, .. } = expanded(pattern, more, &[("eu.shop.orders", &["id"])]);
        members.pop_first().unwrap().1.table.record_key.join(",")
    };
    assert_eq!(key(REGIONS, json!({})), "id,_event_source_topic");
    assert_eq!(key(REGIONS, json!({"writer": {"sharedKeys": true}})), "id");
    assert_eq!(key("eu.shop.(?P<table>.+)", json!({})), "id");
    let by_region = json!({"table": {"location": "file:///lake/{region}/{table}"}});
    assert_eq!(key(r"(?P<region>\w+)\.shop\.(?P<table>.+)", by_region), "id");
}

#[test]
fn regions_fill_one_table_unless_its_stored_key_cannot_tell_them_apart() {
    let topics: [(_, &[_]); 2] = [("eu.shop.orders", &["id"]), ("us.shop.orders", &["id"])];
    let writers = &expanded(REGIONS, json!({}), &topics).members["shop-orders"].writers;
    assert_eq!(writers.keys().collect::<Vec<_>>(), ["shop-orders-eu-shop", "shop-orders-us-shop"]);

    let existing =
        Existing { topics: vec!["us.shop.orders".into()], keys: [("shop-orders".into(), vec!["id".into()])].into() };
    let expansion = expand(&blueprint(REGIONS, json!({})).unwrap(), &existing, Some(&found(&topics)));
    assert_eq!(reasons(&expansion), [("eu.shop.orders", "SeveralSourceTables")]);
}

#[test]
fn a_name_stays_text_and_a_collision_is_reported() {
    let long = format!("pg.shop.{}", "x".repeat(200));
    let names = ["pg.shop.", "pg.shop...", "pg.shop..hoodie", "pg.shop.a.b", "pg.shop.a_b", "pg.shop.a/../b", &long];
    let expansion = expanded(ONE_TOPIC_EACH, json!({}), &names.map(|name| (name, &["id"][..])));
    let refused = [names[0], names[1], names[2]].map(|name| (name, "InvalidSpec"));
    assert_eq!(reasons(&expansion), [&refused[..], &[("pg.shop.a_b", "NameCollision")]].concat());
    assert_eq!(expansion.members.keys().map(String::len).collect::<Vec<_>>(), ["shop-a-b".len(), 63]);
}

#[test]
fn no_two_tables_share_a_folder_or_a_catalog_entry() {
    let topics = ["pg.shop.a", "pg.shop.a_rt", "pg.shop.b", "pg.shop.c"].map(|name| (name, &["id"][..]));
    let catalog = json!({"name": "hive", "hive": {"uri": "thrift://127.0.0.1:1"}, "database": "shop"});
    let more = json!({
        "table": {"type": "MergeOnRead", "index": {"buckets": 1}, "catalogs": [catalog]},
        "overrides": [
            {"match": "b", "table": {"location": "file:///lake/a/b"}},
            {"match": "c", "table": {"location": "file:///lake"}},
        ],
    });
    let expansion = expanded(ONE_TOPIC_EACH, more, &topics);
    assert_eq!(reasons(&expansion), topics[1..].iter().map(|(name, _)| (*name, "NameCollision")).collect::<Vec<_>>());
}

#[test]
fn a_table_outlasts_its_topic_and_goes_when_it_is_excluded() {
    let existing = Existing { topics: vec!["pg.shop.a".into()], keys: [("shop-a".into(), vec!["id".into()])].into() };
    let tables = |more| expand(&blueprint(ONE_TOPIC_EACH, more).unwrap(), &existing, Some(&found(&[]))).members.len();
    assert_eq!((tables(json!({})), tables(json!({"overrides": [{"match": "a", "exclude": true}]}))), (1, 0));
}

#[test]
fn a_fault_of_a_template_names_its_field() {
    for (more, fault) in [
        (json!({"table": {"location": "file:///lake/{db}/{table}"}}), "table.location has {db}"),
        (json!({"table": {"type": "MergeOnRead"}}), "table: a Bucket index"),
        (json!({"writer": {"tableRef": {"name": "a"}}}), "writer takes no tableRef"),
        (json!({"overrides": [{"match": "("}]}), "overrides[0].match"),
        (json!({"overrides": [{"match": "a", "table": {"bucket": 1}}]}), "overrides[0].table.bucket: unknown field"),
    ] {
        let message = blueprint(ONE_TOPIC_EACH, more).err().unwrap().to_string();
        assert!(message.starts_with(fault), "{message}");
    }
}
