//! Condensing a conversation with the model that the registry's setting names.

use super::render::Compiled;
use super::{Call, Registry};
use crate::api::{Budget, Condense, Render, Summary};
use crate::decide::RunSubject;
use crate::model::{Kind, Result, Scope};
use crate::render::{Output, conversation, turn};
use crate::server::providers::Target;
use crate::state::NOW;

pub(super) struct Filled {
    pub output: Output,
    pub budget: Option<Budget>,
    /// If a model was called.
    pub summary: Option<Summary>,
}

impl Registry {
    /// Fills a plan with the request's variables. Only a request with a `budget` can lead to a call to a model.
    pub(super) async fn fill_within_budget(
        &self,
        call: &Call,
        request: &mut Render,
        at: u64,
        compiled: &Compiled,
    ) -> Result<Filled> {
        let catalogue = call.state.catalogue(NOW);
        let model = catalogue.condensing_model.as_deref().filter(|_| request.budget.is_some());
        // Disabling the model leaves the condensing to callers again.
        match model.filter(|model| catalogue.usable(model, Kind::Generative).is_ok()) {
            Some(model) => Box::pin(self.fill_and_condense(call, request, at, compiled, model)).await,
            None => self.fill_and_measure(call, request, at, compiled).await,
        }
    }

    async fn fill_and_measure(
        &self,
        call: &Call,
        request: &mut Render,
        at: u64,
        compiled: &Compiled,
    ) -> Result<Filled> {
        let (input, history) = turn::input(&compiled.plan, request)?;
        let output = self.fill(call, at, compiled, &input).await?;
        let Some((limit, history)) = request.budget.zip(history) else {
            return Ok(Filled { output, budget: None, summary: None });
        };
        let used = conversation::request_tokens(&compiled.plan, &output);
        let budget = Box::pin(self.budget(call, request, at, &history, used, limit)).await?;
        Ok(Filled { output, budget: Some(budget), summary: None })
    }

    /// At most one call to the model. If the result is still over the budget, the answer says so as usual.
    async fn fill_and_condense(
        &self,
        call: &Call,
        request: &mut Render,
        at: u64,
        compiled: &Compiled,
        model: &str,
    ) -> Result<Filled> {
        let catalogue = call.state.catalogue(NOW);
        let format = catalogue.entry(model).map(|(_, provider)| Target::format_of(provider.driver));
        let mut filled = self.fill_and_measure(call, &mut Render { format, ..request.clone() }, at, compiled).await?;
        let Some(Condense { replaces, prompt, .. }) = filled.budget.as_mut().and_then(|it| it.condense.take()) else {
            return Ok(filled);
        };
        let target = Target::new(catalogue, &self.vault, model, Kind::Generative)?;
        let body = target.chat_body(prompt.request.expect("it was rendered with a format"), false)?;
        let summariser = prompt.name.and_then(|name| call.state.find(&name, at)).map(|prompt| prompt.id);
        let subject = RunSubject { prompt: summariser, scope: Scope::default(), version: prompt.version };
        let text = self.call_model(call, &target, subject, &body, None, |reply| reply.only_text()).await?.value;

        request.summary = Some(Summary { text, replaces });
        let filled = self.fill_and_measure(call, request, at, compiled).await?;
        Ok(Filled { summary: request.summary.take(), ..filled })
    }
}
