//! The log on disk: one redb file of hash-chained commits and the blobs that they refer to.
//!
//! - Revisions have no gaps, and a commit is never rewritten.
//! - Only `rewrite` removes a blob, and it does so by replacing the file.
//! - `append` returns only after its commits and their blobs are synced, all or none.
//! - Nothing is returned from the file before its digest has been checked: redb does not check on reads.
//!
//! No projection is stored. That costs a replay at each start, and means none can disagree with the log.

mod backup;
mod damage;
mod folder;
mod packs;
mod replay;
mod replies;
mod rewrite;
mod shipping;
mod snapshot;
mod verify;

use std::fmt;
use std::fs::File;
use std::ops::{ControlFlow, RangeBounds};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use parking_lot::{RecursiveRwLock, RwLock};
use redb::backends::FileBackend;
use redb::{
    Builder, ConcurrencyMode, Database, DatabaseError, ReadOnlyDatabase, ReadTransaction, ReadableDatabase,
    ReadableTable, TableDefinition, WriteTransaction,
};

use crate::model::{Blobs, Code, Commit, Digest, Error, FORMAT, Result, Store, Time, decode, encode, erased};
use crate::state::State;
use packs::{Packer, ReadPacks, Recent};

pub use backup::{BackupFile, restore};
pub use damage::catching_damage;
pub use folder::{Folder, random, write_private};
pub use replies::Reply;
pub use shipping::Replacement;
pub use snapshot::{Progress, Record, Snapshot};
pub use verify::Verified;

/// The digest of the commit's bytes, then those bytes.
const COMMITS: TableDefinition<u64, &[u8]> = TableDefinition::new("commits");
/// For each blob that was erased, the revision that last did so. It stays if the same text is saved again.
const ERASED: TableDefinition<&[u8; 32], u64> = TableDefinition::new("erased");
const META: TableDefinition<&str, &str> = TableDefinition::new("meta");

/// The kernel caches the file too, and redb's default of 1 GiB only makes scans slower.
const CACHE_BYTES: usize = 8 << 20;

/// A commit with the bytes that are stored and hashed.
pub struct Sealed {
    pub commit: Commit,
    pub hash: Digest,
    record: Vec<u8>,
}

impl Sealed {
    pub fn new(commit: Commit) -> Self {
        let bytes = encode(&commit);
        let hash = Digest::of(&bytes);
        Self { commit, hash, record: [&hash.0[..], &bytes].concat() }
    }
}

/// All that one sync makes durable.
#[derive(Default)]
pub struct Batch {
    pub commits: Vec<Sealed>,
    pub blobs: Blobs,
    /// By the key of their request.
    pub replies: Vec<(Digest, Reply)>,
}

enum Handle {
    /// The recent blobs are updated after each commit, so a read that looks there first finds every published blob.
    Writer(Database, RwLock<Recent>),
    Reader(ReadOnlyDatabase),
    Closed,
}

impl Handle {
    fn writer(database: Database) -> Result<Self> {
        let reading = database.begin_read().map_err(storage)?;
        let recent = ReadPacks::open(&reading).and_then(|packs| packs.recent(&reading)).map_err(storage)?;
        Ok(Self::Writer(database, recent.into()))
    }

    fn begin_read(&self) -> Result<ReadTransaction> {
        match self {
            Self::Writer(database, _) => database.begin_read().map_err(storage),
            Self::Reader(database) => database.begin_read().map_err(storage),
            Self::Closed => Err(Error::new(Code::StorageFailed, "the log could not be reopened after a failed write")),
        }
    }
}

/// Puts redb on a file. Tests put a faulty disk between the two.
type Mount = Box<dyn Fn(&Builder, FileBackend) -> Result<Database, DatabaseError> + Send + Sync>;

pub struct Log {
    path: PathBuf,
    history: String,
    /// The history of the cluster that this log joined while it was empty.
    adopted: OnceLock<String>,
    mount: Mount,
    /// Locked for writing only to reopen the file. Recursive, because a scan reads blobs as it goes. An erasure
    /// swaps in another file and waits for no reader.
    handle: ArcSwap<RecursiveRwLock<Handle>>,
}

fn directly() -> Mount {
    Box::new(Builder::create_with_backend)
}

fn open_writer(mount: &Mount, path: &Path) -> Result<Database> {
    let file = File::options().read(true).write(true).open(path).map_err(storage)?;
    mount(&builder(), FileBackend::new(file)).map_err(storage)
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    // Lets another process read the file while the daemon writes it.
    builder.set_concurrency_mode(ConcurrencyMode::SingleWriter).set_cache_size(CACHE_BYTES);
    builder
}

fn storage(error: impl Into<redb::Error>) -> Error {
    match error.into() {
        error @ redb::Error::Corrupted(_) => Error::corrupt(format!("the log is damaged: {error}")),
        error => Error::new(Code::StorageFailed, format!("the log cannot be used: {error}")),
    }
}

