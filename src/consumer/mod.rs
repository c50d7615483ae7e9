//! The client that applications embed: a local copy of their prompts, kept fresh, and rendered in process.
//!
//! ```no_run
//! # async fn example() -> promptd::model::Result<()> {
//! use promptd::consumer::{Client, Options, request};
//!
//! let client = Client::new(Options::from_env("support-bot"))?;
//! let turn = client.turn();
//! let served = turn.render(request("support/system@stable", serde_json::json!({"user": "Guest"}))?).await?;
//! println!("{}", served.rendered.system);
//! # Ok(()) }
//! ```

mod copy;
mod disk;
mod follow;
mod notifications;
mod options;
mod report;
mod rules;
mod snapshot;
pub mod transport;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::{CancellationToken, DropGuard};

use crate::api::{Cursor, Render};
use crate::model::name::check_title;
use crate::model::{Code, Error, ErrorKind, Result};
use copy::LocalCopy;
use snapshot::{Link, Snapshot};
use transport::Remote;

pub use options::{Nats, Options, cache_folder};
pub use rules::{Answer, Models, Prompt};
pub use turn::{Served, Turn, request};

pub use crate::api::consumers::Source;

/// Clones share one copy and one connection. The last one to be dropped ends the background tasks.
#[derive(Clone)]
pub struct Client {
    shared: Arc<Shared>,
    _running: Arc<DropGuard>,
}

/// What turns and the background tasks share.
struct Shared {
    name: String,
    id: String,
    remote: Remote,
    timeout: Duration,
    copy: LocalCopy,
    file: Option<disk::CacheFile>,
    fallbacks: report::Fallbacks,
    stop: CancellationToken,
    /// Cancelled when the file is written and the report withdrawn.
    stopped: CancellationToken,
}

#[derive(Clone, Debug, serde::Serialize)]
pub struct Status {
    /// As `promptd consumers` shows it.
    pub id: String,
    pub history: Option<String>,
    pub revision: Option<u64>,
    /// The copy is not known to be current.
    pub stale: bool,
    /// Why, unless the client is only starting.
    pub error: Option<String>,
    /// Why the cache file could not be read or written, until it has been written.
    pub cache_error: Option<String>,
    /// References held, once for each set of scopes and context.
    pub held: usize,
}

impl Client {
    /// Reads the cache file and starts to follow the daemon, which need not be up. Call it inside a tokio runtime.
    pub fn new(options: Options) -> Result<Self> {
        Self::start(options, None)
    }

    /// A client that starts from this one's copy. It takes no lock, so a process may call it after `fork`.
    pub fn successor(&self, options: Options) -> Result<Self> {
        Self::start(options, Some(&self.shared.copy.current()))
    }

    fn start(options: Options, inherited: Option<&Snapshot>) -> Result<Self> {
        check_title("consumer name", &options.name)?;
        if options.token.trim().is_empty() {
            return Err(Error::new(Code::MissingToken, "no token was given")
                .with_kind(ErrorKind::Malformed)
                .hint("set PROMPTD_TOKEN"));
        }
        let remote =
            Remote::trusting(&options.url, &options.token, options.ca_file.as_deref())?.within(options.timeout);
        let file = disk::CacheFile::new(&options);
        let notifications = options.nats.map(notifications::Notifications::new).transpose()?;
        let start = inherited.cloned().or_else(|| file.as_ref()?.read()).unwrap_or_default();
        let edition = start.edition;
        start.place.iter().for_each(|place| remote.saw(place));
        let shared = Arc::new(Shared {
            name: options.name,
            id: format!("{:012x}", getrandom::u64().expect("the system has random numbers") >> 16),
            remote,
            timeout: options.timeout,
            copy: LocalCopy::new(Snapshot { link: Link::Starting, ..start }),
            file,
            fallbacks: report::Fallbacks::default(),
            stop: CancellationToken::new(),
            stopped: CancellationToken::new(),
        });
        tokio::spawn(follow::run(shared.clone(), notifications));
        tokio::spawn(report::run(shared.clone(), edition));
        Ok(Self { _running: shared.stop.clone().drop_guard().into(), shared })
    }

    /// Pins the copy's revision. A turn begun before the first contact with the daemon pins at its first read.
    pub fn turn(&self) -> Turn {
        Turn::new(self.shared.clone(), true)
    }

    /// A turn that takes its revision only when it first has to fetch, so it finds a prompt made a moment ago.
    /// For a single read.
    pub fn once(&self) -> Turn {
        Turn::new(self.shared.clone(), false)
    }

    pub async fn render(&self, request: Render) -> Result<Served> {
        self.once().render(request).await
    }

    pub async fn ask(&self, prompt: &Prompt, request: Render, models: &Models) -> Result<Answer> {
        self.once().ask(prompt, request, models).await
    }

    /// Returns once the copy is current and at `revision` or past it. It has no time limit of its own.
    pub async fn reached(&self, revision: u64) {
        let is_there = |it: &Snapshot| it.is_connected() && it.place.as_ref().is_some_and(|at| at.revision >= revision);
        self.shared.copy.wait_for(is_there).await;
    }

    pub fn status(&self) -> Status {
        let snapshot = self.shared.copy.current();
        let place = snapshot.place.as_deref();
        Status {
            id: self.shared.id.clone(),
            history: place.and_then(|Cursor { history, .. }| history.clone()),
            revision: place.map(|place| place.revision),
            stale: !snapshot.is_live(),
            error: snapshot.link.error().map(Error::to_string),
            cache_error: self.shared.file.as_ref().and_then(disk::CacheFile::error),
            held: snapshot.entries.len(),
        }
    }

    /// Writes the cache file and withdraws the report, so that `promote --wait` does not wait for this client.
    /// Later reads fail.
    pub async fn close(&self) {
        self.shared.stop.cancel();
        self.shared.stopped.cancelled().await;
    }
}

impl Shared {
    /// A call to the daemon, within the client's time limit and `extra`.
    async fn within<T>(&self, extra: Duration, call: impl Future<Output = Result<T>>) -> Result<T> {
        let limit = self.timeout + extra;
        tokio::time::timeout(limit, call).await.unwrap_or_else(|_| Err(timed_out(limit)))
    }
}

fn timed_out(limit: Duration) -> Error {
    Error::new(Code::TimedOut, format!("promptd did not answer within {limit:?}"))
}

/// No code that can panic runs under these locks. They are not `parking_lot`'s, whose state a `fork` would share.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
