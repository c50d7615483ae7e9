//! The rules of erasure. No label ever serves erased text: neither may come to the other.

use std::collections::{BTreeSet, HashSet};

use super::Transaction;
use crate::model::{
    Code, Digest, Erasure, Error, ErrorKind, Event, Grant, Patterns, Result, Scope, Selector, Store, encode,
    unless_erased,
};
use crate::state::{Line, NOW, Prompt, State, Version};

/// How many uses a refusal names.
const NAMED: usize = 20;

/// What a search of the log found for a text or, with `scope`, for a user.
#[derive(Clone, Debug, Default)]
pub struct Erase {
    pub scope: Option<Scope>,
    pub blobs: BTreeSet<Digest>,
}

impl Erase {
    /// What stands in the way. A user's own labels do not: they go with the scope.
    pub fn uses(&self, state: &State, store: &dyn Store) -> Result<Vec<String>> {
        let mut uses = Vec::new();
        if self.scope.is_some() {
            return Ok(uses);
        }
        // An archived prompt counts, since restoring it brings its labels back.
        for (prompt, line) in lines(state) {
            for (label, served) in line.served_at(NOW) {
                for (owner, version) in with_pinned(state, prompt, served) {
                    if self.takes_any(version.content.blobs(store)?) {
                        let archived = if prompt.header.now().archived { "the archived " } else { "" };
                        let what = match std::ptr::eq(version, served) {
                            true => format!("version {}", version.number),
                            false => {
                                format!("version {}, which pins `{}@{}`", served.number, owner.name(), version.number)
                            }
                        };
                        uses.push(format!(
                            "the label `{label}` of {archived}{} serves {what}",
                            line.scope.describe(prompt.name())
                        ));
                    }
                }
            }
        }
        for ((kind, id), _) in state.documents().iter().filter(|(_, history)| self.takes_any(*history.now())) {
            uses.push(format!("the {kind} `{id}` holds it"));
        }
        for token in state.tokens().filter(|token| token.revoked.is_none()) {
            if self.takes_any([Digest::of(encode(&token.caller.grants))]) {
                uses.push(format!("the grants of token {} hold it", token.id.0));
            }
        }
        Ok(uses)
    }

    fn takes_any(&self, digests: impl IntoIterator<Item = Digest>) -> bool {
        digests.into_iter().any(|digest| self.blobs.contains(&digest))
    }
}

fn lines(state: &State) -> impl Iterator<Item = (&Prompt, &Line)> {
    // A template that format 1 turned into a layer keeps its old line, which serves nothing.
    let named = state
        .prompts()
        .filter(|prompt| state.named_as(prompt, prompt.name(), NOW).is_some_and(|it| it.id == prompt.id));
    named.flat_map(|prompt| prompt.lines().map(move |line| (prompt, line)))
}

/// A version, and all that it includes or extends by number, directly or not.
fn with_pinned<'a>(state: &'a State, prompt: &'a Prompt, version: &'a Version) -> Vec<(&'a Prompt, &'a Version)> {
    let mut reached = vec![(prompt, version)];
    let mut seen = HashSet::new();
    let mut done = 0;
    while let Some((_, version)) = reached.get(done).copied() {
        let pinned = version.facts.links().filter(|link| seen.insert(*link)).filter_map(|link| {
            let Selector::Version(number) = link.selector else { return None };
            let prompt = state.shared(&link.name, NOW)?;
            Some((prompt, prompt.base.version_at(number, NOW)?))
        });
        reached.extend(pinned);
        done += 1;
    }
    reached
}

/// `grants` without the patterns that spell out `scope`, if there are any.
pub fn narrowed(grants: &[Grant], scope: &Scope) -> Option<Vec<Grant>> {
    let narrow = |grant: &Grant| {
        let Some(patterns) = &grant.scopes else { return Some(grant.clone()) };
        let others = patterns.iter().filter(|pattern| pattern.strip_suffix("/**").unwrap_or(pattern) != &**scope);
        let others = Patterns::new(others).expect("they were patterns before");
        (others == *patterns || !others.is_empty()).then(|| Grant { scopes: Some(others), ..grant.clone() })
    };
    Some(grants.iter().filter_map(narrow).collect()).filter(|left| left != grants)
}

