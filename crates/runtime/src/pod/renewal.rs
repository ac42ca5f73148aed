//! Hands changed Secrets to a worker while it runs. A restart would do for any other, but discards an atomic run.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::watch;
use tributary_base::Result;
use tributary_decode::Registry;
use tributary_ledger::{Offset, Partition};
use tributary_source::{EpochEnd, ListedOffsets, Offsets, Reader, Source, SourceState};
use tributary_storage::config::Credentials;

use crate::records;
use crate::stores::Stores;
use crate::writers::Writer;

/// The handles through which a running worker gets new credentials.
pub(super) struct Renewal {
    storage: watch::Sender<Option<Credentials>>,
    kafka: Option<watch::Sender<Arc<dyn Source>>>,
    registry: Option<Arc<Registry>>,
}

impl Renewal {
    /// Makes the worker's stores follow the renewals. It must be called before any of them is opened.
    pub(super) fn new(stores: &mut Stores) -> Self {
        Self { storage: stores.follow_rotations(), kafka: None, registry: None }
    }

    /// Returns the source that the worker must use. A folder of files is a store, and so follows already.
    pub(super) fn follow(&mut self, writer: &Writer, registry: Option<Arc<Registry>>) -> Result<Arc<dyn Source>> {
        self.registry = registry;
        let source = writer.source()?;
        if writer.spec.source.kafka.is_none() {
            return Ok(source);
        }
        let (sender, latest) = watch::channel(source);
        self.kafka = Some(sender);
        Ok(Arc::new(LatestSource(latest)))
    }

    /// Hands over the credentials of `writer`, which differs from the worker's own in its Secrets only.
    pub(super) fn renew(&self, writer: &Writer) -> Result<()> {
        self.storage.send_replace(writer.stores.credentials());
        if let Some(kafka) = &self.kafka {
            kafka.send_replace(writer.source()?);
        }
        let renewed = records::settings(&writer.spec, &writer.table, &writer.secrets, None)?.registry;
        if let (Some(running), Some(renewed)) = (&self.registry, renewed) {
            running.take_credentials_of(&renewed);
        }
        Ok(())
    }
}

/// A reader keeps its connections. If they are refused, the run opens another, which has the new credentials.
struct LatestSource(watch::Receiver<Arc<dyn Source>>);

impl LatestSource {
    fn get(&self) -> Arc<dyn Source> {
        Arc::clone(&self.0.borrow())
    }
}

// A method that was left to its default would never reach the source.
#[deny(clippy::missing_trait_methods)]
#[async_trait]
impl Source for LatestSource {
    async fn describe(&self) -> Result<SourceState> {
        self.get().describe().await
    }

    async fn poll(&self) -> Result<SourceState> {
        self.get().poll().await
    }

    async fn open(&self, positions: &[(Partition, Offset)]) -> Result<Box<dyn Reader>> {
        self.get().open(positions).await
    }

    async fn epoch_ends(&self, epochs: &[(Partition, i32)]) -> Result<Vec<EpochEnd>> {
        self.get().epoch_ends(epochs).await
    }

    async fn offsets_of(&self, listed: &ListedOffsets) -> Result<Offsets> {
        self.get().offsets_of(listed).await
    }

    async fn offsets_at(&self, millis: i64, partitions: &[Partition]) -> Result<Offsets> {
        self.get().offsets_at(millis, partitions).await
    }

    async fn offsets_of_group(&self, group: &str, partitions: &[Partition]) -> Result<Offsets> {
        self.get().offsets_of_group(group, partitions).await
    }

    fn for_preview(&self) -> Result<Option<Arc<dyn Source>>> {
        self.get().for_preview()
    }

    async fn mirror(&self, offsets: &Offsets) -> Result<()> {
        self.get().mirror(offsets).await
    }
}
