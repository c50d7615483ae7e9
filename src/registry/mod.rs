//! The one service that every edge calls, and the only writer of the log.
//!
//! A write goes: check templates, decide, append and sync, publish the new state, reply. A read takes the
//! published state and no lock.

mod audit;
mod cache;
mod catalogue;
mod cluster;
mod condense;
pub mod consumers;
mod conversation;
mod defaults;
pub mod edits;
pub mod erasure;
mod evaluations;
mod explain;
mod feed;
mod fresh;
mod metrics;
mod packaged;
mod preview;
mod projects;
mod reads;
mod receipts;
mod releases;
mod render;
mod run;
mod search;
mod sessions;
pub mod sources;
mod tokens;
mod views;
pub mod webhooks;
mod writer;
mod writes;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{SystemTime, UNIX_EPOCH};

use arc_swap::ArcSwapOption;
use tokio::sync::watch;

use crate::api::Status;
use crate::api::nats::NatsStatus;
use crate::cluster::Cluster;
use crate::log::{Folder, Log};
use crate::model::{At, Caller, Code, Digest, Error, RequestId, Result, Time, limits};
use crate::sandbox::{self, Sandbox};
use crate::server::providers::{self, Vault};
use crate::state::State;

pub use cache::Stored;
pub use defaults::DEFAULTS_SOURCE;
pub use fresh::Standing;
pub use metrics::Metrics;
pub use reads::Prepared;
pub use tokens::reset_admin_token;
pub use writer::{Write, Writer};

pub struct Registry {
    /// First, so that it is dropped, and its last commit synced, before the folder's lock goes.
    writer: Writer,
    pub stored: Arc<Stored>,
    pub metrics: Metrics,
    /// Kept current by the NATS edge, if there is one.
    pub nats_status: ArcSwapOption<NatsStatus>,
    sandbox: Sandbox,
    vault: Vault,
    runs: run::Runs,
    caches: Arc<cache::Answers>,
    sources: sources::Sources,
    edits: edits::Edits,
    codes: sessions::Codes,
    folder: Folder,
    consumers: Arc<consumers::Consumers>,
    webhooks: webhooks::Webhooks,
    cluster: Option<Arc<Cluster>>,
    /// Only ever true on a node of a cluster.
    is_starting: AtomicBool,
}

/// One request: who asks, and the one state that all its reads see.
#[derive(Clone)]
pub struct Call {
    pub caller: Arc<Caller>,
    pub state: Arc<State>,
    pub request: Option<RequestId>,
}

impl Call {
    /// Makes the write of this call safe to retry. `request` is all that was asked, in any fixed form.
    pub fn with_key(mut self, key: &[u8], request: &[&[u8]]) -> Result<Self> {
        limits::check_size("the idempotency key", key.len(), limits::IDEMPOTENCY_KEY_BYTES)?;
        let of = |parts: &[&[u8]]| Digest::of(parts.iter().flat_map(|part| Digest::of(part).0).collect::<Vec<u8>>());
        self.request =
            Some(RequestId { key: of(&[self.caller.actor.subject.as_bytes(), key]), fingerprint: of(request) });
        Ok(self)
    }
}

pub fn now() -> Time {
    Time(SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64))
}

impl Registry {
    /// Replays the log. Call it inside a tokio runtime.
    pub fn open(folder: Folder, workers: &sandbox::Settings, providers: &providers::Settings) -> Result<Self> {
        Self::open_in(None, folder, workers, providers)
    }

