//! Lists of prompts and versions, and comparisons of two versions.

use std::sync::Arc;

use indexmap::IndexSet;

use super::{Reader, VisibleLine};
use crate::api::console::{DiffDraft, DraftChanges};
use crate::api::{
    Affected, Authorship, DiffVersions, Difference, EvaluationDetails, LayerSummary, ListPrompts, ListVersions,
    PromptDetails, Prompts, ShowPrompt, VersionDetails, Versions, first_page, page_size,
};
use crate::decide::Checked;
use crate::model::diff::diff;
use crate::model::{Content, Reference, Result, Scope, decode, encode, erased, limits, unless_erased};
use crate::render::dependants::{Served, users};
use crate::state::Version;

impl<'a> Reader<'a> {
    pub fn prompts(self, request: &ListPrompts) -> Result<Prompts> {
        let scope = request.scope.clone().unwrap_or_default();
        let prefix = request.prefix.as_deref().unwrap_or_default();
        let lines = self.at(request.at)?.lines(scope, prefix, request.after.as_deref().unwrap_or_default());
        let wanted = lines.filter(|line| {
            line.is_archived() == request.archived
                && request.tag.as_ref().is_none_or(|tag| line.details().tags.contains(tag))
        });
        let (prompts, next) = first_page(wanted.map(VisibleLine::summary), request.limit, |last| last.name.to_string());
        Ok(Prompts { prompts, next })
    }

    pub fn prompt(self, request: &ShowPrompt) -> Result<PromptDetails> {
        let name = &request.name;
        let reader = self.at(request.at)?;
        let at = reader.at;
        let line = reader.seen_line(name, &request.scope.clone().unwrap_or_default())?;
        // A template has no layers. In their place stand the libraries that have a template of its name.
        let namesakes =
            self.state.templates(name, at).filter(|_| line.prompt.owner.is_some()).map(|template| &template.base);
        let visible = line
            .prompt
            .layers()
            .chain(namesakes)
            .filter(|layer| layer.newest(at).is_some() && self.caller.may_see(name, &layer.scope));
        let layers = visible.map(|layer| LayerSummary {
            scope: layer.scope.clone(),
            labels: layer.labels_at(at).map(|(label, version)| (label.clone(), version.number)).collect(),
        });
        let users = users(self.state, at, line.prompt);
        Ok(PromptDetails {
            summary: line.summary(),
            layers: layers.take(limits::PAGE).collect(),
            used_by: self.affected(&users),
        })
    }

    pub(super) fn sees(self, served: &Served) -> bool {
        served.mentions().all(|it| self.caller.may_see(&it.name, &it.scope))
    }

    /// Those of `served` that the caller may see, each once.
    pub(super) fn affected<'s>(self, served: impl IntoIterator<Item = &'s Served>) -> Vec<Affected> {
        let visible = served.into_iter().filter(|served| self.sees(served));
        let distinct: IndexSet<_> = visible.map(|served| (&served.reference, served.audience.narrowest())).collect();
        let affected = distinct.into_iter().map(|(reference, scope)| Affected {
            name: reference.name.clone(),
            reference: reference.clone(),
            scope: scope.clone(),
        });
        affected.collect()
    }

    pub fn versions(self, request: &ListVersions) -> Result<Versions> {
        let line = self.at(request.at)?.line(&request.name, &request.scope.clone().unwrap_or_default())?;
        let with_content = request.content != Some(false);
        if let Some(number) = request.version {
            let details = line.version_details(line.version(number)?, with_content)?;
            if details.erased && with_content {
                return Err(erased().in_prompt(&request.name));
            }
            return Ok(Versions { versions: vec![details], next: None });
        }
        let mut versions = Vec::<VersionDetails>::new();
        let mut bytes = 0;
        for version in line.versions_after(request.after.unwrap_or(0)) {
            if versions.len() == page_size(request.limit) || bytes > limits::REQUEST_BYTES {
                return Ok(Versions { next: versions.last().map(|last| last.version), versions });
            }
            let details = line.version_details(version, with_content)?;
            bytes += encode(&details.content).len();
            versions.push(details);
        }
        Ok(Versions { versions, next: None })
    }

    pub fn diff(self, request: &DiffVersions) -> Result<Difference> {
        let reader = self.at(request.at)?;
        let (from, before) = reader.side_of_diff(&request.from, &request.scope)?;
        let (to, after) = reader.side_of_diff(&request.to, &request.scope)?;
        Ok(Difference { from, to, changes: diff(&before, &after) })
    }

    pub fn diff_draft(self, request: &DiffDraft) -> Result<DraftChanges> {
        let (_, before) = self.side_of_diff(&request.from, &request.scope)?;
        // Bounds the comparison as a save bounds its content.
        Checked::pack(&request.draft)?;
        Ok(DraftChanges { changes: diff(&before, &request.draft) })
    }

    fn side_of_diff(self, reference: &Reference, scope: &Option<Scope>) -> Result<(Reference, Arc<Content>)> {
        let line = self.line(&reference.name, &scope.clone().unwrap_or_default())?;
        let version = line.pick(reference)?;
        Ok((Reference::version(&reference.name, version.number), line.content(version)?))
    }

    /// The newest one that there was. The log has them all.
    fn evaluation(self, version: &Version) -> Result<Option<EvaluationDetails>> {
        let Some((revision, digest)) = version.evaluations.as_ref().and_then(|history| history.entry(self.at)) else {
            return Ok(None);
        };
        let Some(bytes) = unless_erased(self.history.blob(digest))? else { return Ok(None) };
        let Authorship { revision, time, actor, .. } = self.authorship(*revision, false)?;
        Ok(Some(EvaluationDetails { evaluation: decode(&bytes)?, revision, time, actor }))
    }
}

impl VisibleLine<'_> {
    fn version_details(self, version: &Version, with_content: bool) -> Result<VersionDetails> {
        let reader = self.reader;
        let facts = &version.facts;
        let linked = facts
            .links()
            .filter_map(|link| reader.view(&[]).select(link).ok())
            .flat_map(|selection| selection.variables());
        let variables: IndexSet<String> = facts.variables.iter().cloned().chain(linked).collect();
        let read = || unless_erased(self.content(version));
        let content = (with_content || reader.state.has_erased_text()).then(read).transpose()?;
        let labels = self.line.served_at(reader.at).filter(|(_, held)| held.number == version.number);
        let Authorship { revision, time, actor, reason } = self.saved(version)?;
        Ok(VersionDetails {
            erased: matches!(content, Some(None)),
            version: version.number,
            parent: version.parent,
            labels: labels.map(|(label, _)| label.clone()).collect(),
            draft: version.is_draft(reader.at),
            revision,
            time,
            actor,
            reason,
            git: reader.history.commit(revision)?.git.clone(),
            digest: version.id.to_string(),
            variables: variables.into_iter().filter(|name| !facts.fixes.contains(name)).collect(),
            includes: facts.includes.clone(),
            evaluation: reader.evaluation(version)?,
            content: content.flatten().filter(|_| with_content).as_deref().cloned(),
        })
    }
}
