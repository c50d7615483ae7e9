//! Records of trying a version: runs and evaluations. Neither changes what is served.

use super::{RunSubject, Transaction};
use crate::model::{Evaluation, Event, Name, Permission, Result, RunRecord, Scope, encode};
use crate::render::{no_line, no_version};
use crate::state::NOW;

impl Transaction<'_> {
    /// The right to run was checked before the model was called. What happened is recorded in any case.
    pub(super) fn record_run(&mut self, subject: &RunSubject, run: &RunRecord) -> Result<()> {
        let scope = self.scope_id(&subject.scope);
        self.emit(Event::RunRecorded { prompt: subject.prompt, scope, version: subject.version, run: run.clone() });
        Ok(())
    }

    pub(super) fn evaluate(&mut self, name: &Name, scope: &Scope, version: u32, evaluation: &Evaluation) -> Result<()> {
        self.caller.require(Permission::Update, name, scope)?;
        evaluation.validate()?;
        let (prompt, _) = self.state.live(name, scope, NOW)?;
        let line = prompt.line(scope).ok_or_else(|| no_line(name, scope))?;
        line.version_at(version, NOW).ok_or_else(|| no_version(name, scope, version))?;
        let prompt = prompt.id;
        let scope = self.scope_id(scope);
        let evaluation = self.blobs.put(encode(evaluation));
        self.emit(Event::VersionEvaluated { prompt, scope, version, evaluation });
        Ok(())
    }
}
