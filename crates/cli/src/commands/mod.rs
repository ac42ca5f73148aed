//! One function for each command.

mod checkpoints;
mod demo_broker;
mod maintain;
mod scan;
mod timeline;

use std::path::PathBuf;

use anyhow::{Result, bail};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tributary_commit::Problem;
use tributary_hudi::Storage;
use tributary_runtime::manifests::Manifests;
use tributary_runtime::pod::{Pod, Role};
use tributary_runtime::standalone;
use tributary_runtime::store::{Location, StoreConfig, StoreSettings};

use crate::arguments::{Command, Format, PodArguments, Table};

pub async fn execute(command: Command, format: Format) -> Result<()> {
    match command {
        Command::Run { files, until_caught_up } => run(&files, until_caught_up).await,
        Command::Scan { table, meta } => scan::print(&open(&table).await?, meta).await,
        Command::Checkpoints { table, tool } => checkpoints::print(&open(&table).await?, tool, format).await,
        Command::Timeline { table, writer } => timeline::print(&open(&table).await?, writer.as_deref(), format).await,
        Command::Maintain { table, task } => maintain::maintain(open(&table).await?, task, format).await,
        Command::Verify { table } => maintain::verify(&open(&table).await?, format).await,
        Command::Operator(options) => Ok(tributary_operator::run(options, shutdown_signal()?).await?),
        Command::Keeper(arguments) => pod(Role::Keeper, arguments).await,
        Command::Worker(arguments) => pod(Role::Worker, arguments).await,
        Command::DemoBroker { topics, partitions } => demo_broker::serve(topics, partitions, &shutdown_signal()?).await,
    }
}

async fn run(files: &[PathBuf], until_caught_up: bool) -> Result<()> {
    let manifests = Manifests::load(files)?;
    let shutdown = shutdown_signal()?;
    let problems = standalone::run(&manifests, until_caught_up, &shutdown).await;
    if !problems.is_empty() {
        bail!("{}", problems.iter().map(Problem::to_string).collect::<Vec<_>>().join("\n"));
    }
    if until_caught_up && shutdown.is_cancelled() {
        bail!("Interrupted: stopped by a signal before catching up");
    }
    Ok(())
}

async fn pod(role: Role, arguments: PodArguments) -> Result<()> {
    let PodArguments { config, secret_folder, listen } = arguments;
    Ok(Pod { role, config_file: config, secret_folder, address: listen }.run(&shutdown_signal()?).await?)
}

/// Opens a table with the caller's own credentials.
async fn open(table: &Table) -> Result<Storage> {
    let location = Location::parse_argument(&table.location)?;
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let settings = StoreSettings::from_environment(&location, table.ambient_credentials, variables);
    let storage = StoreConfig::new(location, settings)?.open()?;
    if storage.get_if_present(".hoodie/hoodie.properties").await.map_err(Problem::from)?.is_none() {
        // A missing bucket looks like a missing file, until it is listed.
        storage.list_folder(".hoodie").await.map_err(Problem::from)?;
        bail!("TableNotReady: there is no Hudi table at {}", storage.location());
    }
    Ok(storage)
}

/// Cancelled by SIGTERM or Ctrl-C. Pressing Ctrl-C after that ends the process at once, which loses nothing.
fn shutdown_signal() -> Result<CancellationToken> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let shutdown = CancellationToken::new();
    let token = shutdown.clone();
    tokio::spawn(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
        token.cancel();
        interrupt.recv().await;
        std::process::exit(1);
    });
    Ok(shutdown)
}
