//! Makes the cluster hold a set's tables and writers.
//!
//! They are applied on the server's side. So a field that the set does not give, such as `suspend` or `reset`, keeps
//! whatever a person has set.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, stream};
use k8s_openapi::NamespaceResourceScope;
use kube::api::{DeleteParams, Patch, PatchParams, Preconditions};
use kube::{Api, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::Instant;
use tributary_api::{Existing, Expansion, HudiTable, ProblemReport, StreamWriter, TableSet, digest};

use crate::apply::{ApplyError, CACHE_LAG};
use crate::context::Context;
use crate::desired::owned_with;
use crate::labels;

const CONCURRENT_REQUESTS: usize = 8;
/// The most that one reconcile applies, so that the first tables start while the rest are still being made.
const MAX_APPLIES: usize = 200;
/// A refusal may come from a quota, or from an object that somebody removes.
const REFUSAL_RETRY: Duration = Duration::from_secs(30);

/// A kind of resource that a set makes.
trait Child:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
    /// How status names the kind.
    const WORD: &str;
}

impl Child for HudiTable {
    const WORD: &str = "table";
}

impl Child for StreamWriter {
    const WORD: &str = "writer";
}

/// The tables and writers that one set has made.
pub(super) struct Children<'a> {
    context: &'a Context,
    set: &'a TableSet,
    pub(super) tables: Vec<Arc<HudiTable>>,
    /// The oldest comes first.
    pub(super) writers: Vec<Arc<StreamWriter>>,
}

/// The latest apply of each child, by `table/NAME` or `writer/NAME`.
pub(super) type Sent = HashMap<String, Apply>;

pub(super) struct Apply {
    desired_hash: String,
    time: Instant,
    /// The child's uid and generation afterwards, or why it was refused.
    outcome: Result<Version, ProblemReport>,
}

type Version = (Option<String>, Option<i64>);
type Applying<'a> = BoxFuture<'a, Result<(String, Apply), ApplyError>>;

impl<'a> Children<'a> {
    pub(super) fn of(context: &'a Context, set: &'a TableSet) -> Self {
        let mut tables = context.cluster.tables.state_filter(|table| is_made_by(table, set));
        let mut writers = context.cluster.writers.state_filter(|writer| is_made_by(writer, set));
        tables.sort_by_cached_key(|table| table.name_any());
        writers.sort_by_cached_key(|writer| (writer.creation_timestamp(), writer.name_any()));
        Self { context, set, tables, writers }
    }

    pub(super) fn existing(&self) -> Existing {
        Existing {
            topics: self.writers.iter().flat_map(|writer| writer.spec.topics()).cloned().collect(),
            keys: self.tables.iter().map(|table| (table.name_any(), table.spec.record_key.clone())).collect(),
        }
    }

    /// Applies the expansion, and returns why a child is not as that has it, for each that is not.
    pub(super) async fn converge(
        &self,
        expansion: &Expansion,
        sent: &mut Sent,
    ) -> Result<BTreeMap<String, ProblemReport>, ApplyError> {
        self.prune(expansion).await?;
        let cluster = &self.context.cluster;
        let namespace = self.set.namespace().unwrap_or_default();
        let (mut wanted, mut due) = (BTreeMap::new(), Vec::new());
        for (name, member) in &expansion.members {
            let live = cluster.table(&namespace, name);
            // A writer would otherwise fill somebody else's table of that name.
            let is_ours = live.as_ref().is_some_and(|table| is_made_by(&**table, self.set));
            let manifest = self.manifest::<HudiTable>(name, &member.table, member.is_dedicated);
            wanted.insert(format!("table/{name}"), is_ours);
            due.extend(self.apply_if_due(name, manifest, live, sent));
            for (name, spec) in member.writers.iter().filter(|_| is_ours) {
                let live = cluster.writer(&namespace, name);
                wanted.insert(format!("writer/{name}"), live.as_ref().is_some_and(|it| is_made_by(&**it, self.set)));
                due.extend(self.apply_if_due(name, self.manifest::<StreamWriter>(name, spec, false), live, sent));
            }
        }
        sent.retain(|name, _| wanted.contains_key(name));
        due.truncate(MAX_APPLIES);
        let mut applies = stream::iter(due).buffer_unordered(CONCURRENT_REQUESTS);
        while let Some(applied) = applies.next().await {
            sent.extend([applied?]);
        }
        let obstacle = |(name, exists): (String, bool)| match sent.get(&name).map(|apply| &apply.outcome) {
            Some(Err(refusal)) => Some((name, refusal.clone())),
            _ if exists => None,
            _ => Some((
                name,
                ProblemReport { reason: "TableNotReady".into(), message: "it is being made".into(), stalled: false },
            )),
        };
        Ok(wanted.into_iter().filter_map(obstacle).collect())
    }

