//! One prompt at one scope, for a caller who may see it.

use std::sync::Arc;

use super::{Reader, Selected};
use crate::api::{Authorship, PromptSummary};
use crate::model::{Content, Details, Kind, Label, Name, Permission, Reference, Result, Scope, Selector, Share, Time};
use crate::render::{Pick, no_label, no_line, no_version};
use crate::state::{Header, Line, Prompt, Timeline, Version, no_prompt};

/// Its methods leave out, or refuse, what the caller may not read: all text without the right, and drafts.
#[derive(Clone, Copy)]
pub struct VisibleLine<'a> {
    pub(super) reader: Reader<'a>,
    pub(super) prompt: &'a Prompt,
    pub(super) header: &'a Header,
    pub(super) line: &'a Line,
}

/// One step in the history of a label.
pub struct LabelMove<'a> {
    pub revision: u64,
    pub before: Option<&'a Version>,
    pub after: Option<&'a Version>,
    pub is_rollback: bool,
}

impl<'a> Reader<'a> {
    /// For a caller who may read its text. The prompt may be archived.
    pub fn line(self, name: &Name, scope: &Scope) -> Result<VisibleLine<'a>> {
        self.caller.require_text(name, scope)?;
        self.seen_line(name, scope)
    }

    /// As `line`, for the base of a prompt that is not archived.
    pub fn live_base(self, name: &Name) -> Result<VisibleLine<'a>> {
        let line = self.line(name, &Scope::default())?;
        line.prompt.require_live(self.at).map(|_| line)
    }

    /// For a caller who may at least know that it exists.
    pub(super) fn seen_line(self, name: &Name, scope: &Scope) -> Result<VisibleLine<'a>> {
        if !self.caller.may_see(name, scope) {
            self.caller.require(Permission::Read, name, scope)?;
        }
        let (prompt, header) = self.state.get(name, scope, self.at)?;
        let line = prompt.line_at(scope, self.at).ok_or_else(|| no_line(name, scope))?;
        Ok(VisibleLine { reader: self, prompt, header, line })
    }

    /// The lines at `scope` that the caller may see, in order of name: those after `after` that start with `prefix`.
    pub fn lines(self, scope: Scope, prefix: &str, after: &str) -> impl Iterator<Item = VisibleLine<'a>> + use<'a> {
        let names = self.state.names_from(prefix.max(after));
        let prefix = prefix.to_owned();
        let after = after.to_owned();
        let names = names.take_while(move |name| name.starts_with(&prefix)).filter(move |name| ***name != *after);
        names.filter_map(move |name| {
            let visible = |prompt: &'a Prompt| {
                Some(VisibleLine {
                    reader: self,
                    prompt,
                    header: prompt.header.at(self.at)?,
                    line: prompt.line_at(&scope, self.at)?,
                })
            };
            let found = self.state.find(name, &scope, self.at).filter(|_| self.caller.may_see(name, &scope))?;
            // An archived template is still listed once its name leads to a shared prompt.
            visible(found).or_else(|| visible(self.state.template(name, &scope, self.at)?))
        })
    }
}

