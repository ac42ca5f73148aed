//! What the tables of a set share within one process: memory, and the clients that are costly to have many of.

use std::sync::{Arc, Mutex, PoisonError};

use object_store::aws::AwsCredentialProvider;
use object_store::client::HttpClient;
use tributary_base::{FileMemory, Host, Memory, Rest, Result};
use tributary_decode::{Registry, RegistrySettings};
use tributary_source::kafka::Connections;
use tributary_storage::config::StoreSettings;
use tributary_writer::SharedMemory;

/// What a process with a set stays within where it has no memory limit.
const DEFAULT_BYTES: usize = 1 << 30;
/// A process has one way to reach each service, and a few more while Secrets rotate.
const MAX_CLIENTS: usize = 16;

pub(crate) struct Commons {
    pub(crate) memory: Memory,
    pub(crate) for_workers: SharedMemory,
    /// The services have a budget of their own, so that a long compaction holds up no commit.
    service_files: FileMemory,
    worker_files: FileMemory,
    pub(crate) kafka: Connections,
    pub(crate) registries: Clients<RegistrySettings, Arc<Registry>>,
    /// The key is a store's settings and an AWS service's endpoint.
    pub(crate) aws: Clients<(StoreSettings, String), (HttpClient, AwsCredentialProvider)>,
}

impl Commons {
    /// Shares out two thirds of the memory. The rest is for the program, the tables' views and the allocator.
    pub(crate) fn new() -> Arc<Self> {
        let process_bytes = crate::memory::limit().unwrap_or(DEFAULT_BYTES);
        let memory = Memory { process_bytes, workers: 1, service_bytes: process_bytes / 16 * 3 };
        let for_workers = SharedMemory::new(process_bytes / 4, memory.key_cache_bytes());
        Arc::new(Self {
            memory,
            kafka: Connections::new(for_workers.batches.clone()),
            for_workers,
            service_files: FileMemory::new(memory.service_bytes),
            worker_files: FileMemory::new(process_bytes / 8).with_room_for_small_files(process_bytes / 32),
            registries: Clients(Mutex::default()),
            aws: Clients(Mutex::default()),
        })
    }

    pub(crate) fn keeper_host(&self, name: &str, rest: Option<Rest>) -> Host {
        host(name, &self.service_files, rest)
    }

    pub(crate) fn worker_host(&self, name: &str, rest: Option<Rest>) -> Host {
        host(name, &self.worker_files, rest)
    }
}

fn host(name: &str, file_memory: &FileMemory, rest: Option<Rest>) -> Host {
    let mut host = Host::system(name);
    (host.file_memory, host.rest) = (file_memory.clone(), rest);
    host
}

/// The latest clients of one kind, each with the settings that it was made from.
pub(crate) struct Clients<Settings, Client>(Mutex<Vec<(Settings, Client)>>);

impl<Settings: PartialEq + Clone, Client: Clone> Clients<Settings, Client> {
    pub(crate) fn get(&self, settings: Settings, make: impl FnOnce(Settings) -> Result<Client>) -> Result<Client> {
        let mut clients = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, client)) = clients.iter().find(|(known, _)| *known == settings) {
            return Ok(client.clone());
        }
        let client = make(settings.clone())?;
        clients.insert(0, (settings, client.clone()));
        clients.truncate(MAX_CLIENTS);
        Ok(client)
    }
}
