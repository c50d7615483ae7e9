//! Reading prompts and versions. Rights are checked before anything is looked up, so a refusal says nothing
//! about what exists.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::catalogue::model_status;
use super::views::affected;
use super::{Call, Registry};
use crate::api::{
    DiffVersions, Difference, LayerSummary, ListPrompts, ListVersions, PromptDetails, PromptSummary, Prompts, Resolve,
    Resolved, ShowPrompt, VersionDetails, Versions, first_page, page_size,
};
use crate::model::{
    Caller, Content, Digest, Label, Name, Permission, Reference, Result, Scope, Selector, Store, bucket_of, diff,
    encode, erased, limits, unless_erased,
};
use crate::render::{Pick, View, no_line, no_version, usage};
use crate::state::{Header, Line, Prompt, Version};

/// An answer as JSON, ready to send.
#[derive(Clone)]
pub struct Prepared {
    pub json: Bytes,
    /// Quoted. It changes exactly when `json` does.
    pub etag: Bytes,
}

impl Prepared {
    /// With its size, for the cache.
    pub(super) fn weighed(answer: &impl serde::Serialize) -> (Self, usize) {
        let json = serde_json::to_vec(answer).expect("the answer has only string keys");
        let etag = format!("\"{:.32}\"", Digest::of(&json));
        let bytes = json.len();
        (Self { json: json.into_boxed_slice().into(), etag: etag.into() }, bytes)
    }
}

/// A draft is for editors. That is judged now, also in a read of the past.
pub(super) fn require_version(caller: &Caller, name: &Name, scope: &Scope, version: &Version) -> Result<()> {
    if version.released.is_some() {
        return Ok(());
    }
    caller
        .require(Permission::Update, name, scope)
        .map_err(|error| error.hint(format!("version {} is a draft", version.number)))
}

fn require_content(caller: &Caller, name: &Name, scope: &Scope) -> Result<()> {
    if caller.may(Permission::Update, name, scope) { Ok(()) } else { caller.require(Permission::Read, name, scope) }
}

impl Registry {
    pub fn resolve(&self, call: &Call, request: &Resolve) -> Result<Resolved> {
        self.with_resolved(call, request, |_, resolved| resolved())
    }

    pub fn resolve_prepared(&self, call: &Call, request: &Resolve) -> Result<Prepared> {
        self.with_resolved(call, request, |key, resolved| {
            self.caches.resolved.get_or(key, || resolved().map(|answer| Prepared::weighed(&answer)))
        })
    }

    /// Another edge's answer as JSON, kept with the native ones so that an erasure drops it too.
    pub fn cached_answer<T: serde::Serialize>(&self, key: &[u8], make: impl FnOnce() -> Result<T>) -> Result<Bytes> {
        let prepared = self.caches.resolved.get_or(key, || make().map(|answer| Prepared::weighed(&answer)));
        prepared.map(|prepared| prepared.json)
    }

    /// Hands `answer` a key that is equal for equal answers, and the way to build this one.
    fn with_resolved<T>(
        &self,
        call: &Call,
        request: &Resolve,
        answer: impl FnOnce(&[u8], &dyn Fn() -> Result<Resolved>) -> Result<T>,
    ) -> Result<T> {
        let scope = request.scope.clone().unwrap_or_default();
        call.caller.require(Permission::Read, &request.reference.name, &scope)?;
        let view = View { state: &call.state, at: self.revision_at(call, request.at)?, scopes: &[] };
        let bucket = request.key.as_deref().map(bucket_of);
        let selection = scope.is_base().then(|| view.select_for(&request.reference, bucket)).transpose()?;
        let pick = selection
            .as_ref()
            .map_or_else(|| view.pick_for(&request.reference, &scope, bucket), |it| Ok(*it.root().own()))?;
        require_version(&call.caller, pick.name, &scope, pick.version)?;
        self.metrics.count_use(&pick);

        let mut key = selection
            .as_ref()
            .map_or_else(|| [&[0], &pick.version.id.0[..], pick.name.as_bytes(), &[0]].concat(), |it| it.key());
        key.extend(pick.version.number.to_le_bytes());
        key.extend(pick.label.map_or(&[][..], |label| label.as_bytes()));
        let model = selection.as_ref().map_or(pick.version.facts.model.as_deref(), |it| it.model());
        let status = model.map(|name| model_status(call.state.catalogue(view.at), name, pick.version.facts.kind));
        if let Some(status) = &status {
            key.push(0);
            key.extend(encode(status));
        }
        answer(&key, &|| {
            Ok(Resolved {
                name: pick.name.clone(),
                version: pick.version.number,
                label: pick.label.cloned(),
                kind: pick.version.facts.kind,
                variables: selection.as_ref().map_or_else(|| pick.version.facts.variables.clone(), |it| it.variables()),
                model: model.map(Into::into),
                model_status: status.clone(),
                content: Content::clone(&*self.stored.content(&pick.version.content)?),
            })
        })
    }

