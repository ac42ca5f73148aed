//! `tributary suspend` and `tributary resume`

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use serde_json::json;

use crate::arguments::{Format, Switch};
use crate::kubectl::Kubectl;
use crate::output;
use crate::resources::{Named, Resource};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub fn execute(switch: &Switch, suspend: bool, kubectl: &Kubectl, format: Format) -> Result<()> {
    let named = Named::parse(&switch.name)?;
    let resource = named.find(kubectl)?;
    let (kind, name) = (resource.kind(), named.name);
    let patch = json!({"spec": {"suspend": suspend}});
    if switch.apply {
        let plural = format!("{}s", kind.to_lowercase());
        kubectl.patch(&plural, name, &json!([{"op": "add", "path": "/spec/suspend", "value": suspend}]))?;
        let reread = || match resource {
            Resource::Table(_) => kubectl.get(&plural, name).map(Resource::Table),
            Resource::Writer(_) => kubectl.get(&plural, name).map(Resource::Writer),
        };
        wait(reread, suspend, switch.timeout, kubectl)?;
    }
    match format {
        Format::Json => {
            output::print_json(&json!({"kind": kind, "name": name, "patch": patch, "applied": switch.apply}))
        }
        Format::Text if switch.apply => {
            Ok(output::print(&format!("{kind} {name} is {}\n", if suspend { "suspended" } else { "resumed" }))?)
        }
        Format::Text => {
            let patch = serde_yaml::to_string(&patch)?;
            Ok(output::print(&format!("# Add this to the {kind} {name}, or run again with --apply:\n{patch}"))?)
        }
    }
}

fn wait(reread: impl Fn() -> Result<Resource>, suspend: bool, timeout: Duration, kubectl: &Kubectl) -> Result<()> {
    let (started, spinner) = (Instant::now(), ProgressBar::new_spinner());
    loop {
        let resource = reread()?;
        let (reason, message) = resource
            .condition("Ready")
            .map_or(("Unknown", "the operator has not seen the change"), |it| (&it.reason, &it.message));
        let is_done = if suspend {
            resource.is("Suspended") && !has_pending_writes(&resource, kubectl)?
        } else {
            resource.is("Ready") || reason == "ScaledToZero"
        };
        if is_done {
            spinner.finish_and_clear();
            return Ok(());
        }
        let is_hopeless = !suspend && (resource.is("Stalled") || resource.is("Suspended"));
        if is_hopeless || started.elapsed() >= timeout {
            spinner.finish_and_clear();
            bail!(
                "{reason}: the patch is applied, but {}: {message}",
                if is_hopeless { "it does not run" } else { "it has yet to take effect" }
            );
        }
        spinner.set_message(output::harmless(&format!("{reason}: {message}")));
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// A pod that was killed leaves its write for the keeper to roll back. A table's own condition covers that.
fn has_pending_writes(resource: &Resource, kubectl: &Kubectl) -> Result<bool> {
    let Resource::Writer(writer) = resource else { return Ok(false) };
    let selector = format!("--field-selector=metadata.name={}", writer.spec.table_ref.name);
    let tables: Vec<tributary_api::HudiTable> = kubectl.list("huditables.tributary.dev", &[&selector])?;
    let id = writer.status.as_ref().and_then(|status| status.writer_id.as_ref());
    let mut pending = tables.iter().flat_map(|table| &table.status).flat_map(|status| &status.pending);
    Ok(pending.any(|instant| instant.writer_id.as_ref() == id))
}
