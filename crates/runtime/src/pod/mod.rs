//! A keeper's or a worker's pod. It stays up whatever is wrong, to say what that is.

mod lease;
mod permit;
mod renewal;
mod report;
mod settings;

use std::future::pending;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tributary_api::{self as api, PodConfig, SECRETS_DIR, STATUS_PORT, STORAGE_SECRET_DIR};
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

impl Role {
    fn label(self) -> &'static str {
        match self {
            Self::Keeper => "the keeper",
            Self::Worker => "the worker",
        }
    }
}

/// A pod's command line, which says where it finds its inputs and where it answers.
#[derive(clap::Args)]
pub struct Pod {
    /// The configuration that the operator wrote
    #[arg(long, value_name = "FILE")]
    config: PathBuf,
    /// The storage Secret, one file for each key
    #[arg(long, value_name = "FOLDER", default_value = STORAGE_SECRET_DIR)]
    secret_folder: PathBuf,
    /// A writer's Secrets, one folder for each
    #[arg(long, value_name = "FOLDER", default_value = SECRETS_DIR)]
    source_secrets: PathBuf,
    /// Where to serve the report
    #[arg(long, value_name = "ADDRESS", default_value_t = (Ipv4Addr::UNSPECIFIED, STATUS_PORT).into())]
    listen: SocketAddr,
}

/// All that the files say. A change restarts the keeper or worker, unless it is only of an atomic run's Secrets.
#[derive(PartialEq)]
struct Inputs {
    config: PodConfig,
    stores: Stores,
    secrets: Secrets,
}

fn mounted_secrets(writer: &api::StreamWriterSpec, folder: &Path) -> Secrets {
    Secrets::of(writer, |name| SecretKeys::read_folder(name, &folder.join(name)))
}

impl Inputs {
    fn read(config_file: &Path, secret_folder: &Path, source_secrets: &Path) -> Result<Self> {
        let unreadable = |error: &dyn std::fmt::Display| invalid(format!("{}: {error}", config_file.display()));
        let bytes = std::fs::read(config_file).map_err(|error| unreadable(&error))?;
        let config: PodConfig = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))?;
        let stores = Stores::of(&config.table, |name| SecretKeys::read_folder(name, secret_folder))?;
        let secrets = config.worker.as_ref().map(|worker| mounted_secrets(&worker.writer, source_secrets));
        Ok(Self { config, stores, secrets: secrets.unwrap_or_default() })
    }

    /// Reads the inputs of the pod that a command has been started in.
    fn of_this_pod() -> Result<Self> {
        let config_file = Path::new(api::CONFIG_DIR).join(api::CONFIG_FILE);
        Self::read(&config_file, STORAGE_SECRET_DIR.as_ref(), SECRETS_DIR.as_ref())
    }

    /// Returns the writer of a worker's pod.
    fn writer(&self) -> Result<Writer> {
        let part = self.worker_config()?;
        Ok(self.join(&part.writer_name, part.writer.clone(), self.secrets.clone()))
    }

    fn worker_config(&self) -> Result<&api::WorkerConfig> {
        self.config.worker.as_ref().ok_or_else(|| invalid("the configuration is a keeper's"))
    }

    /// Joins a writer with this pod's table.
    fn join(&self, name: &str, spec: api::StreamWriterSpec, secrets: Secrets) -> Writer {
        let name = Name { namespace: self.config.namespace.clone(), name: name.into() };
        Writer { name, spec, table: self.config.table.clone(), stores: self.stores.clone(), secrets }
    }
}

/// Opens the table of the pod that a command has been started in.
pub fn own_table() -> Result<Storage> {
    Inputs::of_this_pod()?.stores.table()
}

/// Returns the catalogs of the keeper's pod that a command has been started in.
pub fn own_catalogs() -> Result<CatalogSync> {
    let Inputs { config, stores, .. } = Inputs::of_this_pod()?;
    catalogs::sync(&config.table_name, &config.table, &stores, crate::host())
}

/// Joins a writer with the table and the Secrets of the pod that a command has been started in. That pod must be one of
/// its table's.
pub fn own_writer(writer: api::StreamWriter) -> Result<Writer> {
    let secrets = mounted_secrets(&writer.spec, Path::new(SECRETS_DIR));
    Ok(Inputs::of_this_pod()?.join(&writer.metadata.name.unwrap_or_default(), writer.spec, secrets))
}

/// A keeper or a worker that has been started. Dropping it ends its tasks.
struct Running {
    task: AbortOnDropHandle<Result<()>>,
    /// The task that logs its problems.
    _logger: AbortOnDropHandle<()>,
    /// An atomic run has this way to renew its Secrets.
    renewal: Option<Renewal>,
    reporter: Reporter,
}

