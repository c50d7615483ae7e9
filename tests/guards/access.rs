//! Grants and policies, matched as the guides describe them and without promptd's own code.

use crate::universe::{BASE, Label, Name, Scope};

pub type Pattern = &'static str;

pub const CREATE: &str = "prompt:create";
pub const READ: &str = "prompt:read";
pub const UPDATE: &str = "prompt:update";
pub const PROMOTE: &str = "prompt:promote";
pub const DELETE: &str = "prompt:delete";
pub const AGENT_WRITE: &str = "agent:write";
pub const ADMIN: &str = "admin";

#[derive(Clone, Debug)]
pub struct Grant {
    pub permissions: Vec<&'static str>,
    pub names: Vec<Pattern>,
    pub labels: Option<Vec<Pattern>>,
    pub scopes: Option<Vec<Pattern>>,
}

impl Grant {
    pub fn admin() -> Self {
        Self { permissions: vec![ADMIN], names: vec!["**"], labels: None, scopes: None }
    }

    pub fn has(&self, permission: &str) -> bool {
        self.permissions.contains(&permission) || self.permissions.contains(&ADMIN)
    }

    /// With no `label`, any label will do.
    pub fn allows(&self, permission: &str, name: Name, scope: Scope, label: Option<Label>) -> bool {
        let has_scope = match &self.scopes {
            Some(scopes) => matches(scopes, scope),
            None => [BASE, "server"].contains(&scope) || self.has(ADMIN),
        };
        let has_label = self.labels.as_ref().zip(label).is_none_or(|(labels, label)| matches(labels, label));
        self.has(permission) && matches(&self.names, name) && has_scope && has_label
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Approval,
    Evaluation,
    Locked,
}

#[derive(Clone, Debug)]
pub struct Policy {
    pub names: Vec<Pattern>,
    pub labels: Vec<Pattern>,
    pub rules: Vec<Rule>,
}

impl Policy {
    pub fn guards(&self, rule: Rule, name: Name, label: Label) -> bool {
        self.rules.contains(&rule) && matches(&self.names, name) && matches(&self.labels, label)
    }
}

/// The generator puts stars only at the end of a pattern, where in this universe they mean "starts with".
fn matches(patterns: &[Pattern], text: &str) -> bool {
    patterns.iter().any(|pattern| match pattern.strip_suffix('*') {
        Some(start) => text.starts_with(start.trim_end_matches(['*', '/'])),
        None => *pattern == text,
    })
}
