//! Holding a conversation to a token budget.

use serde_json::json;

use super::{Call, Registry};
use crate::api::{Budget, Condense, Render};
use crate::model::{At, ErrorKind, Result};
use crate::render::conversation::History;

/// The packaged chain that condenses turns, unless a request names another.
const SUMMARISER: &str = "chat/summarisation";

impl Registry {
    /// What to condense if a render of `used` tokens is over `limit`. The summarisation prompt is rendered like
    /// `request`: at its revision, for its scopes, in its format.
    pub(super) async fn budget(
        &self,
        call: &Call,
        request: &Render,
        at: u64,
        history: &History,
        used: usize,
        limit: usize,
    ) -> Result<Budget> {
        let Some(cut) = history.cut(used, limit) else { return Ok(Budget { limit, used, condense: None }) };
        let variables = [
            ("transcript", json!(cut.transcript)),
            ("earlier_summary", json!(request.summary.as_ref().map_or("", |summary| &summary.text))),
            ("max_words", json!(cut.summary_tokens / 2)),
        ];
        let summarise = Render {
            reference: Some(request.summariser.clone().map_or_else(|| SUMMARISER.parse(), Ok)?),
            variables: variables.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            scopes: request.scopes.clone(),
            at: Some(At::Revision(at)),
            format: request.format,
            key: request.key.clone(),
            ..Render::default()
        };
        let prompt = Box::pin(self.render(call, summarise)).await.map_err(|error| match error.kind {
            // The prompt that was asked for does exist.
            ErrorKind::NotFound => {
                error.with_kind(ErrorKind::Refused).hint("run `promptd seed`, or name a `summariser`")
            }
            _ => error,
        })?;
        let condense =
            Condense { replaces: cut.replaces, turns: cut.turns, enough: cut.enough, prompt: Box::new(prompt) };
        Ok(Budget { limit, used, condense: Some(condense) })
    }
}
