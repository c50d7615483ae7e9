//! The sequencer of a single daemon. Its log is the order, so it is always its turn.

use super::committer::{Committer, Decided};
use super::erase::DecidedErasure;
use super::sequencer::{Appended, Queue, Sequencer, contained};
use crate::state::State;

pub(super) struct LocalLog {
    pub committer: Committer,
    pub queue: Queue,
}

impl Sequencer for LocalLog {
    const BATCH_BYTES: usize = 16 << 20;

    fn await_turn(&mut self) -> Option<State> {
        loop {
            let task = self.queue.waiting.pop_front().or_else(|| self.queue.tasks.blocking_recv())?;
            match self.committer.recover() {
                Ok(()) => {
                    self.queue.waiting.push_front(task);
                    return Some(self.committer.state());
                }
                Err(error) => task.refuse(error),
            }
        }
    }

    fn parts(&mut self) -> (&Committer, &mut Queue) {
        (&self.committer, &mut self.queue)
    }

    fn append(&mut self, Decided { state, batch, now, .. }: Decided, _: bool) -> Appended {
        Appended::Settled(self.committer.commit(state, batch, now))
    }

    /// Rewrites the file even if nothing was found: a write that failed may have left the bytes in a free page.
    fn erase(&mut self, erasure: Option<&DecidedErasure>) -> Appended {
        Appended::Settled(erasure.map_or(Ok(()), |it| contained(|| self.committer.rewrite(&it.batch, &it.replies))))
    }
}
