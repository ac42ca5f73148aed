//! The labels and annotations that tie objects to their resources.

use kube::ResourceExt;

pub const PREFIX: &str = "tributary.dev/";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const MANAGER: &str = "tributary";
pub const COMPONENT: &str = "app.kubernetes.io/component";
pub const TABLE: &str = "tributary.dev/table";
pub const WRITER: &str = "tributary.dev/writer";
pub const SET: &str = tributary_api::SET_LABEL;
/// A label on one of a set's tables, which says that it has pods of its own.
pub const DEDICATED: &str = "tributary.dev/dedicated";
/// The number of a worker, or of a set's shared pod.
pub const SHARD: &str = "tributary.dev/shard";
/// An annotation on a pod: the hash of the configuration that it runs.
pub const CONFIG_HASH: &str = "tributary.dev/config";
/// An annotation on a pod: its image as we named it, which an admission webhook may have rewritten in the spec.
pub const IMAGE: &str = "tributary.dev/image";
/// An annotation on a pod: the hash of its resource's `pod` settings.
pub const SETTINGS_HASH: &str = "tributary.dev/pod-settings";

pub fn label<'a>(object: &'a impl ResourceExt, name: &str) -> Option<&'a str> {
    object.labels().get(name).map(String::as_str)
}
