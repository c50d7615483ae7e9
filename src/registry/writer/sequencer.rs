//! The writer's loop: wait for a turn, decide all that waits, have it ordered and synced, answer.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tokio::sync::mpsc;

use super::Task;
use super::committer::{Committer, Decided};
use super::erase::DecidedErasure;
use crate::model::{Error, ErrorKind, Result};
use crate::state::State;

/// A batch is closed at this many writes.
pub(super) const BATCH_WRITES: usize = 256;

/// What gives commits their final order.
pub(super) trait Sequencer {
    /// A batch is also closed once it holds this much text.
    const BATCH_BYTES: usize;

    /// Blocks until a task waits and this daemon may write, and gives the state to decide against. `None` at the stop.
    fn await_turn(&mut self) -> Option<State>;

    fn parts(&mut self) -> (&Committer, &mut Queue);

    /// `has_conflict` says that some write of the batch is likely to be planned and sent again.
    fn append(&mut self, decided: Decided, has_conflict: bool) -> Appended;

    /// With no erasure, because it was refused, it still has to settle that the refusal rests on the newest state.
    fn erase(&mut self, erasure: Option<&DecidedErasure>) -> Appended;
}

pub(super) enum Appended {
    /// The tasks get their answers. After an error it is unknown whether their commits have landed.
    Settled(Result<()>),
    /// Nothing was stored, so the tasks stay and are decided again.
    NotStored,
}

pub(super) struct Queue {
    pub tasks: mpsc::Receiver<Task>,
    /// Taken from `tasks`, and not yet answered.
    pub waiting: VecDeque<Task>,
}

impl Queue {
    pub fn new(tasks: mpsc::Receiver<Task>) -> Self {
        Self { tasks, waiting: VecDeque::new() }
    }

    /// Takes tasks that have arrived, until `most` are waiting.
    pub fn fill(&mut self, most: usize) {
        let room = most.saturating_sub(self.waiting.len());
        self.waiting.extend(std::iter::from_fn(|| self.tasks.try_recv().ok()).take(room));
    }
}

/// A caller may have gone by the time of its answer. Its write stands all the same.
pub(super) fn run(mut sequencer: impl Sequencer) {
    while let Some(state) = sequencer.await_turn() {
        match sequencer.parts().1.waiting.front() {
            Some(Task::Erase(..)) => erase(&mut sequencer, state),
            _ => write_batch(&mut sequencer, state),
        }
    }
}

/// Ends at an erasure, which has the writer to itself.
fn write_batch<S: Sequencer>(sequencer: &mut S, state: State) {
    let (committer, queue) = sequencer.parts();
    let mut decided = Decided::new(state);
    let mut answers = Vec::new();
    while answers.len() < BATCH_WRITES && decided.bytes < S::BATCH_BYTES {
        // Writes that arrive while these are decided share their sync.
        queue.fill(answers.len() + 1);
        let Some(Task::Write(job, _)) = queue.waiting.get(answers.len()) else { break };
        answers.push(contained(|| committer.decide(job, &mut decided)));
    }
    let has_conflict =
        answers.iter().any(|answer| answer.as_ref().is_err_and(|error| error.kind == ErrorKind::Conflict));
    let Appended::Settled(landed) = sequencer.append(decided, has_conflict) else { return };
    for (task, answer) in sequencer.parts().1.waiting.drain(..answers.len()).zip(answers) {
        if let Task::Write(_, reply) = task {
            let _ = reply.send(landed.clone().and(answer));
        }
    }
}

fn erase(sequencer: &mut impl Sequencer, state: State) {
    let (committer, queue) = sequencer.parts();
    let Some(Task::Erase(request, _)) = queue.waiting.front() else { return };
    let erasure = contained(|| committer.decide_erasure(request, state));
    let Appended::Settled(landed) = sequencer.erase(erasure.as_ref().ok()) else { return };
    if let Some(Task::Erase(_, reply)) = sequencer.parts().1.waiting.pop_front() {
        let _ = reply.send(landed.and(erasure.map(|erasure| erasure.report)));
    }
}

/// The state is a value and changes only on success, so a bug in one decision fails that write alone.
pub(super) fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::corrupt("this write hit a bug in promptd; nothing changed")))
}
