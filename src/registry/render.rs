//! Rendering: select, plan, and fill here or in a worker.

use std::sync::Arc;

use super::reads::require_version;
use super::{Call, Registry};
use crate::api::{Render, Rendered};
use crate::decide::{self, Save};
use crate::model::{Content, Context, Error, Level, Name, Permission, Result, Scope, Staged, Store};
use crate::render::{Input, Output, Plan, Program, Selection, View, request, workflow};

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
        let name = request.name.clone().or_else(|| Some(request.reference.as_ref()?.name.clone()));
        let (compiled, version, label) = self
            .select(call, &mut request, at, |selected| {
                let own = Some(selected.selection.root().own()).filter(|_| !selected.is_draft);
                Ok((
                    self.compiled(selected, context)?,
                    own.map(|own| own.version.number),
                    own.and_then(|own| own.label.cloned()),
                ))
            })
            .await?;

        let mut input = Input { variables: request.variables, strict: request.strict };
        if let Some(workflow_variables) = &request.workflow_variables {
            workflow::expand(&mut input.variables, workflow_variables)?;
        }
        let (output, plan) = (self.fill(call, at, &compiled, &input).await?, &*compiled.plan);
        Ok(Rendered {
            name,
            version,
            label,
            blocks: request.blocks.then(|| output.blocks().into_iter().map(Into::into).collect()),
            request: request
                .format
                .map(|format| request::build(format, plan, &output, plan.model.as_deref()))
                .transpose()?,
            system: output.system,
            messages: output.messages,
            model: plan.model.clone(),
            params: plan.params.clone(),
            tools: plan.tools.clone(),
            unresolved: output.unresolved.into_iter().collect(),
            tool_names: plan.tool_names.clone(),
            settings: plan.settings.clone(),
            config: plan.config.clone(),
            state: output.state,
            questions: output.questions,
        })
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
