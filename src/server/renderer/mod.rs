//! Resolving and rendering: select, find or make the plan, and fill it here or in a worker.

mod budget;
mod canaries;
mod preview;
mod routes;

pub use budget::Filled;
pub use routes::add;

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use serde::Serialize;

use super::models::ModelCaller;
use crate::api::{Explained, Explanation, FetchPlan, PartKind, Render, Rendered, Resolve};
use crate::model::{Context, Digest, Reference, Result, Scopes, encode};
use crate::query::{Reader, Selected};
use crate::registry::{Bounded, Call, Registry};
use crate::render::{Input, Output, Plan, Planned, Program, turn};
use canaries::Canaries;

pub struct Renderer {
    pub registry: Arc<Registry>,
    pub models: Arc<ModelCaller>,
    /// Both caches go by `Selection::key`, which names content. So only an erasure invalidates anything.
    answers: Arc<Bounded<Vec<u8>, Prepared>>,
    plans: Arc<Bounded<Vec<u8>, Arc<Compiled>>>,
    pub canaries: Canaries,
}

pub struct Compiled {
    pub plan: Arc<Plan>,
    /// `None` if the plan needs a worker.
    program: Option<Program>,
}

/// An answer as JSON, ready to send.
#[derive(Clone)]
pub struct Prepared {
    pub json: Bytes,
    /// Quoted. It changes exactly when `json` does.
    pub etag: Bytes,
}

impl Prepared {
    fn new(answer: &impl Serialize) -> Self {
        let json = serde_json::to_vec(answer).expect("the answer has only string keys");
        let etag = format!("\"{:.32}\"", Digest::of(&json));
        Self { json: json.into_boxed_slice().into(), etag: etag.into() }
    }
}

impl Renderer {
    pub fn new(registry: &Arc<Registry>, models: &Arc<ModelCaller>) -> Self {
        Self {
            registry: registry.clone(),
            models: models.clone(),
            answers: registry.cache(32 << 20),
            plans: registry.cache(64 << 20),
            canaries: Canaries::new(&registry.metrics),
        }
    }

    pub fn plan_cache_bytes(&self) -> u64 {
        self.plans.bytes()
    }

    pub fn resolve(&self, call: &Call, request: &Resolve) -> Result<Prepared> {
        let resolution = self.registry.serving_reader(call).resolve(request)?;
        self.canaries.count(&resolution.pick);
        self.cached_answer(&resolution.cache_key(), || resolution.answer())
    }

    /// `key` names all that the answer depends on, and the caller's right to it has been checked.
    pub fn cached_answer<T: Serialize>(&self, key: &[u8], make: impl FnOnce() -> Result<T>) -> Result<Prepared> {
        self.answers.get_or(key, || {
            let prepared = Prepared::new(&make()?);
            let bytes = prepared.json.len();
            Ok((prepared, bytes))
        })
    }

    pub async fn render(&self, call: &Call, request: Render) -> Result<Rendered> {
        // With a budget it may wait for a model, which has a deadline of its own.
        if request.draft.is_some() && request.budget.is_none() {
            return Box::pin(self.registry.in_worker_time(self.select_and_fill(call, request))).await;
        }
        self.select_and_fill(call, request).await
    }

    async fn select_and_fill(&self, call: &Call, mut request: Render) -> Result<Rendered> {
        let reader = self.registry.serving_reader(call).redeem(&mut request)?;
        let Render { context, explain, .. } = request;
        let name = request.name.clone().or_else(|| Some(request.reference.as_ref()?.name.clone()));
        let read = |selected: &Selected| {
            let own = selected.saved().inspect(|own| self.canaries.count(own));
            let about = Rendered {
                name,
                version: own.map(|own| own.version.number),
                label: own.and_then(|own| own.label.cloned()),
                receipt: selected.receipt(context)?,
                model_status: selected.model_status(),
                explanation: explain.then(|| selected.explain(context)).transpose()?,
                ..Rendered::default()
            };
            Ok((self.compiled(selected, context)?, about))
        };
        let (compiled, about) = self.select(call, reader, &mut request, read).await?;
        let Rendered { name, version, label, receipt, model_status, mut explanation, .. } = about;
        let plan = &*compiled.plan;
        let Filled { output, budget, summary } = self.fill_within_budget(call, reader, &mut request, &compiled).await?;
        explanation.iter_mut().for_each(|explanation| add_skipped(explanation, plan, &output));
        let model = model_status.as_ref().and_then(|status| status.model_id.as_deref());
        let answer = turn::answer(plan, &request, output, model)?;
        Ok(Rendered { name, version, label, receipt, model_status, budget, summary, explanation, ..answer })
    }

