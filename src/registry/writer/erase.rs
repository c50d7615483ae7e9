//! An erasure has the writer to itself from the search to the swap, so no write can slip in between.

use std::sync::Arc;

use super::{Job, Task, Thread, Write, Writer};
use crate::api::erasure::ErasureReport;
use crate::decide::Command;
use crate::log::Batch;
use crate::model::{Caller, Result};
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

impl Thread {
    pub(super) fn erase(&mut self, Erasure { caller, target, reason }: Erasure) -> Result<ErasureReport> {
        self.recover()?;
        let (mut state, mut batch, now) = (State::clone(&self.published.state.load()), Batch::default(), now());
        let Found { erase, replies, report } = target.search(&self.stored.log, &state)?;
        if report.texts + report.replies > 0 {
            let job = Job { caller, request: None, write: Write::new([Command::Erase(erase)], reason) };
            self.add(&job, now, &mut state, &mut batch, &mut 0)?;
        }
        // Even if nothing was found: a write that failed may have left the bytes in a free page.
        let (state, synced) = self.stored.log.rewrite(&batch, &replies, now)?;
        let report = ErasureReport { revision: state.revision, changed: !batch.commits.is_empty(), ..report };
        self.commits.inc_by(batch.commits.len() as u64);
        self.stored.clear();
        self.publish(state);
        // No later write may be acknowledged while a power cut could still bring the old file back.
        self.is_open = synced.is_ok();
        synced.map(|()| report)
    }
}
