//! A keeper, or one shard of a writer. It is a Deployment with the ConfigMap that it reads, or a unit of a shared pod.

use std::collections::BTreeMap;

use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde_json::json;
use tributary_api::{
    CONFIG_DIR, CONFIG_FILE, HudiTable, HudiTableSpec, PodConfig, PodSettings, STORAGE_SECRET_DIR, StreamWriter,
    StreamWriterSpec, Unit, WorkerConfig, digest,
};

use super::deployment::{Deployment, Volume};
use super::{Kind, Object, account_name, lease_name, owned_by};
use crate::cluster::Family;
use crate::options::Options;
use crate::{hosting, labels};

/// All that decides the objects of one keeper or worker.
pub struct Workload<'a> {
    /// The name of the Deployment.
    pub name: String,
    pub config_hash: String,
    config: String,
    command: &'static str,
    selector: BTreeMap<String, String>,
    owned: ObjectMeta,
    settings: PodSettings,
    /// The names of the Secrets that a writer refers to.
    secrets: Vec<String>,
    pub table: &'a HudiTable,
    /// The name of the set whose shared pods run it, unless it has a pod of its own.
    pub host: Option<&'a str>,
}

impl<'a> Workload<'a> {
    pub fn keeper(table: &'a HudiTable) -> Self {
        let config = pod_config(table, None);
        Self {
            name: Self::keeper_name(table),
            config_hash: digest(&config),
            config,
            command: "keeper",
            selector: [(labels::TABLE.into(), table.name_any()), (labels::COMPONENT.into(), "keeper".into())].into(),
            owned: owned_by(table, table),
            settings: table.spec.pod.clone().unwrap_or_default(),
            secrets: Vec::new(),
            table,
            host: hosting::host_of_keeper(table),
        }
    }

    pub fn keeper_name(table: &HudiTable) -> String {
        format!("{}-keeper", table.name_any())
    }

    /// Returns the namespace, which a table shares with its writers.
    pub fn namespace(&self) -> String {
        self.table.namespace().unwrap_or_default()
    }

    pub fn family(&self) -> Family {
        Family::Table(self.table.name_any())
    }

    /// Tells whether a pod with these labels is one of its Deployment's.
    pub fn selects(&self, labels: &BTreeMap<String, String>) -> bool {
        self.selector.iter().all(|(name, value)| labels.get(name) == Some(value))
    }

    /// Returns one workload for each of the writer's replicas.
    pub fn workers(writer: &StreamWriter, table: &'a HudiTable) -> Vec<Self> {
        let (writer_name, shard_count) = (writer.name_any(), writer.spec.replicas());
        let spec = StreamWriterSpec { pod: None, suspend: None, progress_deadline: None, ..writer.spec.clone() };
        let inherited = table.spec.pod.clone().unwrap_or_default();
        let settings = writer.spec.pod.clone().unwrap_or_default().inheriting(inherited);
        let worker = |shard: u32| {
            let worker = WorkerConfig { writer_name: writer_name.clone(), writer: spec.clone(), shard, shard_count };
            let config = pod_config(table, Some(worker));
            let selector =
                [(labels::WRITER, &*writer_name), (labels::SHARD, &shard.to_string()), (labels::COMPONENT, "worker")]
                    .map(|(name, value)| (name.into(), value.into()));
            Self {
                name: format!("{writer_name}-worker-{shard}"),
                config_hash: digest(&config),
                config,
                command: "worker",
                selector: selector.into(),
                owned: owned_by(writer, table),
                settings: settings.clone(),
                secrets: spec.secret_names().into_iter().map(str::to_owned).collect(),
                table,
                host: hosting::host_of_workers(writer, table),
            }
        };
        (0..shard_count).map(worker).collect()
    }

    /// Returns the ConfigMap and the Deployment.
    pub fn objects(&self, options: &Options) -> [Object; 2] {
        let mut owned = self.owned.clone();
        owned.labels.get_or_insert_default().extend(self.selector.clone());
        let deployment = Deployment {
            name: &self.name,
            owned: &owned,
            selector: &self.selector,
            config_hash: &self.config_hash,
            settings: &self.settings,
            account: account_name(self.table),
            arguments: vec![self.command.into(), "--config".into(), format!("{CONFIG_DIR}/{CONFIG_FILE}")],
            variables: Vec::new(),
            volumes: self.volumes(),
            requests: match self.command {
                "keeper" => json!({"cpu": "10m", "memory": "64Mi"}),
                _ => json!({"cpu": "50m", "memory": "256Mi"}),
            },
        };
        let config = json!({"immutable": true, "data": {CONFIG_FILE: self.config}});
        [Object::new(Kind::ConfigMap, &self.config_map_name(), &owned, config), deployment.object(options)]
    }

    /// Returns what a set's shared pod is told in the place of those objects.
    pub fn into_unit(self, may_rest: bool) -> (String, Unit) {
        let is_worker = self.command == "worker";
        (self.name, Unit { table: self.table.name_any(), is_worker, config: self.config, may_rest })
    }

