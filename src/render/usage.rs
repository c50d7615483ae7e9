//! Who uses a prompt: the other way along includes and `extends`.

use indexmap::IndexSet;

use super::View;
use crate::model::{Name, PromptId, Reference, Scope};
use crate::state::State;

/// A labelled version, as read for one scope.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Served {
    pub reference: Reference,
    pub scope: Scope,
}

impl Served {
    pub fn with_view<T>(&self, state: &State, at: u64, read: impl FnOnce(View) -> T) -> T {
        read(View { state, at, scopes: &self.scope.chain() })
    }
}

/// Everything labelled at `at` that could reach `name` through links when read for `scope` or a narrower one.
pub fn candidates(state: &State, at: u64, name: &Name, scope: &Scope) -> IndexSet<Served> {
    let mut reached: IndexSet<(PromptId, Scope)> = IndexSet::new();
    let mut next = Some((name, scope.clone()));
    let mut done = 0;
    while let Some((name, scope)) = next {
        for (prompt, linking) in state.linked_from(name) {
            let narrower = if linking.level() > scope.level() { linking } else { &scope };
            reached.insert((prompt.id, narrower.clone()));
        }
        next = reached.get_index(done).map(|(id, scope)| (state.prompt(*id).name_at(at), scope.clone()));
        done += 1;
    }
    let mut served = IndexSet::new();
    for (id, scope) in reached {
        let prompt = state.prompt(id);
        let Some(header) = prompt.header.at(at).filter(|header| !header.archived) else { continue };
        let references = prompt.base.labels_at(at).map(|(label, _)| Reference::label(&header.name, label));
        served.extend(references.map(|reference| Served { reference, scope: scope.clone() }));
    }
    served
}

/// The labelled versions that include or extend the prompt at `at`, directly or not.
pub fn users(state: &State, at: u64, prompt: PromptId) -> Vec<Served> {
    let name = state.prompt(prompt).name_at(at);
    let uses = |served: &Served| {
        let reaches = |view: View| {
            view.variants(&served.reference)
                .iter()
                .flatten()
                .any(|(_, it)| it.picks().any(|pick| pick.prompt.id == prompt))
        };
        served.reference.name != *name && served.with_view(state, at, reaches)
    };
    candidates(state, at, name, &Scope::default()).into_iter().filter(uses).collect()
}