    pub fn prompts(&self, call: &Call, request: &ListPrompts) -> Result<Prompts> {
        let at = self.revision_at(call, request.at)?;
        let scope = request.scope.clone().unwrap_or_default();
        let prefix = request.prefix.as_deref().unwrap_or_default();
        let after = request.after.as_deref().unwrap_or_default();
        let in_range =
            call.state.prompts_from(prefix.max(after), at).take_while(|(_, header)| header.name.starts_with(prefix));
        let wanted = in_range.filter(|(prompt, header)| {
            *header.name != *after
                && header.archived == request.archived
                && request.tag.as_ref().is_none_or(|tag| prompt.details(&scope, at).tags.contains(tag))
                && call.caller.may_see(&header.name, &scope)
        });
        let with_line = wanted.filter_map(|(prompt, header)| Some((prompt, header, line_at(prompt, &scope, at)?)));
        let summaries = with_line.map(|(prompt, header, line)| summary(&call.caller, prompt, header, line, at));
        let (prompts, next) = first_page(summaries, request.limit, |last| last.name.to_string());
        Ok(Prompts { prompts, next })
    }

    pub fn prompt(&self, call: &Call, request: &ShowPrompt) -> Result<PromptDetails> {
        let name = &request.name;
        let scope = request.scope.clone().unwrap_or_default();
        if !call.caller.may_see(name, &scope) {
            call.caller.require(Permission::Read, name, &scope)?;
        }
        let at = self.revision_at(call, request.at)?;
        let (prompt, header) = call.state.get(name, at)?;
        let line = line_at(prompt, &scope, at).ok_or_else(|| no_line(name, &scope))?;
        let visible =
            prompt.layers().filter(|layer| layer.newest(at).is_some() && call.caller.may_see(name, &layer.scope));
        let layers = visible.map(|layer| LayerSummary { scope: layer.scope.clone(), labels: labels(layer, at) });
        Ok(PromptDetails {
            summary: summary(&call.caller, prompt, header, line, at),
            layers: layers.take(limits::PAGE).collect(),
            used_by: affected(&call.caller, usage::users(&call.state, at, prompt.id)),
        })
    }

    pub fn versions(&self, call: &Call, request: &ListVersions) -> Result<Versions> {
        let name = &request.name;
        let scope = request.scope.clone().unwrap_or_default();
        require_content(&call.caller, name, &scope)?;
        let view = View { state: &call.state, at: self.revision_at(call, request.at)?, scopes: &[] };
        let (prompt, _) = call.state.get(name, view.at)?;
        let line = line_at(prompt, &scope, view.at).ok_or_else(|| no_line(name, &scope))?;
        let newest = line.newest(view.at).map_or(0, |version| version.number);
        let numbers = match request.version {
            Some(number) => {
                let version = line.version_at(number, view.at).ok_or_else(|| no_version(name, &scope, number))?;
                require_version(&call.caller, name, &scope, version).map(|()| number..=number)?
            }
            None => request.after.unwrap_or(0).saturating_add(1)..=newest,
        };
        let reads_drafts = call.caller.may(Permission::Update, name, &scope);
        let readable = numbers
            .filter_map(|number| line.version_at(number, view.at))
            .filter(|version| reads_drafts || version.released.is_some());
        let mut versions = Vec::<VersionDetails>::new();
        let mut bytes = 0;
        for version in readable {
            if versions.len() == page_size(request.limit) || bytes > limits::REQUEST_BYTES {
                return Ok(Versions { next: versions.last().map(|last| last.version), versions });
            }
            let details = self.version_details(view, prompt, line, version, request.content != Some(false))?;
            if details.erased && request.version.is_some() && request.content != Some(false) {
                return Err(erased().in_prompt(name));
            }
            bytes += encode(&details.content).len();
            versions.push(details);
        }
        Ok(Versions { versions, next: None })
    }

