//! What a consumer's read selects: a reference, a receipt or an unsaved draft.

use std::collections::HashMap;
use std::sync::Arc;

use super::Reader;
use crate::api::{ModelStatus, Render, Resolve, Resolved};
use crate::decide;
use crate::decide::{Checked, Decision, RunSubject, Save, Situation};
use crate::model::{
    Code, Content, Context, Error, Level, Name, Permission, Reference, Result, Scope, Scopes, Staged, Store, Variable,
    VariableType, Warning, bucket_of, encode,
};
use crate::render::{Pick, Plan, Selection, Variant, View};
use crate::state::{NOW, State};

/// A selection that the caller may render.
pub struct Selected<'a> {
    pub(super) reader: Reader<'a>,
    pub selection: Selection<'a>,
    pub(super) bucket: Option<u8>,
    /// The decision that made an unsaved draft live, and that holds its text.
    draft: Option<&'a Decision>,
}

/// One version as it was saved, for `resolve`.
pub struct Resolution<'a> {
    reader: Reader<'a>,
    pub pick: Pick<'a>,
    /// `None` for a layer or a personal template, which is read by itself.
    selection: Option<Selection<'a>>,
    model: Option<&'a str>,
    model_status: Option<ModelStatus>,
}

/// What a draft is of, and whom it is rendered for.
pub struct DraftTarget {
    pub name: Name,
    pub scope: Scope,
    scopes: Vec<Scope>,
    bucket: Option<u8>,
}

/// A state in which an unsaved draft is live.
pub struct StagedDraft {
    target: DraftTarget,
    decision: Decision,
    reference: Reference,
}

impl<'a> Reader<'a> {
    /// The last checks of any selection, once the right to read its reference is known.
    pub(super) fn selected(self, selection: Result<Selection<'a>>, bucket: Option<u8>) -> Result<Selected<'a>> {
        let selection = selection.map_err(|error| self.disclose(error))?;
        self.require_servable(selection.root().own())?;
        Ok(Selected { reader: self, selection, bucket, draft: None })
    }

    fn require_servable(self, pick: &Pick) -> Result<()> {
        if self.is_cut_off && !self.is_labelled(pick) {
            self.require_contact()?;
        }
        self.require_version(pick.name, pick.scope, pick.version)
    }

    /// Whether some label points at it, also if it was asked for by number.
    pub(super) fn is_labelled(self, pick: &Pick) -> bool {
        let mut served =
            self.state.prompt(pick.prompt_id()).line(pick.scope).into_iter().flat_map(|line| line.served_at(NOW));
        pick.label.is_some() || served.any(|(_, version)| version.number == pick.version.number)
    }

    /// The request's reference. A receipt has to be redeemed first.
    pub fn select(self, request: &Render) -> Result<Selected<'a>> {
        let scopes = request.scopes.named()?;
        let Some(reference) = &request.reference else { return Err(not_one_source()) };
        if request.name.is_some() || request.scope.is_some() {
            return Err(Error::new(Code::InvalidField, "`name` and `scope` go with `draft`; a `ref` takes `scopes`"));
        }
        let bucket = match &request.receipt {
            Some(receipt) => self.require_receipt(&reference.name, &scopes).map(|()| receipt.trace.bucket)?,
            None => {
                self.caller.require_read(&reference.name, &scopes).map(|()| request.key.as_deref().map(bucket_of))?
            }
        };
        let view = self.view(&scopes);
        let selection = view.select_for(reference, bucket);
        // A draft's broken link would tell of its text, so the refusal of the draft comes first.
        if selection.is_err()
            && let Ok(root) = view.pick_root(reference, bucket)
        {
            self.require_servable(&root)?;
        }
        self.selected(selection, bucket)
    }

