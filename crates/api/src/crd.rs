//! The CustomResourceDefinitions: the derived schemas, with the rules and the columns of `kubectl get`.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceColumnDefinition as Column, CustomResourceDefinition, JSONSchemaProps, JSONSchemaPropsOrArray,
    ValidationRule,
};
use kube::CustomResourceExt;

use crate::rules::{self, Rule};
use crate::{HudiTable, StreamWriter, TableSet};

const READY: &str = r#".status.conditions[?(@.type=="Ready")].status"#;
const REASON: &str = r#".status.conditions[?(@.type=="Ready")].reason"#;
const MESSAGE: &str = r#".status.conditions[?(@.type=="Ready")].message"#;

/// Returns the CRD of [`HudiTable`].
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
    complete(HudiTable::crd(), &columns, &rules::of_table(), rules::fixed::transitions())
}

/// Returns the CRD of [`StreamWriter`].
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
    let mut spec_rules = rules::of_writer();
    spec_rules.extend(rules::writer::transitions());
    complete(StreamWriter::crd(), &columns, &spec_rules, Vec::new())
}

/// Returns the CRD of [`TableSet`].
pub fn set_crd() -> CustomResourceDefinition {
    let columns = vec![
        column("Ready", "string", READY),
        column("Reason", "string", REASON),
        column("Tables", "integer", ".status.tables"),
        column("Ready Tables", "integer", ".status.readyTables"),
        column("Stalled", "integer", ".status.stalledTables"),
        column("Worst Lag", "integer", ".status.worstLag.records"),
        column("Age", "date", ".metadata.creationTimestamp"),
        wide("Pods", "integer", ".status.readyReplicas"),
        wide("Waiting", "integer", ".status.waitingTables"),
        wide("Lag Seconds", "integer", ".status.worstLag.seconds"),
        wide("Message", "string", MESSAGE),
    ];
    let mut crd = complete(TableSet::crd(), &columns, &rules::set::rules(), Vec::new());
    let Some(spec) = spec_of(&mut crd) else { return crd };
    graft_templates(spec, false);
    if let Some(JSONSchemaPropsOrArray::Schema(entry)) = field_of(spec, "overrides").and_then(|it| it.items.as_mut()) {
        graft_templates(entry, true);
    }
    crd
}

fn field_of<'a>(schema: &'a mut JSONSchemaProps, name: &str) -> Option<&'a mut JSONSchemaProps> {
    schema.properties.as_mut()?.get_mut(name)
}

fn spec_of(crd: &mut CustomResourceDefinition) -> Option<&mut JSONSchemaProps> {
    field_of(crd.spec.versions.first_mut()?.schema.as_mut()?.open_api_v3_schema.as_mut()?, "spec")
}

/// Gives the fields `table` and `writer` the schemas of those resources' specs, so that a misspelled field is refused.
fn graft_templates(holder: &mut JSONSchemaProps, is_partial: bool) {
    for (name, mut crd) in [("table", table_crd()), ("writer", writer_crd())] {
        let (Some(template), Some(spec)) = (field_of(holder, name), spec_of(&mut crd)) else { continue };
        spec.properties.iter_mut().for_each(|fields| _ = fields.remove("tableRef"));
        spec.required.iter_mut().for_each(|required| required.retain(|field| field != "tableRef"));
        as_template(spec, is_partial);
        *template = JSONSchemaProps { description: template.description.take(), ..spec.clone() };
    }
}

/// The rules hold only for whole specs, and the descriptions would double the CRD. A list's items are always whole.
fn as_template(schema: &mut JSONSchemaProps, is_partial: bool) {
    (schema.description, schema.default, schema.x_kubernetes_validations) = (None, None, None);
    if is_partial {
        schema.required = None;
    }
    for field in schema.properties.iter_mut().flat_map(|fields| fields.values_mut()) {
        as_template(field, is_partial);
    }
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        as_template(item, false);
    }
}

fn column(name: &str, kind: &str, path: &str) -> Column {
    Column { name: name.into(), type_: kind.into(), json_path: path.into(), ..Column::default() }
}

fn wide(name: &str, kind: &str, path: &str) -> Column {
    Column { priority: Some(1), ..column(name, kind, path) }
}

fn validation(Rule { message, cel }: &Rule) -> ValidationRule {
    ValidationRule { rule: cel.clone(), message: Some(message.clone()), ..ValidationRule::default() }
}

/// Adds the columns and the rules to a derived CRD. `resource_rules` can read the whole resource, even its status.
fn complete(
    mut crd: CustomResourceDefinition,
    columns: &[Column],
    spec_rules: &[Rule],
    mut resource_rules: Vec<Rule>,
) -> CustomResourceDefinition {
    let message = "the name must be at most 63 characters long, since it labels the pods";
    resource_rules.insert(0, Rule::new(message, "size(self.metadata.name) <= 63"));
    for version in &mut crd.spec.versions {
        version.additional_printer_columns = Some(columns.into());
        let Some(root) = version.schema.as_mut().and_then(|schema| schema.open_api_v3_schema.as_mut()) else {
            continue;
        };
        tidy(root, false);
        root.x_kubernetes_validations = Some(resource_rules.iter().map(validation).collect());
        if let Some(spec) = root.properties.as_mut().and_then(|fields| fields.get_mut("spec")) {
            spec.x_kubernetes_validations = Some(spec_rules.iter().map(validation).collect());
        }
    }
    crd
}

/// These fields have Kubernetes' own types, whose descriptions would make up most of the CRD.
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
        if borrowed {
            field.description = None;
        }
        tidy(field, borrowed || BORROWED.contains(&name.as_str()));
    }
    if let Some(JSONSchemaPropsOrArray::Schema(item)) = &mut schema.items {
        item.description = None;
        tidy(item, borrowed);
    }
}
