//! Caches of everything that the controllers read, and the wake-ups that changes cause.

mod index;
mod trim;

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Pod;
use kube::api::DynamicObject;
use kube::core::DeserializeGuard;
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tributary_api::{HudiTable, StreamWriter, TableSet};

pub use self::index::Family;
use self::index::{Group, Index, Member};
use crate::desired::Kind;
use crate::labels;

/// A handle on the caches. Its clones share them.
#[derive(Clone)]
pub struct Cluster {
    pub tables: Store<HudiTable>,
    pub writers: Store<StreamWriter>,
    pub sets: Store<TableSet>,
    pub pods: Store<Pod>,
    /// The objects that the operator has made, in the order of [`Kind::ALL`].
    owned: [Store<DynamicObject>; Kind::ALL.len()],
    index: Arc<Index>,
    table_queue: UnboundedSender<ObjectRef<HudiTable>>,
    writer_queue: UnboundedSender<ObjectRef<StreamWriter>>,
    set_queue: UnboundedSender<ObjectRef<TableSet>>,
}

/// The work that feeds a [`Cluster`], and the resources that are due for a reconcile.
pub struct Watches {
    /// Fills the caches while it is polled, and never ends.
    pub running: BoxFuture<'static, ()>,
    pub table_queue: UnboundedReceiver<ObjectRef<HudiTable>>,
    pub writer_queue: UnboundedReceiver<ObjectRef<StreamWriter>>,
    pub set_queue: UnboundedReceiver<ObjectRef<TableSet>>,
}

impl Cluster {
    /// Sets up the watches of one namespace, or else of all.
    pub fn watch(client: &Client, namespace: Option<&str>) -> (Self, Watches) {
        let (tables, writers, sets, pods) =
            (Writer::default(), Writer::default(), Writer::default(), Writer::default());
        let owned = Kind::ALL.map(|kind| Writer::new(kind.resource()));
        let (table_sender, table_queue) = unbounded();
        let (writer_sender, writer_queue) = unbounded();
        let (set_sender, set_queue) = unbounded();
        let cluster = Self {
            tables: tables.as_reader(),
            writers: writers.as_reader(),
            sets: sets.as_reader(),
            pods: pods.as_reader(),
            owned: owned.each_ref().map(Writer::as_reader),
            index: Arc::default(),
            table_queue: table_sender,
            writer_queue: writer_sender,
            set_queue: set_sender,
        };
        let selector = format!("{}={}", labels::MANAGED_BY, labels::MANAGER);
        // Small pages bound the memory that a listing takes before it is trimmed.
        let all = watcher::Config::default().page_size(100);
        let ours = all.clone().labels(&selector);
        let pod_events = watcher(scoped(client, namespace), ours.clone()).modify(trim::pod);
        let (table_events, writer_events) = (readable(client, namespace, &all), readable(client, namespace, &all));
        let mut watches = vec![
            cluster
                .follow(table_events, tables, Member::Table, |table: &HudiTable| Some(Family::Table(table.name_any()))),
            cluster.follow(writer_events, writers, Member::Writer, |writer: &StreamWriter| {
                Some(Family::Table(writer.spec.table_ref.name.clone()))
            }),
            cluster.follow(readable(client, namespace, &all), sets, Member::Set, |set: &TableSet| {
                Some(Family::Set(set.name_any()))
            }),
            cluster.follow(pod_events, pods, Member::Pod, Family::of),
        ];
        for (kind, cache) in Kind::ALL.into_iter().zip(owned) {
            let api = match namespace {
                Some(namespace) => Api::namespaced_with(client.clone(), namespace, &kind.resource()),
                None => Api::all_with(client.clone(), &kind.resource()),
            };
            let events = watcher(api, ours.clone()).modify(trim::owned);
            watches.push(cluster.follow(events, cache, Member::Owned(kind), Family::of));
        }
        let running = futures::future::join_all(watches).map(drop).boxed();
        (cluster, Watches { running, table_queue, writer_queue, set_queue })
    }

    /// Waits until every cache has had its first whole listing. The sets' is left out, since Helm does not add their CRD
    /// to a release that it upgrades.
    pub async fn until_listed(&self) {
        // These fail only when the watches are dropped, and the caller with them.
        let _ = self.tables.wait_until_ready().await;
        let _ = self.writers.wait_until_ready().await;
        let _ = self.pods.wait_until_ready().await;
        for store in &self.owned {
            let _ = store.wait_until_ready().await;
        }
    }

    pub fn owned(&self, kind: Kind) -> &Store<DynamicObject> {
        &self.owned[kind as usize]
    }

    pub fn find_owned(&self, kind: Kind, namespace: &str, name: &str) -> Option<Arc<DynamicObject>> {
        self.owned(kind).get(&ObjectRef::new_with(name, kind.resource()).within(namespace))
    }

    pub fn table(&self, namespace: &str, name: &str) -> Option<Arc<HudiTable>> {
        let table = self.tables.get(&ObjectRef::new(name).within(namespace));
        table.filter(|table| table.metadata.deletion_timestamp.is_none())
    }

    pub fn writer(&self, namespace: &str, name: &str) -> Option<Arc<StreamWriter>> {
        self.writers.get(&ObjectRef::new(name).within(namespace))
    }

    pub fn set(&self, namespace: &str, name: &str) -> Option<Arc<TableSet>> {
        self.sets.get(&ObjectRef::new(name).within(namespace))
    }