    /// Deletes the writers whose topics the set no longer wants there, and a table along with its last such writer.
    async fn prune(&self, expansion: &Expansion) -> Result<(), ApplyError> {
        let is_wanted = |writer: &StreamWriter| {
            let member = expansion.members.get(&writer.spec.table_ref.name);
            member.is_some_and(|member| member.writers.contains_key(&writer.name_any()))
                || writer.spec.topics().iter().any(|topic| expansion.unplaced.contains_key(topic))
        };
        let (kept, unwanted): (Vec<_>, Vec<_>) = self.writers.iter().partition(|writer| is_wanted(writer));
        let tables_of = |writers: &[&Arc<StreamWriter>]| -> BTreeSet<String> {
            writers.iter().map(|writer| writer.spec.table_ref.name.clone()).collect()
        };
        let emptied = &tables_of(&unwanted) - &tables_of(&kept);
        // The table goes first, since only its writers show that it is unwanted.
        for table in self.tables.iter().filter(|table| emptied.contains(&table.name_any())) {
            if !expansion.members.contains_key(&table.name_any()) {
                self.delete(&**table).await?;
            }
        }
        for writer in unwanted {
            self.delete(&**writer).await?;
        }
        Ok(())
    }

    async fn delete<K: Child>(&self, child: &K) -> Result<(), ApplyError> {
        let this_one =
            DeleteParams::background().preconditions(Preconditions { uid: child.uid(), resource_version: None });
        match self.api::<K>().delete(&child.name_any(), &this_one).await {
            Err(kube::Error::Api(status)) if status.is_not_found() || status.is_conflict() => Ok(()),
            outcome => outcome.map(drop).map_err(|error| ApplyError::Transient(error.into())),
        }
    }

    fn manifest<K: Child>(&self, name: &str, spec: &impl Serialize, is_dedicated: bool) -> Value {
        let mut metadata = owned_with(self.set, labels::SET, self.set.name_any());
        metadata.name = Some(name.into());
        metadata.labels.get_or_insert_default().extend(is_dedicated.then(|| (labels::DEDICATED.into(), "true".into())));
        json!({"apiVersion": K::api_version(&()), "kind": K::kind(&()), "metadata": metadata, "spec": spec})
    }

    /// Returns the work of applying a child, unless that would change nothing or has just been refused.
    fn apply_if_due<K: Child>(
        &self,
        name: &str,
        manifest: Value,
        live: Option<Arc<K>>,
        sent: &Sent,
    ) -> Option<Applying<'_>> {
        let (key, desired_hash) = (format!("{}/{name}", K::WORD), digest(&manifest.to_string()));
        let is_current = |apply: &Apply| match &apply.outcome {
            _ if apply.desired_hash != desired_hash => false,
            Ok(applied) => live.as_deref().map(version).as_ref() == Some(applied) || apply.time.elapsed() < CACHE_LAG,
            Err(_) => apply.time.elapsed() < REFUSAL_RETRY,
        };
        if sent.get(&key).is_some_and(is_current) {
            return None;
        }
        let name = name.to_owned();
        let applying = async move {
            let outcome = match self.apply::<K>(&name, &manifest, live).await {
                Ok(child) => Ok(version(&child)),
                Err(ApplyError::Refused(problem)) => Err(problem),
                Err(transient) => return Err(transient),
            };
            Ok((key, Apply { desired_hash, time: Instant::now(), outcome }))
        };
        Some(applying.boxed())
    }

    async fn apply<K: Child>(&self, name: &str, manifest: &Value, live: Option<Arc<K>>) -> Result<K, ApplyError> {
        let (api, kind) = (self.api::<K>(), K::kind(&()));
        let failed = |error| ApplyError::new(&kind, name, error);
        let live = match live {
            Some(live) => Some(live),
            None => api.get_opt(name).await.map_err(failed)?.map(Arc::new),
        };
        if live.is_some_and(|live| !is_made_by(&*live, self.set)) {
            let message =
                format!("{kind} {name} exists and is not this set's: delete it, or change the name in an override");
            return Err(ApplyError::refused("NameInUse", message));
        }
        api.patch(name, &PatchParams::apply(labels::MANAGER).force(), &Patch::Apply(manifest)).await.map_err(failed)
    }

    fn api<K: Child>(&self) -> Api<K> {
        Api::namespaced(self.context.client.clone(), &self.set.namespace().unwrap_or_default())
    }
}

fn is_made_by(child: &impl Resource, set: &TableSet) -> bool {
    child.meta().namespace == set.metadata.namespace
        && child.owner_references().iter().any(|owner| Some(&owner.uid) == set.metadata.uid.as_ref())
}

fn version(child: &impl Resource) -> Version {
    (child.uid(), child.meta().generation)
}
