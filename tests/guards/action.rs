//! What a step of a history asks for, in plain data.
//!
//! Versions go by marker and proposals by the step that made them, never by promptd's numbers. A step therefore keeps
//! its meaning when shrinking drops the steps before it.

use std::fmt;

use crate::access::{Grant, Policy};
use crate::universe::{Label, Name, Scope};

/// Stands in the text of one saved version and of no other.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Marker(pub u32);

impl fmt::Debug for Marker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<{}>", self.0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Pointer {
    pub name: Name,
    pub scope: Scope,
    pub label: Label,
}

impl fmt::Debug for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{} at {}", self.name, self.label, self.scope)
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Link {
    Bare(Name),
    Labelled(Name, Label),
    Pinned(Name, Marker),
}

#[derive(Clone, Debug)]
pub struct Text {
    pub marker: Marker,
    /// The section that holds the include, and that a layer overrides.
    pub section: &'static str,
    pub include: Option<Link>,
    pub extends: Option<Link>,
    /// A base that lets no user override its sections.
    pub is_closed: bool,
}

pub const SECTIONS: [&str; 2] = ["first", "second"];

/// Tokens are numbered by the generator. The first one is the daemon itself, which is never created.
pub type Token = usize;
pub const SYSTEM: Token = 0;

/// `owner` names a personal template. Without it, the shared prompt is meant.
#[derive(Clone, Debug)]
pub enum Action {
    Save { name: Name, scope: Scope, labels: Vec<Label>, text: Text },
    Move { pointer: Pointer, version: Option<Marker> },
    Split { pointer: Pointer, shares: Vec<(Marker, u8)> },
    Rollback(Pointer),
    Withdraw { name: Name, version: Marker },
    Rename { name: Name, owner: Option<Scope>, to: Name },
    Archive { name: Name, owner: Option<Scope> },
    Restore { name: Name, owner: Option<Scope> },
    SetDefaultLabel { name: Name, label: Label },
    Approve { step: usize },
    Reject { step: usize },
    Evaluate { name: Name, scope: Scope, version: Marker, passed: bool },
    SetPolicy { id: u8, policy: Option<Policy> },
    CreateToken { token: Token, subject: &'static str, grants: Vec<Grant> },
    RevokeToken(Token),
    EraseUser(Scope),
    Record(Record, Pointer),
}

impl Action {
    /// The labels that it asks to move.
    pub fn pointers(&self) -> Vec<Pointer> {
        match *self {
            Self::Save { name, scope, ref labels, .. } => {
                labels.iter().map(|&label| Pointer { name, scope, label }).collect()
            }
            Self::Move { pointer, .. } | Self::Split { pointer, .. } | Self::Rollback(pointer) => vec![pointer],
            _ => Vec::new(),
        }
    }
}

/// The commands that must never change what is served. Each takes what it needs from a pointer.
#[derive(Clone, Copy, Debug)]
pub enum Record {
    Expect(Option<Marker>),
    Describe,
    AcceptFile,
    RefuseFile,
    ForgetFile,
    Claim,
    Run,
    Project,
}

/// One write: its actions are committed together or not at all.
#[derive(Clone, Debug)]
pub struct Step {
    pub id: usize,
    pub token: Token,
    pub actions: Vec<Action>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let actions: Vec<String> = self.actions.iter().map(Action::to_string).collect();
        write!(f, "step {}, token {}: {}", self.id, self.token, actions.join(" + "))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Save { name, scope, labels, text } = self else {
            return f.write_str(&format!("{self:?}").replace('"', ""));
        };
        let mut line = format!("Save {:?} as {name}@{labels:?} at {scope}, section {}", text.marker, text.section);
        line.extend(text.include.map(|link| format!(", includes {link:?}")));
        line.extend(text.extends.map(|link| format!(", extends {link:?}")));
        line.extend(text.is_closed.then_some(", closed to users"));
        f.write_str(&line.replace('"', ""))
    }
}
