//! A pod that runs the keepers and workers of many of a set's tables. It follows its assignment without a restart.

mod crew;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::Json;
use axum::response::IntoResponse;
use futures::StreamExt;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::runtime::{WatchStreamExt, watcher};
use tokio::sync::watch;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_api::{
    self as api, ASSIGNMENT_KEY, ASSIGNMENT_VARIABLE, Blueprint, Discovery, SECRETS_DIR, STATUS_PORT, Search,
    SetAssignment, SetReport,
};
use tributary_base::{Reason, Result};
use tributary_storage::config::SecretKeys;

use self::crew::Crew;
use super::inputs::mounted_secret;
use super::lease::Leases;
use super::{RELOAD_INTERVAL, server};
use crate::commons::Commons;
use crate::config::{Name, invalid};
use crate::discovery::Finder;
use crate::problems;

/// A shared pod's command line.
#[derive(clap::Args)]
pub struct SharedPod {
    /// The ConfigMap that holds the pod's assignment, in the pod's namespace
    #[arg(long, env = ASSIGNMENT_VARIABLE, value_name = "NAME")]
    assignment: String,
    /// The set's Secrets, one folder for each
    #[arg(long, value_name = "FOLDER", default_value = SECRETS_DIR)]
    secrets: PathBuf,
    /// Where to serve the report
    #[arg(long, value_name = "ADDRESS", default_value_t = (Ipv4Addr::UNSPECIFIED, STATUS_PORT).into())]
    listen: SocketAddr,
}

/// The search for topics that is under way. Dropping it ends it.
struct Searching {
    search: Search,
    _task: AbortOnDropHandle<()>,
}

/// What the pod is doing, beside its units.
#[derive(Clone, Default)]
struct State {
    /// The report, without its discovery and its units.
    own: watch::Sender<SetReport>,
    discovery: watch::Sender<Option<Discovery>>,
}

impl SharedPod {
    /// Runs until `shutdown`, and then until each worker has committed what it holds.
    pub async fn run(&self, shutdown: &CancellationToken) -> Result<()> {
        let crew = Arc::new(Crew::new(Arc::new(Leases::new()), Commons::new(), self.secrets.clone()));
        let state = State::default();
        let (reporting, measured, shown) = (Arc::clone(&crew), Arc::clone(&crew), state.clone());
        let report = move || {
            let (own, discovery) = (shown.own.borrow().clone(), shown.discovery.borrow().clone());
            Json(SetReport { discovery, units: reporting.reports(), ..own }).into_response()
        };
        let work = async {
            let followed = shutdown.run_until_cancelled(self.follow(&crew, &state)).await;
            crew.dismiss_all().await;
            followed.unwrap_or(Ok(()))
        };
        server::serve_during(self.listen, report, move || measured.metrics(), work).await
    }

    /// An assignment that is deleted or cannot be read leaves the last one in force.
    async fn follow(&self, crew: &Crew, state: &State) -> Result<()> {
        let client = crew.leases.client().await?;
        let namespace = client.default_namespace().to_owned();
        let only_ours = watcher::Config::default().fields(&format!("metadata.name={}", self.assignment));
        let config_maps = watcher(Api::<ConfigMap>::default_namespaced(client), only_ours);
        let mut config_maps = config_maps.default_backoff().applied_objects().boxed();
        let (mut assignment, mut secrets, mut searching) = (SetAssignment::default(), self.read_secrets(), None);
        loop {
            tokio::select! {
                Some(found) = config_maps.next() => match found.map_err(unreadable).and_then(|it| assignment_in(&it)) {
                    Ok(latest) => {
                        assignment = latest;
                        state.own.send_replace(SetReport { is_assigned: true, ..SetReport::default() });
                    }
                    Err(problem) => {
                        tracing::warn!(%problem, "keeping the last assignment");
                        // A watch that has broken off resumes without a word.
                        if problem.reason.stalls() || !state.own.borrow().is_assigned {
                            state.own.send_modify(|own| own.problem = Some(problems::report(&problem)));
                        }
                    }
                },
                () = sleep(RELOAD_INTERVAL) => {}
            }
            let has_new_secrets = std::mem::replace(&mut secrets, self.read_secrets()) != secrets;
            crew.assign(&assignment.units, has_new_secrets);
            if has_new_secrets || searching.as_ref().map(|it: &Searching| &it.search) != assignment.search.as_ref() {
                searching = assignment.search.clone().map(|search| self.search(search, &namespace, crew, state));
            }
        }
    }

    fn search(&self, search: Search, namespace: &str, crew: &Crew, state: &State) -> Searching {
        let (found, generation, folder) = (state.discovery.clone(), search.generation, self.secrets.clone());
        let finder = Blueprint::new(&search.name, &search.spec).map(|blueprint| Finder {
            set: Name { namespace: namespace.into(), name: search.name.clone() },
            generation,
            blueprint: Arc::new(blueprint),
            secrets: Box::new(move |name| mounted_secret(&folder, name)),
            commons: Arc::clone(&crew.commons),
        });
        let task = tokio::spawn(async move {
            // The keys that were found under another spec may be of other locations.
            found.send_replace(None);
            match finder {
                Ok(finder) => finder.follow(found).await,
                Err(error) => {
                    let problem = Some(problems::report(&invalid(error)));
                    found.send_replace(Some(Discovery { generation, problem, ..Discovery::default() }));
                }
            }
        });
        Searching { search, _task: AbortOnDropHandle::new(task) }
    }

    fn read_secrets(&self) -> BTreeMap<String, Result<SecretKeys>> {
        let folders = std::fs::read_dir(&self.secrets).into_iter().flatten().flatten();
        let names = folders.filter_map(|folder| folder.file_name().into_string().ok());
        names.map(|name| (name.clone(), mounted_secret(&self.secrets, &name))).collect()
    }
}

fn unreadable(error: impl std::fmt::Display) -> tributary_base::Problem {
    Reason::WaitingForLock.because(format_args!("the Kubernetes API does not give the pod its assignment: {error}"))
}

fn assignment_in(config_map: &ConfigMap) -> Result<SetAssignment> {
    let bytes = config_map.binary_data.as_ref().and_then(|data| data.get(ASSIGNMENT_KEY)).map_or(&[][..], |it| &it.0);
    SetAssignment::decode(bytes).map_err(|error| invalid(format!("the pod cannot read its assignment: {error}")))
}

/// Finds a table's keeper in the assignment of the pod that a command has been started in.
pub(super) async fn keeper_of(config_map: &str, table: &str) -> Result<api::Unit> {
    let config_maps = Api::<ConfigMap>::default_namespaced(Leases::new().client().await?);
    let assignment = assignment_in(&config_maps.get(config_map).await.map_err(unreadable)?)?;
    let keeper = assignment.units.into_values().find(|unit| unit.table == table && !unit.is_worker);
    keeper.ok_or_else(|| Reason::TableNotReady.because(format_args!("{table} is moving to another pod: try again")))
}