impl Log {
    /// Opens the log of a folder that this process has locked, or starts one with a new history id.
    pub fn open(folder: &Folder) -> Result<Self> {
        Self::open_on(folder, directly())
    }

    pub fn open_on(folder: &Folder, mount: Mount) -> Result<Self> {
        let path = folder.log_path();
        folder.create_private(&path)?;
        let open = || {
            rewrite::remove_unfinished(&path)?;
            let database = open_writer(&mount, &path)?;
            initialise(&database).map_err(storage)?;
            Self::with(path.clone(), mount, Handle::writer(database)?)
        };
        open().map_err(|error| error.in_file(path.display()))
    }

    /// Works beside a running daemon. redb reads no file whose writer was killed until another has opened it, so
    /// then this does that for a moment, as the next start would. It changes no row.
    pub fn open_read_only(path: &Path) -> Result<Self> {
        let open = || builder().open_read_only(path);
        let database = match open() {
            Err(DatabaseError::RepairAborted) => match builder().open(path).map(drop) {
                Ok(()) | Err(DatabaseError::DatabaseAlreadyOpen) => open(),
                Err(error) => Err(error),
            },
            opened => opened,
        };
        database
            .map_err(storage)
            .and_then(|database| Self::with(path.into(), directly(), Handle::Reader(database)))
            .map_err(|error| error.in_file(path.display()))
    }

    fn with(path: PathBuf, mount: Mount, handle: Handle) -> Result<Self> {
        let mut log = Self {
            path,
            history: String::new(),
            adopted: OnceLock::new(),
            mount,
            handle: ArcSwap::from_pointee(handle.into()),
        };
        let meta = |key: &str| {
            log.read(|reading| {
                Ok(reading.open_table(META)?.get(key)?.map(|value| value.value().to_owned()).unwrap_or_default())
            })
        };
        let format = meta("format")?;
        let history = meta("history")?;
        if !format.parse().is_ok_and(|format| (1..=FORMAT).contains(&format)) {
            return Err(newer(format_args!("the log has format {format}, and this build reads up to format {FORMAT}")));
        }
        log.history = history;
        Ok(log)
    }

    /// Names this line of commits. Revisions of two histories cannot be compared.
    pub fn history(&self) -> &str {
        self.adopted.get().unwrap_or(&self.history)
    }

    fn read<T>(&self, read: impl FnOnce(&ReadTransaction) -> Result<T, redb::Error>) -> Result<T> {
        let current = self.handle.load();
        let handle = current.read();
        read(&handle.begin_read()?).map_err(storage)
    }

    /// After an error the outcome is unknown: call `reopen`, then `catch_up` to learn it.
    pub fn append(&self, batch: &Batch, now: Time) -> Result<()> {
        let current = self.handle.load();
        let handle = current.read();
        let Handle::Writer(database, recent) = &*handle else {
            return Err(Error::new(Code::StorageFailed, "the log is not open for writing"));
        };
        let added = write(database, &recent.read(), batch, now).map_err(storage)?;
        recent.write().update(added);
        Ok(())
    }

    /// After a failed write redb refuses all else until it is opened again. If the disk still takes no writes,
    /// this fails and leaves the log open for reading.
    pub fn reopen(&self) -> Result<()> {
        let current = self.handle.load();
        let mut handle = current.write();
        *handle = Handle::Closed;
        // The failure may have come between a rewrite's rename and the sync that makes it last.
        let synced = folder::sync_folder_of(&self.path).map_err(storage);
        match synced.and_then(|()| open_writer(&self.mount, &self.path)).and_then(Handle::writer) {
            Ok(writer) => *handle = writer,
            Err(error) => {
                *handle = builder().open_read_only(&self.path).map_or(Handle::Closed, Handle::Reader);
                return Err(error);
            }
        }
        Ok(())
    }

    /// Visits commits with their hashes, oldest first unless `reverse`.
    pub fn scan(
        &self,
        revisions: impl RangeBounds<u64>,
        reverse: bool,
        mut visit: impl FnMut(Commit, Digest) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        self.read(|reading| {
            let table = reading.open_table(COMMITS)?;
            let mut records = table.range((revisions.start_bound().cloned(), revisions.end_bound().cloned()))?;
            while let Some(record) = if reverse { records.next_back() } else { records.next() } {
                let (revision, record) = record?;
                match unseal(revision.value(), record.value()).and_then(|(commit, hash)| visit(commit, hash)) {
                    Ok(ControlFlow::Continue(())) => {}
                    stop => return Ok(stop.map(drop)),
                }
            }
            Ok(Ok(()))
        })?
    }

