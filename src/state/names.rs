//! Finding prompts by name, and the lines that link to a name.
//!
//! Shared prompts have one space of names, and each user has another for their personal templates.

use super::{Header, Line, Prompt, State, Timeline};
use crate::model::{Code, Error, Facts, Level, Name, PromptId, Result, Scope};

/// Every read looks up a name, and a list or a write can look up thousands, so the hash is a quick one.
type ByName<T> = imbl::GenericHashMap<Name, T, foldhash::fast::RandomState, imbl::shared_ptr::DefaultSharedPtr>;
/// Which prompt has held one name.
type Holders = Timeline<Option<PromptId>>;
/// For a name, each line that ever had a version that includes or extends it.
type Links = ByName<imbl::OrdSet<(PromptId, Scope)>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Names {
    shared: ByName<Holders>,
    /// By name, then by owner.
    personal: ByName<imbl::OrdMap<Scope, Holders>>,
    /// Every prompt that has had a name. Only here is a template still found once its owner is erased.
    ever: ByName<imbl::OrdSet<PromptId>>,
    /// The keys of `shared` and `personal`, in order, for lists.
    sorted: imbl::OrdSet<Name>,
    shared_links: Links,
    /// Users' lines are apart because they can be very many, and most writes need not visit them.
    user_links: Links,
    /// For a prompt, the users whose layer has ever linked to a prompt or looked up a project.
    users_with_inputs: imbl::HashMap<PromptId, imbl::OrdSet<Scope>>,
}

impl Names {
    /// `owner` is the scope of the prompt's own line: the base, or a user's.
    pub fn hold(&mut self, name: &Name, owner: &Scope, prompt: Option<PromptId>, revision: u64) {
        let new = || Timeline::new(revision, None);
        let holders = match owner.is_base() {
            true => self.shared.entry(name.clone()).or_insert_with(new),
            false => self.personal.entry(name.clone()).or_default().entry(owner.clone()).or_insert_with(new),
        };
        holders.set(revision, prompt);
        self.sorted.insert(name.clone());
    }

    pub fn remember(&mut self, name: &Name, prompt: PromptId) {
        self.ever.entry(name.clone()).or_default().insert(prompt);
    }

    pub fn add_links(&mut self, prompt: PromptId, scope: &Scope, facts: &Facts) {
        let is_users = scope.level() == Level::User;

        if is_users && (!facts.projects.is_empty() || facts.links().next().is_some()) {
            self.users_with_inputs.entry(prompt).or_default().insert(scope.clone());
        }
        let links = if is_users { &mut self.user_links } else { &mut self.shared_links };
        for link in facts.links() {
            links.entry(link.name.clone()).or_default().insert((prompt, scope.clone()));
        }
    }
}

impl State {
    fn holder(&self, holders: &Holders, at: u64) -> Option<&Prompt> {
        Some(self.prompt((*holders.at(at)?)?))
    }

    /// The shared prompt that had this name at `at`, archived or not.
    pub fn shared(&self, name: &str, at: u64) -> Option<&Prompt> {
        self.holder(self.names.shared.get(name)?, at)
    }

    /// The personal template that `owner` had under this name at `at`, archived or not.
    pub fn template(&self, name: &str, owner: &Scope, at: u64) -> Option<&Prompt> {
        self.holder(self.names.personal.get(name)?.get(owner)?, at)
    }

    /// What holds `name` among the prompts that `prompt` shares its space of names with.
    pub fn named_as(&self, prompt: &Prompt, name: &str, at: u64) -> Option<&Prompt> {
        if prompt.owner.is_some() { self.template(name, &prompt.base.scope, at) } else { self.shared(name, at) }
    }

    /// Every user's template of this name.
    pub fn templates(&self, name: &str, at: u64) -> impl Iterator<Item = &Prompt> + use<'_> {
        let owners = self.names.personal.get(name).into_iter().flat_map(imbl::OrdMap::values);
        owners.filter_map(move |holders| self.holder(holders, at))
    }

    /// The shared prompt of this name, then every user's template.
    pub fn named(&self, name: &str, at: u64) -> impl Iterator<Item = &Prompt> + use<'_> {
        self.shared(name, at).into_iter().chain(self.templates(name, at))
    }

    /// Each prompt that has ever had this name.
    pub fn ever_named(&self, name: &str) -> impl Iterator<Item = &Prompt> + use<'_> {
        self.names.ever.get(name).into_iter().flatten().map(|id| self.prompt(*id))
    }

    /// The prompt that a name and a scope address in a read or write of one line.
    ///
    /// At a user's scope that can be a layer of the shared prompt, or the user's template. A layer that exists comes
    /// first. The template comes next, so that a shared prompt that takes the name later does not hide its versions.
    pub fn find(&self, name: &str, scope: &Scope, at: u64) -> Option<&Prompt> {
        let shared = self.shared(name, at);
        if scope.level() != Level::User || shared.is_some_and(|shared| shared.line_at(scope, at).is_some()) {
            return shared;
        }
        let template = self.template(name, scope, at);
        template.filter(|template| template.live_header(at).is_some()).or(shared).or(template)
    }

    /// As `find`, with the error for a name that nothing holds.
    pub fn get(&self, name: &str, scope: &Scope, at: u64) -> Result<(&Prompt, &Header)> {
        let found = self.find(name, scope, at).and_then(|prompt| Some((prompt, prompt.header.at(at)?)));
        found.ok_or_else(|| no_prompt(name))
    }

    /// As `get`, but an archived prompt is not found.
    pub fn live(&self, name: &str, scope: &Scope, at: u64) -> Result<(&Prompt, &Header)> {
        self.find(name, scope, at).ok_or_else(|| no_prompt(name))?.require_live(at)
    }

    /// The line that a name and a scope address, if it has a version.
    pub fn find_line(&self, name: &str, scope: &Scope, at: u64) -> Option<&Line> {
        self.find(name, scope, at)?.line_at(scope, at)
    }

    /// Every name that was ever held, in order, starting at `from`.
    pub fn names_from<'a>(&'a self, from: &str) -> impl Iterator<Item = &'a Name> + use<'a> {
        self.names.sorted.range::<_, str>((std::ops::Bound::Included(from), std::ops::Bound::Unbounded))
    }

    /// Lines outside users' scopes that may include or extend `name`: those that ever did.
    pub fn shared_links_to(&self, name: &str) -> impl Iterator<Item = (&Prompt, &Scope)> + use<'_> {
        self.names.shared_links.get(name).into_iter().flatten().map(|(id, scope)| (self.prompt(*id), scope))
    }

    /// The users' layers of `prompt` whose text can change although their own labels stay where they are.
    pub fn user_layers_with_inputs<'a>(&'a self, prompt: &'a Prompt) -> impl Iterator<Item = &'a Line> {
        self.names.users_with_inputs.get(&prompt.id).into_iter().flatten().filter_map(|user| prompt.line(user))
    }

    /// As `shared_links_to`, for users' layers and templates.
    pub fn user_links_to(&self, name: &str) -> impl Iterator<Item = (&Prompt, &Scope)> + use<'_> {
        self.names.user_links.get(name).into_iter().flatten().map(|(id, scope)| (self.prompt(*id), scope))
    }
}

pub fn no_prompt(name: &str) -> Error {
    Error::new(Code::PromptNotFound, format!("there is no prompt `{name}`"))
}
