//! Holding a conversation to a token budget, and condensing it with the model that the registry's setting names.

use serde_json::json;

use super::{Compiled, Renderer};
use crate::api::{Budget, Condense, Render, Summary};
use crate::decide::RunSubject;
use crate::model::{At, ErrorKind, Kind, Result, Scope};
use crate::query::Reader;
use crate::registry::Call;
use crate::render::conversation::History;
use crate::render::{Output, conversation, turn};
use crate::server::providers::ModelEndpoint;

pub struct Filled {
    pub output: Output,
    pub budget: Option<Budget>,
    /// If a model was called.
    pub summary: Option<Summary>,
}

/// The packaged chain that condenses turns, unless a request names another.
const SUMMARISER: &str = "chat/summarisation";

impl Renderer {
    /// Fills a plan with the request's variables. Only a request with a `budget` can lead to a call to a model.
    pub async fn fill_within_budget(
        &self,
        call: &Call,
        reader: Reader<'_>,
        request: &mut Render,
        compiled: &Compiled,
    ) -> Result<Filled> {
        match request.budget.and_then(|_| reader.condensing_model()) {
            Some(model) => Box::pin(self.fill_and_condense(call, reader, request, compiled, model)).await,
            None => self.fill_and_measure(call, reader, request, compiled).await,
        }
    }

    async fn fill_and_measure(
        &self,
        call: &Call,
        reader: Reader<'_>,
        request: &mut Render,
        compiled: &Compiled,
    ) -> Result<Filled> {
        let (input, history) = turn::input(&compiled.plan, request)?;
        let output = self.fill(call, reader.revision(), compiled, &input).await?;
        let Some((limit, history)) = request.budget.zip(history) else {
            return Ok(Filled { output, budget: None, summary: None });
        };
        let used = conversation::request_tokens(&compiled.plan, &output);
        let budget = Box::pin(self.budget(call, request, reader.revision(), &history, used, limit)).await?;
        Ok(Filled { output, budget: Some(budget), summary: None })
    }

    /// At most one call to the model. If the result is still over the budget, the answer says so as usual.
    async fn fill_and_condense(
        &self,
        call: &Call,
        reader: Reader<'_>,
        request: &mut Render,
        compiled: &Compiled,
        model: &str,
    ) -> Result<Filled> {
        let format = Some(ModelEndpoint::format_of(reader.callable_model(model, Kind::Generative)?.1.driver));
        let mut filled =
            self.fill_and_measure(call, reader, &mut Render { format, ..request.clone() }, compiled).await?;
        let Some(Condense { replaces, prompt, .. }) = filled.budget.as_mut().and_then(|it| it.condense.take()) else {
            return Ok(filled);
        };
        let target = self.models.target(reader, model, Kind::Generative)?;
        let body = target.chat_body(prompt.request.expect("it was rendered with a format"), false)?;
        let summariser = prompt.receipt.map(|receipt| receipt.trace);
        // A user's own template can stand in for the summariser, and its run is then nobody else's business.
        let summariser = summariser.filter(|trace| reader.is_shared(trace)).map(|trace| trace.prompt);
        let subject = RunSubject { prompt: summariser, scope: Scope::default(), version: prompt.version };
        let text = self.models.call(call, &target, subject, &body, None, |reply| reply.only_text()).await?.value;

        request.summary = Some(Summary { text, replaces });
        let filled = self.fill_and_measure(call, reader, request, compiled).await?;
        Ok(Filled { summary: request.summary.take(), ..filled })
    }

    /// What to condense if a render of `used` tokens is over `limit`. The summarisation prompt is rendered like
    /// `request`: at its revision, for its scopes, in its format.
    async fn budget(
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