    pub fn commit(&self, revision: u64) -> Result<Commit> {
        let record = self
            .read(|reading| Ok(reading.open_table(COMMITS)?.get(revision)?.map(|it| unseal(revision, it.value()))))?;
        Ok(record.ok_or_else(|| Error::corrupt(format!("revision {revision} is missing from the log")))??.0)
    }

    /// Applies the commits after `state`'s, up to `last`, and checks that each links to the one before.
    pub fn catch_up(&self, state: &mut State, last: u64) -> Result<()> {
        self.snapshot(|snapshot| snapshot.catch_up(state, last, &|_, _| ()))
    }
}

impl Store for Log {
    fn blob(&self, digest: &Digest) -> Result<Arc<[u8]>> {
        let current = self.handle.load();
        let handle = current.read();
        let Handle::Writer(_, recent) = &*handle else { return self.snapshot(|snapshot| snapshot.blob(digest)) };
        let place = recent.read().place(digest);
        let find = |reading: ReadTransaction| -> Result<_, redb::Error> {
            let found = ReadPacks::open(&reading)?.find(digest, place)?;
            let is_erased = found.is_none() && reading.open_table(ERASED)?.get(&digest.0)?.is_some();
            Ok(checked(digest, found, is_erased))
        };
        find(handle.begin_read()?).map_err(storage)?
    }
}

fn checked(digest: &Digest, found: Option<Arc<[u8]>>, is_erased: bool) -> Result<Arc<[u8]>> {
    match found {
        Some(bytes) if Digest::of(&bytes) == *digest => Ok(bytes),
        Some(_) => Err(Error::corrupt(format!("the stored text {digest:.12} is damaged"))),
        None if is_erased => Err(erased()),
        None => Err(Error::corrupt(format!("the stored text {digest:.12} is missing"))),
    }
}

/// Fails unless `commit` follows the one with this revision and hash.
fn check_link(commit: &Commit, revision: u64, head: Digest) -> Result<()> {
    if (commit.revision, commit.previous) == (revision + 1, head) {
        return Ok(());
    }
    Err(Error::corrupt(format!("the hash chain is broken at revision {}", revision + 1)))
}

fn in_revision(revision: u64) -> impl Fn(Error) -> Error {
    move |error| Error::corrupt(format!("revision {revision}: {error}"))
}

fn new_history() -> String {
    hex::encode(random::<8>())
}

fn initialise(database: &Database) -> Result<(), redb::Error> {
    // A start must not need a write, or a full disk would stop reads too.
    if database.begin_read()?.list_tables()?.next().is_some() {
        return Ok(());
    }
    Ok(begin_history(database, &new_history())?.commit()?)
}

/// The first transaction of a new file.
fn begin_history(database: &Database, history: &str) -> Result<WriteTransaction, redb::Error> {
    let mut writing = database.begin_write()?;
    writing.set_quick_repair(true);
    {
        let mut meta = writing.open_table(META)?;
        meta.insert("format", FORMAT.to_string().as_str())?;
        meta.insert("history", history)?;
        writing.open_table(COMMITS)?;
        Packer::new(&writing)?.index()?;
        writing.open_table(ERASED)?;
        replies::create_tables(&writing)?;
    }
    Ok(writing)
}

fn write(database: &Database, recent: &Recent, batch: &Batch, now: Time) -> Result<Option<Recent>, redb::Error> {
    let mut writing = database.begin_write()?;
    // Without this, opening after a crash reads the whole file.
    writing.set_quick_repair(true);
    let added = Packer::new(&writing)?.append(&batch.blobs, recent)?;
    {
        let mut commits = writing.open_table(COMMITS)?;
        for sealed in &batch.commits {
            let replaced = commits.insert(sealed.commit.revision, &*sealed.record)?.is_some();
            if replaced {
                return Err(redb::Error::Corrupted(format!(
                    "revision {} was about to be written twice",
                    sealed.commit.revision
                )));
            }
        }
        replies::write(&writing, &batch.replies, now)?;
    }
    writing.commit()?;
    Ok(added)
}

fn unseal(revision: u64, record: &[u8]) -> Result<(Commit, Digest)> {
    let intact = record.split_first_chunk::<32>().filter(|(hash, bytes)| Digest::of(bytes).0 == **hash);
    let (hash, bytes) =
        intact.ok_or_else(|| Error::corrupt(format!("revision {revision} is damaged: it does not match its hash")))?;
    // The bytes are as they were written, so what cannot be read is from a later build.
    let commit: Commit = decode(bytes)
        .map_err(|error| newer(format_args!("revision {revision} holds an unknown event or field ({error})")))?;
    if !(1..=FORMAT).contains(&commit.format) {
        return Err(newer(format_args!("revision {revision} has format {}", commit.format)));
    }
    Ok((commit, Digest(*hash)))
}

fn newer(cause: fmt::Arguments) -> Error {
    Error::corrupt(cause).hint("a newer promptd wrote this; upgrade to read it")
}