    /// One selection for each set of keys, with their buckets. The first is the one for no key.
    pub fn select_variants(self, reference: &Reference, scopes: &Scopes) -> Result<Vec<(Vec<u8>, Selected<'a>)>> {
        let scopes = scopes.named()?;
        self.caller.require_read(&reference.name, &scopes)?;
        let variants = self.view(&scopes).variants(reference).into_iter().enumerate();
        let selected = variants.map(|(index, Variant { buckets, selection })| {
            let bucket = buckets.first().copied().filter(|_| index > 0);
            Ok((buckets, self.selected(selection, bucket)?))
        });
        selected.collect()
    }

    pub fn resolve(self, request: &Resolve) -> Result<Resolution<'a>> {
        let scope = request.scope.clone().unwrap_or_default();
        self.caller.require(Permission::Read, &request.reference.name, &scope)?;
        let reader = self.at(request.at)?;
        let view = reader.view(&[]);
        let bucket = request.key.as_deref().map(bucket_of);
        let selection = scope
            .is_base()
            .then(|| view.select_for(&request.reference, bucket))
            .transpose()
            .map_err(|error| self.disclose(error))?;
        let pick = match &selection {
            Some(selection) => *selection.root().own(),
            None => view.pick_for(&request.reference, &scope, bucket)?,
        };
        reader.require_servable(&pick)?;
        let model = selection.as_ref().map_or(pick.version.facts.model.as_deref(), Selection::model);
        let model_status = model.map(|model| reader.model_status(model, pick.version.facts.kind));
        Ok(Resolution { reader, pick, selection, model, model_status })
    }

    /// Checks the rights to render the request's draft, before its templates take a worker's time.
    pub fn draft_target(self, request: &Render) -> Result<DraftTarget> {
        self.require_contact()?;
        let mut scopes = request.scopes.named()?;
        if request.reference.is_some() {
            return Err(not_one_source());
        }
        if request.at.is_some() {
            return Err(Error::new(Code::InvalidField, "a draft is rendered against the present").in_field("at"));
        }
        let scope = request.scope.clone().unwrap_or_default();
        let name: Name = request.name.clone().map_or_else(|| "(draft)".parse(), Ok)?;
        if request.name.is_none() {
            self.caller.require_everywhere(Permission::Update)?;
        }
        self.caller.require(Permission::Update, &name, &scope)?;
        // The answer holds the base and the other layers too. A layer's own scope applies without being named.
        let own = scope.chain();
        let is_user = |scope: &Scope| scope.level() == Level::User;
        if !own.iter().all(|needed| scopes.contains(needed)) {
            scopes.retain(|named| is_user(named) != is_user(&scope));
            scopes.extend(own);
            scopes.sort_by_key(Scope::level);
        }
        if !scopes.is_empty() || !scope.is_base() {
            self.caller.require_read(&name, &scopes)?;
        }
        Ok(DraftTarget { name, scope, scopes, bucket: request.key.as_deref().map(bucket_of) })
    }

    pub fn stage(self, target: DraftTarget, checked: Checked) -> Result<StagedDraft> {
        let save = Save::new(target.name.clone(), target.scope.clone(), checked);
        let (decision, reference) = decide::preview(Situation::trial(self.state, self.history, self.caller), &save)?;
        Ok(StagedDraft { target, decision, reference })
    }

    pub fn select_draft(self, StagedDraft { target, decision, reference }: &'a StagedDraft) -> Result<Selected<'a>> {
        let view = View { state: &decision.state, at: NOW, scopes: &target.scopes };
        let selection = view.select_for(reference, target.bucket).map_err(|error| self.disclose(error))?;
        Ok(Selected { reader: self, selection, bucket: target.bucket, draft: Some(decision) })
    }

    /// A run spends money, so it takes an editor. This comes before any lookup; `run_subject` has the exact rule.
    pub fn require_runner(self, name: &Name) -> Result<()> {
        if self.caller.may_in_some_scope(Permission::Update, name) {
            Ok(())
        } else {
            // The name may come from a receipt, so the refusal does not repeat it.
            Err(Error::forbidden("a run needs `prompt:update` on the prompt, and this token lacks it"))
        }
    }
}

fn not_one_source() -> Error {
    Error::new(Code::InvalidField, "give either `ref` or `draft`")
}

