//! The one thread that decides and appends.
//!
//! All writes that are waiting share one sync. None is answered before it, not even a refusal, which may rest
//! on an earlier write of the same batch. Readers see a state only once it is durable.
//!
//! In a cluster the same thread runs the loop in `node`, which has the stream order each batch before it is synced.

mod erase;
mod node;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

use arc_swap::{ArcSwap, ArcSwapOption};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot, watch};

use super::metrics::add;
use super::{Call, Metrics, Stored, now};
use crate::api::erasure::ErasureReport;
use crate::decide::{Command, Outcome, Situation, decide};
use crate::log::{Batch, Reply, Sealed, random};
use crate::model::{Caller, Code, Commit, Error, FORMAT, RequestId, Result, Staged, Time, limits};
use crate::state::State;

pub use node::{MEMBER_FILE, Membership, leave_cluster};

const QUEUE: usize = 1024;
/// A batch is closed at this many writes, or once it holds this much text.
const BATCH_WRITES: usize = 256;
const BATCH_BYTES: usize = 16 << 20;

/// Commands that become one commit.
#[derive(Clone, Debug, Default)]
pub struct Write {
    pub commands: Vec<Command>,
    pub reason: Option<String>,
    /// The git commit that a push comes from.
    pub git: Option<String>,
}

impl Write {
    pub fn new(commands: impl IntoIterator<Item = Command>, reason: Option<String>) -> Self {
        Self { commands: commands.into_iter().collect(), reason, git: None }
    }

    pub(super) fn check(&self) -> Result<()> {
        limits::check_size("the reason", self.reason.as_ref().map_or(0, String::len), limits::REASON_BYTES)?;
        self.git.iter().try_for_each(|git| crate::model::name::check_title("git commit", git))
    }
}

struct Job {
    caller: Arc<Caller>,
    request: Option<RequestId>,
    write: Write,
}

type Answer<T> = oneshot::Sender<Result<T>>;

enum Task {
    Write(Job, Answer<Outcome>),
    Erase(Box<erase::Erasure>, Answer<ErasureReport>),
}

pub struct Published {
    pub state: ArcSwap<State>,
    pub revision: watch::Sender<u64>,
    /// Why the last append failed, until one succeeds.
    pub failure: ArcSwapOption<Error>,
}

pub struct Writer {
    pub published: Arc<Published>,
    running: Option<(mpsc::Sender<Task>, JoinHandle<()>)>,
}

impl Writer {
    pub fn start(stored: Arc<Stored>, state: State, metrics: &mut prometheus_client::registry::Registry) -> Self {
        Self::start_with(stored, state, metrics, Box::new(|| ()), None)
    }

    /// `clear_caches` is called whenever the log may have lost text.
    pub(super) fn start_with(
        stored: Arc<Stored>,
        state: State,
        metrics: &mut prometheus_client::registry::Registry,
        clear_caches: Box<dyn Fn() + Send>,
        membership: Option<Membership>,
    ) -> Self {
        let revision = watch::Sender::new(state.revision);
        let published =
            Arc::new(Published { state: ArcSwap::from_pointee(state), revision, failure: ArcSwapOption::empty() });
        let thread = Thread {
            stored,
            published: published.clone(),
            is_open: true,
            unsynced: Batch::default(),
            clear_caches,
            commits: add(metrics, "commits", "Commits made durable", Counter::default()),
            failures: add(metrics, "storage_failures", "Appends that failed", Counter::default()),
            syncs: add(
                metrics,
                "sync_duration_seconds",
                "Time to append and sync one batch of commits",
                Metrics::durations(),
            ),
        };
        let (queue, tasks) = mpsc::channel(QUEUE);
        let thread = std::thread::Builder::new()
            .name("writer".into())
            .spawn(move || match membership {
                Some(membership) => node::run(thread, tasks, membership),
                None => thread.run(tasks),
            })
            .expect("a thread can start");
        Self { published, running: Some((queue, thread)) }
    }

    pub async fn submit(&self, call: &Call, write: Write) -> Result<Outcome> {
        let job = Job { caller: call.caller.clone(), request: call.request, write };
        self.ask(|reply| Task::Write(job, reply)).await
    }

    async fn ask<T>(&self, task: impl FnOnce(Answer<T>) -> Task) -> Result<T> {
        let stopped = || Error::new(Code::Stopping, "the daemon is stopping");
        let (reply, answer) = oneshot::channel();
        self.running.as_ref().ok_or_else(stopped)?.0.try_send(task(reply)).map_err(|error| match error {
            TrySendError::Full(_) => Error::busy(format!("{QUEUE} writes are already waiting; try again")),
            TrySendError::Closed(_) => stopped(),
        })?;
        answer.await.map_err(|_| stopped())?
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        if let Some((queue, thread)) = self.running.take() {
            drop(queue);
            // A panic has been printed already.
            let _ = thread.join();
        }
    }
}

struct Thread {
    stored: Arc<Stored>,
    published: Arc<Published>,
    /// False from a failed append until the log has been reopened and read to its end.
    is_open: bool,
    /// What a cluster's stream has stored and the log has not. Always empty on a single daemon.
    unsynced: Batch,
    clear_caches: Box<dyn Fn() + Send>,
    commits: Counter,
    failures: Counter,
    syncs: Histogram,
}

