//! The writer of a node in a cluster. It follows the stream, and publishes to it what it decides.
//!
//! - A frame is stored only right after the last one that its writer has applied. So every entry was decided against
//!   all before it.
//! - Every answer waits for an entry, also a refusal and a write that changes nothing: only the stream can tell that
//!   the state that it rests on was the newest.
//! - A write is decided again only once the stream shows another entry in its place. While that is in doubt it is
//!   never published in another place, so it cannot land twice.
//! - The log holds only what the stream has stored. The node keeps no place in the stream: it finds that from its log.

mod follow;
mod join;
mod publish;
mod snapshot;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::mpsc;
use tokio::time::sleep;

use super::{BATCH_WRITES, QUEUE, Task, Thread};
use crate::cluster::{self, Cluster, Tip, halts, is_diverged, is_waiting};
use crate::log::Batch;
use crate::model::{Code, Error, ErrorKind, Result};
use crate::registry::now;
use crate::state::State;

pub use join::{MEMBER_FILE, leave_cluster};

/// Between looks at the stream, which find what no node announced.
const INSPECTION: Duration = Duration::from_millis(500);
/// For how long writes wait for a stream that fails. One more unanswered request still ends within ten seconds.
const PATIENCE: Duration = Duration::from_millis(6500);
const RETRY: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A ticket that lapses makes no news.
const TURN_CHECK: Duration = Duration::from_millis(50);

pub struct Membership {
    pub cluster: Arc<Cluster>,
    pub metrics: cluster::Metrics,
}

/// How far the stream has been applied.
struct Place {
    /// `Info::created`.
    stream: String,
    sequence: u64,
    tip: Tip,
    entry: Option<follow::Partial>,
}

struct Node {
    thread: Thread,
    cluster: Arc<Cluster>,
    metrics: cluster::Metrics,
    tasks: mpsc::Receiver<Task>,
    /// Taken from `tasks`, and not yet answered.
    waiting: VecDeque<Task>,
    /// The published state, and `Thread::unsynced`.
    state: State,
    /// `None` at the start and after every fault.
    place: Option<Place>,
    inspected: Instant,
    frame_bytes: usize,
    /// The sequence of its last entry, so that the node that has waited longest goes first.
    ticket: u64,
    /// Races lost in a row.
    losses: u32,
    failing_since: Option<Instant>,
    /// Since when the stream has been seen to lack what this node has.
    lacking_since: Option<Instant>,
    /// It found no stream, and made one.
    is_founder: bool,
}

pub(super) fn run(thread: Thread, tasks: mpsc::Receiver<Task>, Membership { cluster, metrics }: Membership) {
    // The connection has a thread of its own, so that neither a sync nor a flood of requests holds it up.
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("cluster").enable_all().build();
    let runtime = runtime.expect("a runtime can start");
    let mut node = Node {
        state: State::clone(&thread.published.state.load()),
        thread,
        cluster,
        metrics,
        tasks,
        waiting: VecDeque::new(),
        place: None,
        inspected: Instant::now(),
        frame_bytes: 0,
        ticket: 1,
        losses: 0,
        failing_since: None,
        lacking_since: None,
        is_founder: false,
    };
    node.show();
    let age = u64::try_from(now().0 - node.state.time.0).ok().filter(|_| node.state.revision > 0);
    node.cluster.standing.send_modify(|standing| {
        standing.started = Instant::now();
        standing.confirmed =
            standing.started.checked_sub(Duration::from_millis(age.unwrap_or(0))).unwrap_or(standing.started);
    });
    snapshot::Spool::sweep(&node.thread.stored.log);
    runtime.spawn(node.cluster.clone().stay_connected());
    runtime.spawn(node.cluster.clone().keep_roles());
    runtime.block_on(async {
        while !node.tasks.is_closed() {
            let started = Instant::now();
            if let Err(fault) = node.step().await {
                node.fail(fault, started).await;
            }
        }
        node.cluster.end_turn();
        node.cluster.leave().await;
    });
}

fn report(fault: &Error) {
    if halts(fault) {
        tracing::error!(%fault, "this node has stopped writing");
    } else if is_waiting(fault) {
        tracing::info!(cause = %fault, "waiting to join the cluster");
    } else {
        tracing::warn!(%fault, "this node is out of step with the cluster; trying again");
    }
}

impl Task {
    fn refuse(self, error: Error) {
        match self {
            Self::Write(_, reply) => drop(reply.send(Err(error))),
            Self::Erase(_, reply) => drop(reply.send(Err(error))),
        }
    }
}