    fn config_map_name(&self) -> String {
        format!("{}-{}", self.name, self.config_hash)
    }

    fn volumes(&self) -> Vec<Volume> {
        let spec = &self.table.spec;
        let config = Volume::new("config", CONFIG_DIR, "configMap", json!({"name": self.config_map_name()}));
        let mut volumes = vec![config, Volume::scratch()];
        volumes.extend(spec.storage_secret().map(|name| Volume::secret("storage", STORAGE_SECRET_DIR, name)));
        volumes.extend(Volume::secrets(&self.secrets));
        if let (Some(path), Some(claim)) = (spec.local_path(), spec.volume_claim_name()) {
            volumes.push(Volume::new("table", path, "persistentVolumeClaim", json!({"claimName": claim})));
        }
        volumes
    }
}

/// The Deployment carries the pod settings, and what concerns only the keeper must not restart the workers.
fn pod_config(table: &HudiTable, worker: Option<WorkerConfig>) -> String {
    let mut spec = HudiTableSpec { pod: None, ..table.spec.clone() };
    if worker.is_some() {
        (spec.catalogs, spec.publish) = (Vec::new(), None);
    }
    let config = PodConfig {
        namespace: table.namespace().unwrap_or_default(),
        table_name: table.name_any(),
        table: spec,
        lease_name: lease_name(&table.name_any()),
        worker,
    };
    json!(config).to_string()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::fixtures;

    fn template(workload: &Workload) -> Value {
        workload.objects(&fixtures::options())[1].manifest["spec"]["template"].clone()
    }

    #[test]
    fn each_shard_reads_its_own_configuration() {
        let (table, mut writer) = (fixtures::table(), fixtures::writer("web"));
        writer.spec.replicas = Some(2);
        let workers = Workload::workers(&writer, &table);
        let [config_map, deployment] = workers[1].objects(&fixtures::options());
        let config: PodConfig =
            serde_json::from_str(config_map.manifest["data"][CONFIG_FILE].as_str().unwrap()).unwrap();
        let worker = config.worker.unwrap();
        assert_eq!((worker.shard, worker.shard_count, &*config.lease_name), (1, 2, "trips-commit"));
        assert_eq!(deployment.name, "web-worker-1");
        assert_eq!(template(&workers[1])["spec"]["volumes"][0]["configMap"]["name"], config_map.name);
        assert_ne!(workers[0].config_hash, workers[1].config_hash);
    }

    /// A release that changed these would restart every pod at once, and not in waves.
    #[test]
    fn the_same_spec_keeps_its_configuration_from_release_to_release() {
        let (mut table, mut writer) = (fixtures::table(), fixtures::writer("web"));
        let released = r#"{"namespace":"lake","tableName":"trips","table":{"location":"s3://lake/trips","storage":{"credentials":{"secretRef":{"name":"lake"}}}},"leaseName":"trips-commit""#;
        let worker = r#""worker":{"writerName":"web","writer":{"tableRef":{"name":"trips"},"source":{"kafka":{"bootstrapServers":"kafka:9092","topics":["rides"]}},"format":{"type":"Json"}},"shard":0,"shardCount":1}"#;
        assert_eq!(Workload::keeper(&table).config, format!("{released}}}"));
        table.spec.catalogs = serde_json::from_value(json!([{"name": "a", "database": "b"}])).unwrap();
        table.spec.publish = serde_json::from_value(json!({"delta": {}})).unwrap();
        writer.spec.progress_deadline = Some("1h".into());
        assert_eq!(Workload::workers(&writer, &table)[0].config, format!("{released},{worker}}}"));
    }

    #[test]
    fn writers_inherit_the_tables_pod_except_its_resources() {
        let (mut table, writer) = (fixtures::table(), fixtures::writer("web"));
        let before = template(&Workload::workers(&writer, &table)[0]);
        table.spec.pod = serde_json::from_value(json!({"resources": {"limits": {"memory": "4Gi"}}})).unwrap();
        assert_eq!(template(&Workload::workers(&writer, &table)[0]), before);
        table.spec.pod = serde_json::from_value(json!({"nodeSelector": {"pool": "lake"}})).unwrap();
        assert_eq!(template(&Workload::workers(&writer, &table)[0])["spec"]["nodeSelector"]["pool"], "lake");
    }

    #[test]
    fn chosen_labels_cannot_pose_as_ours() {
        let mut table = fixtures::table();
        let chosen = json!({"labels": {"team": "data", labels::WRITER: "web", labels::COMPONENT: "worker"}});
        table.spec.pod = serde_json::from_value(chosen).unwrap();
        let expected = json!({"team": "data", labels::TABLE: "trips", labels::COMPONENT: "keeper", labels::MANAGED_BY: "tributary"});
        assert_eq!(template(&Workload::keeper(&table))["metadata"]["labels"], expected);
    }
}
