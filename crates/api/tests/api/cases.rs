//! Holds `validate()` to cases.yaml. The cluster suite holds the API server to the same file.

use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use tributary_api::{
    HudiTable, HudiTableSpec, IndexType, StreamWriter, StreamWriterSpec, TableSetSpec, set_crd, table_crd, writer_crd,
};

fn cases() -> Value {
    serde_yaml::from_str(include_str!("../cases.yaml")).expect("cases.yaml is YAML")
}

fn validate(kind: &str, spec: Value) -> Result<(), String> {
    let outcome = match kind {
        "HudiTable" => HudiTableSpec::deserialize(spec).map(|spec| spec.validate()),
        "TableSet" => TableSetSpec::deserialize(spec).map(|spec| spec.validate()),
        _ => StreamWriterSpec::deserialize(spec).map(|spec| spec.validate()),
    };
    outcome.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}

#[test]
fn validation_gives_each_case_its_answer() {
    for (kind, group) in cases().as_object().unwrap() {
        for case in group["new"].as_array().unwrap() {
            let mut spec = group["base"].as_object().unwrap().clone();
            spec.extend(case["spec"].as_object().unwrap().clone());
            spec.retain(|_, value| !value.is_null());
            match (validate(kind, spec.into()), case["refused"].as_str()) {
                (Ok(()), None) => {}
                (Err(message), Some(expected)) if message.contains(expected) => {}
                (outcome, _) => panic!("{case} gave {outcome:?}"),
            }
        }
    }
}

/// A rule that the evaluator cannot run counts as broken, so this also shows that no other rule is reported by mistake.
#[test]
fn faults_are_reported_together_in_the_order_of_the_rules() {
    let spec =
        json!({"location": "file:///data", "files": {"targetSize": 0}, "tableVersion": 7, "recordKey": ["a", "a"]});
    let faults = "tableVersion must be 6, 8 or 9; recordKey names a column twice; \
                  files.targetSize must be a size such as 128Mi, from 1 byte to 16Gi";
    assert_eq!(validate("HudiTable", spec), Err(faults.into()));
}

#[test]
fn every_rule_has_a_case() {
    let cases = cases();
    for crd in [json!(table_crd()), json!(writer_crd()), json!(set_crd())] {
        let group = &cases[crd["spec"]["names"]["kind"].as_str().unwrap()];
        let cases = ["new", "edits"].into_iter().flat_map(|list| group[list].as_array().unwrap());
        let refusals: Vec<_> = cases.filter_map(|case| case["refused"].as_str()).collect();
        let root = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        let [of_root, of_spec] =
            [root, &root["properties"]["spec"]].map(|schema| schema["x-kubernetes-validations"].as_array().unwrap());
        // The first is about the name, which no case has.
        for rule in of_root.iter().skip(1).chain(of_spec) {
            let message = rule["message"].as_str().unwrap();
            assert!(refusals.iter().any(|refusal| message.starts_with(refusal)), "no case for: {message}");
        }
    }
}

#[test]
fn the_example_is_valid_and_gets_the_defaults() {
    let mut documents = serde_yaml::Deserializer::from_str(include_str!("../../../../examples/two-writers.yaml"));
    let table = HudiTable::deserialize(documents.next().unwrap()).unwrap().spec;
    let writers: Vec<_> = documents.map(|document| StreamWriter::deserialize(document).unwrap().spec).collect();
    assert_eq!((table.validate(), writers[0].validate(), writers[1].validate()), (Ok(()), Ok(()), Ok(())));
    assert_eq!((table.table_version(), table.index_type()), (9, Some(IndexType::Bucket)));
    assert_eq!((table.hash_fields(), table.target_file_size()), (&["id".to_owned()][..], Ok(128 << 20)));
    assert_eq!(writers[0].commit_interval(), Ok(Duration::from_secs(10)));
    assert_eq!(writers[1].commit_interval(), Ok(Duration::from_secs(60)));
    assert_eq!(writers[1].group_id("lake", "mobile"), "tributary.lake.trips.mobile");
}
