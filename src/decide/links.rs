//! No commit may leave a labelled version that cannot be rendered because of another prompt.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use indexmap::IndexSet;

use super::Step;
use super::projects::readers;
use crate::model::{Code, Error, ErrorKind, Event, Place, PromptId, Reference, Result, Scope, Store, Warning};
use crate::render::layers::{Openings, targets};
use crate::render::usage::{Served, candidates};
use crate::render::{Composed, Selection, View};
use crate::state::{NOW, State};

/// How many stranded overrides one answer names.
const NAMED: usize = 50;

/// Everything labelled that a change to these lines could reach, their users first.
fn reach<'a>(
    before: &State,
    after: &State,
    touched: impl IntoIterator<Item = &'a (PromptId, Scope)>,
) -> IndexSet<Served> {
    let mut users = IndexSet::new();
    let mut own = Vec::new();
    for (id, scope) in touched {
        let prompt = after.prompt(*id);
        users.extend(candidates(after, NOW, prompt.name_at(before.revision), scope));

        let header = prompt.header.now();
        let line = if prompt.is_personal() { prompt.line(scope) } else { Some(&prompt.base) };
        let labels = line.filter(|_| !header.archived).into_iter().flat_map(|line| line.labels_at(NOW));
        own.extend(
            labels.map(|(label, _)| Served { reference: Reference::label(&header.name, label), scope: scope.clone() }),
        );
    }
    users.extend(own);
    users
}

/// As `reach`, with the labels and names that the change takes away, and those that may look up its projects.
pub(super) fn reach_both(
    before: &State,
    after: &State,
    touched: &IndexSet<(PromptId, Scope)>,
    events: &[Event],
) -> IndexSet<Served> {
    let mut reached = reach(before, after, touched.iter().chain(&readers(after, events)));
    reached.extend(reach(before, before, touched.iter().filter(|(id, _)| (id.0 as usize) < before.prompts.len())));
    reached
}

