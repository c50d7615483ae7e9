//! An erasure has the writer to itself from the search to the swap, so no write can slip in between.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Job, Task, Thread, Write, Writer};
use crate::api::erasure::ErasureReport;
use crate::decide::Command;
use crate::log::Batch;
use crate::model::{Caller, Digest, Result};
use crate::registry::erasure::{Found, Target};
use crate::registry::{Call, now};
use crate::state::State;

pub(super) struct Erasure {
    caller: Arc<Caller>,
    target: Target,
    reason: Option<String>,
}

impl Writer {
    pub async fn erase(&self, call: &Call, target: Target, reason: Option<String>) -> Result<ErasureReport> {
        let erasure = Box::new(Erasure { caller: call.caller.clone(), target, reason });
        self.ask(|reply| Task::Erase(erasure, reply)).await
    }
}

/// An erasure that is decided, and not yet committed.
pub(super) struct Prepared {
    pub state: State,
    pub batch: Batch,
    /// The keys of the stored answers that go.
    pub replies: HashSet<Digest>,
    pub report: ErasureReport,
}

impl Thread {
    pub(super) fn erase(&mut self, erasure: &Erasure) -> Result<ErasureReport> {
        self.recover()?;
        let Prepared { batch, replies, report, .. } = self.prepare_erasure(erasure)?;
        // Even if nothing was found: a write that failed may have left the bytes in a free page.
        self.rewrite(&batch, &replies).map(|()| report)
    }

    pub(super) fn prepare_erasure(&self, Erasure { caller, target, reason }: &Erasure) -> Result<Prepared> {
        let mut state = State::clone(&self.published.state.load());
        let mut batch = Batch::default();
        let Found { erase, replies, report } = target.search(&self.stored.log, &state)?;
        if report.texts + report.replies > 0 {
            let write = Write::new([Command::Erase(erase)], reason.clone());
            self.add(&Job { caller: caller.clone(), request: None, write }, now(), &mut state, &mut batch, &mut 0)?;
        }
        let report = ErasureReport { revision: state.revision, changed: !batch.commits.is_empty(), ..report };
        Ok(Prepared { state, batch, replies, report })
    }

    pub(super) fn rewrite(&mut self, batch: &Batch, replies: &HashSet<Digest>) -> Result<()> {
        let (state, synced) = self.stored.log.rewrite(batch, replies, now())?;
        self.commits.inc_by(batch.commits.len() as u64);
        self.start_afresh(state, &synced);
        synced
    }

    /// Publishes the state of a new file. The caches are emptied before, so that no reader of that state is served
    /// erased text, and after, because a reader of the old one may just have put some back.
    pub(super) fn start_afresh(&mut self, state: State, synced: &Result<()>) {
        // No later write may be acknowledged while a power cut could still bring the old file back.
        self.is_open = synced.is_ok();
        let clear = || {
            self.stored.clear();
            (self.clear_caches)();
        };
        clear();
        self.publish(state);
        clear();
    }
}
