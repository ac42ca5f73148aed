//! A keeper's or a worker's pod. It stays up whatever is wrong, to say what that is.

mod lease;
mod permit;
mod renewal;
mod report;
mod settings;

use std::future::pending;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_api::{
    CONFIG_DIR, CONFIG_FILE, POD_NAME_VARIABLE, PodConfig, SECRETS_DIR, STORAGE_SECRET_DIR, StreamWriterSpec,
};
use tributary_base::{Host, Reason, Result};
use tributary_maintenance::Keeper;
use tributary_publish::CatalogSync;
use tributary_storage::Storage;
use tributary_storage::config::SecretKeys;
use tributary_writer::Worker;

use self::lease::CommitLease;
use self::renewal::Renewal;
use self::report::Reporter;
use crate::config::{self, Name, invalid};
use crate::metrics::Timings;
use crate::security::Secrets;
use crate::stores::Stores;
use crate::writers::Writer;
use crate::{catalogs, problems};

/// How often the files are read again.
const RELOAD_INTERVAL: Duration = Duration::from_secs(1);
/// How long a worker may try to commit with credentials that have been replaced.
const RESTART_LIMIT: Duration = Duration::from_secs(30);

/// What a pod runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It opens the table, and runs its services.
    Keeper,
    /// It writes one shard of a writer.
    Worker,
}

/// Where a pod finds its inputs, and where it answers.
pub struct Pod {
    /// What it runs.
    pub role: Role,
    /// The file that holds a [`PodConfig`] as JSON.
    pub config_file: PathBuf,
    /// The folder of the storage Secret, with one file per key.
    pub secret_folder: PathBuf,
    /// The folder of a writer's Secrets, with one folder for each.
    pub source_secrets: PathBuf,
    /// Where reports are served.
    pub address: SocketAddr,
}

/// All that the files say. A change restarts the keeper or worker, unless it is only of an atomic run's Secrets.
#[derive(PartialEq)]
pub(crate) struct Inputs {
    pub config: PodConfig,
    pub stores: Stores,
    pub secrets: Secrets,
}

pub(crate) fn mounted_secrets(writer: &StreamWriterSpec, folder: &Path) -> Secrets {
    Secrets::of(writer, |name| SecretKeys::read_folder(name, &folder.join(name)))
}

impl Inputs {
    pub(crate) fn read(config_file: &Path, secret_folder: &Path, source_secrets: &Path) -> Result<Self> {
        let unreadable = |error: &dyn std::fmt::Display| invalid(format!("{}: {error}", config_file.display()));
        let bytes = std::fs::read(config_file).map_err(|error| unreadable(&error))?;
        let config: PodConfig = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
        let stores = Stores::of(&config.table, |name| SecretKeys::read_folder(name, secret_folder))?;
        let secrets = config.worker.as_ref().map(|worker| mounted_secrets(&worker.writer, source_secrets));
        Ok(Self { config, stores, secrets: secrets.unwrap_or_default() })
    }

    /// Reads the inputs of the pod that a command has been started in.
    pub(crate) fn of_this_pod() -> Result<Self> {
        Self::read(&Path::new(CONFIG_DIR).join(CONFIG_FILE), STORAGE_SECRET_DIR.as_ref(), SECRETS_DIR.as_ref())
    }
}

/// Opens the table of the pod that a command has been started in.
pub fn own_table() -> Result<Storage> {
    Inputs::of_this_pod()?.stores.table()
}

/// Returns the catalogs of the keeper's pod that a command has been started in.
pub fn own_catalogs() -> Result<CatalogSync> {
    let Inputs { config, stores, .. } = Inputs::of_this_pod()?;
    catalogs::sync(&config.table_name, &config.table, &stores, Host::system(crate::process_name()))
}

/// A keeper or a worker that has been started. Dropping it ends its tasks.
struct Running {
    task: AbortOnDropHandle<Result<()>>,
    /// The task that logs its problems.
    _logger: AbortOnDropHandle<()>,
    /// An atomic run has this way to renew its Secrets.
    renewal: Option<Renewal>,
}

impl Pod {
    /// Runs the keeper or worker, and starts it again whenever it fails or its inputs change. It ends after `shutdown`,
    /// once a worker has committed what it holds.
    pub async fn run(&self, shutdown: &CancellationToken) -> Result<()> {
        let listener = TcpListener::bind(self.address).await;
        let listener = listener.map_err(|error| Reason::Internal.because(format!("{}: {error}", self.address)))?;
        let (reporter, reports) = watch::channel(Reporter::Starting(self.role, None));
        let timings = Timings::default();
        let mut server = AbortOnDropHandle::new(tokio::spawn(report::serve(listener, reports, timings.clone())));

        while !shutdown.is_cancelled() {
            let outcome = tokio::select! {
                outcome = self.run_until_changed(&reporter, &timings, shutdown) => outcome,
                // A pod that cannot report ends, so that it is started again.
                _ = &mut server => return Err(Reason::Internal.because("the server of reports has stopped")),
            };
            match outcome {
                Ok(()) => {}
                Err(problem) if shutdown.is_cancelled() => return Err(problem),
                Err(problem) => {
                    let previous = reporter.send_replace(Reporter::Starting(self.role, Some(problem.clone())));
                    if !matches!(previous, Reporter::Starting(_, Some(previous)) if previous == problem) {
                        problems::log(self.label(), &problem);
                    }
                    shutdown.run_until_cancelled(sleep(RELOAD_INTERVAL)).await;
                }
            }
        }
        Ok(())
    }

