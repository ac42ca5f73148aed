//! The objects that a resource stands for. Nothing here touches the cluster.

mod workload;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use k8s_openapi::api::{apps, coordination, core, rbac};
use kube::api::{ApiResource, ObjectMeta};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tributary_api::{HudiTable, StreamWriter, UPGRADE_PERMIT_ANNOTATION};
pub use workload::Workload;

use crate::labels;
use crate::options::Options;

/// The kinds of object that the operator makes, in the order in which they are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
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

/// Returns the table's Lease, and the right of its pods to use that Lease and nothing else.
pub fn access(
    table: &HudiTable,
    writers: &[Arc<StreamWriter>],
    upgrade_permit: Option<&str>,
    options: &Options,
) -> Vec<Object> {
    let owned = owned_by(table, table);
    let annotations = upgrade_permit.map(|permit| [(UPGRADE_PERMIT_ANNOTATION.into(), permit.into())].into());
    let (lease, account) = (lease_name(table), account_name(table));
    let table_pod = table.spec.pod.as_ref();
    let writer_pods = writers.iter().filter_map(|writer| writer.spec.pod.as_ref());
    let named = table_pod.into_iter().chain(writer_pods).filter_map(|pod| pod.service_account_name.as_ref());
    let accounts: BTreeSet<_> =
        named.filter(|name| options.allowed_service_accounts.contains(name)).chain([&account]).collect();
    let subjects: Vec<_> = accounts
        .into_iter()
        .map(|name| json!({"kind": "ServiceAccount", "name": name, "namespace": owned.namespace}))
        .collect();
    let rule = json!({
        "apiGroups": ["coordination.k8s.io"],
        "resources": ["leases"],
        "resourceNames": [lease],
        "verbs": ["get", "watch", "update"],
    });
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": account});
    vec![
        // With no spec of ours, applying it never disturbs a holder.
        Object::new(Kind::Lease, &lease, &ObjectMeta { annotations, ..owned.clone() }, json!({})),
        Object::new(Kind::ServiceAccount, &account, &owned, json!({})),
        Object::new(Kind::Role, &account, &owned, json!({"rules": [rule]})),
        Object::new(Kind::RoleBinding, &account, &owned, json!({"roleRef": role, "subjects": subjects})),
    ]
}

/// Returns a short digest, which is fit for an object's name.
pub fn hash(text: &str) -> String {
    Sha256::digest(text)[..5].iter().map(|byte| format!("{byte:02x}")).collect()
}

fn lease_name(table: &HudiTable) -> String {
    format!("{}-commit", table.name_any())
}

fn account_name(table: &HudiTable) -> String {
    format!("{}-tributary", table.name_any())
}

fn owned_by(owner: &impl Resource<DynamicType = ()>, table: &HudiTable) -> ObjectMeta {
    let labels = [(labels::MANAGED_BY.into(), labels::MANAGER.into()), (labels::TABLE.into(), table.name_any())];
    ObjectMeta {
        namespace: table.namespace(),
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
        let objects = access(&fixtures::table(), &writers, None, &fixtures::options());
        let subjects = objects[3].manifest["subjects"].as_array().unwrap();
        assert_eq!(subjects.iter().map(|subject| &subject["name"]).collect::<Vec<_>>(), ["ingest", "trips-tributary"]);
        assert_eq!(objects[2].manifest["rules"][0]["resourceNames"], json!(["trips-commit"]));
    }
}