/// The state is a value and changes only on success, so a bug in one decision fails that write alone.
fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::corrupt("this write hit a bug in promptd; nothing changed")))
}

impl Thread {
    /// A caller may have gone by the time of its answer. Its write stands all the same.
    fn run(mut self, mut tasks: mpsc::Receiver<Task>) {
        let mut waiting = None;
        while let Some(task) = waiting.take().or_else(|| tasks.blocking_recv()) {
            match task {
                Task::Erase(erasure, reply) => drop(reply.send(contained(|| self.erase(&erasure)))),
                Task::Write(job, reply) => match self.recover() {
                    Ok(()) => waiting = self.write_batch(Task::Write(job, reply), &mut tasks),
                    Err(error) => drop(reply.send(Err(error))),
                },
            }
        }
    }

    /// Commits `first` with the writes that wait behind it. Gives the erasure that ended the batch, if one did.
    fn write_batch(&mut self, first: Task, tasks: &mut mpsc::Receiver<Task>) -> Option<Task> {
        let mut state = State::clone(&self.published.state.load());
        let mut batch = Batch::default();
        let mut answers = Vec::new();
        let now = now();
        let mut bytes = 0;
        let mut next = Some(first);
        while let Some(Task::Write(job, reply)) = next {
            answers.push((reply, contained(|| self.add(&job, now, &mut state, &mut batch, &mut bytes))));
            next = (answers.len() < BATCH_WRITES && bytes < BATCH_BYTES).then(|| tasks.try_recv().ok()).flatten();
        }
        let synced = self.commit(state, batch, now);
        for (reply, answer) in answers {
            let _ = reply.send(synced.clone().and(answer));
        }
        next
    }

    /// Decides one write against `state`, and adds its commit to `batch`.
    fn add(&self, job: &Job, now: Time, state: &mut State, batch: &mut Batch, bytes: &mut usize) -> Result<Outcome> {
        if let Some(request) = job.request {
            let mut recent = self.unsynced.replies.iter().chain(&batch.replies);
            let in_batch = recent.find(|(key, _)| *key == request.key).map(|(_, reply)| Ok(reply.clone()));
            if let Some(reply) = in_batch.or_else(|| self.stored.log.reply(&request.key, now).transpose()) {
                return reply?.repeat(&request);
            }
        }
        let stored = Staged { blobs: &self.unsynced.blobs, stored: &*self.stored };
        let store =
            Staged { blobs: &batch.blobs, stored: if stored.blobs.0.is_empty() { stored.stored } else { &stored } };
        let situation = Situation { state, store: &store, caller: &job.caller, now, entropy: &random };
        let mut decision = decide(situation, &job.write.commands)?;
        if decision.outcome.changed {
            let sealed = Sealed::new(Commit {
                format: FORMAT,
                revision: decision.state.revision,
                previous: state.head,
                millis: decision.state.time.0,
                actor: job.caller.actor.clone(),
                reason: job
                    .write
                    .reason
                    .as_ref()
                    .filter(|reason| !reason.is_empty())
                    .map(|reason| decision.blobs.put(reason)),
                request: job.request,
                git: job.write.git.clone(),
                events: decision.events,
            });
            decision.state.head = sealed.hash;
            *state = decision.state;
            *bytes += decision.blobs.bytes();
            batch.blobs.0.extend(decision.blobs.0);
            batch.commits.push(sealed);
        }
        // Also for a write that changed nothing: its retry must not change something later.
        let reply = |request: RequestId| Reply {
            millis: now.0,
            fingerprint: request.fingerprint,
            outcome: Some(decision.outcome.clone()),
        };
        batch.replies.extend(job.request.map(|request| (request.key, reply(request))));
        Ok(decision.outcome)
    }

    /// Appends, and shows the new state to readers. On a single daemon this is what makes revisions final.
    fn commit(&mut self, state: State, batch: Batch, now: Time) -> Result<()> {
        if batch.commits.is_empty() && batch.replies.is_empty() {
            return Ok(());
        }
        let started = Instant::now();
        if let Err(cause) = self.stored.log.append(&batch, now) {
            tracing::error!(%cause, "a write failed; reopening the log");
            self.failures.inc();
            self.published.failure.store(Some(Arc::new(cause.clone())));
            self.is_open = false;
            // At once, because reads of the file fail until then too.
            let _ = self.recover();
            return Err(Error::new(Code::StorageFailed, cause)
                .hint("the write may have landed; retry with the same Idempotency-Key"));
        }
        self.syncs.observe(started.elapsed().as_secs_f64());
        self.commits.inc_by(batch.commits.len() as u64);
        batch.commits.into_iter().for_each(|sealed| self.stored.remember(sealed.commit));
        if self.published.failure.load().is_some() {
            self.published.failure.store(None);
        }
        self.publish(state);
        Ok(())
    }

    /// A commit whose sync failed can be in the file all the same, so the file says where the log ends.
    fn recover(&mut self) -> Result<()> {
        if !self.is_open {
            let mut state = State::clone(&self.published.state.load());
            self.stored.log.reopen().and_then(|()| self.stored.log.catch_up(&mut state, u64::MAX))?;
            self.publish(state);
            self.is_open = true;
        }
        Ok(())
    }

    fn publish(&self, state: State) {
        let revision = state.revision;
        self.published.state.store(Arc::new(state));
        self.published.revision.send_if_modified(|known| std::mem::replace(known, revision) != revision);
    }
}
