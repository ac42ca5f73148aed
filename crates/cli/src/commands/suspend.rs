//! `tributary suspend` and `tributary resume`

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use indicatif::ProgressBar;
use serde_json::json;

use crate::arguments::{Format, Switch};
use crate::kubectl::{Kubectl, TABLES, WRITERS};
use crate::output;
use crate::resources::{Named, Resource};

const POLL_INTERVAL: Duration = Duration::from_millis(500);

pub fn execute(switch: &Switch, suspend: bool, kubectl: &Kubectl, format: Format) -> Result<()> {
    let named = Named::parse(&switch.name)?;
    let resource = named.find(kubectl)?;
    let (kind, name) = (resource.kind(), named.name);
    let patch = json!({"spec": {"suspend": suspend}});
    if switch.apply {
        let plural = if matches!(resource, Resource::Table(_)) { TABLES } else { WRITERS };
        kubectl.set_in_spec(plural, name, "suspend", suspend.into())?;
        let reread = || match resource {
            Resource::Table(_) => kubectl.get(plural, name).map(Resource::Table),
            Resource::Writer(_) => kubectl.get(plural, name).map(Resource::Writer),
        };
        wait(reread, suspend, switch.timeout, kubectl)?;
    }
    let text = if switch.apply {
        format!("{kind} {name} is {}\n", if suspend { "suspended" } else { "resumed" })
    } else {
        format!("# Add this to the {kind} {name}, or run again with --apply:\n{}", serde_yaml::to_string(&patch)?)
    };
    output::print_as(format, &text, &json!({"kind": kind, "name": name, "patch": patch, "applied": switch.apply}))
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
            let state = if is_hopeless { "it does not run" } else { "it has yet to take effect" };
            bail!("{reason}: the patch is applied, but {state}: {message}");
        }
        spinner.set_message(output::harmless(&format!("{reason}: {message}")));
        std::thread::sleep(POLL_INTERVAL);
    }
}

/// A pod that was killed leaves its write for the keeper to roll back. A table's own condition covers that.
fn has_pending_writes(resource: &Resource, kubectl: &Kubectl) -> Result<bool> {
    let Resource::Writer(writer) = resource else { return Ok(false) };
    let tables: Vec<tributary_api::HudiTable> = kubectl.select(TABLES, "metadata.name", &writer.spec.table_ref.name)?;
    let id = writer.status.as_ref().and_then(|status| status.writer_id.as_ref());
    let mut pending = tables.iter().flat_map(|table| &table.status).flat_map(|status| &status.pending);
    Ok(pending.any(|instant| instant.writer_id.as_ref() == id))
}
