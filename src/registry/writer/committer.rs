//! Turning writes into commits, and commits into a durable, published state. Both sequencers work through this.

use std::sync::Arc;
use std::time::Instant;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::histogram::Histogram;

use super::{Job, Published};
use crate::decide::{Outcome, Situation, decide};
use crate::log::{Batch, Reply, Sealed, random};
use crate::model::{Code, Commit, Error, FORMAT, RequestId, Result, Staged, Time};
use crate::registry::metrics::add;
use crate::registry::{Metrics, Stored, now};
use crate::state::State;

pub(super) struct Committer {
    pub stored: Arc<Stored>,
    pub published: Arc<Published>,
    /// False from a failed append until the log has been reopened and read to its end.
    pub is_open: bool,
    /// What a cluster's stream has stored and the log has not. Always empty on a single daemon.
    pub unsynced: Batch,
    pub commits: Counter,
    failures: Counter,
    syncs: Histogram,
}

/// Writes that have been decided, each against the state that the one before it left.
pub(super) struct Decided {
    pub state: State,
    pub batch: Batch,
    pub now: Time,
    /// Of the text in `batch`.
    pub bytes: usize,
}

impl Decided {
    pub fn new(state: State) -> Self {
        Self { state, batch: Batch::default(), now: now(), bytes: 0 }
    }
}

impl Committer {
    pub fn new(
        stored: Arc<Stored>,
        published: Arc<Published>,
        metrics: &mut prometheus_client::registry::Registry,
    ) -> Self {
        Self {
            stored,
            published,
            is_open: true,
            unsynced: Batch::default(),
            commits: add(metrics, "commits", "Commits made durable", Counter::default()),
            failures: add(metrics, "storage_failures", "Appends that failed", Counter::default()),
            syncs: add(
                metrics,
                "sync_duration_seconds",
                "Time to append and sync one batch of commits",
                Metrics::durations(),
            ),
        }
    }

    /// The newest durable state.
    pub fn state(&self) -> State {
        State::clone(&self.published.state.load())
    }

    /// Decides one more write, and adds its commit to the batch.
    pub fn decide(&self, job: &Job, Decided { state, batch, now, bytes }: &mut Decided) -> Result<Outcome> {
        let now = *now;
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
                revision: decision.state.revision(),
                previous: state.head(),
                millis: decision.state.time().0,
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
            decision.state.seal_commit(sealed.hash);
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
    pub fn commit(&mut self, state: State, batch: Batch, now: Time) -> Result<()> {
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
    pub fn recover(&mut self) -> Result<()> {
        if !self.is_open {
            let mut state = self.state();
            self.stored.log.reopen().and_then(|()| self.stored.log.catch_up(&mut state, u64::MAX))?;
            self.publish(state);
            self.is_open = true;
        }
        Ok(())
    }

    pub fn publish(&self, state: State) {
        let revision = state.revision();
        self.published.state.store(Arc::new(state));
        self.published.revision.send_if_modified(|known| std::mem::replace(known, revision) != revision);
    }
}
