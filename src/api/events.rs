//! The log as users read it.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::name::{quoted, written_as_text};
use crate::model::{Code, Error, Evaluation, Label, Name, Result, RunRecord, Scope, Share, Time, TokenId};

/// A place in the log.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cursor {
    pub history: Option<String>,
    pub revision: u64,
}
written_as_text!(Cursor, "`HISTORY:REVISION`, or a revision alone. One from another history is refused with 409.");

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.history {
            Some(history) => write!(f, "{history}:{}", self.revision),
            None => write!(f, "{}", self.revision),
        }
    }
}

impl FromStr for Cursor {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (history, revision) =
            text.rsplit_once(':').map_or((None, text), |(history, revision)| (Some(history.into()), revision));
        let invalid =
            |_| Error::new(Code::InvalidCursor, format!("{} is not a revision or HISTORY:REVISION", quoted(text)));
        Ok(Self { history, revision: revision.parse().map_err(invalid)? })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Events {
    pub events: Vec<EventView>,
    /// Null at the end of the log. A filtered page can be empty and still have a next.
    pub next: Option<Cursor>,
}

/// The data of one server-sent event: the events of a commit that the token may see.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CommitView {
    pub history: String,
    pub revision: u64,
    pub events: Vec<EventView>,
}

impl CommitView {
    pub fn cursor(&self) -> Cursor {
        Cursor { history: Some(self.history.clone()), revision: self.revision }
    }
}

/// An event with who made it, when and why.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct EventView {
    #[serde(flatten)]
    pub notice: Notice,
    pub time: Time,
    /// The subject that acted. Null in `include.changed` and `catalogue.changed`, which say nothing of the change itself.
    pub actor: Option<String>,
    /// The token that it used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub actor_token: Option<TokenId>,
    pub reason: Option<String>,
    /// The git commit that was pushed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// Why a file was refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    /// The token or document that the event is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The subject of that token.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// What a token, policy, provider, model or setting was set to, without any secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub document: Option<serde_json::Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evaluation: Option<Evaluation>,
}

impl EventView {
    pub fn new(notice: Notice, time: Time) -> Self {
        Self {
            notice,
            time,
            actor: None,
            actor_token: None,
            reason: None,
            git: None,
            source: None,
            file: None,
            cause: None,
            id: None,
            subject: None,
            document: None,
            run: None,
            evaluation: None,
        }
    }
}

/// What changed, with no text and no reason.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    pub history: String,
    pub revision: u64,
    /// Its place in the commit, from 0.
    pub index: usize,
    /// How many events the commit has, those that a reader is not shown included.
    pub count: usize,
    #[serde(rename = "type")]
    pub kind: String,
    /// The prompt, by the name that it had then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// Only a label move has this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    /// The version saved, run or evaluated, or the one that a label moved to: null if it was removed.
    #[serde(default, deserialize_with = "crate::model::present", skip_serializing_if = "Option::is_none")]
    pub version: Option<Option<u32>>,
    /// The version that a label moved from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub from: Option<u32>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub rollback: bool,
    /// The shares of a label that is split; `version` is the largest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub split: Option<Vec<Share>>,
    /// The move comes from a proposal.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approved: bool,
    /// The move takes back an approved one, and so needed no approval.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undo: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposal: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<u32>,
    /// With a change to what is served: the prompts that include or extend this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub affects: Option<Vec<Name>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub old_name: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_label: Option<Label>,
}
