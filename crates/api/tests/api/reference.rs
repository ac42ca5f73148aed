//! Renders docs/api.md from the CRDs.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Value, json};

const INTRODUCTION: &str = "\
# API reference

<!-- Written by scripts/generate from crates/api. -->

All three resources are namespaced, in `tributary.dev/v1alpha1`. `kubectl get tributary` lists them.

- A field marked *fixed* cannot change once the table exists. It may be left out, or have the value that status shows.
  Any edit that the table refuses can be reverted.
- References stay in the resource's namespace.
- There are no finalizers, and deleting a resource never deletes data or checkpoints.
- [Operations](operations.md#status-reasons) explains the conditions' reasons.
";

/// Fields whose type Kubernetes documents.
const BORROWED: [&str; 6] =
    ["affinity", "conditions", "imagePullSecrets", "resources", "tolerations", "topologySpreadConstraints"];

/// The fields of a set that hold the specs of the other resources.
const TEMPLATES: [&str; 4] = ["table", "writer", "overrides[].table", "overrides[].writer"];

pub fn render(crds: &[CustomResourceDefinition]) -> String {
    let mut page = INTRODUCTION.to_owned();
    for crd in crds {
        let crd = json!(crd);
        let (names, root) = (&crd["spec"]["names"], &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]);
        let (kind, short_name) = (text(&names["kind"]), text(&names["shortNames"][0]));
        page += &format!("\n## {kind}\n\n{} Short name: `{short_name}`.\n", text(&root["description"]));
        let (spec, status) = (&root["properties"]["spec"], &root["properties"]["status"]);
        page += &format!("\n### {kind} spec\n\n{}", table(spec));
        page += &format!("\n### {kind} rules\n\n`kubectl apply` refuses a resource that breaks one of these.\n\n");
        for rule in [root, spec].into_iter().flat_map(|schema| list(&schema["x-kubernetes-validations"])) {
            page += &format!("- {}\n", text(&rule["message"]));
        }
        page += &format!("\n### {kind} status\n\n{}\n\n{}", text(&status["description"]), table(status));
    }
    page
}

fn table(schema: &Value) -> String {
    format!("| Field | Type | Limits | Description |\n|---|---|---|---|\n{}", rows("", schema))
}

fn rows(prefix: &str, schema: &Value) -> String {
    let mut lines = String::new();
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        let description = text(&field["description"]);
        assert!(!description.is_empty(), "{prefix}{name} needs a doc comment");
        let required = list(&schema["required"]).contains(&json!(name));
        lines += &format!("| `{prefix}{name}` | {} | {} | {description} |\n", kind(field), limits(field, required));
        if !BORROWED.contains(&name.as_str()) && !TEMPLATES.contains(&format!("{prefix}{name}").as_str()) {
            lines += &rows(&format!("{prefix}{name}."), field);
            lines += &rows(&format!("{prefix}{name}[]."), &field["items"]);
        }
    }
    lines
}

fn kind(field: &Value) -> String {
    let choices: Vec<_> = list(&field["enum"]).iter().filter_map(Value::as_str).map(|it| format!("`{it}`")).collect();
    match text(&field["type"]) {
        _ if !choices.is_empty() => choices.join(", "),
        _ if field["format"] == "date-time" => "time".into(),
        "array" => format!("list of {}s", kind(&field["items"])),
        "object" if field["additionalProperties"].is_object() => "map".into(),
        "" => "quantity".into(),
        plain => plain.into(),
    }
}

fn limits(field: &Value, required: bool) -> String {
    let most = [("maxLength", " characters"), ("maxItems", " items"), ("maxProperties", " entries"), ("maximum", "")];
    let most = most.into_iter().filter_map(|(bound, unit)| Some(format!("at most {}{unit}", field[bound].as_f64()?)));
    let least = field["minimum"].as_f64().filter(|least| *least > 0.0).map(|least| format!("at least {least}"));
    required.then(|| "required".to_owned()).into_iter().chain(least).chain(most).collect::<Vec<_>>().join("; ")
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
