//! Reading the past: the log by filter, the registry between two moments, blame, and reverts.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Authorship, Cursor};
use crate::model::diff::Change;
use crate::model::{At, Label, Name, Reference, Scope};

/// An event must pass every part that is given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EventFilter {
    /// Events of this prompt, or of those that match a pattern such as `team/**`, also from before a rename.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    /// A subject.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actor: Option<String>,
    /// A type such as `label.moved`, or a family such as `label`.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// At this revision or time, or later.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<At>,
    /// At this revision or time, or earlier. `at` means the same.
    #[serde(alias = "at", skip_serializing_if = "Option::is_none")]
    pub until: Option<At>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReadEvents {
    /// Start past this place; the `next` of the page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Cursor>,
    #[serde(flatten)]
    pub filter: EventFilter,
    /// Newest commit first.
    #[serde(skip_serializing_if = "super::is_default")]
    pub reverse: bool,
    /// A page never splits a commit, so it can hold more than this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FollowEvents {
    /// Start past this place; if absent, at `since` or else past the newest commit. `Last-Event-ID` wins over it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Cursor>,
    #[serde(flatten)]
    pub filter: EventFilter,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum AuditFormat {
    /// One event to a line, as `/v1/events` gives it.
    #[default]
    Jsonl,
    Csv,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ExportEvents {
    pub format: AuditFormat,
    #[serde(flatten)]
    pub filter: EventFilter,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ListChanges {
    /// Revision 0 is the empty registry.
    pub from: At,
    /// Now, if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<At>,
    /// Only this prompt, or those that match a pattern, and no documents.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    /// The `next` of the page before. It keeps the two revisions of the first page.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Changes {
    pub from: u64,
    pub to: u64,
    /// Prompts in order of name, then documents.
    pub changes: Vec<RegistryChange>,
    pub next: Option<String>,
}

/// One thing that differs between two moments.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct RegistryChange {
    /// `prompt`, `versions` or `label`; for a document, `project`, `policy`, `webhook`, `provider`, `model` or `setting`.
    #[serde(rename = "type")]
    pub kind: String,
    /// The prompt, by its name at the later moment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<Label>,
    /// The document.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Null where it did not exist.
    pub before: Value,
    pub after: Value,
    /// Of a label: from the version that it was at to each other version that it serves.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub diffs: BTreeMap<u32, Vec<Change>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Revert {
    /// The commit to take back.
    pub revision: u64,
    /// Check everything and list what would change, but write nothing.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub dry_run: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShowBlame {
    #[serde(rename = "ref")]
    pub reference: Reference,
    /// Read the layer at this scope instead of the base.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Blame {
    pub name: Name,
    pub version: u32,
    /// Its sections in order, then its other fields.
    pub parts: Vec<BlamedPart>,
}

/// A section or field, and the nearest version up the chain of parents that changed it.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct BlamedPart {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub section: Option<String>,
    /// What is not a section, such as `model` or `messages[0]`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    pub version: u32,
    #[serde(flatten)]
    pub saved: Authorship,
    /// That version's parent holds erased text, so the part may be older.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub or_earlier: bool,
}