impl<'a> Selected<'a> {
    /// The version at the top, unless that is an unsaved draft.
    pub fn saved(&self) -> Option<&Pick<'a>> {
        self.draft.is_none().then(|| self.selection.root().own())
    }

    /// What saving the draft would warn of.
    pub fn warnings(&self) -> &'a [Warning] {
        self.draft.map_or(&[], |decision| &decision.outcome.warnings)
    }

    /// The state that the selection is of.
    pub(super) fn state(&self) -> &'a State {
        self.draft.map_or(self.reader.state, |decision| &decision.state)
    }

    pub(super) fn with_store<T>(&self, read: impl FnOnce(&dyn Store) -> T) -> T {
        match self.draft {
            Some(decision) => read(&Staged { blobs: &decision.blobs, stored: self.reader.history }),
            None => read(self.reader.history),
        }
    }

    pub fn plan(&self, context: Context) -> Result<Plan> {
        self.with_store(|store| Plan::new(&self.selection, context, store))
    }

    /// The version at the top, as it was written.
    pub fn own_content(&self) -> Result<Arc<Content>> {
        self.with_store(|store| store.content(&self.selection.root().own().version.content))
    }

    /// The declaration nearest to the top for each variable. A thread or a placeholder counts as a list.
    pub fn declarations(&self) -> Result<HashMap<String, Variable>> {
        let mut declared = HashMap::new();
        for pick in self.selection.picks().filter(|pick| !pick.version.facts.variables.is_empty()) {
            let content = self.with_store(|store| store.content(&pick.version.content))?;
            declared.extend(content.variables.clone().unwrap_or_default());
            for name in content.messages.iter().filter_map(|message| message.placeholder.clone()) {
                declared.entry(name).or_default().kind = VariableType::List;
            }
        }
        declared
            .values_mut()
            .filter(|variable| variable.thread)
            .for_each(|variable| variable.kind = VariableType::List);
        Ok(declared)
    }

    pub fn model_status(&self) -> Option<ModelStatus> {
        let kind = self.selection.root().own().version.facts.kind;
        self.selection.model().map(|model| self.reader.model_status(model, kind))
    }

    /// What a run of this is recorded under, if the caller may run it. `draft_scope` is where a draft would be saved.
    pub fn run_subject(&self, draft_scope: &Scope) -> Result<RunSubject> {
        let own = self.selection.root().own();
        if self.draft.is_some() {
            let prompt = self.reader.state.try_prompt(own.prompt_id()).map(|prompt| prompt.id);
            return Ok(RunSubject { prompt, scope: draft_scope.clone(), version: None });
        }
        self.reader.caller.require(Permission::Update, own.name, own.scope)?;
        Ok(RunSubject { prompt: Some(own.prompt_id()), scope: own.scope.clone(), version: Some(own.version.number) })
    }
}

impl Resolution<'_> {
    /// Equal for equal answers.
    pub fn cache_key(&self) -> Vec<u8> {
        let Pick { name, label, version, .. } = self.pick;
        let mut key = self
            .selection
            .as_ref()
            .map_or_else(|| [&[0], &version.id.0[..], name.as_bytes(), &[0]].concat(), Selection::key);
        key.extend(version.number.to_le_bytes());
        key.extend(label.map_or(&[][..], |label| label.as_bytes()));
        if let Some(status) = &self.model_status {
            key.push(0);
            key.extend(encode(status));
        }
        key
    }

    pub fn answer(&self) -> Result<Resolved> {
        let Pick { name, label, version, .. } = self.pick;
        Ok(Resolved {
            name: name.clone(),
            version: version.number,
            label: label.cloned(),
            kind: version.facts.kind,
            variables: self.selection.as_ref().map_or_else(|| version.facts.variables.clone(), Selection::variables),
            model: self.model.map(Into::into),
            model_status: self.model_status.clone(),
            content: Content::clone(&*self.reader.history.content(&version.content)?),
        })
    }
}
