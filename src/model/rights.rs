//! Who may do what. Only `decide`, for writes, and `query`, for reads, ask these questions.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Actor, Error, Label, Level, Matched, Name, Patterns, Result, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Permission {
    #[serde(rename = "prompt:read")]
    Read,
    #[serde(rename = "prompt:create")]
    Create,
    /// Also reads drafts.
    #[serde(rename = "prompt:update")]
    Update,
    /// Changes what consumers run. With `prompt:read`, also reads drafts.
    #[serde(rename = "prompt:promote")]
    Promote,
    #[serde(rename = "prompt:delete")]
    Delete,
    /// Stands in for `prompt:promote` when setting a label on `agents/<organisation>.<agent>`.
    #[serde(rename = "agent:write")]
    AgentWrite,
    #[serde(rename = "project:read")]
    ProjectRead,
    #[serde(rename = "audit:read")]
    AuditRead,
    #[serde(rename = "metrics:read")]
    MetricsRead,
    /// Every other permission. With no limit on names, labels or scopes, it administers the registry.
    #[serde(rename = "admin")]
    Admin,
}

/// Each of these shows that a prompt exists, with its labels and events.
const SEEING: [Permission; 3] = [Permission::Read, Permission::Update, Permission::AuditRead];

impl Permission {
    pub const ALL: [Self; 10] = [
        Self::Read,
        Self::Create,
        Self::Update,
        Self::Promote,
        Self::Delete,
        Self::AgentWrite,
        Self::ProjectRead,
        Self::AuditRead,
        Self::MetricsRead,
        Self::Admin,
    ];
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grant {
    pub permissions: Vec<Permission>,
    /// Prompt names; for `project:read`, project ids.
    pub names: Patterns,
    /// The labels that it may move; all if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub labels: Option<Patterns>,
    /// `base` and `server` if absent; for `admin`, all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Patterns>,
}

impl Grant {
    pub fn admin() -> Self {
        Self { permissions: vec![Permission::Admin], names: Patterns::everything(), labels: None, scopes: None }
    }

    pub fn has(&self, permission: Permission) -> bool {
        self.permissions.iter().any(|held| *held == permission || *held == Permission::Admin)
    }

    pub fn check_patterns(&self) -> Result<()> {
        let names =
            if self.permissions.contains(&Permission::ProjectRead) { Matched::NamesOrProjects } else { Matched::Names };
        let mut faults = self.names.faults(names, "names");
        faults.extend(self.labels.iter().flat_map(|labels| labels.faults(Matched::Labels, "labels")));
        faults.extend(self.scopes.iter().flat_map(|scopes| scopes.faults(Matched::Scopes, "scopes")));
        Error::all(faults)
    }

    /// Whether it gives any right to prompts, and not only to projects or metrics.
    pub fn is_about_prompts(&self) -> bool {
        self.permissions.iter().any(|held| !matches!(held, Permission::ProjectRead | Permission::MetricsRead))
    }

    fn has_every_label(&self) -> bool {
        self.labels.as_ref().is_none_or(Patterns::is_everything)
    }

    /// Its scopes, with the default spelled out, but for the base and `server`.
    fn named_scopes(&self) -> Patterns {
        let default = || if self.has(Permission::Admin) { Patterns::everything() } else { Patterns::default() };
        self.scopes.clone().unwrap_or_else(default)
    }

    fn reaches(&self, scope: &Scope) -> bool {
        match &self.scopes {
            Some(scopes) => scopes.matches_scope(scope),
            None => scope.is_base() || self.has(Permission::Admin) || scope.level() == Level::Server,
        }
    }

    fn covers(&self, permission: Permission, name: &str, scope: &Scope) -> bool {
        self.has(permission) && self.names.matches(name) && self.reaches(scope)
    }
}

/// An actor with its rights.
#[derive(Clone, Debug, PartialEq)]
pub struct Caller {
    pub actor: Actor,
    pub grants: Vec<Grant>,
}

impl Caller {
    /// The daemon itself, and tools that work on a data folder offline.
    pub fn system() -> Self {
        Self { actor: Actor { subject: "system".into(), token: None }, grants: vec![Grant::admin()] }
    }