    /// As `open`. With a cluster, it refuses every token until `open_doors`.
    pub fn open_in(
        cluster: Option<Arc<Cluster>>,
        folder: Folder,
        workers: &sandbox::Settings,
        providers: &providers::Settings,
    ) -> Result<Self> {
        let stored = Arc::new(Stored::new(Log::open(&folder)?));
        let mut state = State::default();
        stored.log.catch_up(&mut state, u64::MAX).map_err(|error| error.in_file(folder.log_path().display()))?;
        let metrics = Metrics::new();
        let vault = Vault::open(&folder, providers.secret_key_file.as_deref())?;
        let caches = Arc::new(cache::Answers::new());
        let consumers = Arc::new(consumers::Consumers::new(&metrics));
        let webhooks = webhooks::Webhooks::new(&metrics, cluster.as_deref());
        let clear_caches = {
            let caches = caches.clone();
            let consumers = consumers.clone();
            Box::new(move || {
                caches.clear();
                consumers.clear_caches();
            })
        };
        match &cluster {
            Some(cluster) => {
                cluster.set_key(vault.disguise(Digest::of("which key")), providers.secret_key_file.is_some());
                consumers.hear_from(cluster);
            }
            None => writer::leave_cluster(&stored.log)?,
        }
        let membership =
            cluster.clone().map(|cluster| writer::Membership { cluster, metrics: metrics.cluster.clone() });
        let writer = Writer::start_with(stored.clone(), state, &mut metrics.registry(), clear_caches, membership);
        let sandbox = Sandbox::start(workers, &mut metrics.registry())?;
        let sources = sources::Sources::new(folder.path(), &mut metrics.registry());
        Ok(Self {
            writer,
            sandbox,
            runs: run::Runs::new(providers, &metrics),
            vault,
            sources,
            edits: edits::Edits::default(),
            codes: sessions::Codes::default(),
            caches,
            nats_status: ArcSwapOption::empty(),
            stored,
            metrics,
            folder,
            consumers,
            webhooks,
            is_starting: cluster.is_some().into(),
            cluster,
        })
    }

    pub fn history(&self) -> &str {
        self.stored.log.history()
    }

    /// The newest durable state.
    pub fn state(&self) -> Arc<State> {
        self.writer.published.state.load_full()
    }

    /// The newest durable revision, as it changes. A follower that falls behind holds nothing up and
    /// queues nothing: it reads the log from its own cursor.
    pub fn revisions(&self) -> watch::Receiver<u64> {
        self.writer.published.revision.subscribe()
    }

    pub fn authenticate(&self, secret: &str) -> Result<Call> {
        self.check_started()?;
        let state = self.state();
        let token = state.token_by_secret(&self.token_digest(secret)?);
        let token = token.ok_or_else(|| Error::new(Code::UnknownToken, "this token is not known"))?;
        token.check_valid(now())?;
        Ok(Call { caller: token.caller.clone(), state, request: None })
    }

    /// As `authenticate`, from the value of an `Authorization` header.
    pub fn authenticate_header(&self, header: Option<&str>) -> Result<Call> {
        match header.and_then(|value| value.split_once(' ')) {
            Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => self.authenticate(secret.trim()),
            _ => Err(Error::new(Code::MissingToken, "send the header `Authorization: Bearer TOKEN`")),
        }
    }

    /// For a caller that is already known, or that has no token.
    pub fn call_as(&self, caller: impl Into<Arc<Caller>>) -> Call {
        Call { caller: caller.into(), state: self.state(), request: None }
    }

    /// The revision that a read is for: the newest, unless `at` names another.
    pub fn revision_at(&self, call: &Call, at: Option<At>) -> Result<u64> {
        let head = call.state.revision;
        match at {
            None => Ok(head),
            Some(At::Revision(revision)) if revision <= head => Ok(revision),
            Some(At::Revision(revision)) => Err(Error::new(
                Code::RevisionNotFound,
                format!("there is no revision {revision}; the newest is {head}"),
            )),
            Some(At::Time(time)) => {
                let mut low = 0;
                let mut high = head;
                while low < high {
                    let middle = high - (high - low) / 2;
                    if self.stored.commit(middle)?.time() <= time { low = middle } else { high = middle - 1 }
                }
                Ok(low)
            }
        }
    }

    pub fn status(&self, call: &Call) -> Result<Status> {
        Ok(Status {
            version: env!("CARGO_PKG_VERSION").into(),
            history: self.history().into(),
            revision: call.state.revision,
            head: call.state.head.to_string(),
            subject: call.caller.actor.subject.to_string(),
            storage_error: self.writer.published.failure.load_full().map(|error| error.to_string()),
            files: self.file_statuses(call)?,
            nats: self.nats_status.load().as_deref().cloned(),
            cluster: self.cluster.as_ref().map(|cluster| cluster.status()),
            workers: self.sandbox.status(),
            webhooks: self.webhook_statuses(call)?,
        })
    }
}
