//! The one thread that decides and appends.
//!
//! All writes that are waiting share one sync. None is answered before it, not even a refusal, which may rest
//! on an earlier write of the same batch. Readers see a state only once it is durable.
//!
//! There is one loop, over a `Sequencer`: the local log, or a cluster's stream, which orders each batch before it is
//! synced.

mod committer;
mod erase;
mod local;
mod node;
mod sequencer;

use std::sync::Arc;
use std::thread::JoinHandle;

use arc_swap::{ArcSwap, ArcSwapOption};
use tokio::sync::mpsc::error::TrySendError;
use tokio::sync::{mpsc, oneshot, watch};

use super::{Call, Stored};
use crate::api::erasure::ErasureReport;
use crate::decide::{Outcome, Write};
use crate::model::{Caller, Code, Error, RequestId, Result};
use crate::state::State;

pub use node::{MEMBER_FILE, Membership, leave_cluster};

const QUEUE: usize = 1024;

struct Job {
    caller: Arc<Caller>,
    request: Option<RequestId>,
    write: Write,
}

type Answer<T> = oneshot::Sender<Result<T>>;

enum Task {
    Write(Job, Answer<Outcome>),
    Erase(Box<erase::ErasureRequest>, Answer<ErasureReport>),
}

impl Task {
    fn refuse(self, error: Error) {
        match self {
            Self::Write(_, reply) => drop(reply.send(Err(error))),
            Self::Erase(_, reply) => drop(reply.send(Err(error))),
        }
    }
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
    /// With `membership`, as a node of that cluster.
    pub fn start(
        stored: Arc<Stored>,
        state: State,
        metrics: &mut prometheus_client::registry::Registry,

        membership: Option<Membership>,
    ) -> Self {
        let revision = watch::Sender::new(state.revision());
        let published =
            Arc::new(Published { state: ArcSwap::from_pointee(state), revision, failure: ArcSwapOption::empty() });
        let committer = committer::Committer::new(stored, published.clone(), metrics);
        let (queue, tasks) = mpsc::channel(QUEUE);
        let tasks = sequencer::Queue::new(tasks);
        let thread = std::thread::Builder::new()
            .name("writer".into())
            .spawn(move || match membership {
                Some(membership) => sequencer::run(node::JetStream::new(committer, tasks, membership)),
                None => sequencer::run(local::LocalLog { committer, queue: tasks }),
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
