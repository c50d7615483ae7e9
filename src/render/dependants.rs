//! Who uses a prompt: the other way along includes and `extends`.

use std::collections::VecDeque;
use std::fmt;

use indexmap::IndexSet;

use super::{Selection, Variant, View};
use crate::model::{Level, Mention, Name, PromptId, Reference, Scope};
use crate::state::{Prompt, State};

/// The widest group of readers that something applies to: a project, agent or tool, a user, or both at once.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Audience {
    /// From the base, which is everyone, to a tool's scope.
    pub shared: Scope,
    pub user: Option<Scope>,
}

impl Audience {
    pub fn of(scope: &Scope) -> Self {
        match scope.level() {
            Level::User => Self { shared: Scope::default(), user: Some(scope.clone()) },
            _ => Self { shared: scope.clone(), user: None },
        }
    }

    /// Whether a line at `scope` applies to some of these readers.
    pub fn overlaps(&self, scope: &Scope) -> bool {
        match scope.level() {
            Level::User => self.user.as_ref().is_none_or(|user| user == scope),
            _ => self.shared.chain().iter().zip(&scope.chain()).all(|(own, other)| own == other),
        }
    }

    /// Whether a line at `scope` applies to all of these readers.
    pub fn is_within(&self, scope: &Scope) -> bool {
        let named = self.scopes();
        scope.chain().iter().all(|needed| named.contains(needed))
    }

    /// Those of these readers to whom a line at `scope` applies, if there are any.
    pub fn narrowed_to(&self, scope: &Scope) -> Option<Self> {
        self.overlaps(scope).then(|| match scope.level() {
            Level::User => Self { user: Some(scope.clone()), ..self.clone() },
            level if level > self.shared.level() => Self { shared: scope.clone(), ..self.clone() },
            _ => self.clone(),
        })
    }

    /// What such a reader names in a read, as `Scopes::named` gives it.
    pub fn scopes(&self) -> Vec<Scope> {
        self.shared.chain().into_iter().chain(self.user.clone()).collect()
    }

    pub fn narrowest(&self) -> &Scope {
        self.user.as_ref().unwrap_or(&self.shared)
    }
}

/// A reference, as one audience reads it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Served {
    pub reference: Reference,
    pub audience: Audience,
}

impl Served {
    pub fn variants<'a>(&self, state: &'a State, at: u64) -> Vec<Variant<'a>> {
        View { state, at, scopes: &self.audience.scopes() }.variants(&self.reference)
    }

    /// All that a message about it gives away.
    pub fn mentions(&self) -> impl Iterator<Item = Mention> {
        let shared = Some(&self.audience.shared).filter(|shared| !shared.is_base() || self.audience.user.is_none());
        shared
            .into_iter()
            .chain(&self.audience.user)
            .map(|scope| Mention { name: self.reference.name.clone(), scope: scope.clone() })
    }
}

impl fmt::Display for Served {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.audience {
            Audience { shared, user: Some(user) } if !shared.is_base() => {
                write!(f, "{} and `{user}`", shared.describe(&self.reference))
            }
            audience => f.write_str(&audience.narrowest().describe(&self.reference)),
        }
    }
}

/// A set that keeps its order. A write can fill one with thousands of references, so its hash is a quick one.
pub type OrderedSet<T> = IndexSet<T, foldhash::fast::RandomState>;

/// Which links a search follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// Not those in users' layers and templates, of which there can be very many.
    Shared,
    Everyone,
}

/// The prompts that may include or extend one of `targets`, directly or not.
///
/// A layer's link counts only for readers at its scope. So each prompt comes with the widest audience that gets to the
/// target along some way, and with several if there are several ways. Scopes only ever add layers, so whoever gets to
/// the target is in one of those audiences.
pub fn dependants<'a>(
    state: &'a State,
    at: u64,
    targets: impl IntoIterator<Item = (&'a Name, Audience)>,
    reach: Reach,
) -> OrderedSet<(PromptId, Audience)> {
    let mut found = OrderedSet::default();
    let mut waiting: VecDeque<_> = targets.into_iter().collect();
    while let Some((name, audience)) = waiting.pop_front() {
        let of_users = (reach == Reach::Everyone).then(|| state.user_links_to(name));
        for (prompt, scope) in state.shared_links_to(name).chain(of_users.into_iter().flatten()) {
            let Some(audience) = audience.narrowed_to(scope) else { continue };
            if found.insert((prompt.id, audience.clone())) && prompt.owner.is_none() {
                waiting.push_back((prompt.name_at(at), audience));
            }
        }
    }
    found
}

/// The references by label that a prompt answers to.
pub fn labelled(prompt: &Prompt, at: u64) -> impl Iterator<Item = Reference> {
    let header = prompt.live_header(at).into_iter();
    header.flat_map(move |header| prompt.base.labels_at(at).map(|(label, _)| Reference::label(&header.name, label)))
}

/// Whether `users` may take long. This itself never does: it stops once it has followed more than a few links.
pub fn has_many_users(state: &State, at: u64, prompt: &Prompt) -> bool {
    const FEW: usize = 64;
    let mut found = vec![prompt];
    let mut next = 0;
    while let Some(prompt) = found.get(next).filter(|_| found.len() <= FEW) {
        found.extend(state.shared_links_to(prompt.name_at(at)).take(FEW).map(|(user, _)| user));
        next += 1;
    }
    found.len() > FEW
}

/// The labelled versions of shared prompts that include or extend `prompt` at `at`, directly or not.
pub fn users(state: &State, at: u64, prompt: &Prompt) -> Vec<Served> {
    let target = prompt.owner.is_none().then(|| (prompt.name_at(at), Audience::default()));
    let others = dependants(state, at, target, Reach::Shared).into_iter().filter(|(id, _)| *id != prompt.id);
    let candidates = others.flat_map(|(id, audience)| {
        labelled(state.prompt(id), at).map(move |reference| Served { reference, audience: audience.clone() })
    });
    let uses_it = |served: &Served| {
        let variants = served.variants(state, at);
        variants
            .iter()
            .flat_map(|variant| &variant.selection)
            .flat_map(Selection::picks)
            .any(|pick| pick.prompt.id == prompt.id)
    };
    candidates.filter(uses_it).collect()
}
