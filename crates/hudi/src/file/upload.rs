//! Sends a file to the store as it is encoded. Nothing is visible until it completes.

use bytes::Bytes;
use object_store::{ObjectStoreExt, PutPayload, WriteMultipart};

use crate::{Result, Storage};

/// A smaller file is sent in one request.
const PART_BYTES: usize = 16 << 20;
const PARTS_IN_FLIGHT: usize = 2;

pub struct Upload {
    storage: Storage,
    path: String,
    held: Vec<Bytes>,
    multipart: Option<WriteMultipart>,
    size: usize,
}

impl Upload {
    pub fn new(storage: &Storage, path: String) -> Self {
        Self { storage: storage.clone(), path, held: Vec::new(), multipart: None, size: 0 }
    }

    pub async fn append(&mut self, bytes: Bytes) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.size += bytes.len();
        self.held.push(bytes);
        if self.multipart.is_none() && self.size > PART_BYTES {
            let upload = self.storage.store().put_multipart(&self.storage.path(&self.path)?).await?;
            self.multipart = Some(WriteMultipart::new_with_chunk_size(upload, PART_BYTES));
        }
        if let Some(multipart) = &mut self.multipart {
            self.held.drain(..).for_each(|bytes| multipart.put(bytes));
            multipart.wait_for_capacity(PARTS_IN_FLIGHT).await?;
        }
        Ok(())
    }

    pub fn size(&self) -> u64 {
        self.size as u64
    }

    pub async fn complete(self) -> Result<()> {
        match self.multipart {
            Some(multipart) => _ = multipart.finish().await?,
            None => self.storage.put(&self.path, PutPayload::from_iter(self.held)).await?,
        }
        Ok(())
    }
}
