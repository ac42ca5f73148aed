//! The generated CRDs and their reference must match the types.

use std::fs;
use std::path::Path;

use kube::ResourceExt;
use serde_json::{Value, json};
use tributary_api::{set_crd, table_crd, writer_crd};

/// The API server adds a default to every stored resource. The earlier release could then read none of them, and could
/// neither go on during an upgrade nor be rolled back to.
#[test]
fn no_new_field_has_a_default_in_the_schema() {
    fn defaults(path: &str, schema: &Value) -> Vec<String> {
        let fields = schema["properties"].as_object().into_iter().flatten();
        let within = fields.flat_map(|(name, field)| defaults(&format!("{path}.{name}"), field));
        let of_items = schema.get("items").into_iter().flat_map(|item| defaults(path, item));
        schema.get("default").map(|_| path.to_owned()).into_iter().chain(within).chain(of_items).collect()
    }
    let schemas = [table_crd(), writer_crd()].map(|crd| json!(crd.spec.versions[0].schema)["openAPIV3Schema"].take());
    assert_eq!(schemas.map(|schema| defaults("", &schema)), [vec![], vec![".spec.replicas"]]);
}

#[test]
fn generated_files_match_the_types() {
    let crds = [table_crd(), writer_crd(), set_crd()];
    let mut files = vec![("docs/api.md".to_owned(), crate::reference::render(&crds))];
    for crd in &crds {
        let yaml = format!("# Written by scripts/generate from crates/api.\n{}", serde_yaml::to_string(crd).unwrap());
        for folder in ["crds", "charts/tributary/crds"] {
            files.push((format!("{folder}/{}.yaml", crd.name_any()), yaml.clone()));
        }
    }
    for (name, wanted) in files {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(&name);
        if std::env::var_os("TRIBUTARY_GENERATE").is_some() {
            fs::write(&path, &wanted).unwrap();
        }
        assert!(fs::read_to_string(&path).is_ok_and(|found| found == wanted), "{name} is stale: run scripts/generate");
    }
}
