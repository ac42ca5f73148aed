//! Cuts cached objects down to what the controllers read. A fleet's whole objects would take most of the memory.

use k8s_openapi::api::core::v1::{Container, ContainerStatus, Pod, PodSpec, PodStatus};
use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::labels;

pub fn pod(pod: &mut Pod) {
    pod.spec = pod.spec.take().map(|spec| {
        let containers =
            spec.containers.into_iter().take(1).map(|it| Container { image: it.image, ..Container::default() });
        PodSpec { host_network: spec.host_network, containers: containers.collect(), ..PodSpec::default() }
    });
    pod.status = pod.status.take().map(|status| {
        let state =
            |it: ContainerStatus| ContainerStatus { name: it.name, state: it.state, ..ContainerStatus::default() };
        PodStatus {
            phase: status.phase,
            pod_ip: status.pod_ip,
            conditions: status
                .conditions
                .map(|all| all.iter().filter(|it| it.type_ == "PodScheduled").cloned().collect()),
            container_statuses: status.container_statuses.map(|all| all.into_iter().map(state).collect()),
            ..PodStatus::default()
        }
    });
}

/// Of a Deployment it keeps `image`, `configHash` and `failure`. The others have none of these.
pub fn owned(object: &mut DynamicObject) {
    let template = &object.data["spec"]["template"];
    let mut conditions = object.data["status"]["conditions"].as_array().into_iter().flatten();
    let failure = conditions.find(|condition| condition["type"] == "ReplicaFailure");
    object.data = match template {
        Value::Null => Value::Null,
        _ => json!({
            "image": template["spec"]["containers"][0]["image"],
            "configHash": template["metadata"]["annotations"][labels::CONFIG_HASH],
            "failure": failure.map(|failure| &failure["message"]),
        }),
    };
}