    /// What a render's `explain` gives, without needing the variables for one.
    fn explanation(&self, call: &Call, request: FetchPlan) -> Result<Explanation> {
        let FetchPlan { reference, context, key, project, agent, user, at } = request;
        let request =
            Render { reference: Some(reference), scopes: Scopes { project, agent, user }, key, ..Render::default() };
        let selected = self.registry.reader(call)?.at(at)?.select(&request)?;
        let own = selected.selection.root().own();
        Ok(Explanation {
            name: own.name.clone(),
            version: own.version.number,
            label: own.label.cloned(),
            parts: selected.explain(context)?,
        })
    }

    /// The first stage of a render, for a consumer to keep: one plan for each share of a split, and else just one.
    pub fn plans(
        &self,
        reader: Reader,
        reference: &Reference,
        scopes: &Scopes,
        context: Context,
    ) -> Result<Vec<Planned>> {
        let variants = reader.select_variants(reference, scopes)?.into_iter().enumerate();
        let plans = variants.map(|(index, (buckets, selected))| {
            let own = selected.selection.root().own();
            Ok(Planned {
                name: own.name.clone(),
                version: own.version.number,
                label: own.label.cloned(),
                plan: Plan::clone(&self.compiled(&selected, context)?.plan),
                model_status: selected.model_status(),
                receipt: selected.receipt(context)?.expect("a reference is no draft"),
                buckets: selected.selection.is_split().then_some(buckets),
                keyless: index == 0,
            })
        });
        plans.collect()
    }

    /// The one of `plans` that serves the request's key.
    pub fn plan(&self, call: &Call, request: FetchPlan) -> Result<Planned> {
        let FetchPlan { reference, context, key, project, agent, user, at } = request;
        let plans = self.plans(
            self.registry.serving_reader(call).at(at)?,
            &reference,
            &Scopes { project, agent, user },
            context,
        )?;
        Ok(plans.into_iter().find(|plan| plan.serves(key.as_deref())).expect("every key gets a plan"))
    }

    /// Selects the request's reference, or takes its draft.
    pub async fn select<T>(
        &self,
        call: &Call,
        reader: Reader<'_>,
        request: &mut Render,
        read: impl FnOnce(&Selected) -> Result<T>,
    ) -> Result<T> {
        let Some(draft) = request.draft.take() else { return read(&reader.select(request)?) };
        let target = reader.draft_target(request)?;
        // Boxed, so that the usual render does not carry this large future.
        let checked = Box::pin(self.registry.check(call, &target.name, &target.scope, *draft)).await?;
        read(&reader.select_draft(&reader.stage(target, checked)?)?)
    }

    pub fn compiled(&self, selected: &Selected, context: Context) -> Result<Arc<Compiled>> {
        let mut key = selected.selection.key();
        key.extend([context as u8, selected.selection.root().own().version.facts.kind as u8]);
        self.plans.get_or(&key[..], || {
            let plan = Arc::new(selected.plan(context)?);
            let program = (!plan.needs_worker()).then(|| Program::compile(plan.clone())).transpose()?;
            // The compiled templates hold their text again.
            let bytes = 3 * encode(&plan).len() + key.len();
            Ok((Arc::new(Compiled { plan, program }), bytes))
        })
    }

    async fn fill(&self, call: &Call, at: u64, compiled: &Compiled, input: &Input) -> Result<Output> {
        match &compiled.program {
            Some(program) => program.render(input, None),
            None => Box::pin(self.registry.render_in_worker(call, at, &compiled.plan, input)).await,
        }
    }
}

/// Adds what only the render knows: the sections that it skipped because their variable was blank.
fn add_skipped(explanation: &mut [Explained], plan: &Plan, output: &Output) {
    let skipped: HashSet<_> =
        output.skipped.iter().map(|(prompt, section)| (prompt.as_str(), section.as_str())).collect();
    for part in plan.units.iter().flat_map(|unit| unit.parts()) {
        let (Some(prompt), Some(section), Some(variable)) =
            (&part.place.prompt, &part.place.section, &part.skip_if_blank)
        else {
            continue;
        };
        let is_it = |it: &&mut Explained| it.kind == PartKind::Section && *it.prompt == **prompt && it.name == *section;
        if skipped.contains(&(prompt.as_str(), section.as_str())) {
            explanation
                .iter_mut()
                .filter(is_it)
                .for_each(|it| it.left_out = Some(format!("the variable `{variable}` is blank")));
        }
    }
}
