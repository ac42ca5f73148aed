//! The objects that a resource stands for. Nothing here touches the cluster.

mod deployment;
mod shared;
mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::{apps, coordination, core, rbac};
use kube::api::{ApiResource, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
pub use shared::SharedPods;
use tributary_api::{HudiTable, StreamWriter, UPGRADE_PERMIT_ANNOTATION};
pub use workload::Workload;

use crate::labels;
use crate::options::Options;

/// The kinds of object that the operator makes, in the order in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
pub enum Kind {
    Lease,
    ServiceAccount,
    Role,
    RoleBinding,
    ConfigMap,
    Deployment,
}

impl Kind {
    pub const ALL: [Self; 6] =
        [Self::Lease, Self::ServiceAccount, Self::Role, Self::RoleBinding, Self::ConfigMap, Self::Deployment];

    pub fn resource(self) -> ApiResource {
        match self {
            Self::Lease => ApiResource::erase::<coordination::v1::Lease>(&()),
            Self::ServiceAccount => ApiResource::erase::<core::v1::ServiceAccount>(&()),
            Self::Role => ApiResource::erase::<rbac::v1::Role>(&()),
            Self::RoleBinding => ApiResource::erase::<rbac::v1::RoleBinding>(&()),
            Self::ConfigMap => ApiResource::erase::<core::v1::ConfigMap>(&()),
            Self::Deployment => ApiResource::erase::<apps::v1::Deployment>(&()),
        }
    }
}

/// One object as it should be.
#[derive(Debug)]
pub struct Object {
    pub kind: Kind,
    pub name: String,
    pub manifest: Value,
    /// The live object stays as it is for now.
    pub is_held: bool,
}

impl Object {
    /// `owned` is the metadata without a name, and `manifest` everything but type and metadata.
    fn new(kind: Kind, name: &str, owned: &ObjectMeta, mut manifest: Value) -> Self {
        let resource = kind.resource();
        manifest["apiVersion"] = resource.api_version.into();
        manifest["kind"] = resource.kind.into();
        manifest["metadata"] = json!(ObjectMeta { name: Some(name.into()), ..owned.clone() });
        Self { kind, name: name.into(), manifest, is_held: false }
    }
}

/// Returns the table's Lease. With no spec of ours, applying it never disturbs a holder.
pub fn lease(table: &HudiTable, upgrade_permit: Option<&str>) -> Object {
    let annotations = upgrade_permit.map(|permit| [(UPGRADE_PERMIT_ANNOTATION.into(), permit.into())].into());
    let metadata = ObjectMeta { annotations, ..owned_by(table, table) };
    Object::new(Kind::Lease, &lease_name(&table.name_any()), &metadata, json!({}))
}

/// Returns the right of the table's own pods to use its Lease and nothing else.
pub fn access(table: &HudiTable, writers: &[Arc<StreamWriter>], options: &Options) -> [Object; 3] {
    let account = account_name(table);
    let table_pod = table.spec.pod.as_ref();
    let writer_pods = writers.iter().filter_map(|writer| writer.spec.pod.as_ref());
    let named = table_pod.into_iter().chain(writer_pods).filter_map(|pod| pod.service_account_name.as_ref());
    let users = named.filter(|name| options.allowed_service_accounts.contains(name)).chain([&account]).collect();
    account_with_rights(&account, &owned_by(table, table), vec![use_of_leases([lease_name(&table.name_any())])], users)
}

/// Returns a service account, and a role of the same name that is bound to the `users`.
fn account_with_rights(name: &str, owned: &ObjectMeta, rules: Vec<Value>, users: BTreeSet<&String>) -> [Object; 3] {
    let subject = |name| json!({"kind": "ServiceAccount", "name": name, "namespace": owned.namespace});
    let subjects: Vec<_> = users.into_iter().map(subject).collect();
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name});
    [
        Object::new(Kind::ServiceAccount, name, owned, json!({})),
        Object::new(Kind::Role, name, owned, json!({"rules": rules})),
        Object::new(Kind::RoleBinding, name, owned, json!({"roleRef": role, "subjects": subjects})),
    ]
}

/// There must be a name, since a rule without any would cover every Lease.
fn use_of_leases(names: impl IntoIterator<Item = String>) -> Value {
    json!({
        "apiGroups": ["coordination.k8s.io"],
        "resources": ["leases"],
        "resourceNames": names.into_iter().collect::<Vec<_>>(),
        "verbs": ["get", "watch", "update"],
    })
}

fn lease_name(table: &str) -> String {
    format!("{table}-commit")
}

fn account_name(table: &HudiTable) -> String {
    format!("{}-tributary", table.name_any())
}

fn owned_by(owner: &impl Resource<DynamicType = ()>, table: &HudiTable) -> ObjectMeta {
    owned_with(owner, labels::TABLE, table.name_any())
}

/// Returns the metadata of an object that the operator makes for `owner`, with the label that says whose it is.
pub fn owned_with(owner: &impl Resource<DynamicType = ()>, label: &str, value: String) -> ObjectMeta {
    let labels = [(labels::MANAGED_BY.into(), labels::MANAGER.into()), (label.into(), value)];
    ObjectMeta {
        namespace: owner.namespace(),
        labels: Some(BTreeMap::from(labels)),
        owner_references: owner.controller_owner_ref(&()).map(|reference| vec![reference]),
        ..ObjectMeta::default()
    }
}

#[cfg(test)]
mod tests {
    use tributary_api::PodSettings;

    use super::*;
    use crate::fixtures;

    #[test]
    fn only_allowed_accounts_are_bound_to_the_lease() {
        let writers = ["ingest", "admin"].map(|account| {
            let mut writer = fixtures::writer(account);
            writer.spec.pod = Some(PodSettings { service_account_name: Some(account.into()), ..Default::default() });
            Arc::new(writer)
        });
        let objects = access(&fixtures::table(), &writers, &fixtures::options());
        let subjects = objects[2].manifest["subjects"].as_array().unwrap();
        assert_eq!(subjects.iter().map(|subject| &subject["name"]).collect::<Vec<_>>(), ["ingest", "trips-tributary"]);
        assert_eq!(objects[1].manifest["rules"][0]["resourceNames"], json!(["trips-commit"]));
    }
}
