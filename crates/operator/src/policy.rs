//! What a valid spec may still not do on this cluster.

use tributary_api::{
    Blueprint, HudiTableSpec, InvalidSpec, PodSettings, ProblemReport, StreamWriterSpec, TableSetSpec, Variant,
};

use crate::options::Options;

/// A volume at or above one of these would replace the image's code, its trust roots or a mount of ours.
const RESERVED: [&str; 11] =
    ["/bin", "/dev", "/etc", "/lib", "/lib64", "/proc", "/run", "/sbin", "/sys", "/usr", "/var/run"];

/// Refuses a table's spec that is invalid, or that this cluster does not allow.
pub fn check_table(spec: &HudiTableSpec, options: &Options) -> Result<(), InvalidSpec> {
    spec.validate()?;
    if let Some(path) = spec.local_path() {
        if spec.volume_claim_name().is_none() {
            return Err(InvalidSpec::new("on a cluster, a file:// location needs storage.volumeClaimName"));
        }
        if !is_mountable(path) {
            return Err(InvalidSpec::new(format!(
                "a volume cannot be mounted at {path}; use a path such as /data/table"
            )));
        }
    }
    check_pod(spec.pod.as_ref(), options)
}

/// Refuses a writer's spec that is invalid, or that this cluster does not allow.
pub fn check_writer(spec: &StreamWriterSpec, options: &Options) -> Result<(), InvalidSpec> {
    spec.validate()?;
    check_writers_references(spec, options)
}

/// Compiles a set's spec, unless it is invalid or this cluster does not allow what its pods would get.
pub fn check_set(name: &str, spec: &TableSetSpec, options: &Options) -> Result<Blueprint, InvalidSpec> {
    let blueprint = Blueprint::new(name, spec)?;
    for Variant { placement, .. } in blueprint.variants() {
        if placement.table.local_path().is_some() {
            return Err(InvalidSpec::new("on a cluster, a TableSet needs an object store, and no file:// location"));
        }
        if let Some(secret) = placement.table.storage_secret().filter(|secret| !is_name(secret)) {
            return Err(InvalidSpec::new(format!("secretRef.name {secret:?} is not a Secret's name")));
        }
        check_pod(placement.table.pod.as_ref(), options)?;
        check_writers_references(&placement.writer, options)?;
    }
    Ok(blueprint)
}

fn check_writers_references(spec: &StreamWriterSpec, options: &Options) -> Result<(), InvalidSpec> {
    // A pod's own files include its token and its Secrets.
    if let Some(location) = spec.locations().find(|location| location.starts_with("file:")) {
        return Err(InvalidSpec::new(format!("on a cluster, a writer cannot use the local folder {location}")));
    }
    if let Some(name) = spec.secret_names().into_iter().find(|name| !is_name(name)) {
        return Err(InvalidSpec::new(format!("secretKeyRef.name {name:?} is not a Secret's name")));
    }
    check_pod(spec.pod.as_ref(), options)
}

/// Turns a refusal into what status shows.
pub fn invalid_spec(error: InvalidSpec) -> ProblemReport {
    ProblemReport { reason: "InvalidSpec".into(), message: error.to_string(), stalled: true }
}

fn check_pod(pod: Option<&PodSettings>, options: &Options) -> Result<(), InvalidSpec> {
    match pod.and_then(|pod| pod.service_account_name.as_ref()) {
        Some(name) if !options.allowed_service_accounts.contains(name) => Err(InvalidSpec::new(format!(
            "pod.serviceAccountName {name} is not among the chart's allowedServiceAccounts"
        ))),
        _ => Ok(()),
    }
}

/// A Secret's name also names a volume's folder.
fn is_name(name: &str) -> bool {
    name.split('.')
        .all(|label| !label.is_empty() && label.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-')))
}

fn is_mountable(path: &str) -> bool {
    let plain = !path.contains([':', '%']) && path.split('/').all(|part| part != "." && part != "..");
    let path = std::path::Path::new(path);
    let overlaps = |reserved: &&str| path.starts_with(reserved) || std::path::Path::new(reserved).starts_with(path);
    plain && path != "/tmp" && !RESERVED.iter().any(overlaps)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures;

    #[test]
    fn a_volume_cannot_shadow_the_image() {
        for path in ["/data/trips", "/var/lib/lake", "/library", "/tmp/lake/"] {
            assert!(is_mountable(path), "{path}");
        }
        for path in ["/usr/local/bin", "/etc/ssl", "/var", "/var//run/x", "/data/../usr", "/./lib", "/tmp/"] {
            assert!(!is_mountable(path), "{path}");
        }
    }

    #[test]
    fn service_accounts_are_allow_listed() {
        let mut spec = fixtures::writer("web").spec;
        for (name, allowed) in [("ingest", true), ("admin", false)] {
            spec.pod = Some(PodSettings { service_account_name: Some(name.into()), ..PodSettings::default() });
            assert_eq!(check_writer(&spec, &fixtures::options()).is_ok(), allowed, "{name}");
        }
    }
}
