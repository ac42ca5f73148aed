//! The operator's settings.

use std::net::SocketAddr;

use tributary_api::{POD_NAME_VARIABLE, STATUS_PORT};

/// The operator's command line.
#[derive(Clone, Debug, clap::Args)]
pub struct Options {
    /// The image that keepers and workers run
    #[arg(long)]
    pub image: String,
    /// Its pull policy
    #[arg(long, default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub image_pull_policy: String,
    /// A service account that resources may name in spec.pod.serviceAccountName; may be repeated
    #[arg(long = "allow-service-account", value_name = "NAME")]
    pub allowed_service_accounts: Vec<String>,
    /// The Lease, in the operator's own namespace, that elects the active operator
    #[arg(long, default_value = "tributary-operator", value_name = "NAME")]
    pub election_lease: String,
    /// This operator's unique name in the election
    #[arg(long, env = POD_NAME_VARIABLE)]
    pub identity: String,
    /// The only namespace whose resources it serves; the default is all
    #[arg(long, value_name = "NAME")]
    pub watch_namespace: Option<String>,
    /// How many keepers and workers are restarted at once when the image changes
    #[arg(long, default_value_t = 10, value_name = "PODS", value_parser = clap::value_parser!(u32).range(1..))]
    pub upgrade_wave: u32,
    /// Leave every table's ledger in the format that it has, so that the previous release can still be restored
    #[arg(long)]
    pub hold_ledger_upgrades: bool,
    /// Where to serve /healthz and /metrics
    #[arg(long, default_value_t = SocketAddr::from(([0, 0, 0, 0], STATUS_PORT)), value_name = "ADDRESS")]
    pub listen: SocketAddr,
}