    /// A watched source, which the operator set up. It moves only its own label, but through a layer that other labels
    /// fall back to, that can change what those serve.
    pub fn source(name: &str) -> Self {
        let grant = Grant {
            permissions: vec![Permission::Read, Permission::Create, Permission::Update, Permission::Promote],
            names: Patterns::everything(),
            labels: None,
            scopes: Some(Patterns::everything()),
        };
        Self { actor: Actor { subject: format!("source:{name}").into(), token: None }, grants: vec![grant] }
    }

    /// A watched source that this caller forces to win its conflicts. The caller acts, and moves only what it may.
    pub fn forcing(&self, source: &str) -> Self {
        let mut grants = Self::source(source).grants;
        grants[0].permissions.retain(|permission| *permission != Permission::Promote);
        grants.extend(self.grants.iter().cloned());
        Self { actor: self.actor.clone(), grants }
    }

    /// Whether a token with this subject could pass for the daemon or one of its sources in the log.
    pub fn is_reserved_subject(subject: &str) -> bool {
        subject == "system" || subject.starts_with("source:")
    }

    pub fn may(&self, permission: Permission, name: &str, scope: &Scope) -> bool {
        self.grants.iter().any(|grant| grant.covers(permission, name, scope))
    }

    pub fn may_in_some_scope(&self, permission: Permission, name: &str) -> bool {
        self.grants.iter().any(|grant| grant.has(permission) && grant.names.matches(name))
    }

    /// For what belongs to no one name.
    pub fn may_everywhere(&self, permission: Permission) -> bool {
        self.grants.iter().any(|grant| grant.has(permission) && grant.names.is_everything())
    }

    /// Whether it may know that a prompt exists at a scope, and see its labels and events.
    pub fn may_see(&self, name: &str, scope: &Scope) -> bool {
        SEEING.iter().any(|held| self.may(*held, name, scope))
    }

    pub fn may_see_some_scope(&self, name: &str) -> bool {
        SEEING.iter().any(|held| self.may_in_some_scope(*held, name))
    }

    /// Whether a refusal may name this prompt and scope. Every render has the base in it.
    pub fn may_know(&self, name: &Name, scope: &Scope) -> bool {
        self.may_see(name, scope) || self.may_promote_some_label(name, scope) || self.is_served(name, scope)
    }

    fn may_promote_some_label(&self, name: &Name, scope: &Scope) -> bool {
        self.may(Permission::Promote, name, scope)
            || name.is_organisation_agent() && self.may(Permission::AgentWrite, name, scope)
    }

    /// The text of versions that have held a label.
    pub fn reads_text(&self, name: &Name, scope: &Scope) -> bool {
        self.may(Permission::Read, name, scope) || self.may(Permission::Update, name, scope)
    }

    /// Drafts are for those who write them, and for readers who may release them.
    pub fn reads_drafts(&self, name: &Name, scope: &Scope) -> bool {
        self.may(Permission::Update, name, scope)
            || self.may(Permission::Read, name, scope) && self.may_promote_some_label(name, scope)
    }

    /// Whether it may render `target` for every project, agent and user for which it may render `name`.
    pub fn renders_wherever(&self, target: &Name, name: &Name) -> bool {
        let scopes_of = |name: &Name| -> Vec<Patterns> {
            let reading = self.grants.iter().filter(|grant| grant.has(Permission::Read) && grant.names.matches(name));
            reading.map(Grant::named_scopes).collect()
        };
        let wider = scopes_of(target);
        // Any render has the base and the `server` layer in it, so any grant on the target covers those.
        scopes_of(name).iter().all(|scopes| !wider.is_empty() && scopes.scopes_lie_within(&wider))
    }

    /// Whether it holds `permission` on anything at all.
    pub fn may_somewhere(&self, permission: Permission) -> bool {
        self.grants.iter().any(|grant| grant.has(permission))
    }

    /// Whether it holds `permission` on every name at every scope.
    pub fn may_at_all_scopes(&self, permission: Permission) -> bool {
        self.grants
            .iter()
            .any(|grant| grant.has(permission) && grant.names.is_everything() && grant.named_scopes().is_everything())
    }

    pub fn promotes_every_label(&self, name: &Name, scope: &Scope) -> bool {
        self.grants.iter().any(|grant| grant.covers(Permission::Promote, name, scope) && grant.has_every_label())
    }

    pub fn require_text(&self, name: &Name, scope: &Scope) -> Result<()> {
        if self.reads_text(name, scope) { Ok(()) } else { Err(lacks(Permission::Read, name, scope, "")) }
    }