impl<'a> VisibleLine<'a> {
    pub fn name(self) -> &'a Name {
        &self.header.name
    }

    pub fn kind(self) -> Kind {
        self.prompt.kind()
    }

    pub fn is_archived(self) -> bool {
        self.header.archived
    }

    pub fn default_label(self) -> &'a Label {
        &self.header.default_label
    }

    pub fn details(self) -> &'a Details {
        self.prompt.details(&self.line.scope, self.reader.at)
    }

    /// The revision that last changed its name, description, tags or archiving.
    pub fn described(self) -> u64 {
        self.prompt.header.entry(self.reader.at).map_or(0, |(revision, _)| *revision)
    }

    pub fn has_readable_text(self) -> bool {
        self.reader.caller.reads_text(self.name(), &self.line.scope)
    }

    /// Whether the caller may resolve and render it, as opposed to only editing it.
    pub fn is_renderable(self) -> bool {
        self.reader.caller.may(Permission::Read, self.name(), &self.line.scope)
    }

    /// Oldest first, without the drafts that the caller may not read.
    pub fn versions(self) -> impl DoubleEndedIterator<Item = &'a Version> {
        self.versions_after(0)
    }

    pub(super) fn versions_after(self, number: u32) -> impl DoubleEndedIterator<Item = &'a Version> {
        let Self { reader, line, .. } = self;
        let newest = line.newest(reader.at).map_or(0, |version| version.number);
        let saved = (number.saturating_add(1)..=newest).filter_map(move |number| line.version_at(number, reader.at));
        saved.filter(move |version| reader.may_read_version(self.name(), &line.scope, version))
    }

    pub fn version(self, number: u32) -> Result<&'a Version> {
        let version = self
            .line
            .version_at(number, self.reader.at)
            .ok_or_else(|| no_version(self.name(), &self.line.scope, number))?;
        self.reader.require_version(self.name(), &self.line.scope, version).map(|()| version)
    }

    /// It can be a draft, so asking for it takes the right to read those.
    pub fn newest(self) -> Result<&'a Version> {
        self.reader.caller.require_drafts(self.name(), &self.line.scope)?;
        self.versions().next_back().ok_or_else(|| no_prompt(self.name()))
    }

    pub fn is_newest(self, version: &Version) -> bool {
        self.line.versions_at(self.reader.at).next_back().is_some_and(|newest| newest.number == version.number)
    }

    /// Each label with the version that it serves with no key.
    pub fn labels(self) -> impl Iterator<Item = (&'a Label, &'a Version)> {
        self.line.labels_at(self.reader.at)
    }

    pub fn labelled(self, label: &Label) -> Result<(&'a Label, &'a Version)> {
        self.labels().find(|(held, _)| *held == label).ok_or_else(|| no_label(self.name(), &self.line.scope, label))
    }

    /// The shares of a label, if it is split.
    pub fn shares(self, label: &Label) -> Option<Vec<Share>> {
        Some(self.line.position(label, self.reader.at)?.split.as_ref()?.shares())
    }

    /// Unlike a consumer, an editor can name any version by number, also of a prompt that has no label yet.
    pub(super) fn pick(self, reference: &Reference) -> Result<&'a Version> {
        match reference.selector {
            Selector::Version(number) => self.version(number),
            _ => self.reader.view(&[]).pick(reference, &self.line.scope).map(|pick| pick.version),
        }
    }

    fn require_text(self, version: &Version) -> Result<()> {
        self.reader.caller.require_text(self.name(), &self.line.scope)?;
        self.reader.require_version(self.name(), &self.line.scope, version)
    }

    pub fn content(self, version: &Version) -> Result<Arc<Content>> {
        self.require_text(version)?;
        self.reader.history.content(&version.content)
    }

    /// See `View::is_chat`.
    pub fn is_chat(self, version: &'a Version) -> Result<Option<bool>> {
        self.reader.view(&[]).is_chat(version, self.reader.history)
    }

    /// A version of the base with all that it links to, as a read of `label` or of its number gets it.
    pub fn select(self, label: Option<&'a Label>, version: &'a Version) -> Result<Selected<'a>> {
        self.require_text(version)?;
        let mut root = Pick::numbered(self.prompt, self.name(), self.line, version);
        root.label = label;
        self.reader.selected(self.reader.view(&[]).select_from(root), None)
    }

    /// Who saved a version, when and why.
    pub fn saved(self, version: &Version) -> Result<Authorship> {
        self.reader.authorship(version.revision, self.reader.may_read_remarks(self.name(), &self.line.scope, version))
    }

    /// The revision that saved a version or, if later, that gave it one of its labels.
    pub fn updated(self, version: &Version) -> u64 {
        let held = self.labels().filter(|(_, held)| held.number == version.number);
        held.filter_map(|(label, _)| self.line.last_move(label, self.reader.at)).fold(version.revision, u64::max)
    }

    pub fn time_of(self, revision: u64) -> Result<Time> {
        Ok(self.reader.history.commit(revision)?.time())
    }

    /// Newest first.
    pub fn moves(self, label: &'a Label) -> impl Iterator<Item = LabelMove<'a>> {
        let history = self.line.history(label).into_iter().flat_map(Timeline::newest_first);
        history.filter(move |(revision, _)| *revision <= self.reader.at).map(move |(revision, position)| LabelMove {
            revision: *revision,
            before: self.line.labelled(label, revision - 1),
            after: self.line.labelled(label, *revision),
            is_rollback: position.rollback,
        })
    }

    /// Who made a move, when and why.
    pub fn moved(self, step: &LabelMove) -> Result<Authorship> {
        self.reader.authorship(step.revision, true)
    }

    /// The label that a watched file moves, if one feeds it. Pushed files have no record of acceptance.
    pub fn watched_label(self) -> Option<&'a Label> {
        let fed =
            self.line.claims.iter().filter(|claim| self.line.labelled(&claim.file.label, self.reader.at).is_some());
        let watched = fed.filter_map(|claim| {
            Some((self.reader.state.files().get(&claim.file)?.accepted?.revision, &claim.file.label))
        });
        watched.max().map(|(_, label)| label)
    }

    pub(super) fn summary(self) -> PromptSummary {
        let Details { description, tags } = self.details().clone();
        PromptSummary {
            name: self.name().clone(),
            kind: self.kind(),
            labels: self.labels().map(|(label, version)| (label.clone(), version.number)).collect(),
            splits: self.labels().filter_map(|(label, _)| Some((label.clone(), self.shares(label)?))).collect(),
            default_label: self.default_label().clone(),
            latest: self.versions().next_back().map(|version| version.number),
            description,
            tags,
            archived: self.is_archived(),
            personal: self.prompt.owner.is_some(),
        }
    }
}
