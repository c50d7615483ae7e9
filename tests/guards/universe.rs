//! The few names, labels, scopes and readers that a run is made of. They are few so that writes meet each other often.

use std::fmt;

use fastrand::Rng;

pub type Name = &'static str;
pub type Label = &'static str;
pub type Scope = &'static str;

pub const BASE: Scope = "base";
pub const DEFAULT_LABEL: Label = "stable";
/// The one name on which `agent:write` counts.
pub const AGENT_NAME: Name = "agents/acme.help";

const NAMES: [Name; 5] = ["team/faq", "team/bot", "shared/tone", "notes/weekly", AGENT_NAME];
const OTHER_LABELS: [Label; 2] = ["production", "canary"];
const SERVER: Scope = "server";
const PROJECTS: [Scope; 2] = ["project:shop", "project:bank"];
const AGENT: Scope = "project:shop/agent:returns";
pub const TOOL: Scope = "project:shop/agent:returns/tool:search";
const USERS: [Scope; 2] = ["user:u1", "user:u2"];

/// Every share of a split is a multiple of 25, so one bucket of each quarter, and no key at all, stand for all keys.
pub const BUCKETS: [Option<u8>; 5] = [None, Some(0), Some(25), Some(50), Some(75)];

pub fn is_user(scope: Scope) -> bool {
    scope.starts_with("user:")
}

/// Whom a render is for.
#[derive(Clone, Copy, Debug)]
pub struct Reader {
    /// A project, or an agent of one.
    pub project: Option<Scope>,
    pub user: Option<Scope>,
}

impl Reader {
    pub fn gets_layers_at(self, scope: Scope) -> bool {
        match scope {
            BASE | SERVER => true,
            TOOL => self.project == Some(AGENT),
            _ => self.user == Some(scope) || self.project.is_some_and(|project| project.starts_with(scope)),
        }
    }
}

impl fmt::Display for Reader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scopes: Vec<Scope> = self.project.into_iter().chain(self.user).collect();
        write!(f, "[{}]", scopes.join(", "))
    }
}

/// The part of the whole that one seed uses. Leaving most of it out makes a run both quicker and deeper.
pub struct Universe {
    pub names: Vec<Name>,
    pub labels: Vec<Label>,
    /// Every scope but the base.
    pub layers: Vec<Scope>,
    /// Every combination of those scopes, the simplest first.
    pub readers: Vec<Reader>,
}

impl Universe {
    pub fn random(rng: &mut Rng) -> Self {
        let names = some_of(rng, &NAMES, 3..=4);
        let mut labels = vec![DEFAULT_LABEL];
        labels.extend(some_of(rng, &OTHER_LABELS, 0..=2));
        let fewest_users = usize::from(rng.bool());
        let mut layers = some_of(rng, &[SERVER, PROJECTS[0], PROJECTS[1], AGENT, TOOL], 1..=2);
        layers.extend(some_of(rng, &USERS, fewest_users..=2));

        let mut projects = vec![None];
        projects.extend(PROJECTS.into_iter().filter(|project| layers.contains(project)).map(Some));
        if layers.contains(&AGENT) || layers.contains(&TOOL) {
            projects.push(Some(AGENT));
        }
        let mut users = vec![None];
        users.extend(USERS.into_iter().filter(|user| layers.contains(user)).map(Some));
        let mut readers = Vec::new();
        for user in users {
            readers.extend(projects.iter().map(|&project| Reader { project, user }));
        }
        readers.sort_by_key(|reader| (reader.user.is_some(), reader.project.is_some()));
        Self { names, labels, layers, readers }
    }
}

pub fn some_of<T: Copy>(rng: &mut Rng, all: &[T], count: std::ops::RangeInclusive<usize>) -> Vec<T> {
    let mut chosen = all.to_vec();
    rng.shuffle(&mut chosen);
    chosen.truncate(rng.usize(count));
    chosen
}
