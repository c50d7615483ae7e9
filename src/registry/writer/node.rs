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

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use super::QUEUE;
use super::committer::{Committer, Decided};
use super::erase::DecidedErasure;
use super::sequencer::{Appended, BATCH_WRITES, Queue, Sequencer};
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
/// How often a node that waits for its turn looks again. Nothing announces that another node's turn has run out.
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
    committer: Committer,
    cluster: Arc<Cluster>,
    metrics: cluster::Metrics,
    queue: Queue,
    /// The published state, and `Committer::unsynced`.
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

/// The sequencer of a cluster.
pub(super) struct JetStream {
    node: Node,
    runtime: tokio::runtime::Runtime,
    /// When the step that is under way began.
    started: Instant,
    /// Dealt with before the next turn, once the tasks that it settled have their answers.
    fault: Option<Error>,
}

impl JetStream {
    pub fn new(committer: Committer, queue: Queue, Membership { cluster, metrics }: Membership) -> Self {
        // The connection has a thread of its own, so that neither a sync nor a flood of requests holds it up.
        let runtime =
            tokio::runtime::Builder::new_multi_thread().worker_threads(1).thread_name("cluster").enable_all().build();
        let runtime = runtime.expect("a runtime can start");
        let node = Node {
            state: committer.state(),
            committer,
            cluster,
            metrics,
            queue,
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
        let age = u64::try_from(now().0 - node.state.time().0).ok().filter(|_| node.state.revision() > 0);
        node.cluster.sync_status.send_modify(|sync_status| {
            sync_status.started = Instant::now();
            sync_status.confirmed =
                sync_status.started.checked_sub(Duration::from_millis(age.unwrap_or(0))).unwrap_or(sync_status.started);
        });
        snapshot::Spool::sweep(&node.committer.stored.log);
        runtime.spawn(node.cluster.clone().stay_connected());
        runtime.spawn(node.cluster.clone().keep_roles());
        Self { node, runtime, started: Instant::now(), fault: None }
    }

    /// `attempt` is `None` if another node's entry came first, and an error if it is certain that nothing was stored.
    fn settle(&mut self, attempt: Result<Option<Result<()>>>) -> Appended {
        self.fault = attempt.clone().and_then(|landed| landed.unwrap_or(Ok(()))).err();
        attempt.ok().flatten().map_or(Appended::NotStored, Appended::Settled)
    }
}

impl Sequencer for JetStream {
    /// Small, so that a turn stays short.
    const BATCH_BYTES: usize = 1 << 20;

    fn await_turn(&mut self) -> Option<State> {
        let Self { node, runtime, started, fault } = self;
        runtime.block_on(async {
            loop {
                if let Some(fault) = fault.take() {
                    node.fail(fault, *started).await;
                }
                if node.queue.tasks.is_closed() {
                    node.cluster.end_turn();
                    node.cluster.leave().await;
                    return None;
                }
                *started = Instant::now();
                match node.step().await {
                    Ok(true) => return Some(node.state.clone()),
                    Ok(false) => {}
                    Err(error) => *fault = Some(error),
                }
            }
        })
    }

    fn parts(&mut self) -> (&Committer, &mut Queue) {
        (&self.node.committer, &mut self.node.queue)
    }

    fn append(&mut self, decided: Decided, has_conflict: bool) -> Appended {
        let attempt = self.runtime.block_on(self.node.publish_batch(decided, has_conflict));
        self.settle(attempt)
    }

    fn erase(&mut self, erasure: Option<&DecidedErasure>) -> Appended {
        let attempt = self.runtime.block_on(self.node.erase(erasure));
        self.settle(attempt)
    }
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

impl Node {
    /// Catches up with the stream. True once a task waits and it is this node's turn.
    async fn step(&mut self) -> Result<bool> {
        if self.place.is_none() || self.inspected.elapsed() >= INSPECTION {
            self.inspect().await?;
        }
        self.follow(self.cluster.take_announced()).await?;
        self.check_tip()?;
        self.queue.fill(BATCH_WRITES);
        if self.queue.waiting.is_empty() {
            if !self.cluster.has_turn_lease() {
                self.cluster.end_turn();
            }
            self.sync()?;
            self.working();
            self.pause(INSPECTION.saturating_sub(self.inspected.elapsed())).await;
        } else if self.has_turn() {
            // An erasure searches the log, and keeps the turn from then until the stream is clean.
            if matches!(self.queue.waiting.front(), Some(super::Task::Erase(..))) {
                self.sync()?;
                self.cluster.hold_turn();
            }
            return Ok(true);
        } else {
            self.sync()?;
            self.pause(TURN_CHECK).await;
        }
        Ok(false)
    }

    /// Ends early at news, or at the first task.
    async fn pause(&mut self, time: Duration) {
        tokio::select! {
            task = self.queue.tasks.recv(), if self.queue.waiting.is_empty() => self.queue.waiting.extend(task),
            () = self.cluster.news() => {}
            () = sleep(time) => {}
        }
    }

    fn place(&mut self) -> &mut Place {
        self.place.as_mut().expect("each step starts by finding the place")
    }

    /// Makes what has been applied durable, and shows it to readers.
    fn sync(&mut self) -> Result<()> {
        let batch = std::mem::take(&mut self.committer.unsynced);
        let has_commits = !batch.commits.is_empty();
        let synced = self.committer.commit(self.state.clone(), batch, now());
        if synced.is_err() {
            self.reload();
        } else if has_commits {
            self.show();
        }
        synced
    }

    /// Goes on from the published state, after the log has changed or failed.
    fn reload(&mut self) {
        self.state = self.committer.state();
        self.committer.unsynced = Batch::default();
        self.show();
    }

    fn show(&self) {
        let history = self.committer.stored.log.history();
        let revision = self.committer.published.state.load().revision();
        self.cluster
            .sync_status
            .send_modify(|sync_status| (sync_status.history, sync_status.revision) = (history.into(), revision));
    }

    /// A stream that can be read may still refuse every write, so only a publish or an empty queue ends a failure.
    fn working(&mut self) {
        if self.failing_since.take().is_some() {
            tracing::info!(revision = self.state.revision(), "in step with the cluster");
            self.cluster.sync_status.send_modify(|sync_status| sync_status.fault = None);
        }
    }

    /// Gives whether writes have waited long enough. A cause that lasts is logged once.
    fn note(&mut self, fault: &Error, started: Instant) -> bool {
        self.cluster.end_turn();
        self.metrics.failures.inc_by((!is_waiting(fault)).into());
        self.cluster.sync_status.send_modify(|sync_status| match &sync_status.fault {
            // Losing the connection does not make its history the cluster's.
            Some(known) if known == fault || is_diverged(known) && !halts(fault) => {}
            _ => report(sync_status.fault.insert(fault.clone())),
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
        self.queue.fill(QUEUE + BATCH_WRITES);
        self.queue.waiting.drain(..).for_each(|task| task.refuse(refusal.clone()));
        while let Ok(Some(task)) = tokio::time::timeout_at(until, self.queue.tasks.recv()).await {
            task.refuse(refusal.clone());
        }
    }
}
