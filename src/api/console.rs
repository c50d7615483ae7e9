//! What a front end needs beside the rest: signing in, rights, search and previews.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{PromptSummary, Rendered};
use crate::model::diff::Change;
use crate::model::{
    At, Content, Label, Name, Permission, Place, Problem, Reference, Scope, Time, TokenId, VariableType, Warning,
};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct SignInCode {
    /// Starts one session, at the daemon that gave it.
    pub code: String,
    pub expires: Time,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct StartedSession {
    /// Stands for the token until it expires or the token is revoked.
    pub session: String,
    pub expires: Time,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ShowRights {
    pub name: Option<Name>,
    /// With `name`; the base if absent.
    pub scope: Option<Scope>,
    /// With `name`: `prompt:promote` is listed only if it moves this label.
    pub label: Option<Label>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Rights {
    pub subject: String,
    pub token: Option<TokenId>,
    /// It manages tokens, policies, models and webhooks.
    pub admin: bool,
    /// Held on that name and scope or, with no name, on anything at all.
    pub permissions: Vec<Permission>,
    /// Held on `**`.
    pub everywhere: Vec<Permission>,
    /// With `name` and `label`: whether it may point the label at a version. A policy can still ask for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub may_set_label: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Search {
    /// Words, in any case. Each must be in the name, description or tags, or in one labelled or newest version.
    pub q: String,
    /// Only names that start with this.
    pub prefix: String,
    pub tag: Option<String>,
    /// Only prompts whose newest version is a draft.
    pub drafts: bool,
    /// Search archived prompts instead.
    pub archived: bool,
    pub at: Option<At>,
    /// The `next` of the page before.
    pub after: Option<String>,
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Found {
    /// In order of name.
    pub prompts: Vec<FoundPrompt>,
    pub next: Option<String>,
    /// Of all pages, as are the other counts.
    pub total: usize,
    /// How many have a draft as their newest version.
    pub drafts: usize,
    /// The first 1,000 folders directly below `prefix`, each ending in `/`.
    pub folders: Vec<Counted>,
    /// The first 1,000.
    pub tags: Vec<Counted>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Counted {
    pub name: String,
    pub count: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FoundPrompt {
    #[serde(flatten)]
    pub summary: PromptSummary,
    /// Its `latest` version has never held a label.
    pub draft: bool,
    /// Present if it took a version's text to match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<Excerpt>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Excerpt {
    pub version: u32,
    #[serde(flatten)]
    pub place: Place,
    /// The part of that line around the match.
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Preview {
    /// Why it does not render, each with its place.
    pub problems: Vec<Problem>,
    /// What saving the draft would warn of.
    pub warnings: Vec<Warning>,
    /// What a caller can send. Absent if the content would be refused.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variables: Option<Vec<PreviewVariable>>,
    /// An estimate for each template as it is written.
    pub templates: Vec<TemplateTokens>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rendered: Option<Rendered>,
    /// An estimate for the rendered text.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tokens: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct PreviewVariable {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: VariableType,
    /// A render fails without it.
    pub needed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TemplateTokens {
    #[serde(flatten)]
    pub place: Place,
    pub tokens: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DiffDraft {
    pub from: Reference,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    pub draft: Content,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DraftChanges {
    pub changes: Vec<Change>,
}
