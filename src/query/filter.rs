//! Finding the commits that a filter can match, without reading the others.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::Reader;
use crate::api::audit::EventFilter;
use crate::model::{At, Commit, Event, Name, Patterns, Result, Time};
use crate::state::{NOW, Prompt, State};

/// A name, in which `*` is a wildcard as in a grant.
pub(super) struct Names {
    written: Name,
    pattern: Option<Patterns>,
}

impl Names {
    pub fn new(reader: Reader, name: &Name) -> Result<Self> {
        // A name can hold `*` too, also where a pattern cannot.
        let is_literal = !name.contains('*')
            || reader.state.shared(name, NOW).is_some() && reader.caller.may_see(name, &Default::default());
        let pattern = (!is_literal).then(|| Patterns::new([&**name])).transpose()?;
        Ok(Self { written: name.clone(), pattern })
    }

    pub fn matches(&self, name: &Name) -> bool {
        self.pattern.as_ref().map_or(*name == self.written, |pattern| pattern.matches(name))
    }

    /// The prompts that ever had a name that matches.
    fn holders<'a>(&self, state: &'a State) -> Vec<&'a Prompt> {
        let had = |prompt: &&Prompt| prompt.header.newest_first().any(|(_, header)| self.matches(&header.name));
        match self.pattern {
            Some(_) => state.prompts().filter(had).collect(),
            None => state.ever_named(&self.written).collect(),
        }
    }
}

pub struct Filter {
    asked: EventFilter,
    names: Option<Names>,
}

impl Filter {
    pub const EVERYTHING: Self =
        Self { asked: EventFilter { name: None, actor: None, kind: None, since: None, until: None }, names: None };

    pub fn new(reader: Reader, asked: EventFilter) -> Result<Self> {
        Ok(Self { names: asked.name.as_ref().map(|name| Names::new(reader, name)).transpose()?, asked })
    }

    /// Whether a match would tell the reader something that an `include.changed` leaves out.
    pub(super) fn is_telling(&self) -> bool {
        self.names.is_some() || self.asked.kind.is_some() || self.asked.actor.is_some()
    }

    pub(super) fn takes_commit(&self, commit: &Commit) -> bool {
        let order = |moment: At| match moment {
            At::Revision(revision) => commit.revision.cmp(&revision),
            At::Time(time) => commit.time().cmp(&time),
        };
        let EventFilter { actor, since, until, .. } = &self.asked;
        actor.as_ref().is_none_or(|actor| **actor == *commit.actor.subject)
            && since.is_none_or(|since| order(since).is_ge())
            && until.is_none_or(|until| order(until).is_le())
    }

    pub(super) fn takes_event(&self, Reader { state, caller, .. }: Reader, revision: u64, event: &Event) -> bool {
        let is_named = |names: &Names| {
            // Matching a name that the caller may not see would tell them that it has something to do with this event.
            let is_match = |name: &Name| names.matches(name) && caller.may_see_some_scope(name);
            let mut prompts = state.prompts_of(event, revision).into_iter().map(|id| state.prompt(id));
            matches!(event, Event::PromptRenamed { from, .. } if is_match(from))
                || prompts.any(|prompt| is_match(prompt.name()) || is_match(prompt.name_at(revision)))
        };
        let is_of_kind = |kind: &String| {
            event.kind().strip_prefix(kind).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.names.as_ref().is_none_or(is_named) && self.asked.kind.as_ref().is_none_or(is_of_kind)
    }

    /// With a name: those of `revisions` that are about its prompts, in order and once.
    pub(super) fn candidates<'a>(
        &self,
        state: &'a State,
        revisions: Range<u64>,
        reverse: bool,
    ) -> Option<impl Iterator<Item = u64> + use<'a>> {
        let mut lists: Vec<(&Prompt, Range<usize>)> = self
            .names
            .as_ref()?
            .holders(state)
            .into_iter()
            .map(|prompt| (prompt, places(prompt, &revisions)))
            .collect();
        let count = lists.len();
        let mut next_of = move |list: usize| {
            let (prompt, places) = &mut lists[list];
            let revision = prompt.revisions[if reverse { places.next_back() } else { places.next() }?];
            Some((Reverse(if reverse { !revision } else { revision }), revision, list))
        };
        let mut heads = (0..count).filter_map(&mut next_of).collect::<BinaryHeap<_>>();
        let mut last = None;
        let merged = std::iter::from_fn(move || {
            let (_, revision, list) = heads.pop()?;
            heads.extend(next_of(list));
            Some(revision)
        });
        Some(merged.filter(move |revision| last.replace(*revision) != Some(*revision)))
    }
}

/// Where `revisions` lie in the prompt's own list of them.
pub(super) fn places(prompt: &Prompt, revisions: &Range<u64>) -> Range<usize> {
    let place = |revision| prompt.revisions.binary_search(&revision).unwrap_or_else(|place| place);
    place(revisions.start)..place(revisions.end)
}

impl Reader<'_> {
    /// The revisions between `since` and `until`. Time never runs backwards in the log, so each is a binary search.
    pub fn span(self, filter: &Filter) -> Result<Range<u64>> {
        let last_by = |moment| match moment {
            At::Revision(revision) => Ok(revision.min(self.state.revision())),
            time => self.at(Some(time)).map(Reader::revision),
        };
        let before = filter.asked.since.map_or(At::Revision(0), |since| match since {
            At::Revision(revision) => At::Revision(revision.saturating_sub(1)),
            At::Time(time) => At::Time(Time(time.0 - 1)),
        });
        Ok(last_by(before)? + 1..last_by(filter.asked.until.unwrap_or(At::Revision(NOW)))? + 1)
    }
}