    fn version_details(
        &self,
        view: View,
        prompt: &Prompt,
        line: &Line,
        version: &Version,
        with_content: bool,
    ) -> Result<VersionDetails> {
        let commit = self.stored.commit(version.revision)?;
        let facts = &version.facts;
        let linked =
            facts.links().filter_map(|link| view.select(link).ok()).flat_map(|selection| selection.variables());
        let variables: indexmap::IndexSet<String> = facts.variables.iter().cloned().chain(linked).collect();
        let read = || unless_erased(self.stored.content(&version.content));
        let content = (with_content || view.state.erased.any_text).then(read).transpose()?;
        Ok(VersionDetails {
            erased: matches!(content, Some(None)),
            version: version.number,
            parent: version.parent,
            labels: line
                .served_at(view.at)
                .filter(|(_, held)| held.number == version.number)
                .map(|(label, _)| label.clone())
                .collect(),
            draft: version.released.is_none_or(|released| released > view.at),
            revision: version.revision,
            time: commit.time(),
            actor: commit.actor.subject.to_string(),
            reason: self.stored.reason(&commit)?,
            git: commit.git.clone(),
            digest: version.id.to_string(),
            variables: variables.into_iter().filter(|name| !facts.fixes.contains(name)).collect(),
            includes: facts.includes.clone(),
            evaluation: self.evaluation(view, prompt.id, &line.scope, version.number)?,
            content: content.flatten().filter(|_| with_content).as_deref().cloned(),
        })
    }

    pub fn diff(&self, call: &Call, request: &DiffVersions) -> Result<Difference> {
        let scope = request.scope.clone().unwrap_or_default();
        let view = View { state: &call.state, at: self.revision_at(call, request.at)?, scopes: &[] };
        let side = |reference: &Reference| {
            let version = editors_version(&call.caller, view, reference, &scope)?;
            Ok::<_, crate::model::Error>((
                Reference::version(&reference.name, version.number),
                self.stored.content(&version.content)?,
            ))
        };
        let (from, before) = side(&request.from)?;
        let (to, after) = side(&request.to)?;
        Ok(Difference { from, to, changes: diff::diff(&before, &after) })
    }
}

/// Unlike a consumer, an editor can name any version by number, also of a prompt that has no label yet.
pub(super) fn editors_version<'a>(
    caller: &Caller,
    view: View<'a>,
    reference: &Reference,
    scope: &Scope,
) -> Result<&'a Version> {
    let name = &reference.name;
    require_content(caller, name, scope)?;
    let Selector::Version(number) = reference.selector else {
        return view.pick(reference, scope).map(|Pick { version, .. }| version);
    };
    let line = view.state.get(name, view.at)?.0.line(scope).ok_or_else(|| no_line(name, scope))?;
    let version = line.version_at(number, view.at).ok_or_else(|| no_version(name, scope, number))?;
    require_version(caller, name, scope, version).map(|()| version)
}

pub(super) fn line_at<'a>(prompt: &'a Prompt, scope: &Scope, at: u64) -> Option<&'a Line> {
    prompt.line(scope).filter(|line| line.version(1).is_some_and(|first| first.revision <= at))
}

fn labels(line: &Line, at: u64) -> BTreeMap<Label, u32> {
    line.labels_at(at).map(|(label, version)| (label.clone(), version.number)).collect()
}

pub(super) fn summary(caller: &Caller, prompt: &Prompt, header: &Header, line: &Line, at: u64) -> PromptSummary {
    let reads_drafts = caller.may(Permission::Update, &header.name, &line.scope);
    let newest_first = (1..=line.newest(at).map_or(0, |version| version.number)).rev();
    PromptSummary {
        name: header.name.clone(),
        kind: prompt.kind(),
        labels: labels(line, at),
        splits: line
            .labels
            .iter()
            .filter_map(|(label, history)| Some((label.clone(), history.at(at)?.split.as_ref()?.shares())))
            .collect(),
        default_label: header.default_label.clone(),
        latest: newest_first
            .filter_map(|number| line.version_at(number, at))
            .find(|it| reads_drafts || it.released.is_some())
            .map(|it| it.number),
        description: prompt.details(&line.scope, at).description.clone(),
        tags: prompt.details(&line.scope, at).tags.clone(),
        archived: header.archived,
        personal: prompt.base.newest(at).is_none(),
    }
}