impl Step<'_> {
    pub(super) fn check_links(&mut self) -> Result<()> {
        self.check_moved_layers()?;
        let mut warnings = Vec::new();
        for served in reach(self.before.state, &self.state, &self.touched) {
            let scopes = served.scope.chain();
            let view = |state| View { state, at: NOW, scopes: &scopes };
            let (old, variants) = match (
                view(self.before.state).select(&served.reference),
                view(&self.state).variants(&served.reference),
            ) {
                // It was broken already, which is no reason to stop this change.
                (Err(old), Err(_)) if old.kind == ErrorKind::Refused => continue,
                (old, variants) => (old.ok(), variants.map_err(|error| breaks(&served, &error))?),
            };
            for (_, new) in &variants {
                old.iter().try_for_each(|old| check_contract(old, new).map_err(|error| breaks(&served, &error)))?;
                if served.scope.is_base() {
                    warnings.extend(self.stranded(old.as_ref(), new)?);
                } else {
                    Composed::new(new.root(), &self.store())?.tools().map_err(|error| breaks(&served, &error))?;
                }
            }
        }
        self.outcome.warnings.extend(warnings);
        self.check_drafts()
    }

    /// The base may have closed something since the layer was saved.
    fn check_moved_layers(&self) -> Result<()> {
        for moved in self.outcome.moved.iter().filter(|moved| !moved.scope.is_base()) {
            let Some(prompt) = self.state.find(&moved.name, NOW).filter(|prompt| !prompt.is_personal()) else {
                continue;
            };
            let Some(line) = prompt.line(&moved.scope) else { continue };
            for (_, version) in line.served_at(NOW).filter(|(label, _)| **label == moved.label) {
                let layer = self.store().content(&version.content)?;
                self.check_layer(prompt, &moved.scope, &layer, Some(&moved.label))
                    .map_err(|error| error.in_prompt(&moved.name))?;
            }
        }
        Ok(())
    }

    /// A name that goes away would also break work in progress: the newest version of whatever links to it.
    fn check_drafts(&self) -> Result<()> {
        for event in &self.events {
            let gone = match event {
                Event::PromptRenamed { from, .. } => from,
                Event::PromptArchived { prompt } => self.state.prompt(*prompt).name(),
                _ => continue,
            };
            for (user, scope) in self.state.linked_from(gone).filter(|(user, _)| !user.header.now().archived) {
                let draft =
                    user.line(scope).and_then(|line| line.newest(NOW)).filter(|newest| newest.released.is_none());
                if draft.is_some_and(|draft| draft.facts.links().any(|link| link.name == *gone)) {
                    let message = format!(
                        "`{gone}` is included or extended by the newest version of {}",
                        scope.describe(user.name())
                    );
                    return Err(Error::new(Code::InUse, message)
                        .with_kind(ErrorKind::Refused)
                        .hint("change that prompt first"));
                }
            }
        }
        Ok(())
    }

    /// The live overrides that a new base no longer allows. They stop applying, so the promoter is told.
    fn stranded(&self, old: Option<&Selection>, new: &Selection) -> Result<Vec<Warning>> {
        let root = new.root();
        let store = self.store();
        let prompt = root.own().prompt;
        let label = root.own().label;
        let ids = |selection: &Selection| selection.root().bases.iter().map(|base| base.version.id).collect::<Vec<_>>();
        if prompt.layers().next().is_none() || old.is_some_and(|old| ids(old) == ids(new)) {
            return Ok(Vec::new());
        }
        let openings = |selection: &Selection| {
            Composed::bases(&selection.root().bases, &store).map(|base| Openings::of(&base.content))
        };
        let was_open = old.map(openings).transpose()?;
        let open = openings(new)?;
        if was_open.as_ref().is_some_and(|was_open| was_open.is_within(&open)) {
            return Ok(Vec::new());
        }
        let mut warnings = Vec::new();
        let mut unnamed = 0;
        let mut read = HashMap::new();
        for line in prompt.layers() {
            let default = || line.labelled(&prompt.header.now().default_label, NOW);
            let Some(version) = label.and_then(|label| line.labelled(label, NOW)).or_else(default) else { continue };
            let key = (version.id, line.scope.tool());
            let level = line.scope.level();
            if let Entry::Vacant(unread) = read.entry(key) {
                unread.insert(targets(&*store.content(&version.content)?, &line.scope).unwrap_or_default());
            }
            for target in read[&key]
                .iter()
                .filter(|it| !open.allows(it, level) && was_open.as_ref().is_none_or(|was| was.allows(it, level)))
            {
                if warnings.len() < NAMED && self.caller.may_see(prompt.name(), &line.scope) {
                    warnings.push(format!(
                        "the layer at `{}` overrides {target}, which this version does not allow",
                        line.scope
                    ));
                } else {
                    unnamed += 1;
                }
            }
        }
        warnings.extend(
            (unnamed > 0).then(|| format!("{unnamed} overrides in other layers are not allowed by this version")),
        );
        let warning = |message| Warning::new("stranded_override", message, Place::default()).in_prompt(prompt.name());
        Ok(warnings.into_iter().map(warning).collect())
    }
}

fn breaks(served: &Served, cause: &Error) -> Error {
    let message = format!("this would break {}: {cause}", served.scope.describe(&served.reference));
    Error::new(cause.code.clone(), message).with_kind(ErrorKind::Refused)
}

/// Callers of a prompt that declares its variables send those. What it includes cannot start to need another.
fn check_contract(old: &Selection, new: &Selection) -> Result<()> {
    let own = new.root().own();
    if !own.version.facts.declares || old.root().own().version.id != own.version.id {
        return Ok(());
    }
    let known = old.variables();
    let Some(name) = new.needs().into_iter().find(|name| !known.iter().any(|it| it == name)) else { return Ok(()) };
    let source = new
        .picks()
        .find(|pick| pick.version.facts.needs.iter().any(|it| it == name))
        .map_or(own.name, |pick| pick.name);
    let error = Error::new(Code::NewVariable, format!("{} → {source} needs the new variable `{name}`", own.name));
    Err(error.hint(format!("give it a default, or declare it in `{}` first", own.name)))
}
