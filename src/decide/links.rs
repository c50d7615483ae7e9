//! No commit may leave a labelled version that cannot be rendered because of another prompt.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::policies::HIDDEN;
use super::{Case, Effect, Transaction};
use crate::model::{Code, Error, ErrorKind, Event, Mention, Place, Result, Scope, Selector, Store, Warning};
use crate::render::dependants::Served;
use crate::render::layers::{Openings, targets};
use crate::render::{Composed, Selection};
use crate::state::NOW;

pub const STRANDED_OVERRIDE: &str = "stranded_override";
/// How many stranded overrides one answer names.
const NAMED: usize = 50;

impl Transaction<'_> {
    /// Gives the warnings of overrides that stop applying.
    pub(super) fn check_links(&self, effect: &Effect) -> Result<Vec<Warning>> {
        self.check_moved_layers()?;
        // What one user links to must not stop anyone else's change.
        let moved: HashSet<&Scope> = effect.moved().map(|(_, scope)| scope).collect();
        let counts = |served: &Served| served.audience.user.as_ref().is_none_or(|user| moved.contains(user));
        let mut warnings = Vec::new();
        for Case { served, before, after, .. } in effect.changes(counts) {
            match (before.fault(), after.fault()) {
                (None, Some(fault)) => return Err(breaks(served, fault.clone())),
                // It was broken already, which is no reason to stop this change.
                (Some(_), Some(_)) => continue,
                (_, None) => {}
            }
            let old = before.variants[0].selection.as_ref().ok();
            for new in after.selections() {
                old.iter().try_for_each(|old| check_contract(old, new)).map_err(|error| breaks(served, error))?;
                if !served.audience.narrowest().is_base() {
                    let tools = Composed::new(new.root(), &self.store())?.tools();
                    tools.map_err(|error| breaks(served, error))?;
                } else if served.reference.selector != Selector::Default {
                    warnings.extend(self.stranded(old, new)?);
                }
            }
        }
        self.check_drafts().map(|()| warnings)
    }

    /// The base may have closed something since the layer was saved.
    fn check_moved_layers(&self) -> Result<()> {
        for moved in self.outcome.moved.iter().filter(|moved| !moved.scope.is_base()) {
            let Some(prompt) = self.state.find(&moved.name, &moved.scope, NOW).filter(|it| it.is_layer(&moved.scope))
            else {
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
            let (prompt, gone) = match event {
                Event::PromptRenamed { prompt, from, .. } => (self.state.prompt(*prompt), from),
                Event::PromptArchived { prompt } => (self.state.prompt(*prompt), self.state.prompt(*prompt).name()),
                _ => continue,
            };
            let linking = self
                .state
                .shared_links_to(gone)
                .filter(|(user, _)| prompt.owner.is_none() && user.live_header(NOW).is_some());
            for (user, scope) in linking {
                let draft = user.line(scope).and_then(|line| line.newest(NOW)).filter(|newest| newest.is_draft(NOW));
                if draft.is_some_and(|draft| draft.facts.links().any(|link| link.name == *gone)) {
                    let message =
                        |user: &str| format!("`{gone}` is included or extended by the newest version of {user}");
                    let mention = Mention { name: user.name().clone(), scope: scope.clone() };
                    let error =
                        Error::new(Code::InUse, message(&scope.describe(user.name()))).with_kind(ErrorKind::Refused);
                    return Err(error.concealed([mention], message(HIDDEN)).hint("change that prompt first"));
                }
            }
        }
        Ok(())
    }

    /// The live overrides that a new base no longer allows. They stop applying, so the promoter is told.
    fn stranded(&self, old: Option<&Selection>, new: &Selection) -> Result<Vec<Warning>> {
        let root = new.root();
        let store = self.store();
        let prompt = self.state.prompt(root.own().prompt_id());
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
            let position = line.held_or_default(label, &prompt.header.now().default_label, NOW);
            let Some(version) = position.and_then(|(_, position)| line.version(position.version?)) else { continue };
            let key = (version.id, line.scope.tool());
            let level = line.scope.level();
            if let Entry::Vacant(unread) = read.entry(key) {
                unread.insert(targets(&*store.content(&version.content)?, &line.scope).unwrap_or_default());
            }
            for target in read[&key]
                .iter()
                .filter(|it| !open.allows(it, level) && was_open.as_ref().is_none_or(|was| was.allows(it, level)))
            {
                if warnings.len() < NAMED && self.before.caller.may_see(prompt.name(), &line.scope) {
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
        // A prompt that extends the moved one can be one that the caller has never heard of.
        let is_known = self.before.caller.may_know(prompt.name(), &prompt.base.scope);
        let place = Place { prompt: is_known.then(|| prompt.name().to_string()), ..Place::default() };
        let warning = |message| Warning::new(STRANDED_OVERRIDE, message, place.clone());
        Ok(warnings.into_iter().map(warning).collect())
    }
}

fn breaks(served: &Served, cause: Error) -> Error {
    let reword =
        |cause: &Error| cause.with_message(format!("this would break {served}: {cause}")).with_kind(ErrorKind::Refused);
    cause.reworded(&reword).concealed(served.mentions(), format!("this would break {HIDDEN}"))
}

/// Callers of a prompt that declares its variables send those. What it includes cannot start to need another.
fn check_contract(old: &Selection, new: &Selection) -> Result<()> {
    let own = new.root().own();
    if !own.version.facts.declares
        || old.root().own().prompt_id() != own.prompt_id()
        || old.root().own().version.id != own.version.id
    {
        return Ok(());
    }
    let known = old.variables();
    let Some(name) = new.needs().into_iter().find(|name| !known.iter().any(|it| it == name)) else { return Ok(()) };
    let source = new.picks().find(|pick| pick.version.facts.needs.iter().any(|it| it == name)).unwrap_or(own);
    let error =
        Error::new(Code::NewVariable, format!("{} → {} needs the new variable `{name}`", own.name, source.name));
    let error = error.hint(format!("give it a default, or declare it in `{}` first", own.name));
    Err(error.concealed([source.mention()], "something that it includes would need a new variable"))
}