impl Transaction<'_> {
    pub(super) fn erase(&mut self, erase: &Erase) -> Result<()> {
        self.caller.require_admin()?;
        let state = self.before.state;
        let store = self.before.store;
        let mut uses = erase.uses(state, store)?;
        if !uses.is_empty() {
            let more = uses.split_off(uses.len().min(NAMED)).len();
            uses.extend((more > 0).then(|| format!("and {more} more")));
            return Err(Error::new(Code::InUse, format!("the text is still in use: {}", uses.join("; ")))
                .with_kind(ErrorKind::Refused)
                .hint("move those labels and change those documents first"));
        }

        let scope = erase.scope.as_ref().and_then(|scope| state.scope_id(scope));
        for proposal in state.open_proposals() {
            let mut is_void = false;
            for event in &proposal.held {
                is_void |= erase.scope.is_some()
                    && state.about(event, NOW).is_some_and(|about| about.scope == erase.scope.as_ref())
                    || erase.takes_any(event.blobs(store)?.into_iter().map(|(_, digest)| digest));
            }
            if is_void {
                self.emit(Event::ProposalClosed { proposal: proposal.id, approved: false });
            }
        }
        let blobs = erase.blobs.clone();
        match &erase.scope {
            Some(user) => {
                self.emit(Event::Erased(Erasure::Scope { scope, blobs }));
                self.narrow_tokens(user);
            }
            None => {
                let mut claims = Vec::new();
                for (prompt, line) in lines(state) {
                    for claim in &line.claims {
                        if erase.takes_any(claim.content.blobs(store)?.into_iter().chain(claim.details)) {
                            claims.push((prompt.id, self.scope_id(&line.scope), claim.file.label.clone()));
                        }
                    }
                }
                self.emit(Event::Erased(Erasure::Text { blobs, claims }));
            }
        }
        Ok(())
    }

    /// A token keeps its other rights. One that has none left is revoked.
    fn narrow_tokens(&mut self, user: &Scope) {
        for token in self.before.state.tokens() {
            let Some(left) = narrowed(&token.caller.grants, user) else { continue };
            let grants = self.blobs.put(encode(&left));
            self.emit(Event::Erased(Erasure::Grants { token: token.id, grants }));
            if left.is_empty() && token.revoked.is_none() {
                self.emit(Event::TokenRevoked { token: token.id });
            }
        }
    }

    pub(super) fn is_erased(&self, version: &Version) -> bool {
        // Damage is for whoever reads the text to report.
        self.state.has_erased_text() && matches!(unless_erased(self.store().content(&version.content)), Ok(None))
    }

    /// Fails if a label that was moved would serve erased text.
    pub(super) fn check_not_erased(&self) -> Result<()> {
        for event in self.events.iter().filter(|_| self.state.has_erased_text()) {
            let Event::LabelMoved { prompt, scope, label, .. } = event else { continue };
            let prompt = self.state.prompt(*prompt);
            let line = self.state.scope(*scope).and_then(|scope| prompt.line(scope));
            let served = line.into_iter().flat_map(|line| line.served_at(NOW)).filter(|(held, _)| *held == label);
            let mut reached = served.flat_map(|(_, version)| with_pinned(&self.state, prompt, version));
            if let Some((owner, version)) = reached.find(|(_, version)| self.is_erased(version)) {
                let what = format!("version {} of `{}`", version.number, owner.name());
                let message = format!("the label `{label}` would serve {what}, whose text was erased");
                return Err(Error::new(Code::Erased, message).with_kind(ErrorKind::Refused).in_prompt(prompt.name()));
            }
        }
        Ok(())
    }
}
