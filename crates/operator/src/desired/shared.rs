//! A set's shared pods: which of them runs a table, and the objects of each.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::ByteString;
use kube::ResourceExt;
use serde_json::json;
use tributary_api::{ASSIGNMENT_KEY, ASSIGNMENT_VARIABLE, Blueprint, SetAssignment, TableSet, digest};

use super::deployment::{Deployment, Volume};
use super::{Kind, Object, account_with_rights, lease_name, owned_with, use_of_leases};
use crate::labels;
use crate::options::Options;

/// The pods of one set. Each has a number, a Deployment and a service account of its own.
pub struct SharedPods<'a> {
    pub set: &'a TableSet,
    pub blueprint: &'a Blueprint,
    pub options: &'a Options,
}

impl SharedPods<'_> {
    /// Returns the name of one pod's Deployment, which its other objects have too.
    pub fn name(set: &str, number: u32) -> String {
        format!("{set}-set-{number}")
    }

    /// Returns the number of the pod that runs a table. When a pod is added or removed, only its own tables move.
    pub fn home_of(set: &TableSet, table: &str) -> Option<u32> {
        (0..set.spec.replicas()).max_by_key(|number| digest(&format!("{number} {table}")))
    }

    /// Returns one pod's right to read its assignment, and to use the Leases of these tables.
    pub fn access(&self, number: u32, tables: &BTreeSet<String>) -> [Object; 3] {
        let name = Self::name(&self.set.name_any(), number);
        let verbs = ["get", "list", "watch"];
        let mut rules =
            vec![json!({"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [name], "verbs": verbs})];
        if !tables.is_empty() {
            rules.push(use_of_leases(tables.iter().map(|table| lease_name(table))));
        }
        let user = self.blueprint.pod_settings().service_account_name.unwrap_or_else(|| name.clone());
        account_with_rights(&name, &owned_with(self.set, labels::SET, self.set.name_any()), rules, [&user].into())
    }

    /// Returns one pod's ConfigMap and Deployment.
    pub fn objects(&self, number: u32, assignment: &SetAssignment) -> std::io::Result<[Object; 2]> {
        let name = Self::name(&self.set.name_any(), number);
        let selector = [
            (labels::SET, self.set.name_any()),
            (labels::SHARD, number.to_string()),
            (labels::COMPONENT, "set".into()),
        ];
        let selector: BTreeMap<String, String> = selector.map(|(name, value)| (name.into(), value)).into();
        let mut owned = owned_with(self.set, labels::SET, self.set.name_any());
        owned.labels.get_or_insert_default().extend(selector.clone());
        let secrets = self.blueprint.secret_names();
        let deployment = Deployment {
            name: &name,
            owned: &owned,
            selector: &selector,
            config_hash: &digest(&json!(secrets).to_string()),
            settings: &self.blueprint.pod_settings(),
            account: name.clone(),
            arguments: vec!["set".into()],
            variables: vec![(ASSIGNMENT_VARIABLE, &name)],
            volumes: [Volume::scratch()].into_iter().chain(Volume::secrets(&secrets)).collect(),
            requests: json!({"cpu": "100m", "memory": "1Gi"}),
        };
        let data = json!({"binaryData": {ASSIGNMENT_KEY: ByteString(assignment.encode()?)}});
        Ok([Object::new(Kind::ConfigMap, &name, &owned, data), deployment.object(self.options)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn a_new_pod_takes_its_share_of_the_tables_and_no_other_table_moves() {
        let homes = |replicas| {
            let mut set = fixtures::set();
            set.spec.replicas = Some(replicas);
            (0..300).map(|table| SharedPods::home_of(&set, &format!("shop-{table}")).unwrap()).collect::<Vec<_>>()
        };
        let moved: Vec<u32> =
            homes(2).into_iter().zip(homes(3)).filter(|(old, new)| old != new).map(|it| it.1).collect();
        assert!((75..125).contains(&moved.len()) && moved.iter().all(|home| *home == 2), "{moved:?}");
    }

    #[test]
    fn a_pod_without_tables_may_touch_no_lease() {
        let (set, options) = (fixtures::set(), fixtures::options());
        let pods = SharedPods { set: &set, blueprint: &Blueprint::new("shop", &set.spec).unwrap(), options: &options };
        let rules = |tables: &[&str]| {
            let [_, role, _] = pods.access(1, &tables.iter().map(ToString::to_string).collect());
            role.manifest["rules"]
                .as_array()
                .unwrap()
                .iter()
                .map(|rule| rule["resourceNames"].clone())
                .collect::<Vec<_>>()
        };
        assert_eq!(rules(&[]), [json!(["shop-set-1"])]);
        assert_eq!(rules(&["shop-a"]), [json!(["shop-set-1"]), json!(["shop-a-commit"])]);
    }
}
