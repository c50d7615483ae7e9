//! Watched and pushed files.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::diff::Change;
use crate::model::{At, Content, Details, Label, Name, Scope, Warning};

/// One version, as a file gives it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "FilePrompt")]
pub struct Prompt {
    pub name: Name,
    #[serde(default)]
    pub scope: Scope,
    pub content: Content,
    #[serde(default)]
    pub details: Details,
    /// Where it starts in its file.
    #[serde(default)]
    pub line: Option<usize>,
    /// Where its template starts, if the file ends with one.
    #[serde(default)]
    pub text_line: Option<usize>,
    /// The format lets a template use names that `variables` leaves out, so loading must declare them.
    #[serde(default)]
    pub declare_missing: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FileStatus {
    pub source: String,
    pub file: String,
    /// Why the file was last refused, until it is accepted again.
    pub error: Option<String>,
}

/// What happens to edits that were made to a prompt since its file was last loaded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Strategy {
    /// They stay, and a conflict is refused.
    #[default]
    Merge,
    /// They stay, but the file wins each conflict.
    Force,
    /// The file replaces them all.
    Reset,
}

/// All the files of a source, as one commit.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PushRequest {
    pub source: String,
    #[serde(default)]
    pub label: Label,
    pub prompts: Vec<Pushed>,
    /// More prompts, sent ahead to `/v1/push-parts` because one request cannot hold them all.
    #[serde(default)]
    pub parts: Vec<String>,
    #[serde(default)]
    pub strategy: Strategy,
    /// Archive this source's prompts that no file gives any more.
    #[serde(default)]
    pub prune: bool,
    /// Write nothing, and answer with how each live version differs from its file.
    #[serde(default)]
    pub check: bool,
    /// Recorded with the commit.
    #[serde(default)]
    pub git: Option<String>,
    #[serde(default)]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Pushed {
    /// The path below the source's folder.
    pub file: String,
    pub prompt: Prompt,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PushPart {
    pub prompts: Vec<Pushed>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct HeldPart {
    /// Good for one push by the same token, within ten minutes.
    pub part: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    Created,
    Updated,
    /// The new version holds the file's changes and edits that were made in the registry.
    Merged,
    /// It already had this content, and now belongs to this source.
    Adopted,
    /// The file brings nothing new, and the registry differs from it.
    Drifted,
    /// Only with `check`: a push would be refused, because both sides changed the same thing.
    Conflicting,
    /// It has lost its file.
    Orphaned,
    Pruned,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Affected {
    pub name: Name,
    #[serde(default, skip_serializing_if = "Scope::is_base")]
    pub scope: Scope,
    pub file: String,
    pub effect: Effect,
    /// The version that was saved, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    /// With `check`: from the live version to the file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changes: Vec<Change>,
}

/// What a push or a reload did or, with `check`, would do.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Loaded {
    pub revision: u64,
    pub prompts: Vec<Affected>,
    /// How many other prompts match their files.
    pub unchanged: usize,
    /// The changes are not live until these are approved: one for a push, and all that watched files wait for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub proposals: Vec<u32>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReloadRequest {
    /// Let the files win each conflict.
    pub force: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExportQuery {
    pub label: Label,
    /// Only the prompts that this source loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// The `next` of the page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub from: Option<String>,
    /// The `revision` of the first page, so that all pages show one moment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
}

/// Each version that holds the label, layers included, as a file would give it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ExportPage {
    pub revision: u64,
    pub prompts: Vec<Prompt>,
    pub next: Option<String>,
}
