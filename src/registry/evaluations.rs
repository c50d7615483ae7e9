//! Evaluations of versions.

use super::{Call, Registry, Write};
use crate::api::{Evaluate, EvaluationDetails, Written};
use crate::decide::Command;
use crate::model::{Evaluation, PromptId, Result, Scope, Store, decode, unless_erased};
use crate::render::View;

impl Registry {
    pub async fn evaluate(&self, call: &Call, request: Evaluate) -> Result<Written> {
        let Evaluate { name, version, scope, verdict, metrics, summary, reason } = request;
        let evaluation = Evaluation { verdict, metrics, summary };
        let command = Command::Evaluate { name, scope: scope.unwrap_or_default(), version, evaluation };
        self.write(call, Write::new([command], reason)).await.map(Written::from)
    }

    /// The newest one. The log has them all.
    pub(super) fn evaluation(
        &self,
        View { state, at, .. }: View,
        prompt: PromptId,
        scope: &Scope,
        version: u32,
    ) -> Result<Option<EvaluationDetails>> {
        let history = state.scope_id(scope).and_then(|scope| state.evaluations.get(&(prompt, scope, version)));
        let Some((revision, digest)) = history.and_then(|history| history.entry(at)) else { return Ok(None) };
        let Some(bytes) = unless_erased(self.stored.blob(digest))? else { return Ok(None) };
        let commit = self.stored.commit(*revision)?;
        let evaluation = decode(&bytes)?;
        let actor = commit.actor.subject.to_string();
        Ok(Some(EvaluationDetails { evaluation, revision: *revision, time: commit.time(), actor }))
    }
}
