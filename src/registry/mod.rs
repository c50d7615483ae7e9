//! The one service that every edge calls, and the only writer of the log. It does five things:
//!
//! | To | Call |
//! |---|---|
//! | Learn who asks | `authenticate`, which gives a `Call` |
//! | Read | `reader`, which takes the published state and no lock |
//! | Parse templates before a save | `check` |
//! | Write | `write`, or `transact` if the commands depend on the state |
//! | Hear of commits | `follow` and `revisions` |
//!
//! Whatever has state of its own, such as caches, subscriptions or webhooks, is a part of `server`.

mod admin_token;
mod authentication;
mod backup;
mod cache;
mod cluster;
pub mod erasure;
mod follow;
mod fresh;
mod metrics;
mod templates;
mod transact;
mod vault;
mod writer;

pub use admin_token::{new_secret, reset_admin_token};
pub use authentication::{Call, Identity};
pub use cache::{Bounded, Stored};
pub use fresh::Contact;
pub use metrics::Metrics;
pub use vault::{Holder, Vault};
pub use writer::Writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{SystemTime, UNIX_EPOCH};

use tokio::sync::watch;

use crate::api::Cursor;
use crate::cluster::Cluster;
use crate::log::{self, Folder, Log};
use crate::model::{Caller, Code, Digest, Error, Result, Time};
use crate::query::{Administrator, Reader};
use crate::sandbox::{self, Sandbox};
use crate::state::State;

pub struct Registry {
    /// First, so that it is dropped, and its last commit synced, before the folder's lock goes.
    writer: Writer,
    stored: Arc<Stored>,
    pub metrics: Metrics,
    pub vault: Vault,
    sandbox: Sandbox,
    folder: Folder,
    cluster: Option<Arc<Cluster>>,
    /// Only ever true on a node of a cluster.
    is_starting: AtomicBool,
}

pub fn now() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
}

impl Registry {
    /// Replays the log. Call it inside a tokio runtime. With a cluster, it refuses every token until `start_serving`.
    pub fn open(
        folder: Folder,
        cluster: Option<Arc<Cluster>>,
        workers: &sandbox::Settings,
        secret_key_file: Option<&Path>,
    ) -> Result<Self> {
        // A node that joins a cluster starts with no log, and its key may have been put there for it.
        let made_its_key = cluster.is_none() && secret_key_file.is_none();
        folder.check_log_is_not_lost(if made_its_key {
            &[Folder::SECRET_KEY, Folder::ADMIN_TOKEN]
        } else {
            &[Folder::ADMIN_TOKEN]
        })?;
        let mut state = State::default();
        let log = log::catching_damage(&folder.log_path(), || {
            let log = Log::open(&folder)?;
            log.catch_up(&mut state, u64::MAX).map_err(|error| error.in_file(folder.log_path().display()))?;
            Ok(log)
        })?;
        let stored = Arc::new(Stored::new(log));
        let metrics = Metrics::new();
        let vault = Vault::open(&folder, secret_key_file)?;
        match &cluster {
            Some(cluster) => cluster.set_key(vault.keyed_digest(Digest::of("which key")), secret_key_file.is_some()),
            None => writer::leave_cluster(&stored.log)?,
        }
        let membership =
            cluster.clone().map(|cluster| writer::Membership { cluster, metrics: metrics.cluster.clone() });
        let writer = Writer::start(stored.clone(), state, &mut metrics.registry(), membership);
        let sandbox = Sandbox::start(workers, &mut metrics.registry())?;
        Ok(Self { writer, stored, metrics, vault, sandbox, folder, is_starting: cluster.is_some().into(), cluster })
    }

    pub fn history(&self) -> &str {
        self.stored.log.history()
    }

    /// The newest durable revision.
    pub fn revision(&self) -> u64 {
        self.writer.published.state.load().revision()
    }

    /// The newest durable revision, as it changes. A follower that falls behind holds nothing up and
    /// queues nothing: it reads the log from its own cursor.
    pub fn revisions(&self) -> watch::Receiver<u64> {
        self.writer.published.revision.subscribe()
    }

    pub fn cursor(&self, revision: u64) -> Cursor {
        Cursor { history: Some(self.history().into()), revision }
    }

    /// Fails on a node that is cut off, which cannot know whether the caller's token has been revoked.
    pub fn reader<'a>(&'a self, call: &'a Call) -> Result<Reader<'a>> {
        self.serving_reader(call).require_contact()
    }

    /// For the reads that go on while a node is cut off. It then selects only what labels point at.
    pub fn serving_reader<'a>(&'a self, call: &'a Call) -> Reader<'a> {
        let reader = Reader::new(&call.state, &*self.stored, &call.caller);
        if call.is_cut_off { reader.cut_off() } else { reader }
    }

    /// Runs a read that can go through much of the log where it holds up no other request.
    pub async fn read_aside<T: Send + 'static>(
        self: Arc<Self>,
        call: Call,
        read: impl FnOnce(Reader) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let reading = tokio::task::spawn_blocking(move || read(self.reader(&call)?));
        reading.await.map_err(|_| Error::new(Code::Stopping, "the read was interrupted"))?
    }

    /// The newest state, for the daemon's own work.
    pub fn inspect<T>(&self, read: impl FnOnce(Administrator) -> T) -> T {
        read(
            self.serving_reader(&self.call_as(Caller::system())).administrator().expect("the daemon may do everything"),
        )
    }

    /// A cache of up to `bytes` for what is made of stored text. An erasure empties it.
    pub fn cache<K: Eq + std::hash::Hash + Send + Sync + 'static, V: Clone + Send + Sync + 'static>(
        &self,
        bytes: u64,
    ) -> Arc<Bounded<K, V>> {
        self.stored.derived_cache(bytes)
    }

    /// For what a part keeps beside the log.
    pub fn data_file(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Why writes are failing, if they are.
    pub fn storage_error(&self) -> Option<String> {
        self.writer.published.failure.load_full().map(|error| error.to_string())
    }
}
