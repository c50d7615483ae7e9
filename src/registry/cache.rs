//! Bounded caches. Every key names immutable data, so only an erasure invalidates anything.

use std::borrow::Borrow;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter};

use crate::log::Log;
use crate::model::{
    Commit, CommitVisitor, Content, Digest, History, Manifest, Name, PromptId, Result, Store, unless_erased,
};

const MIB: u64 = 1 << 20;

/// An entry may go once it has not been read for this long. Or else every superseded version would stay until its
/// cache is full, and memory would follow the history instead of what is served.
const SWEEP: Duration = Duration::from_secs(60);

const FEW_EVENTS: usize = 64;

struct Entry<V> {
    value: V,
    bytes: usize,
    /// Since the last sweep.
    was_read: AtomicBool,
}

#[derive(Clone)]
struct ByBytes;

impl<K, V> Weighter<K, Arc<Entry<V>>> for ByBytes {
    fn weight(&self, _: &K, entry: &Arc<Entry<V>>) -> u64 {
        entry.bytes as u64 + 512
    }
}

pub struct Bounded<K, V> {
    entries: Cache<K, Arc<Entry<V>>, ByBytes>,
    times_cleared: AtomicU64,
    swept: Mutex<Instant>,
}

impl<K: Eq + Hash, V: Clone> Bounded<K, V> {
    fn new(bytes: u64) -> Self {
        // Few shards, because an entry has to fit in one.
        let options = OptionsBuilder::new()
            .shards(4)
            .estimated_items_capacity(bytes as usize / 8192)
            .weight_capacity(bytes)
            .build();
        let options = options.expect("all is set");
        let hasher = DefaultHashBuilder::default();
        let entries = Cache::with_options(options, ByBytes, hasher, DefaultLifecycle::default());
        Self { entries, times_cleared: AtomicU64::new(0), swept: Mutex::new(Instant::now()) }
    }

    /// Only this makes a cache grow, so only this sweeps.
    fn insert(&self, key: K, (value, bytes): (V, usize)) {
        if let Some(mut swept) = self.swept.try_lock().filter(|swept| swept.elapsed() >= SWEEP) {
            *swept = Instant::now();
            self.entries.retain(|_, entry| entry.was_read.swap(false, Ordering::Relaxed));
        }
        self.entries.insert(key, Arc::new(Entry { value, bytes, was_read: true.into() }));
    }

    fn get<Q: Eq + Hash + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let entry = self.entries.get(key)?;
        entry.was_read.store(true, Ordering::Relaxed);
        Some(entry.value.clone())
    }

    /// `make` gives the value and about how many bytes it holds.
    pub fn get_or<Q>(&self, key: &Q, make: impl FnOnce() -> Result<(V, usize)>) -> Result<V>
    where
        K: Borrow<Q>,
        Q: Eq + Hash + ToOwned<Owned = K> + ?Sized,
    {
        if let Some(value) = self.get(key) {
            return Ok(value);
        }
        let cleared = self.times_cleared.load(Ordering::SeqCst);
        let entry = make()?;
        self.insert(key.to_owned(), entry.clone());
        // It may have been made of text that was erased meanwhile.
        if self.times_cleared.load(Ordering::SeqCst) != cleared {
            self.entries.remove(key);
        }
        Ok(entry.0)
    }

    fn clear(&self) {
        self.times_cleared.fetch_add(1, Ordering::SeqCst);
        self.entries.clear();
    }

    pub fn bytes(&self) -> u64 {
        self.entries.weight()
    }
}

/// The log, with what was lately read from it kept in memory.
pub struct Stored {
    pub log: Log,
    contents: Bounded<Digest, Arc<Content>>,
    commits: Bounded<u64, Arc<Commit>>,
    users: Bounded<(u64, PromptId), Arc<[Name]>>,
    /// Held while one of `users` is searched for, so that the others who need it wait instead of searching too.
    searching: Mutex<()>,
    /// Each empties a cache of what was made of stored text.
    derived: Mutex<Vec<Box<dyn Fn() + Send>>>,
}

impl Stored {
    pub fn new(log: Log) -> Self {
        Self {
            log,
            contents: Bounded::new(32 * MIB),
            commits: Bounded::new(16 * MIB),
            users: Bounded::new(16 * MIB),
            searching: Mutex::default(),
            derived: Mutex::default(),
        }
    }

    pub(super) fn derived_cache<K, V>(&self, bytes: u64) -> Arc<Bounded<K, V>>
    where
        K: Eq + Hash + Send + Sync + 'static,
        V: Clone + Send + Sync + 'static,
    {
        let cache = Arc::new(Bounded::new(bytes));
        let emptied = cache.clone();
        self.derived.lock().push(Box::new(move || emptied.clear()));
        cache
    }

    /// For whenever the log may have lost text.
    pub(super) fn clear(&self) {
        self.contents.clear();
        self.derived.lock().iter().for_each(|clear| clear());
    }

    /// Whether the commit is at hand, and has few enough events to be read on a thread that serves requests.
    pub(super) fn is_quick_to_read(&self, revision: u64) -> bool {
        self.commits.get(&revision).is_some_and(|commit| commit.events.len() <= FEW_EVENTS)
    }

    /// Followers ask for a commit as soon as it is published.
    pub(super) fn remember(&self, commit: Commit) {
        self.commits.insert(commit.revision, weigh(Arc::new(commit)));
    }
}

fn weigh(commit: Arc<Commit>) -> (Arc<Commit>, usize) {
    let bytes = commit.events.len() * 512;
    (commit, bytes)
}

impl Store for Stored {
    fn blob(&self, digest: &Digest) -> Result<Arc<[u8]>> {
        self.log.blob(digest)
    }

    /// Reasons and causes stand in lists, which go on without what was erased.
    fn text(&self, digest: &Digest) -> Result<String> {
        Ok(unless_erased(self.log.text(digest))?.unwrap_or_else(|| "[erased]".into()))
    }

    fn content(&self, manifest: &Manifest) -> Result<Arc<Content>> {
        self.contents.get_or(&manifest.id(), || {
            let bytes = std::cell::Cell::new(0);
            let content = manifest
                .unpack(&|digest| self.blob(digest).inspect(|blob| bytes.update(|sum| sum + blob.len() + 256)))?;
            Ok((Arc::new(content), bytes.get()))
        })
    }
}

impl History for Stored {
    fn id(&self) -> &str {
        self.log.history()
    }

    fn commit(&self, revision: u64) -> Result<Arc<Commit>> {
        self.commits.get_or(&revision, || self.log.commit(revision).map(|commit| weigh(Arc::new(commit))))
    }

    fn shared_search(&self, revision: u64, prompt: PromptId, find: &dyn Fn() -> Arc<[Name]>) -> Arc<[Name]> {
        let key = (revision, prompt);
        let search = || {
            let _searching = self.searching.lock();
            self.users.get(&key).unwrap_or_else(|| {
                let names = find();
                self.users.insert(key, (names.clone(), size_of_val(&*names)));
                names
            })
        };
        // Other requests go on meanwhile, on another thread.
        self.users.get(&key).unwrap_or_else(|| tokio::task::block_in_place(search))
    }

    fn scan(&self, revisions: Range<u64>, reverse: bool, visit: CommitVisitor) -> Result<()> {
        self.log.scan(revisions, reverse, |commit, _| visit(&commit))
    }
}
