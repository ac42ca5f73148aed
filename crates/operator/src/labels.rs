//! The labels and annotations that tie objects to their resources.

use kube::ResourceExt;

pub const PREFIX: &str = "tributary.dev/";
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const MANAGER: &str = "tributary";
pub const COMPONENT: &str = "app.kubernetes.io/component";
pub const TABLE: &str = "tributary.dev/table";
pub const WRITER: &str = "tributary.dev/writer";
pub const SHARD: &str = "tributary.dev/shard";
/// An annotation on a pod: the hash of the configuration that it runs.
pub const CONFIG_HASH: &str = "tributary.dev/config";

pub fn label<'a>(object: &'a impl ResourceExt, name: &str) -> Option<&'a str> {
    object.labels().get(name).map(String::as_str)
}
