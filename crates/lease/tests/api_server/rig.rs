//! A Lease on the testbed's API server, and contenders that reach it with a pod's rights.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{DeleteParams, ObjectMeta, PostParams};
use kube::client::ClientBuilder;
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Api, Client, Config};
use tokio::net::{TcpListener, TcpStream};
use tokio_util::sync::CancellationToken;
use tower::util::MapRequestLayer;
use tributary_lease::LeaseLock;

pub const DURATION: Duration = Duration::from_secs(6);

pub struct Rig {
    name: String,
    admin: Api<Lease>,
    pod: Config,
    pub requests: Arc<AtomicUsize>,
}

impl Rig {
    /// The Lease does not exist yet.
    pub async fn new() -> Self {
        let node = std::env::var("NODE_IP").expect("run this inside tests/testbed/cluster");
        let file = Kubeconfig::read_from(std::env::var("KUBECONFIG").expect("KUBECONFIG")).expect("a kubeconfig");
        let config = Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await.expect("a config");
        assert_eq!(config.cluster_url.host(), Some(&*node), "KUBECONFIG is not the testbed's");
        let name = format!("lock-{:x}", fastrand::u64(..));
        let client = Client::try_from(config.clone()).expect("a client");
        grant(&client, &name).await;
        let mut pod = config;
        pod.auth_info.impersonate = Some(name.clone());
        let rig = Self { name, admin: Api::default_namespaced(client), pod, requests: Arc::default() };
        let api = rig.api(rig.pod.clone());
        let granted = async {
            while api.get_opt(&rig.name).await.is_err() {
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
        };
        tokio::time::timeout(DURATION * 5, granted).await.expect("the role to take effect");
        rig
    }

    pub async fn with_free_lease() -> Self {
        let rig = Self::new().await;
        rig.create(None).await;
        rig
    }

    /// As a holder leaves it whose clock is `skew` ahead.
    pub async fn with_dead_holder(skew: SignedDuration) -> Self {
        let rig = Self::new().await;
        let spec = LeaseSpec {
            holder_identity: Some("dead".into()),
            lease_duration_seconds: Some(DURATION.as_secs() as i32),
            renew_time: Some(MicroTime(Timestamp::now() + skew)),
            ..LeaseSpec::default()
        };
        rig.create(Some(spec)).await;
        rig
    }

    pub async fn create(&self, spec: Option<LeaseSpec>) {
        self.admin.create(&PostParams::default(), &Lease { metadata: named(&self.name), spec }).await.expect("create");
    }

    pub async fn delete(&self) {
        self.admin.delete(&self.name, &DeleteParams::default()).await.expect("delete");
    }

    pub async fn holder(&self) -> Option<String> {
        self.admin.get_opt(&self.name).await.expect("get")?.spec?.holder_identity
    }

    /// Renews as a live holder would whose clock is `skew` ahead.
    pub async fn renew(&self, skew: SignedDuration) {
        let mut lease = self.admin.get(&self.name).await.expect("get");
        lease.spec.get_or_insert_default().renew_time = Some(MicroTime(Timestamp::now() + skew));
        self.admin.replace(&self.name, &PostParams::default(), &lease).await.expect("replace");
    }

    pub fn contender(&self, identity: &str) -> LeaseLock {
        LeaseLock::new(self.api(self.pod.clone()), &self.name, identity, DURATION)
    }

    pub fn candidate(&self, identity: &str) -> LeaseLock {
        LeaseLock::new(self.admin.clone(), &self.name, identity, DURATION)
    }

    /// Reaches the API server through a relay, which cancelling the token cuts.
    pub async fn contender_on_a_wire(&self, identity: &str) -> (LeaseLock, CancellationToken) {
        let relay = TcpListener::bind("127.0.0.1:0").await.expect("a port");
        let server = self.pod.cluster_url.authority().expect("an address").to_string();
        let mut config = self.pod.clone();
        config.cluster_url = format!("https://{}", relay.local_addr().expect("an address")).parse().expect("a URL");
        config.tls_server_name = Some("kubernetes".into());
        let cut = CancellationToken::new();
        let wire = cut.clone();
        tokio::spawn(cut.clone().run_until_cancelled_owned(async move {
            while let Ok((mut near, _)) = relay.accept().await {
                let mut far = TcpStream::connect(&server).await.expect("the API server");
                let copy = async move { tokio::io::copy_bidirectional(&mut near, &mut far).await };
                tokio::spawn(wire.clone().run_until_cancelled_owned(copy));
            }
        }));
        (LeaseLock::new(self.api(config), &self.name, identity, DURATION), cut)
    }

    fn api(&self, config: Config) -> Api<Lease> {
        let requests = Arc::clone(&self.requests);
        let count = MapRequestLayer::new(move |request| {
            requests.fetch_add(1, Ordering::Relaxed);
            request
        });
        Api::default_namespaced(ClientBuilder::try_from(config).expect("a client").with_layer(&count).build())
    }
}

fn named(name: &str) -> ObjectMeta {
    ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() }
}

/// Lets the user `name` get, watch and update the Lease `name`.
async fn grant(client: &Client, name: &str) {
    let rule = PolicyRule {
        api_groups: Some(vec!["coordination.k8s.io".into()]),
        resources: Some(vec!["leases".into()]),
        resource_names: Some(vec![name.into()]),
        verbs: vec!["get".into(), "watch".into(), "update".into()],
        ..PolicyRule::default()
    };
    let role = Role { metadata: named(name), rules: Some(vec![rule]) };
    let binding = RoleBinding {
        metadata: named(name),
        role_ref: RoleRef { kind: "Role".into(), name: name.into(), ..RoleRef::default() },
        subjects: Some(vec![Subject { kind: "User".into(), name: name.into(), ..Subject::default() }]),
    };
    Api::default_namespaced(client.clone()).create(&PostParams::default(), &role).await.expect("a role");
    Api::default_namespaced(client.clone()).create(&PostParams::default(), &binding).await.expect("a binding");
}