impl Node {
    async fn step(&mut self) -> Result<()> {
        if self.place.is_none() || self.inspected.elapsed() >= INSPECTION {
            self.inspect().await?;
        }
        self.follow(self.cluster.take_announced()).await?;
        self.check_tip()?;
        self.take_tasks(BATCH_WRITES);
        if self.waiting.is_empty() {
            if !self.cluster.has_turn_lease() {
                self.cluster.end_turn();
            }
            self.sync()?;
            self.working();
            self.pause(INSPECTION.saturating_sub(self.inspected.elapsed())).await;
        } else if self.has_turn() {
            self.publish_waiting().await?;
        } else {
            self.sync()?;
            self.pause(TURN_CHECK).await;
        }
        Ok(())
    }

    fn take_tasks(&mut self, most: usize) {
        let room = most.saturating_sub(self.waiting.len());
        self.waiting.extend(std::iter::from_fn(|| self.tasks.try_recv().ok()).take(room));
    }

    /// Ends early at news, or at the first task.
    async fn pause(&mut self, time: Duration) {
        tokio::select! {
            task = self.tasks.recv(), if self.waiting.is_empty() => self.waiting.extend(task),
            () = self.cluster.news() => {}
            () = sleep(time) => {}
        }
    }

    fn place(&mut self) -> &mut Place {
        self.place.as_mut().expect("each step starts by finding the place")
    }

    /// Makes what has been applied durable, and shows it to readers.
    fn sync(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.thread.unsynced);
        let has_commits = !batch.commits.is_empty();
        let synced = self.thread.commit(self.state.clone(), batch, now());
        if synced.is_err() {
            self.reload();
        } else if has_commits {
            self.show();
        }
        synced
    }

    /// Goes on from the published state, after the log has changed or failed.
    fn reload(&mut self) {
        self.state = State::clone(&self.thread.published.state.load());
        self.thread.unsynced = Batch::default();
        self.show();
    }

    fn show(&self) {
        let history = self.thread.stored.log.history();
        let revision = self.thread.published.state.load().revision;
        self.cluster
            .standing
            .send_modify(|standing| (standing.history, standing.revision) = (history.into(), revision));
    }

    /// A stream that can be read may still refuse every write, so only a publish or an empty queue ends a failure.
    fn working(&mut self) {
        if self.failing_since.take().is_some() {
            tracing::info!(revision = self.state.revision, "in step with the cluster");
            self.cluster.standing.send_modify(|standing| standing.fault = None);
        }
    }

    /// Gives whether writes have waited long enough. A cause that lasts is logged once.
    fn note(&mut self, fault: &Error, started: Instant) -> bool {
        self.cluster.end_turn();
        self.metrics.failures.inc_by((!is_waiting(fault)).into());
        self.cluster.standing.send_modify(|standing| match &standing.fault {
            // Losing the connection does not make its history the cluster's.
            Some(known) if known == fault || is_diverged(known) && !halts(fault) => {}
            _ => report(standing.fault.insert(fault.clone())),
        });
        // A step that was long for good reasons has not been failing all that time.
        let since = started.max(Instant::now().checked_sub(cluster::ANSWER_TIMEOUT).unwrap_or(started));
        let since = *self.failing_since.get_or_insert(since);
        if cluster::is_unavailable(fault) {
            self.cluster.leave_server_if_failing(since);
        }
        since.elapsed() >= PATIENCE
    }

    async fn fail(&mut self, fault: Error, started: Instant) {
        self.place = None;
        // A failure of the disk is on record, and shows again in the next step.
        let _ = self.sync();
        // Neither mends itself in a moment, and finding it again can take reading a whole snapshot.
        let is_lasting = halts(&fault) || fault.code == Code::StorageFailed;
        let pause = if is_lasting { (started.elapsed() * 10).clamp(INSPECTION, LONGEST_PAUSE) } else { RETRY };
        let until = tokio::time::Instant::now() + pause;
        if !self.note(&fault, started) && !is_lasting {
            return tokio::time::sleep_until(until).await;
        }
        let refusal = match halts(&fault) {
            true => fault.with_kind(ErrorKind::Unavailable),
            false => cluster::unavailable(&fault.message).hint("nothing changed; try again, or try another node"),
        };
        self.take_tasks(QUEUE + BATCH_WRITES);
        self.waiting.drain(..).for_each(|task| task.refuse(refusal.clone()));
        while let Ok(Some(task)) = tokio::time::timeout_at(until, self.tasks.recv()).await {
            task.refuse(refusal.clone());
        }
    }
}