    async fn run_until_changed(
        &self,
        reporter: &watch::Sender<Reporter>,
        timings: &Timings,
        shutdown: &CancellationToken,
    ) -> Result<()> {
        let inputs = self.read_inputs()?;
        let stop = shutdown.child_token();
        let Running { mut task, _logger, renewal } = self.start(&inputs, reporter, timings, stop.clone()).await?;
        let changed = self.until_restart(inputs, renewal, shutdown);
        tokio::select! {
            ended = &mut task => ended.map_err(|panic| Reason::Internal.because(panic))?,
            () = changed => {
                tracing::info!("the configuration or a Secret changed: starting again");
                stop.cancel();
                // What it could not commit is read again from the checkpoint.
                let _ = timeout(RESTART_LIMIT, task).await;
                Ok(())
            }
        }
    }

    /// Resolves when the files have changed in a way that needs a restart.
    async fn until_restart(&self, mut inputs: Inputs, renewal: Option<Renewal>, shutdown: &CancellationToken) {
        loop {
            sleep(RELOAD_INTERVAL).await;
            match (self.read_inputs(), &renewal) {
                _ if shutdown.is_cancelled() => {}
                (Ok(current), _) if current == inputs => {}
                (Ok(current), Some(renewal)) if current.config == inputs.config => {
                    match renewal.renew(&current) {
                        Ok(()) => tracing::info!("a Secret changed: the atomic run goes on with it"),
                        Err(problem) => tracing::warn!(%problem, "a Secret changed: the atomic run keeps the earlier"),
                    }
                    inputs = current;
                }
                // Some rotate a Secret by deleting it and making it anew.
                (Err(problem), Some(_)) if problem.reason == Reason::StorageDenied => {}
                _ => return,
            }
        }
    }

    fn read_inputs(&self) -> Result<Inputs> {
        Inputs::read(&self.config_file, &self.secret_folder, &self.source_secrets)
    }

    async fn start(
        &self,
        Inputs { config, stores, secrets }: &Inputs,
        reporter: &watch::Sender<Reporter>,
        timings: &Timings,
        stop: CancellationToken,
    ) -> Result<Running> {
        let pod = std::env::var(POD_NAME_VARIABLE).unwrap_or_else(|_| crate::process_name());
        let table = Name { namespace: config.namespace.clone(), name: config.table_name.clone() };
        let is_atomic = config.worker.as_ref().is_some_and(|worker| worker.writer.is_atomic());
        let (mut renewal, following) = is_atomic.then(|| Renewal::new(stores)).unzip();
        let stores = following.as_ref().unwrap_or(stores);
        let (task, logger) = match self.role {
            Role::Keeper => {
                let (settings, storage) = (config::table_spec(&table, &config.table)?, stores.table()?);
                let lock = Arc::new(CommitLease::connect(config, &pod, timings.lock_wait.clone()).await?);
                let catalogs = catalogs::sync(&table.name, &config.table, stores, Host::system(pod.clone()))?;
                let (is_permitted, upgrade_permit) = watch::channel(false);
                let keeper = Keeper::new(settings, storage, lock.clone(), Host::system(pod.clone()))
                    .with_policy(config::policy(&config.table)?)
                    .with_upgrade_permit(upgrade_permit);
                let following = permit::follow(lock, pod, keeper.status(), is_permitted);
                reporter.send_replace(Reporter::Keeper(keeper.status(), catalogs.status()));
                let logger = problems::log_changes(self.label().into(), keeper.status());
                let task = tokio::spawn(async move {
                    // Both run in this task, so that a panic in either is reported.
                    tokio::select! {
                        () = catalogs::run_beside(&catalogs, keeper, stop) => {}
                        () = following.then(|()| pending()) => {}
                    }
                    Ok(())
                });
                (task, logger)
            }
            Role::Worker => {
                let part = config.worker.as_ref().ok_or_else(|| invalid("the configuration is a keeper's"))?;
                let name = table.sibling(&part.writer_name);
                let writer = Writer { name: &name, spec: &part.writer, table: &config.table, stores, secrets };
                let mut settings = writer.worker(part.shard, part.shard_count)?;
                // The operator starts pods for only one user of a writer id.
                settings.take_over = true;
                let source = match &mut renewal {
                    Some(renewal) => renewal.follow(&writer, settings.records.registry.clone())?,
                    None => writer.source()?,
                };
                let storage = stores.table()?;
                let lock = Arc::new(CommitLease::connect(config, &pod, timings.lock_wait.clone()).await?);
                let worker = Worker::new(settings, source, storage, lock, Host::system(pod));
                let commits = timings.commit.clone();
                worker.on_commit(move |took| commits.observe(took.as_secs_f64()));
                reporter.send_replace(Reporter::Worker(worker.status()));
                let logger = problems::log_changes(self.label().into(), worker.status());
                let task = tokio::spawn(async move {
                    worker.run(stop.clone()).await?;
                    // It has reached its stopAt. The operator removes the pod once every shard has.
                    stop.cancelled().await;
                    Ok(())
                });
                (task, logger)
            }
        };
        Ok(Running { task: AbortOnDropHandle::new(task), _logger: logger, renewal })
    }

    fn label(&self) -> &'static str {
        match self.role {
            Role::Keeper => "the keeper",
            Role::Worker => "the worker",
        }
    }
}
