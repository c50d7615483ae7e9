//! An erasure has the writer to itself from the search to the swap, so no write can slip in between.

use std::collections::HashSet;
use std::sync::Arc;

use super::committer::{Committer, Decided};
use super::{Job, Task, Writer};
use crate::api::erasure::ErasureReport;
use crate::decide::{Command, Write};
use crate::log::Batch;
use crate::model::{Caller, Digest, Result};
use crate::registry::erasure::{ErasureTarget, Found};
use crate::registry::{Call, now};
use crate::state::State;

pub(super) struct ErasureRequest {
    caller: Arc<Caller>,
    target: ErasureTarget,
    reason: Option<String>,
}

impl Writer {
    pub async fn erase(&self, call: &Call, target: ErasureTarget, reason: Option<String>) -> Result<ErasureReport> {
        let erasure = Box::new(ErasureRequest { caller: call.caller.clone(), target, reason });
        self.ask(|reply| Task::Erase(erasure, reply)).await
    }
}

/// An erasure that is decided, and not yet committed.
pub(super) struct DecidedErasure {
    pub state: State,
    pub batch: Batch,
    /// The keys of the stored answers that go.
    pub replies: HashSet<Digest>,
    pub report: ErasureReport,
}

impl Committer {
    pub(super) fn decide_erasure(
        &self,
        ErasureRequest { caller, target, reason }: &ErasureRequest,
        state: State,
    ) -> Result<DecidedErasure> {
        let Found { erase, replies, report } = target.search(&self.stored.log, &state)?;
        let mut decided = Decided::new(state);
        if report.texts + report.replies > 0 {
            let write = Write::new([Command::Erase(erase)], reason.clone());
            self.decide(&Job { caller: caller.clone(), request: None, write }, &mut decided)?;
        }
        let Decided { state, batch, .. } = decided;
        let report = ErasureReport { revision: state.revision(), changed: !batch.commits.is_empty(), ..report };
        Ok(DecidedErasure { state, batch, replies, report })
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
        self.stored.clear();
        self.publish(state);
        self.stored.clear();
    }
}
