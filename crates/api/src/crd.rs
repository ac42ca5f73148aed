//! The CustomResourceDefinitions: the derived schemas, with the rules and the columns of `kubectl get`.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition as Column, CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
    ValidationRule,
};
use kube::CustomResourceExt;

use crate::rules::{self, Rule, Transition};
use crate::{HudiTable, StreamWriter};

const READY: &str = r#".status.conditions[?(@.type=="Ready")].status"#;
const REASON: &str = r#".status.conditions[?(@.type=="Ready")].reason"#;
const MESSAGE: &str = r#".status.conditions[?(@.type=="Ready")].message"#;

pub fn table_crd() -> CustomResourceDefinition {
    let columns = vec![
        column("Type", "string", ".status.type"),
        column("Version", "integer", ".status.tableVersion"),
        column("Ready", "string", READY),
        column("Reason", "string", REASON),
        column("Last Commit", "date", ".status.lastCommit.time"),
        column("Age", "date", ".metadata.creationTimestamp"),
        wide("Ledger", "integer", ".status.ledgerVersion"),
        wide("Location", "string", ".spec.location"),
        wide("Message", "string", MESSAGE),
    ];
    complete(
        HudiTable::crd(),
        &columns,
        &validations(rules::table::RULES.iter().chain(rules::maintenance::RULES).chain(rules::catalog::RULES), &[]),
        &rules::fixed::transitions(),
    )
}

pub fn writer_crd() -> CustomResourceDefinition {
    let columns = vec![
        column("Table", "string", ".spec.tableRef.name"),
        column("Ready", "string", READY),
        column("Reason", "string", REASON),
        column("Checkpoint", "string", ".status.checkpoint.summary"),
        column("Lag", "integer", ".status.lag.records"),
        column("Last Commit", "date", ".status.checkpoint.time"),
        column("Age", "date", ".metadata.creationTimestamp"),
        wide("Pods", "integer", ".status.readyReplicas"),
        wide("Lag Seconds", "integer", ".status.lag.seconds"),
        wide("Batch", "integer", ".status.checkpoint.batch"),
        wide("Applied", "integer", ".status.records.applied"),
        wide("Outdated", "integer", ".status.records.outdated"),
        wide("Filtered", "integer", ".status.records.filtered"),
        wide("Dead Letters", "integer", ".status.deadLetters.count"),
        wide("Message", "string", MESSAGE),
    ];
    complete(
        StreamWriter::crd(),
        &columns,
        &validations(rules::writer::RULES.iter().chain(rules::records::RULES), &rules::writer::transitions()),
        &[],
    )
}

fn column(name: &str, kind: &str, path: &str) -> Column {
    Column { name: name.into(), type_: kind.into(), json_path: path.into(), ..Column::default() }
}

fn wide(name: &str, kind: &str, path: &str) -> Column {
    Column { priority: Some(1), ..column(name, kind, path) }
}

fn validation(cel: &str, message: &str) -> ValidationRule {
    ValidationRule { rule: cel.into(), message: Some(message.into()), ..ValidationRule::default() }
}

fn validations<'a, Spec: 'a>(
    rules: impl Iterator<Item = &'a Rule<Spec>>,
    transitions: &[Transition],
) -> Vec<ValidationRule> {
    let rules = rules.map(|rule| validation(rule.cel, rule.message));
    rules.chain(transitions.iter().map(|rule| validation(&rule.cel, &rule.message))).collect()
}

/// `rules` see the spec, and `resource_rules` the whole resource with its status.
fn complete(
    mut crd: CustomResourceDefinition,
    columns: &[Column],
    rules: &[ValidationRule],
    resource_rules: &[Transition],
) -> CustomResourceDefinition {
    for version in &mut crd.spec.versions {
        version.additional_printer_columns = Some(columns.into());
        let Some(root) = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut()) else {
            continue;
        };
        tidy(root, false);
        let message = "the name must be at most 63 characters long, since it labels the pods";
        let mut of_resource = vec![validation("size(self.metadata.name) <= 63", message)];
        of_resource.extend(resource_rules.iter().map(|rule| validation(&rule.cel, &rule.message)));
        root.x_kubernetes_validations = Some(of_resource);
        if let Some(spec) = root.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            spec.x_kubernetes_validations = Some(rules.into());
        }
    }
    crd
}

/// Fields of Kubernetes' own types, whose descriptions would make up most of the CRD.
const BORROWED: [&str; 6] =
    ["affinity", "conditions", "imagePullSecrets", "resources", "tolerations", "topologySpreadConstraints"];

fn tidy(schema: &mut JSONSchemaProps, borrowed: bool) {
    // The API server then drops a null, so that no rule meets one.
    schema.nullable = None;
    // It knows no unsigned formats, and warns of them.
    if schema.format.as_deref().is_some_and(|format| format.starts_with("uint")) {
        schema.format = Some("int64".into());
    }
    schema.description = schema.description.take().map(|text| text.replace('\n', " "));
    for (name, field) in schema.properties.iter_mut().flatten() {
        field.description.take_if(|_| borrowed);
        tidy(field, borrowed || BORROWED.contains(&name.as_str()));
    }
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        item.description = None;
        tidy(item, borrowed);
    }
}
