//! Local disk as a store that syncs its writes and can replace a file only if it is unchanged.
//!
//! `LocalFileSystem` hides names that end in `#` and digits, so the lock and the staged files have such names.

use std::fmt::{self, Display};
use std::fs::{self, File, Metadata, TryLockError};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::{Path as FilePath, PathBuf};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use async_trait::async_trait;
use bytes::Bytes;
use futures::stream::{BoxStream, StreamExt, TryStreamExt};
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, ListResult, MultipartUpload, ObjectMeta, ObjectStore, PutMode,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use crate::RequestConditions;

/// Each folder has one lock, which is never deleted. It is a file because NFS locks only what is open for writing.
const LOCK_NAME: &str = ".lock#0";
/// Only a frozen process holds the lock for more than a moment.
const LOCK_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub(super) struct LocalStore {
    files: LocalFileSystem,
    lock_wait: Duration,
}

impl LocalStore {
    pub(super) fn new() -> Self {
        Self { files: LocalFileSystem::new().with_fsync(true), lock_wait: LOCK_WAIT }
    }

    async fn update(&self, location: &Path, payload: PutPayload, expected: String) -> Result<PutResult> {
        let file = self.files.path_to_filesystem(location)?;
        let lock_wait = self.lock_wait;
        match tokio::task::spawn_blocking(move || replace(&file, &expected, &payload, lock_wait)).await? {
            Ok(Some(e_tag)) => Ok(written(e_tag)),
            Ok(None) => Err(Error::Precondition { path: location.to_string(), source: "the file has changed".into() }),
            Err(error) => Err(failed("replace", location, &error)),
        }
    }

    async fn put_before_deadline(
        &self,
        location: &Path,
        payload: PutPayload,
        only_if_absent: bool,
        conditions: RequestConditions,
    ) -> Result<PutResult> {
        let file = self.files.path_to_filesystem(location)?;
        match tokio::task::spawn_blocking(move || put_in_time(&file, &payload, only_if_absent, conditions)).await? {
            Ok(e_tag) => Ok(written(e_tag)),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                Err(Error::AlreadyExists { path: location.to_string(), source: error.into() })
            }
            Err(error) => Err(failed("write", location, &error)),
        }
    }
}

fn written(e_tag: String) -> PutResult {
    PutResult { e_tag: Some(e_tag), version: None, extensions: Default::default() }
}

/// Keeps the error's kind, by which a denial is told from an outage.
fn failed(verb: &str, location: &Path, error: &io::Error) -> Error {
    let source = io::Error::new(error.kind(), format!("cannot {verb} /{location}: {error}"));
    Error::Generic { store: "LocalFileSystem", source: source.into() }
}

impl Display for LocalStore {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("local disk")
    }
}

#[async_trait]
impl ObjectStore for LocalStore {
    async fn put_opts(&self, location: &Path, payload: PutPayload, options: PutOptions) -> Result<PutResult> {
        let conditions = RequestConditions::current();
        match options.mode {
            PutMode::Update(version) => self.update(location, payload, version.e_tag.unwrap_or_default()).await,
            _ if conditions.not_after.is_none() => self.files.put_opts(location, payload, options).await,
            mode => self.put_before_deadline(location, payload, mode == PutMode::Create, conditions).await,
        }
    }

    async fn put_multipart_opts(
        &self,
        location: &Path,
        options: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        self.files.put_multipart_opts(location, options).await
    }

    async fn get_opts(&self, location: &Path, options: GetOptions) -> Result<GetResult> {
        self.files.get_opts(location, options).await
    }

    async fn get_ranges(&self, location: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.files.get_ranges(location, ranges).await
    }

    fn delete_stream(&self, locations: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        let files = self.files.clone();
        let tidied = locations.and_then(move |location| {
            let path = files.path_to_filesystem(&location);
            async move {
                let path = path?;
                let removed = tokio::task::spawn_blocking(move || remove(&path)).await?;
                removed.map_err(|error| failed("delete", &location, &error))?;
                Ok(location)
            }
        });
        tidied.boxed()
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.files.list(prefix)
    }

    fn list_with_offset(&self, prefix: Option<&Path>, offset: &Path) -> BoxStream<'static, Result<ObjectMeta>> {
        self.files.list_with_offset(prefix, offset)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.files.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, from: &Path, to: &Path, options: CopyOptions) -> Result<()> {
        self.files.copy_opts(from, to, options).await
    }
}

/// Deletes a file, what a killed process has staged for it, and a write's marker folders once they are empty.
fn remove(path: &FilePath) -> io::Result<()> {
    let mut number = 1;
    while fs::remove_file(staged_path(path, number)).is_ok() {
        number += 1;
    }
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        _ => {}
    }
    let is_of_a_write = |folder: &&FilePath| folder.ancestors().skip(1).any(|parent| parent.ends_with(".hoodie/.temp"));
    for folder in path.ancestors().skip(1).take_while(is_of_a_write) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}