    pub fn require_drafts(&self, name: &Name, scope: &Scope) -> Result<()> {
        if self.reads_drafts(name, scope) { Ok(()) } else { Err(lacks(Permission::Update, name, scope, "")) }
    }

    /// Whether it may save some version there. Which of the two rights a save takes depends on what exists.
    pub fn require_author(&self, name: &Name, scope: &Scope) -> Result<()> {
        if self.may(Permission::Create, name, scope) { Ok(()) } else { self.require(Permission::Update, name, scope) }
    }

    pub fn may_move(&self, permission: Permission, name: &Name, scope: &Scope, label: &Label) -> bool {
        let moves = |grant: &Grant| grant.labels.as_ref().is_none_or(|labels| labels.matches(label));
        self.grants.iter().any(|grant| grant.covers(permission, name, scope) && moves(grant))
    }

    /// An `admin` grant with any limit is not enough: it could make itself a token with none.
    pub fn is_admin(&self) -> bool {
        let unlimited = |limit: &Option<Patterns>| limit.as_ref().is_none_or(Patterns::is_everything);
        self.grants.iter().any(|grant| {
            grant.has(Permission::Admin)
                && grant.names.is_everything()
                && unlimited(&grant.labels)
                && unlimited(&grant.scopes)
        })
    }

    pub fn require(&self, permission: Permission, name: &str, scope: &Scope) -> Result<()> {
        if self.may(permission, name, scope) { Ok(()) } else { Err(lacks(permission, name, scope, "")) }
    }

    pub fn require_promote(&self, name: &Name, scope: &Scope, label: &Label) -> Result<()> {
        if self.may_move(Permission::Promote, name, scope, label) {
            return Ok(());
        }
        Err(lacks(Permission::Promote, name, scope, &format!(" for the label `{label}`")))
    }

    /// Whether it may point `label` at a version. Removing a label always needs promote.
    pub fn may_set_label(&self, name: &Name, scope: &Scope, label: &Label) -> bool {
        self.may_move(Permission::Promote, name, scope, label)
            || name.is_organisation_agent() && self.may_move(Permission::AgentWrite, name, scope, label)
    }

    pub fn require_everywhere(&self, permission: Permission) -> Result<()> {
        if self.may_everywhere(permission) { Ok(()) } else { Err(lacks(permission, "**", &Scope::default(), "")) }
    }

    /// On the base of every prompt, for every label.
    pub fn require_unlimited(&self, permission: Permission) -> Result<()> {
        let base = Scope::default();
        let unlimited = |grant: &Grant| grant.names.is_everything() && grant.has_every_label();
        let held = self.grants.iter().any(|grant| grant.has(permission) && grant.reaches(&base) && unlimited(grant));
        if held { Ok(()) } else { Err(lacks(permission, "**", &base, " for every label")) }
    }

    pub fn require_admin(&self) -> Result<()> {
        if self.is_admin() { Ok(()) } else { Err(lacks(Permission::Admin, "**", &Scope::default(), "")) }
    }

    /// Whether some read that it may make applies the layer at `scope`, as an agent's applies its project's.
    pub fn is_served(&self, name: &Name, scope: &Scope) -> bool {
        let is_below = |grant: &Grant| {
            scope.level() <= Level::Server
                || grant.scopes.as_ref().is_some_and(|it| scope.level() == Level::Project && it.reaches_below(scope))
        };
        self.grants.iter().any(|grant| {
            grant.has(Permission::Read) && grant.names.matches(name) && (grant.reaches(scope) || is_below(grant))
        })
    }

    /// Reading for a project, agent or user needs each scope named, but an agent's brings its project along.
    pub fn require_read(&self, name: &Name, scopes: &[Scope]) -> Result<()> {
        if scopes.is_empty() {
            return self.require(Permission::Read, name, &Scope::default());
        }
        let has_agent = scopes.iter().any(|scope| scope.level() == Level::Agent);
        let mut needed = scopes.iter().filter(|scope| !(has_agent && scope.level() == Level::Project));
        needed.try_for_each(|scope| self.require(Permission::Read, name, scope))
    }
}

fn lacks(permission: Permission, name: &str, scope: &Scope, rest: &str) -> Error {
    Error::forbidden(format!("this token lacks `{permission}` on {}{rest}", scope.describe(name)))
}
