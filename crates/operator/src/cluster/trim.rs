//! Cuts cached objects down to what the controllers read. A fleet's whole objects would take most of the memory.

use k8s_openapi::api::core::v1::{ContainerStatus, Pod, PodSpec, PodStatus};
use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::labels;

/// Keeps what tells where a pod can be polled, and why it is not running.
pub fn pod(pod: &mut Pod) {
    pod.spec = pod.spec.take().map(|spec| PodSpec { host_network: spec.host_network, ..PodSpec::default() });
    pod.status = pod.status.take().map(|status| {
        let state = |container: ContainerStatus| ContainerStatus {
            name: container.name,
            state: container.state,
            ..ContainerStatus::default()
        };
        PodStatus {
            phase: status.phase,
            pod_ip: status.pod_ip,
            conditions: status
                .conditions
                .map(|all| all.iter().filter(|condition| condition.type_ == "PodScheduled").cloned().collect()),
            container_statuses: status.container_statuses.map(|all| all.into_iter().map(state).collect()),
            ..PodStatus::default()
        }
    });
}

/// Keeps `image`, `configHash`, `settingsHash` and `failure` of a Deployment, and only the metadata of other kinds.
pub fn owned(object: &mut DynamicObject) {
    let template = &object.data["spec"]["template"];
    let annotations = &template["metadata"]["annotations"];
    let mut conditions = object.data["status"]["conditions"].as_array().into_iter().flatten();
    let failure = conditions.find(|condition| condition["type"] == "ReplicaFailure");
    object.data = match template {
        Value::Null => Value::Null,
        _ => json!({
            "image": annotations[labels::IMAGE],
            "configHash": annotations[labels::CONFIG_HASH],
            "settingsHash": annotations[labels::SETTINGS_HASH],
            "failure": failure.map(|failure| &failure["message"]),
        }),
    };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deployments_image_is_the_one_we_named_even_if_a_webhook_rewrote_it() {
        let image = |annotations: Value| {
            let template =
                json!({"metadata": {"annotations": annotations}, "spec": {"containers": [{"image": "mirror/t:2"}]}});
            let mut deployment =
                serde_json::from_value(json!({"metadata": {}, "spec": {"template": template}})).unwrap();
            owned(&mut deployment);
            deployment.data["image"].clone()
        };
        assert_eq!(image(json!({labels::IMAGE: "t:2"})), "t:2");
    }
}
