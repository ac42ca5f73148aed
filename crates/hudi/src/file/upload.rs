//! Sends a file to the store as it is encoded. Nothing is visible until it completes.

use bytes::Bytes;
use object_store::{ObjectStoreExt, PutPayload, WriteMultipart};
use tributary_storage::{RequestConditions, Storage};

use crate::Result;

/// A smaller file is sent in one request.
const PART_BYTES: usize = 16 << 20;
const PARTS_IN_FLIGHT: usize = 2;

/// One file on its way to the store. A large one goes in parts.
pub struct Upload {
    storage: Storage,
    path: String,
    /// The parts go here instead, if the object is then to be copied into its place.
    detour: Option<String>,
    held: Vec<Bytes>,
    multipart: Option<WriteMultipart>,
    size: usize,
}

impl Upload {
    /// Starts a file that no other process stores.
    pub fn new(storage: &Storage, path: String) -> Self {
        Self { storage: storage.clone(), path, detour: None, held: Vec::new(), multipart: None, size: 0 }
    }

    /// Starts a file that another process may store too, and that [`Self::create`] is to complete. Only S3 takes a
    /// condition on a multipart upload, so elsewhere a large file is stored at `detour` first, which must be unique.
    pub fn exclusive(storage: &Storage, path: String, detour: String) -> Self {
        Self { detour: (!storage.abilities().has_conditional_multipart).then_some(detour), ..Self::new(storage, path) }
    }

    /// Adds bytes, and waits if too many parts are on their way.
    pub async fn append(&mut self, bytes: Bytes) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        self.size += bytes.len();
        self.held.push(bytes);
        if self.multipart.is_none() && self.size > PART_BYTES {
            let target = self.storage.path(self.detour.as_ref().unwrap_or(&self.path))?;
            let upload = self.storage.store().put_multipart(&target).await?;
            self.multipart = Some(WriteMultipart::new_with_chunk_size(upload, PART_BYTES));
        }
        if let Some(multipart) = &mut self.multipart {
            for bytes in self.held.drain(..) {
                multipart.put(bytes);
            }
            multipart.wait_for_capacity(PARTS_IN_FLIGHT).await?;
        }
        Ok(())
    }

    /// Returns how many bytes the file has so far.
    pub fn size(&self) -> u64 {
        self.size as u64
    }

    /// Waits for the parts that are on their way, so that completing the upload takes little time.
    pub async fn flush(&mut self) -> Result<()> {
        if let Some(multipart) = &mut self.multipart {
            multipart.wait_for_capacity(0).await?;
        }
        Ok(())
    }

    /// Completes the upload unless the file exists. Returns the size of the file that is there afterwards.
    pub async fn create(self) -> Result<u64> {
        let Self { storage, path, detour, held, multipart, size } = self;
        let outcome = match (multipart, detour) {
            (None, _) => storage.put_if_absent(&path, PutPayload::from_iter(held)).await,
            (Some(multipart), None) => {
                match (RequestConditions { only_if_absent: true, ..RequestConditions::current() })
                    .apply(multipart.finish())
                    .await
                {
                    Ok(_) => return Ok(size as u64),
                    Err(error) => Err(error.into()),
                }
            }
            (Some(multipart), Some(detour)) => {
                multipart.finish().await?;
                let copied = storage.copy_if_absent(&detour, &path).await;
                copied.and(storage.delete([detour]).await)
            }
        };
        // A refusal and a lost reply end alike, with a whole file that this or another process stored.
        match storage.head_if_present(&path).await? {
            Some(object) => Ok(object.size),
            None => {
                let source = "another process has removed it".into();
                outcome?;
                Err(object_store::Error::NotFound { path, source }.into())
            }
        }
    }

    /// Makes the file appear, in place of any that has its path.
    pub async fn complete(self) -> Result<()> {
        match self.multipart {
            Some(multipart) => _ = multipart.finish().await?,
            None => self.storage.put(&self.path, PutPayload::from_iter(self.held)).await?,
        }
        Ok(())
    }
}
