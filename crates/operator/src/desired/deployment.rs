//! A one-replica Deployment, whichever command its pod runs.

use std::collections::BTreeMap;

use kube::api::ObjectMeta;
use serde_json::{Value, json};
use tributary_api::{HEALTH_PATH, POD_NAME_VARIABLE, PodSettings, SECRETS_DIR, STATUS_PORT, digest};

use super::{Kind, Object};
use crate::labels;
use crate::options::Options;

const USER: u32 = 65532;
/// This leaves time for a last commit, also when it must first outwait a dead Lease holder.
const TERMINATION_GRACE_SECONDS: u32 = 120;
/// How long a pod stays bound to a dead node, in place of Kubernetes' five minutes. The ledger makes overlap safe.
const DEAD_NODE_SECONDS: u32 = 20;
/// Annotations with this prefix would loosen the pod's confinement.
const APPARMOR_PREFIX: &str = "container.apparmor.security.beta.kubernetes.io/";

/// What differs between the Deployments of a keeper, a worker and a set.
pub(super) struct Deployment<'a> {
    pub(super) name: &'a str,
    /// Its metadata without a name. The labels include the selector's.
    pub(super) owned: &'a ObjectMeta,
    pub(super) selector: &'a BTreeMap<String, String>,
    /// A digest of all that the pod reads only when it starts.
    pub(super) config_hash: &'a str,
    pub(super) settings: &'a PodSettings,
    /// The service account, unless the settings name one.
    pub(super) account: String,
    /// The command, which names the container too, and its arguments.
    pub(super) arguments: Vec<String>,
    pub(super) variables: Vec<(&'a str, &'a str)>,
    pub(super) volumes: Vec<Volume>,
    /// What the container requests, unless the settings have resources.
    pub(super) requests: Value,
}

/// A pod's volume, and its mount in the container.
pub(super) struct Volume {
    definition: Value,
    mount: Value,
}

impl Volume {
    pub(super) fn new(name: &str, path: &str, kind: &str, source: Value) -> Self {
        Self { definition: json!({"name": name, kind: source}), mount: json!({"name": name, "mountPath": path}) }
    }

    pub(super) fn scratch() -> Self {
        Self::new("tmp", "/tmp", "emptyDir", json!({}))
    }

    /// It is optional, so that the pod starts and can report a missing Secret.
    pub(super) fn secret(name: &str, path: &str, secret: &str) -> Self {
        Self::new(name, path, "secret", json!({"secretName": secret, "optional": true, "defaultMode": 0o440}))
    }

    /// Mounts each Secret in a folder of its name.
    pub(super) fn secrets(names: impl IntoIterator<Item = impl AsRef<str>>) -> impl Iterator<Item = Self> {
        names.into_iter().enumerate().map(|(number, name)| {
            Self::secret(&format!("secret-{number}"), &format!("{SECRETS_DIR}/{}", name.as_ref()), name.as_ref())
        })
    }
}

fn settings_hash(settings: &PodSettings) -> String {
    digest(&json!(settings).to_string())
}

impl Deployment<'_> {
    pub(super) fn object(&self, options: &Options) -> Object {
        let mut pod_labels = without_reserved(self.settings.labels.as_ref());
        pod_labels.extend(self.owned.labels.clone().unwrap_or_default());
        let mut annotations = without_reserved(self.settings.annotations.as_ref());
        annotations.insert(labels::CONFIG_HASH.into(), self.config_hash.into());
        annotations.insert(labels::IMAGE.into(), options.image.clone());
        annotations.insert(labels::SETTINGS_HASH.into(), settings_hash(self.settings));
        let deployment = json!({"spec": {
            "replicas": 1,
            "revisionHistoryLimit": 0,
            // The old pod makes its last commit before the new one reads the checkpoint.
            "strategy": {"type": "Recreate"},
            "selector": {"matchLabels": self.selector},
            "template": {"metadata": {"labels": pod_labels, "annotations": annotations}, "spec": self.pod(options)},
        }});
        Object::new(Kind::Deployment, self.name, self.owned, deployment)
    }

    fn pod(&self, options: &Options) -> Value {
        let settings = self.settings;
        let (volumes, mounts): (Vec<_>, Vec<_>) = self.volumes.iter().map(|it| (&it.definition, &it.mount)).unzip();
        let name = json!({"name": POD_NAME_VARIABLE, "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}});
        let variables = self.variables.iter().map(|(name, value)| json!({"name": name, "value": value}));
        let environment: Vec<_> = std::iter::once(name).chain(variables).collect();
        let mut pod = json!({
            "serviceAccountName": settings.service_account_name.as_ref().unwrap_or(&self.account),
            "automountServiceAccountToken": true,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": TERMINATION_GRACE_SECONDS,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "fsGroup": USER,
                "fsGroupChangePolicy": "OnRootMismatch",
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [{
                "name": self.arguments[0],
                "image": options.image,
                "imagePullPolicy": options.image_pull_policy,
                "args": self.arguments,
                "env": environment,
                "ports": [{"name": "status", "containerPort": STATUS_PORT}],
                // A stalled pod is ready too: it must stay reachable to say why.
                "readinessProbe": {
                    "httpGet": {"path": HEALTH_PATH, "port": "status"},
                    "timeoutSeconds": 5,
                },
                "livenessProbe": {
                    "httpGet": {"path": HEALTH_PATH, "port": "status"},
                    "timeoutSeconds": 5,
                    "failureThreshold": 6,
                },
                "resources": settings.resources.as_ref().map_or(json!({"requests": self.requests}), |chosen| json!(chosen)),
                "volumeMounts": mounts,
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
            "volumes": volumes,
            "tolerations": self.tolerations(),
            "nodeSelector": settings.node_selector,
            "affinity": settings.affinity,
            "topologySpreadConstraints": settings.topology_spread_constraints,
            "priorityClassName": settings.priority_class_name,
            "imagePullSecrets": settings.image_pull_secrets,
        });
        if let Some(fields) = pod.as_object_mut() {
            fields.retain(|_, value| !value.is_null());
        }
        pod
    }

    fn tolerations(&self) -> Vec<Value> {
        let chosen = self.settings.tolerations.as_deref().unwrap_or_default();
        let dead_node = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"]
            .into_iter()
            .filter(|taint| chosen.iter().all(|toleration| toleration.key.as_deref() != Some(taint)))
            .map(|taint| {
                json!({"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": DEAD_NODE_SECONDS})
            });
        chosen.iter().map(|toleration| json!(toleration)).chain(dead_node).collect()
    }
}

fn without_reserved(chosen: Option<&BTreeMap<String, String>>) -> BTreeMap<String, String> {
    let mut kept = chosen.cloned().unwrap_or_default();
    kept.retain(|name, _| !name.starts_with(labels::PREFIX) && !name.starts_with(APPARMOR_PREFIX));
    kept
}