fn staged_path(target: &FilePath, number: u64) -> PathBuf {
    let mut path = target.as_os_str().to_owned();
    path.push(format!("#{number}"));
    path.into()
}

/// The deadline is checked once the staged file exists. Whoever deletes the name later removes that too, so a process
/// that stands still after the check has nothing left to rename. Returns the ETag.
fn put_in_time(
    path: &FilePath,
    payload: &PutPayload,
    only_if_absent: bool,
    conditions: RequestConditions,
) -> io::Result<String> {
    let folders: Vec<&FilePath> = path.ancestors().skip(1).collect();
    let new_folders = folders.iter().take_while(|folder| !folder.exists()).count();
    if new_folders > 0 {
        fs::create_dir_all(folders[0])?;
    }
    let mut staged = Staged::create(path)?;
    conditions.require_in_time()?;
    payload.iter().try_for_each(|bytes| staged.file.write_all(bytes))?;
    staged.file.sync_all()?;
    let e_tag = e_tag(&staged.file.metadata()?);
    if only_if_absent {
        fs::hard_link(&staged.path, path)?;
    } else {
        staged.rename(path)?;
    }
    drop(staged);
    folders.iter().take(new_folders + 1).try_for_each(|folder| File::open(folder)?.sync_all())?;
    Ok(e_tag)
}

/// Returns the new ETag, or `None` if the file is not the expected one.
fn replace(path: &FilePath, expected: &str, payload: &PutPayload, lock_wait: Duration) -> io::Result<Option<String>> {
    let unchanged = || match fs::metadata(path) {
        Ok(metadata) => Ok(Some(metadata).filter(|metadata| e_tag(metadata) == expected)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    };
    let (Some(old), Some(folder)) = (unchanged()?, path.parent()) else { return Ok(None) };
    let mut staged = Staged::create(path)?;
    payload.iter().try_for_each(|bytes| staged.file.write_all(bytes))?;
    let new = stamp_after(&staged.file, &old)?;
    staged.file.sync_all()?;
    {
        let _lock = lock(folder, lock_wait)?;
        // Opening makes an NFS client refresh what it has cached about the file.
        drop(File::open(path));
        if unchanged()?.is_none() {
            return Ok(None);
        }
        staged.rename(path)?;
    }
    File::open(folder)?.sync_all()?;
    Ok(Some(e_tag(&new)))
}

/// Returns the ETag that `LocalFileSystem` reports.
fn e_tag(metadata: &Metadata) -> String {
    format!("\"{:x}-{:x}-{:x}\"", metadata.ino(), modified_micros(metadata), metadata.len())
}

fn modified_micros(metadata: &Metadata) -> u128 {
    metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok()).unwrap_or_default().as_micros()
}

/// Inodes are reused and sizes recur, so only a rising time keeps an ETag from coming back.
fn stamp_after(file: &File, old: &Metadata) -> io::Result<Metadata> {
    // Some file systems round to a millisecond, or to two seconds.
    for step in [Duration::from_micros(1), Duration::from_millis(1), Duration::from_secs(1), Duration::from_secs(2)] {
        file.set_modified(SystemTime::now().max(old.modified()? + step))?;
        let new = file.metadata()?;
        if modified_micros(&new) > modified_micros(old) {
            return Ok(new);
        }
    }
    Err(io::Error::other("the file system does not keep modification times"))
}

/// The lock is held until the file is closed, or its process ends.
fn lock(folder: &FilePath, wait: Duration) -> io::Result<File> {
    let file = File::options().write(true).create(true).truncate(false).open(folder.join(LOCK_NAME))?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) if started.elapsed() < wait => std::thread::sleep(Duration::from_millis(1)),
            Err(TryLockError::WouldBlock) => {
                return Err(io::Error::new(io::ErrorKind::TimedOut, "another process keeps its folder locked"));
            }
        }
    }
}

/// A file that is deleted unless it is renamed.
struct Staged {
    file: File,
    path: PathBuf,
    is_renamed: bool,
}

impl Staged {
    fn create(target: &FilePath) -> io::Result<Self> {
        let mut number = 1_u64;
        loop {
            let path = staged_path(target, number);
            match File::create_new(&path) {
                Ok(file) => return Ok(Self { file, path, is_renamed: false }),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => number += 1,
                Err(error) => return Err(error),
            }
        }
    }