    pub fn writers_of(&self, namespace: &str, table: &str) -> Vec<Arc<StreamWriter>> {
        let mut writers =
            self.members(Member::Writer, namespace, &Family::Table(table.into()), |name| self.writer(namespace, name));
        writers.retain(|writer| writer.spec.table_ref.name == table && writer.metadata.deletion_timestamp.is_none());
        writers
    }

    pub fn pods_of(&self, namespace: &str, family: &Family) -> Vec<Arc<Pod>> {
        self.members(Member::Pod, namespace, family, |name| self.pods.get(&ObjectRef::new(name).within(namespace)))
    }

    /// Returns the objects of one kind that were made for a set, or for a table and its writers.
    pub fn owned_of(&self, kind: Kind, namespace: &str, family: &Family) -> Vec<Arc<DynamicObject>> {
        self.members(Member::Owned(kind), namespace, family, |name| self.find_owned(kind, namespace, name))
    }

    fn members<K>(&self, member: Member, namespace: &str, family: &Family, find: impl Fn(&str) -> Option<K>) -> Vec<K> {
        let group = Group { member, namespace: namespace.into(), family: family.clone() };
        self.index.names(&group).iter().filter_map(|name| find(name)).collect()
    }

    /// Queues a table and its writers for a reconcile. They depend on each other, so they wake together.
    pub fn wake(&self, namespace: &str, table: &str) {
        self.enqueue(self.table(namespace, table).as_slice(), &self.writers_of(namespace, table));
    }

    fn enqueue(&self, tables: &[Arc<HudiTable>], writers: &[Arc<StreamWriter>]) {
        // A send fails only once the controllers have stopped.
        for table in tables {
            let _ = self.table_queue.unbounded_send(ObjectRef::from_obj(&**table));
        }
        for writer in writers {
            let _ = self.writer_queue.unbounded_send(ObjectRef::from_obj(&**writer));
        }
    }

    /// Returns the work that keeps one cache and the index current.
    fn follow<K>(
        &self,
        events: impl Stream<Item = watcher::Result<Event<K>>> + Send + 'static,
        mut cache: Writer<K>,
        member: Member,
        family_of: fn(&K) -> Option<Family>,
    ) -> BoxFuture<'static, ()>
    where
        K: Resource<DynamicType: Eq + Hash + Clone + Send + Sync> + Clone + Send + Sync + 'static,
    {
        let cluster = self.clone();
        let mut events = events.default_backoff().modify(|object| object.meta_mut().managed_fields = None).boxed();
        Box::pin(async move {
            while let Some(event) = events.next().await {
                let Ok(event) = event.inspect_err(|error| tracing::warn!(%error, "a watch failed")) else { continue };
                cache.apply_watcher_event(&event);
                match &event {
                    Event::Apply(object) => cluster.on_change(member, object, family_of(object), true),
                    Event::Delete(object) => cluster.on_change(member, object, family_of(object), false),
                    Event::InitDone => cluster.on_listing(member, &cache.as_reader().state(), family_of),
                    Event::Init | Event::InitApply(_) => {}
                }
            }
        })
    }

    fn on_change(&self, member: Member, object: &impl Resource, family: Option<Family>, exists: bool) {
        let (Some(namespace), Some(family)) = (object.namespace(), family) else { return };
        let group = Group { member, namespace: namespace.clone(), family: family.clone() };
        if exists {
            self.index.insert(group, object.name_any());
        } else {
            self.index.remove(&group, &object.name_any());
        }
        match family {
            // A Lease changes at every commit, and only its deletion matters.
            Family::Table(_) if exists && member == Member::Owned(Kind::Lease) => {}
            Family::Table(table) => self.wake(&namespace, &table),
            // A set is reconciled every moment in any case, since one of its many parts has always changed.
            Family::Set(set) if member == Member::Set && exists => {
                let _ = self.set_queue.unbounded_send(ObjectRef::new(&set).within(&namespace));
            }
            Family::Set(_) => {}
        }
    }

    fn on_listing<K: Resource>(&self, member: Member, listed: &[Arc<K>], family_of: fn(&K) -> Option<Family>) {
        let entries = listed.iter().filter_map(|object| {
            let group = Group { member, namespace: object.namespace()?, family: family_of(object)? };
            Some((group, object.name_any()))
        });
        self.index.replace(member, entries);
        self.enqueue(&self.tables.state(), &self.writers.state());
        for set in self.sets.state() {
            let _ = self.set_queue.unbounded_send(ObjectRef::from_obj(&*set));
        }
    }
}

fn scoped<K>(client: &Client, namespace: Option<&str>) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    namespace.map_or_else(|| Api::all(client.clone()), |namespace| Api::namespaced(client.clone(), namespace))
}

/// Leaves out a resource that this release cannot read, which would otherwise fail the list of all the others.
fn readable<K>(
    client: &Client,
    namespace: Option<&str>,
    config: &watcher::Config,
) -> impl Stream<Item = watcher::Result<Event<K>>> + Send + use<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    fn open<K: Resource>(guard: DeserializeGuard<K>) -> Option<K> {
        let (namespace, name) = (guard.namespace(), guard.name_any());
        guard.0.inspect_err(|error| tracing::error!(namespace, name, %error, "cannot read a resource")).ok()
    }
    watcher(scoped::<DeserializeGuard<K>>(client, namespace), config.clone()).try_filter_map(async |event| {
        Ok(match event {
            Event::Apply(guard) => open(guard).map(Event::Apply),
            Event::Delete(guard) => open(guard).map(Event::Delete),
            Event::InitApply(guard) => open(guard).map(Event::InitApply),
            Event::Init => Some(Event::Init),
            Event::InitDone => Some(Event::InitDone),
        })
    })
}
