//! Caches of everything that the controllers read, and the wake-ups that changes cause.

use std::fmt::Debug;
use std::hash::Hash;
use std::sync::Arc;

use futures::channel::mpsc::{UnboundedReceiver, UnboundedSender, unbounded};
use futures::future::BoxFuture;
use futures::{FutureExt, Stream, StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::api::DynamicObject;
use kube::core::DeserializeGuard;
use kube::runtime::WatchStreamExt;
use kube::runtime::reflector::store::Writer;
use kube::runtime::reflector::{ObjectRef, Store};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Api, Client, Resource, ResourceExt};
use serde::de::DeserializeOwned;
use tributary_api::{HudiTable, StreamWriter};

use crate::desired::Kind;
use crate::labels::{self, label};

#[derive(Clone)]
pub struct Cluster {
    pub tables: Store<HudiTable>,
    pub writers: Store<StreamWriter>,
    pub pods: Store<Pod>,
    /// In the order of [`Kind::ALL`].
    owned: [Store<DynamicObject>; Kind::ALL.len()],
    table_queue: UnboundedSender<ObjectRef<HudiTable>>,
    writer_queue: UnboundedSender<ObjectRef<StreamWriter>>,
}

pub struct Watches {
    /// Fills the caches while it is polled, and never ends.
    pub running: BoxFuture<'static, ()>,
    pub table_queue: UnboundedReceiver<ObjectRef<HudiTable>>,
    pub writer_queue: UnboundedReceiver<ObjectRef<StreamWriter>>,
}

impl Cluster {
    pub fn watch(client: &Client) -> (Self, Watches) {
        let (tables, writers, pods) = (Writer::default(), Writer::default(), Writer::default());
        let owned = Kind::ALL.map(|kind| Writer::new(kind.resource()));
        let (table_sender, table_queue) = unbounded();
        let (writer_sender, writer_queue) = unbounded();
        let cluster = Self {
            tables: tables.as_reader(),
            writers: writers.as_reader(),
            pods: pods.as_reader(),
            owned: owned.each_ref().map(Writer::as_reader),
            table_queue: table_sender,
            writer_queue: writer_sender,
        };
        let selector = format!("{}={},{}", labels::MANAGED_BY, labels::MANAGER, labels::TABLE);
        let ours = watcher::Config::default().labels(&selector);
        let mut watches = vec![
            cluster.follow(readable(client), tables, true, |table: &HudiTable| table.metadata.name.as_deref()),
            cluster.follow(readable(client), writers, true, |writer: &StreamWriter| Some(&writer.spec.table_ref.name)),
            cluster.follow(watcher(Api::all(client.clone()), ours.clone()), pods, true, |pod: &Pod| {
                label(pod, labels::TABLE)
            }),
        ];
        for (kind, cache) in Kind::ALL.into_iter().zip(owned) {
            let events = watcher(Api::all_with(client.clone(), &kind.resource()), ours.clone());
            // A Lease changes at every commit, and only its deletion matters.
            watches.push(cluster.follow(events, cache, kind != Kind::Lease, |object| label(object, labels::TABLE)));
        }
        let running = futures::future::join_all(watches).map(drop).boxed();
        (cluster, Watches { running, table_queue, writer_queue })
    }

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
        self.tables.get(&ObjectRef::new(name).within(namespace)).filter(|table| is_live(&**table, namespace))
    }

    pub fn writers_of(&self, namespace: &str, table: &str) -> Vec<Arc<StreamWriter>> {
        self.writers.state_filter(|writer| writer.spec.table_ref.name == table && is_live(writer, namespace))
    }

    /// A table and its writers depend on each other, so they wake together.
    pub fn wake(&self, namespace: &str, table: &str) {
        // A send fails only once the controllers have stopped.
        if let Some(table) = self.table(namespace, table) {
            let _ = self.table_queue.unbounded_send(ObjectRef::from_obj(&*table));
        }
        for writer in self.writers_of(namespace, table) {
            let _ = self.writer_queue.unbounded_send(ObjectRef::from_obj(&*writer));
        }
    }

    fn wake_all(&self) {
        for table in self.tables.state() {
            let _ = self.table_queue.unbounded_send(ObjectRef::from_obj(&*table));
        }
        for writer in self.writers.state() {
            let _ = self.writer_queue.unbounded_send(ObjectRef::from_obj(&*writer));
        }
    }

    fn follow<K>(
        &self,
        events: impl Stream<Item = watcher::Result<Event<K>>> + Send + 'static,
        mut cache: Writer<K>,
        wake_on_edit: bool,
        table_of: fn(&K) -> Option<&str>,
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
                    Event::Apply(_) if !wake_on_edit => {}
                    Event::Apply(object) | Event::Delete(object) => {
                        if let (Some(namespace), Some(table)) = (&object.meta().namespace, table_of(object)) {
                            cluster.wake(namespace, table);
                        }
                    }
                    Event::InitDone => cluster.wake_all(),
                    Event::Init | Event::InitApply(_) => {}
                }
            }
        })
    }
}

fn is_live(object: &impl Resource, namespace: &str) -> bool {
    object.meta().namespace.as_deref() == Some(namespace) && object.meta().deletion_timestamp.is_none()
}

/// Leaves out a resource that this release cannot read, which would otherwise fail the list of all the others.
fn readable<K>(client: &Client) -> impl Stream<Item = watcher::Result<Event<K>>> + Send + use<K>
where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + 'static,
{
    fn open<K: Resource>(guard: DeserializeGuard<K>) -> Option<K> {
        let (namespace, name) = (guard.namespace(), guard.name_any());
        guard.0.inspect_err(|error| tracing::error!(namespace, name, %error, "cannot read a resource")).ok()
    }
    watcher(Api::<DeserializeGuard<K>>::all(client.clone()), watcher::Config::default()).try_filter_map(async |event| {
        Ok(match event {
            Event::Apply(guard) => open(guard).map(Event::Apply),
            Event::Delete(guard) => open(guard).map(Event::Delete),
            Event::InitApply(guard) => open(guard).map(Event::InitApply),
            Event::Init => Some(Event::Init),
            Event::InitDone => Some(Event::InitDone),
        })
    })
}