    fn rename(&mut self, target: &FilePath) -> io::Result<()> {
        fs::rename(&self.path, target)?;
        // The name is free again, and may at once be somebody else's.
        self.is_renamed = true;
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if !self.is_renamed {
            _ = fs::remove_file(&self.path);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use object_store::{ObjectStoreExt, UpdateVersion};
    use tempfile::TempDir;

    use super::*;

    async fn counter() -> (TempDir, LocalStore, Path) {
        let (folder, store) = (tempfile::tempdir().unwrap(), LocalStore::new());
        let path = Path::from_absolute_path(folder.path().join("counter")).unwrap();
        store.put(&path, "0".into()).await.unwrap();
        (folder, store, path)
    }

    async fn update(store: &LocalStore, path: &Path, e_tag: Option<String>, text: String) -> Result<PutResult> {
        store.put_opts(path, text.into(), PutMode::Update(UpdateVersion { e_tag, version: None }).into()).await
    }

    #[tokio::test]
    async fn replaces_only_the_version_that_was_read() {
        let (folder, store, path) = counter().await;
        let first = store.head(&path).await.unwrap().e_tag;
        let second = update(&store, &path, first.clone(), "1".into()).await.unwrap().e_tag;
        assert_eq!(store.head(&path).await.unwrap().e_tag, second);
        for stale in [first, None] {
            assert!(matches!(update(&store, &path, stale, "2".into()).await, Err(Error::Precondition { .. })));
        }
        assert_eq!(fs::read(folder.path().join("counter")).unwrap(), b"1");
        let listed = store.list_with_delimiter(Some(&Path::from_absolute_path(folder.path()).unwrap())).await.unwrap();
        assert_eq!(listed.objects.len(), 1);

        store.delete(&path).await.unwrap();
        assert!(matches!(update(&store, &path, second, "2".into()).await, Err(Error::Precondition { .. })));
    }

    #[tokio::test]
    async fn an_e_tag_never_returns_even_when_the_clock_is_behind() {
        let (folder, store, path) = counter().await;
        let future = SystemTime::now() + Duration::from_secs(3600);
        File::open(folder.path().join("counter")).unwrap().set_modified(future).unwrap();
        let mut previous = store.head(&path).await.unwrap();
        let mut seen = HashSet::new();
        for _ in 0..10 {
            update(&store, &path, previous.e_tag, "0".into()).await.unwrap();
            let current = store.head(&path).await.unwrap();
            assert!(current.last_modified > previous.last_modified && seen.insert(current.e_tag.clone()));
            previous = current;
        }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn stores_that_share_only_the_disk_lose_no_update() {
        let (folder, _, path) = counter().await;
        let add_ten = |path: Path| async move {
            let (store, mut added) = (LocalStore::new(), 0);
            while added < 10 {
                let read = store.get(&path).await.unwrap();
                let e_tag = read.meta.e_tag.clone();
                let count: u32 = str::from_utf8(&read.bytes().await.unwrap()).unwrap().parse().unwrap();
                match update(&store, &path, e_tag, (count + 1).to_string()).await {
                    Ok(_) => added += 1,
                    Err(error) => assert!(matches!(error, Error::Precondition { .. }), "{error}"),
                }
            }
        };
        futures::future::try_join_all((0..6).map(|_| tokio::spawn(add_ten(path.clone())))).await.unwrap();
        assert_eq!(fs::read(folder.path().join("counter")).unwrap(), b"60");
        assert_eq!(folder.path().read_dir().unwrap().count(), 2, "only the counter and the lock remain");
    }

    #[tokio::test]
    async fn a_write_with_a_deadline_lands_only_in_time() {
        let (folder, store, existing) = counter().await;
        let path = Path::from_absolute_path(folder.path().join("new/partition/file")).unwrap();
        let until = |not_after| RequestConditions { not_after: Some(not_after), ..RequestConditions::default() };
        assert!(until(0).apply(store.put(&path, "late".into())).await.is_err());
        assert_eq!(folder.path().join("new/partition").read_dir().unwrap().count(), 0);

        let written = until(i64::MAX).apply(store.put(&path, "prompt".into())).await.unwrap();
        assert_eq!(store.head(&path).await.unwrap().e_tag, written.e_tag);
        let again = until(i64::MAX).apply(store.put_opts(&existing, "1".into(), PutMode::Create.into())).await;
        assert!(matches!(again, Err(Error::AlreadyExists { .. })));
    }

    #[test]
    fn deleting_a_name_takes_the_staged_file_from_a_frozen_writer() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let mut staged = Staged::create(&path).unwrap();
        remove(&path).unwrap();
        assert!(staged.rename(&path).is_err() && !path.exists());
    }

    #[tokio::test]
    async fn gives_up_on_a_lock_that_stays_held() {
        let (folder, store, path) = counter().await;
        let store = LocalStore { lock_wait: Duration::from_millis(20), ..store };
        let e_tag = store.head(&path).await.unwrap().e_tag;
        let held = lock(folder.path(), Duration::ZERO).unwrap();
        let error = update(&store, &path, e_tag.clone(), "1".into()).await.unwrap_err();
        assert!(error.to_string().contains("keeps its folder locked"), "{error}");
        drop(held);
        update(&store, &path, e_tag, "1".into()).await.unwrap();
    }
}
