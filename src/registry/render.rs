//! Rendering: select, plan, and fill here or in a worker.

use std::sync::Arc;

use super::catalogue::model_status;
use super::condense::Filled;
use super::explain::add_skipped;
use super::reads::require_version;
use super::{Call, Prepared, Registry};
use crate::api::{FetchPlan, ModelStatus, Render, Rendered};
use crate::decide::{self, Save};
use crate::model::{
    Code, Content, Context, Error, Level, Name, Permission, Result, Scope, Scopes, Staged, Store, Warning, bucket_of,
};
use crate::render::{Input, Output, Plan, Planned, Program, Selection, View, turn};

pub struct Compiled {
    pub plan: Arc<Plan>,
    /// `None` if the plan needs a worker.
    program: Option<Program>,
}

/// What a request selected, with the store that its text is in.
pub(super) struct Selected<'a> {
    pub selection: Selection<'a>,
    pub store: &'a dyn Store,
    pub bucket: Option<u8>,
    pub is_draft: bool,
    /// What saving the draft would warn of.
    pub warnings: &'a [Warning],
}

impl Selected<'_> {
    fn model_status(&self, call: &Call, at: u64) -> Option<ModelStatus> {
        let kind = self.selection.root().own().version.facts.kind;
        self.selection.model().map(|model| model_status(call.state.catalogue(at), model, kind))
    }
}

impl Registry {
    pub async fn render(&self, call: &Call, request: Render) -> Result<Rendered> {
        // With a budget it may wait for a model, which has a deadline of its own.
        if request.draft.is_some() && request.budget.is_none() {
            return Box::pin(self.sandbox.in_time(self.select_and_fill(call, request))).await;
        }
        self.select_and_fill(call, request).await
    }

    async fn select_and_fill(&self, call: &Call, mut request: Render) -> Result<Rendered> {
        self.redeem(call, &mut request)?;
        let at = self.revision_at(call, request.at)?;
        let context = request.context;
        let explain = request.explain;
        let name = request.name.clone().or_else(|| Some(request.reference.as_ref()?.name.clone()));
        let read = |selected: &Selected| {
            let own = Some(selected.selection.root().own()).filter(|_| !selected.is_draft);
            own.inspect(|own| self.metrics.count_use(own));
            let about = Rendered {
                name,
                version: own.map(|own| own.version.number),
                label: own.and_then(|own| own.label.cloned()),
                receipt: own
                    .map(|_| self.receipt(call, &selected.selection, at, context, selected.bucket))
                    .transpose()?,
                model_status: selected.model_status(call, at),
                explanation: explain.then(|| self.explain(call, selected, context, at)).transpose()?,
                ..Rendered::default()
            };
            Ok((self.compiled(selected, context)?, about))
        };
        let (compiled, about) = self.select(call, &mut request, at, read).await?;
        let plan = &*compiled.plan;
        let Rendered { name, version, label, receipt, model_status, mut explanation, .. } = about;

        let Filled { output, budget, summary } = self.fill_within_budget(call, &mut request, at, &compiled).await?;
        explanation.iter_mut().for_each(|explanation| add_skipped(explanation, plan, &output));
        let model = model_status.as_ref().and_then(|status| status.model_id.as_deref());
        let answer = turn::answer(plan, &request, output, model)?;
        Ok(Rendered { name, version, label, receipt, model_status, budget, summary, explanation, ..answer })
    }

    /// The first stage of a render, for a consumer to keep: one plan for each share of a split, and else just one.
    pub fn plans(&self, call: &Call, request: FetchPlan) -> Result<Vec<Planned>> {
        let FetchPlan { reference, context, project, agent, user, at, key: _ } = request;
        let at = self.revision_at(call, at)?;
        let scopes = Scopes { project, agent, user }.named()?;
        call.caller.require_read(&reference.name, &scopes)?;
        let variants = View { state: &call.state, at, scopes: &scopes }.variants(&reference)?.into_iter().enumerate();
        let plans = variants.map(|(index, (buckets, selection))| {
            let keyless = index == 0;
            let own = *selection.root().own();
            require_version(&call.caller, own.name, own.scope, own.version)?;
            let selected = Selected {
                selection,
                store: &*self.stored,
                bucket: buckets.first().copied().filter(|_| !keyless),
                is_draft: false,
                warnings: &[],
            };
            Ok(Planned {
                name: own.name.clone(),
                version: own.version.number,
                label: own.label.cloned(),
                plan: Plan::clone(&self.compiled(&selected, context)?.plan),
                model_status: selected.model_status(call, at),
                receipt: self.receipt(call, &selected.selection, at, context, selected.bucket)?,
                buckets: selected.selection.is_split().then_some(buckets),
                keyless,
            })
        });
        plans.collect()
    }

    /// The one of `plans` that serves the request's key. Its tag leaves out the receipt, which names the revision:
    /// an older plan that is otherwise the same is as good.
    pub fn plan(&self, call: &Call, request: FetchPlan) -> Result<Prepared> {
        let key = request.key.clone();
        let planned =
            self.plans(call, request)?.into_iter().find(|it| it.serves(key.as_deref())).expect("every key gets a plan");
        let Planned { name, version, label, plan, model_status, buckets, keyless, receipt: _ } = &planned;
        let etag = Prepared::weighed(&(name, version, label, plan, model_status, buckets, keyless)).0.etag;
        Ok(Prepared { etag, ..Prepared::weighed(&planned).0 })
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
        let bucket =
            request.receipt.as_ref().map_or(request.key.as_deref().map(bucket_of), |receipt| receipt.trace.bucket);
        match (&request.reference, request.draft.take()) {
            (Some(reference), None) if request.name.is_none() && request.scope.is_none() => {
                // A receipt names only the scopes that had a layer, which can be wider than those that its holder may name.
                let is_served = |scope: &Scope| call.caller.is_served(&reference.name, scope);
                if request.receipt.is_none() {
                    call.caller.require_read(&reference.name, &scopes)?;
                } else if !(is_served(&Scope::default()) && scopes.iter().all(is_served)) {
                    // The usual refusal would name the prompt and the user, which a receipt keeps to itself.
                    return Err(Error::forbidden(
                        "this token lacks `prompt:read` on the prompt or a scope of this receipt",
                    ));
                }
                let selection = View { state: &call.state, at, scopes: &scopes }.select_for(reference, bucket)?;
                let own = selection.root().own();
                require_version(&call.caller, own.name, own.scope, own.version)?;
                read(&Selected { selection, store: &*self.stored, bucket, is_draft: false, warnings: &[] })
            }
            // Boxed, so that the usual render does not carry this one's large future.
            (None, Some(draft)) if request.at.is_none() => {
                Box::pin(self.select_draft(call, request, *draft, scopes, read)).await
            }
            (None, Some(_)) => {
                Err(Error::new(Code::InvalidField, "a draft is rendered against the present").in_field("at"))
            }
            (Some(_), None) => {
                Err(Error::new(Code::InvalidField, "`name` and `scope` go with `draft`; a `ref` takes `scopes`"))
            }
            _ => Err(Error::new(Code::InvalidField, "give either `ref` or `draft`")),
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
        let bucket = request.key.as_deref().map(bucket_of);
        let selection = View { state: &decision.state, at: decision.state.revision, scopes: &scopes }
            .select_for(&reference, bucket)?;
        read(&Selected {
            selection,
            store: &Staged { blobs: &decision.blobs, stored: &*self.stored },
            bucket,
            is_draft: true,
            warnings: &decision.outcome.warnings,
        })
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
