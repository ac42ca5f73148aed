//! What all reconciles share, for as long as this operator is the elected one.

use std::sync::Weak;

use kube::api::DynamicObject;
use kube::runtime::events::Recorder;
use kube::{Client, Resource};
use tokio::sync::watch;
use tributary_api::{HudiTable, InvalidSpec, StreamWriter};

use crate::cluster::Cluster;
use crate::options::Options;
use crate::policy;
use crate::reports::Reports;
use crate::state::{CheckedSpec, ResourceStates};
use crate::status::SpecFaults;
use crate::wave::Wave;

/// The options, clients and caches of the controllers.
pub struct Context {
    pub options: Options,
    pub client: Client,
    pub cluster: Cluster,
    pub reports: Reports,
    pub states: ResourceStates,
    pub recorder: Recorder,
    pub wave: Wave,
}

/// Shows the controllers to the metrics, for as long as they run.
pub type Active = watch::Sender<Weak<Context>>;

impl Context {
    /// Tells whether a cached Deployment has another image than the one that pods should run.
    pub fn is_outdated(&self, deployment: &DynamicObject) -> bool {
        deployment.data["image"] != *self.options.image
    }

    /// Returns why the table's spec cannot run on this cluster.
    pub fn table_fault(&self, table: &HudiTable) -> Option<InvalidSpec> {
        self.fault(table, || policy::check_table(&table.spec, &self.options))
    }

    /// Returns why the specs of a writer and of its table cannot run on this cluster.
    pub fn faults(&self, writer: &StreamWriter, table: Option<&HudiTable>) -> SpecFaults {
        let of_writer = self.fault(writer, || policy::check_writer(&writer.spec, &self.options));
        SpecFaults { writer: of_writer, table: table.and_then(|table| self.table_fault(table)) }
    }

    /// Evaluating the rules costs more than the rest of a reconcile, so each generation of a spec is checked once.
    fn fault(&self, resource: &impl Resource, check: impl FnOnce() -> Result<(), InvalidSpec>) -> Option<InvalidSpec> {
        let generation = resource.meta().generation;
        if let Some(checked) = self.states.with(resource, |state| state.checked_spec.clone())
            && checked.generation == generation
        {
            return checked.fault;
        }
        let fault = check().err();
        self.states.with(resource, |state| state.checked_spec = Some(CheckedSpec { generation, fault: fault.clone() }));
        fault
    }
}
