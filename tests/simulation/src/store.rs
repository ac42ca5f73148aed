//! The object store, as one process reaches it.

use std::fmt::{self, Debug, Display};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMode, PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};
use tokio::time::sleep;
use tributary_storage::{RequestConditions, Storage};

use crate::process::Process;
use crate::{Call, Fault, Verb, World, releases};

/// As on S3.
const SIGNATURE_LASTS_MILLIS: i64 = 15 * 60_000;

#[derive(Clone)]
struct Store(Process);

pub(crate) fn storage(process: &Process) -> Storage {
    Storage::new(Arc::new(Store(process.clone())), Path::default(), "memory://table")
}

/// Folders of dead letters are kept under this prefix, which the table's listings leave out.
pub(crate) const LETTERS: &str = "letters/";

/// `location` is a URL such as `memory://letters/1`.
pub(crate) fn letter_folder(process: &Process, location: &str) -> Storage {
    Storage::new(Arc::new(Store(process.clone())), location.trim_start_matches("memory://").into(), location)
}

fn failure(why: &'static str) -> Error {
    Error::Generic { store: "simulated", source: why.into() }
}

/// At the worst, a request is signed just before its deadline.
fn in_time<T>(request: impl Fn(&World) -> Result<T>) -> impl Fn(&World) -> Result<T> {
    let terms = RequestConditions::current();
    move |world| match terms.is_overdue(world.now_millis() - SIGNATURE_LASTS_MILLIS) {
        true => Err(failure("the signature has expired")),
        false => request(world),
    }
}

impl Store {
    /// Sends a request, and returns the reply with the fault that it met.
    async fn call<T: 'static>(
        &self,
        verb: Verb,
        path: &str,
        request: impl Fn(&World) -> Result<T> + Send + Sync + 'static,
    ) -> Result<(T, Option<Fault>)> {
        let (process, world) = (&self.0, self.0.world());
        process.running().await;
        let call = Call { pod: process.pod(), verb, path };
        let (fault, latency) = world.fate_of(call);
        match fault {
            Some(Fault::CrashBefore) => process.crash(),
            Some(Fault::FreezeBefore(duration)) => process.freeze(duration),
            _ => {}
        }
        process.running().await;
        let delay = if let Some(Fault::Slow(delay)) = fault { delay } else { Duration::ZERO };
        sleep(latency + delay).await;

        let reply = match fault {
            Some(Fault::Refuse | Fault::LandLate(_)) => Err(failure("no answer")),
            _ => world.serve(call, &request),
        };
        let reply = match fault {
            Some(Fault::LoseReply) => Err(failure("no answer")),
            Some(Fault::Retry) => {
                sleep(latency * 8).await;
                world.serve(call, &request)
            }
            Some(Fault::LandLate(delay) | Fault::Echo(delay)) if matches!(verb, Verb::Put | Verb::Delete) => {
                let (world, pod, path) = (world.clone(), format!("{} (late)", call.pod), path.to_owned());
                world.stay_busy_for(delay);
                tokio::spawn(async move {
                    sleep(delay).await;
                    _ = world.serve(Call { pod: &pod, verb, path: &path }, &request);
                });
                reply
            }
            _ => reply,
        };
        match fault {
            Some(Fault::CrashAfter) => process.crash(),
            Some(Fault::FreezeAfter(duration)) => process.freeze(duration),
            _ => {}
        }
        process.running().await;
        reply.map(|reply| (reply, fault))
    }

    async fn list_pages(self, prefix: String, after: String) -> Result<Vec<ObjectMeta>> {
        let page = |after: String| {
            let prefix = prefix.clone();
            move |world: &World| Ok(world.state().objects.list(&prefix, &after).cloned().collect::<Vec<_>>())
        };
        let (mut objects, fault) = self.call(Verb::List, &prefix, page(after)).await?;
        if let Some(Fault::Slow(delay)) = fault
            && !objects.is_empty()
        {
            let last = self.0.world().random(|random| random.usize(..objects.len()));
            objects.truncate(last + 1);
            sleep(delay).await;
            objects.extend(self.call(Verb::List, &prefix, page(objects[last].location.to_string())).await?.0);
        }
        objects.retain(|object| object.location.as_ref().starts_with(LETTERS) == prefix.starts_with(LETTERS));
        Ok(objects)
    }
}

fn folder(prefix: Option<&Path>) -> String {
    prefix.filter(|prefix| !prefix.as_ref().is_empty()).map(|prefix| format!("{prefix}/")).unwrap_or_default()
}

#[async_trait]
impl ObjectStore for Store {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let (target, bytes) = (location.clone(), Bytes::from(payload));
        let put = in_time(move |world| world.put(&target, bytes.clone(), &options.mode));
        let (e_tag, _) = self.call(Verb::Put, location.as_ref(), put).await?;
        Ok(PutResult { e_tag: Some(e_tag), version: None, extensions: Default::default() })
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        Err(Error::NotSupported { source: "simulated files fit in one request".into() })
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        let (verb, target) = (if options.head { Verb::Head } else { Verb::Get }, location.clone());
        let get = move |world: &World| world.state().objects.get(target.as_ref());
        let ((meta, bytes), _) = self.call(verb, location.as_ref(), get).await?;
        let bytes = releases::as_seen_by(self.0.pod(), location.as_ref(), bytes);
        options.check_preconditions(&meta)?;
        let range = options.range.map_or(Ok(0..meta.size), |range| range.as_range(meta.size));
        let range = range.map_err(|_| failure("the range is not satisfiable"))?;
        let part = bytes.slice(range.start as usize..range.end as usize);
        let payload = GetResultPayload::Stream(stream::iter([Ok(part)]).boxed());
        Ok(GetResult { payload, meta, range, attributes: Default::default(), extensions: Default::default() })
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let store = self.clone();
        let delete = move |location: Path| {
            let (store, target) = (store.clone(), location.clone());
            let remove = move |world: &World| {
                world.delete(target.as_ref());
                Ok(())
            };
            async move { store.call(Verb::Delete, location.as_ref(), remove).await.map(|_| location.clone()) }
        };
        // A bulk delete keeps no order.
        locations.map_ok(delete).try_buffer_unordered(8).boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.list_with_offset(prefix, &Path::default())
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        let pages = stream::once(self.clone().list_pages(folder(prefix), offset.to_string()));
        pages.map_ok(|objects| stream::iter(objects).map(Ok)).try_flatten().boxed()
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        let (folder, mut objects, mut common_prefixes) = (folder(prefix), Vec::new(), Vec::new());
        for object in self.clone().list_pages(folder.clone(), String::new()).await? {
            let path = object.location.as_ref();
            match path[folder.len()..].find('/').map(|end| &path[..folder.len() + end]) {
                None => objects.push(object),
                Some(child) if common_prefixes.last().map(Path::as_ref) == Some(child) => {}
                Some(child) => common_prefixes.push(Path::parse(child)?),
            }
        }
        Ok(ListResult { common_prefixes, objects, extensions: Default::default() })
    }

    async fn copy_opts(&self, from: &Path, to: &Path, _: CopyOptions) -> Result<()> {
        let (source, target) = (from.clone(), to.clone());
        let copy = move |world: &World| {
            let (_, bytes) = world.state().objects.get(source.as_ref())?;
            world.put(&target, bytes, &PutMode::Overwrite)
        };
        self.call(Verb::Put, to.as_ref(), in_time(copy)).await.map(drop)
    }
}

impl Display for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "the store of {}", self.0.pod())
    }
}

impl Debug for Store {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, formatter)
    }
}