impl Pod {
    /// Runs the keeper or worker, and starts it again whenever it fails or its inputs change. It ends after `shutdown`,
    /// once a worker has committed what it holds.
    pub async fn run(&self, role: Role, shutdown: &CancellationToken) -> Result<()> {
        let listener = TcpListener::bind(self.listen).await;
        let listener = listener.map_err(|error| Reason::Internal.because(format!("{}: {error}", self.listen)))?;
        let (reporter, reports) = watch::channel(Reporter::Starting(role, None));
        let timings = Timings::default();
        let mut server = AbortOnDropHandle::new(tokio::spawn(report::serve(listener, reports, timings.clone())));

        while !shutdown.is_cancelled() {
            let outcome = tokio::select! {
                outcome = self.run_until_changed(role, &reporter, &timings, shutdown) => outcome,
                // A pod that cannot report ends, so that it is started again.
                _ = &mut server => return Err(Reason::Internal.because("the server of reports has stopped")),
            };
            match outcome {
                Ok(()) => {}
                Err(problem) if shutdown.is_cancelled() => return Err(problem),
                Err(problem) => {
                    let previous = reporter.send_replace(Reporter::Starting(role, Some(problem.clone())));
                    if !matches!(previous, Reporter::Starting(_, Some(previous)) if previous == problem) {
                        problems::log(role.label(), &problem);
                    }
                    shutdown.run_until_cancelled(sleep(RELOAD_INTERVAL)).await;
                }
            }
        }
        Ok(())
    }

    async fn run_until_changed(
        &self,
        role: Role,
        reporter: &watch::Sender<Reporter>,
        timings: &Timings,
        shutdown: &CancellationToken,
    ) -> Result<()> {
        let inputs = self.read_inputs()?;
        let stop = shutdown.child_token();
        let Running { mut task, _logger, renewal, reporter: started } = match role {
            Role::Keeper => start_keeper(&inputs, timings, stop.clone()).await?,
            Role::Worker => start_worker(&inputs, timings, stop.clone()).await?,
        };
        reporter.send_replace(started);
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
                    match current.writer().and_then(|writer| renewal.renew(&writer)) {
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
        Inputs::read(&self.config, &self.secret_folder, &self.source_secrets)
    }
}

async fn start_keeper(
    Inputs { config, stores, .. }: &Inputs,
    timings: &Timings,
    stop: CancellationToken,
) -> Result<Running> {
    let pod = pod_name();
    let table = Name { namespace: config.namespace.clone(), name: config.table_name.clone() };
    let (settings, storage) = (config::table_spec(&table, &config.table)?, stores.table()?);
    let lock = Arc::new(CommitLease::connect(config, &pod, timings.lock_wait.clone()).await?);
    let catalogs = catalogs::sync(&table.name, &config.table, stores, Host::system(&pod))?;
    let (is_permitted, upgrade_permit) = watch::channel(false);
    let keeper = Keeper::new(settings, storage, lock.clone(), Host::system(&pod))
        .with_policy(config::policy(&config.table)?)
        .with_upgrade_permit(upgrade_permit);
    let following = permit::follow(lock.lease.clone(), pod, keeper.status(), is_permitted);
    let reporter = Reporter::Keeper(keeper.status(), catalogs.status());
    let _logger = problems::log_changes(Role::Keeper.label().into(), keeper.status());
    let task = tokio::spawn(async move {
        // Both run in this task, so that a panic in either is reported.
        tokio::select! {
            () = catalogs::run_beside(&catalogs, keeper, stop) => {}
            () = following.then(|()| pending()) => {}
        }
        Ok(())
    });
    Ok(Running { task: AbortOnDropHandle::new(task), _logger, renewal: None, reporter })
}

async fn start_worker(inputs: &Inputs, timings: &Timings, stop: CancellationToken) -> Result<Running> {
    let (part, mut writer) = (inputs.worker_config()?, inputs.writer()?);
    let mut renewal = writer.spec.is_atomic().then(|| Renewal::new(&mut writer.stores));
    let mut settings = writer.worker(part.shard, part.shard_count)?;
    // The operator starts pods for only one user of a writer id.
    settings.take_over = true;
    let source = match &mut renewal {
        Some(renewal) => renewal.follow(&writer, settings.records.registry.clone())?,
        None => writer.source()?,
    };
    let (pod, storage) = (pod_name(), writer.stores.table()?);
    let lock = Arc::new(CommitLease::connect(&inputs.config, &pod, timings.lock_wait.clone()).await?);
    let worker = Worker::new(settings, source, storage, lock, Host::system(pod));
    let commits = timings.commit.clone();
    worker.on_commit(move |took| commits.observe(took.as_secs_f64()));
    let reporter = Reporter::Worker(worker.status());
    let _logger = problems::log_changes(Role::Worker.label().into(), worker.status());
    let task = tokio::spawn(async move {
        worker.run(stop.clone()).await?;
        // It has reached its stopAt. The operator removes the pod once every shard has.
        stop.cancelled().await;
        Ok(())
    });
    Ok(Running { task: AbortOnDropHandle::new(task), _logger, renewal, reporter })
}

fn pod_name() -> String {
    std::env::var(api::POD_NAME_VARIABLE).unwrap_or_else(|_| crate::process_name())
}
