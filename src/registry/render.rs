//! Rendering: select, plan, and fill here or in a worker.

use std::sync::Arc;

use super::explain::add_skipped;
use super::reads::require_version;
use super::{Call, Prepared, Registry};
use crate::api::{FetchPlan, Render, Rendered};
use crate::decide::{self, Save};
use crate::model::{Content, Context, Error, Level, Name, Permission, Result, Scope, Scopes, Staged, Store};
use crate::render::{Input, Output, Plan, Planned, Program, Selection, View, conversation, turn};

pub struct Compiled {
    pub plan: Arc<Plan>,
    /// `None` if the plan needs a worker.
    program: Option<Program>,
}

/// What a request selected, with the store that its text is in.
pub(super) struct Selected<'a> {
    pub selection: Selection<'a>,
    pub store: &'a dyn Store,
    pub is_draft: bool,
}

impl Registry {
    pub async fn render(&self, call: &Call, mut request: Render) -> Result<Rendered> {
        let (at, context) = (self.revision_at(call, request.at)?, request.context);
        let (name, explain) =
            (request.name.clone().or_else(|| Some(request.reference.as_ref()?.name.clone())), request.explain);
        let read = |selected: &Selected| {
            let own = Some(selected.selection.root().own()).filter(|_| !selected.is_draft);
            let explanation = explain.then(|| self.explain(call, selected, context, at)).transpose()?;
            Ok((
                self.compiled(selected, context)?,
                own.map(|own| (own.version.number, own.label.cloned())),
                explanation,
            ))
        };
        let (compiled, own, mut explanation) = self.select(call, &mut request, at, read).await?;
        let (plan, (version, label)) = (&*compiled.plan, own.unzip());

        let (input, history) = turn::input(plan, &mut request)?;
        let output = self.fill(call, at, &compiled, &input).await?;
        explanation.iter_mut().for_each(|explanation| add_skipped(explanation, plan, &output));
        let budget = match request.budget.zip(history) {
            Some((limit, history)) => {
                let used = conversation::request_tokens(plan, &output);
                Some(Box::pin(self.budget(call, &request, at, &history, used, limit)).await?)
            }
            None => None,
        };
        let answer = turn::answer(plan, &request, output, plan.model.as_deref())?;
        Ok(Rendered { name, version, label: label.flatten(), budget, explanation, ..answer })
    }

    /// A `Planned`: the first stage of a render, for a consumer to keep.
    pub async fn plan(&self, call: &Call, request: FetchPlan) -> Result<Prepared> {
        let FetchPlan { reference, context, project, agent, user, at } = request;
        let mut request =
            Render { reference: Some(reference), scopes: Scopes { project, agent, user }, ..Render::default() };
        let read = |selected: &Selected| {
            let (own, plan) = (selected.selection.root().own(), Plan::clone(&self.compiled(selected, context)?.plan));
            Ok(Planned { name: own.name.clone(), version: own.version.number, label: own.label.cloned(), plan })
        };
        let planned = self.select(call, &mut request, self.revision_at(call, at)?, read).await?;
        Ok(Prepared::weighed(&planned).0)
    }

    /// Checks the caller's rights, and selects the request's reference or takes its draft.
    pub(super) async fn select<T>(
        &self,
        call: &Call,
        request: &mut Render,
        at: u64,
        read: impl FnOnce(&Selected) -> Result<T>,
    ) -> Result<T> {
        let scopes = request.scopes.named()?;
        match (&request.reference, request.draft.take()) {
            (Some(reference), None) if request.name.is_none() && request.scope.is_none() => {
                call.caller.require_read(&reference.name, &scopes)?;
                let selection = View { state: &call.state, at, scopes: &scopes }.select(reference)?;
                let own = selection.root().own();
                require_version(&call.caller, own.name, own.scope, own.version)?;
                read(&Selected { selection, store: &*self.stored, is_draft: false })
            }
            // Boxed, so that the usual render does not carry this one's large future.
            (None, Some(draft)) if request.at.is_none() => {
                Box::pin(self.select_draft(call, request, *draft, scopes, read)).await
            }
            (None, Some(_)) => {
                Err(Error::refused("invalid_field", "a draft is rendered against the present").in_field("at"))
            }
            (Some(_), None) => {
                Err(Error::refused("invalid_field", "`name` and `scope` go with `draft`; a `ref` takes `scopes`"))
            }
            _ => Err(Error::refused("invalid_field", "give either `ref` or `draft`")),
        }
    }

    async fn select_draft<T>(
        &self,
        call: &Call,
        request: &Render,
        draft: Content,
        mut scopes: Vec<Scope>,
        read: impl FnOnce(&Selected) -> Result<T>,
    ) -> Result<T> {
        let scope = request.scope.clone().unwrap_or_default();
        let name: Name = request.name.clone().map_or_else(|| "(draft)".parse(), Ok)?;
        if request.name.is_none() {
            call.caller.require_everywhere(Permission::Update)?;
        }
        call.caller.require(Permission::Update, &name, &scope)?;
        // The answer holds the base and the other layers too. A layer's own scope applies without being named.
        let own = scope.chain();
        let is_user = |scope: &Scope| scope.level() == Level::User;
        if !own.iter().all(|needed| scopes.contains(needed)) {
            scopes.retain(|named| is_user(named) != is_user(&scope));
            scopes.extend(own);
            scopes.sort_by_key(Scope::level);
        }
        if !scopes.is_empty() || !scope.is_base() {
            call.caller.require_read(&name, &scopes)?;
        }
        let checked = self.check(call, &name, &scope, draft).await?;
        let (decision, reference) = decide::preview(self.situation(call), &Save::new(name, scope, checked))?;
        let selection =
            View { state: &decision.state, at: decision.state.revision, scopes: &scopes }.select(&reference)?;
        read(&Selected { selection, store: &Staged { blobs: &decision.blobs, stored: &*self.stored }, is_draft: true })
    }

    pub(super) fn compiled(&self, selected: &Selected, context: Context) -> Result<Arc<Compiled>> {
        let mut key = selected.selection.key();
        key.extend([context as u8, selected.selection.root().own().version.facts.kind as u8]);
        self.caches.plans.get_or(&key[..], || {
            let plan = Arc::new(Plan::new(&selected.selection, context, selected.store)?);
            let program = (!plan.needs_worker()).then(|| Program::compile(plan.clone())).transpose()?;
            // The compiled templates hold their text again.
            let bytes = 3 * crate::model::encode(&plan).len() + key.len();
            Ok((Arc::new(Compiled { plan, program }), bytes))
        })
    }

    pub(super) async fn fill(&self, call: &Call, at: u64, compiled: &Compiled, input: &Input) -> Result<Output> {
        match &compiled.program {
            Some(program) => program.render(input, None),
            None => {
                Box::pin(self.sandbox.render(&call.caller.actor, &compiled.plan, input, &self.project_lookup(call, at)))
                    .await
            }
        }
    }
}
