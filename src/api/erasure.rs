//! Erasure.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::is_default;
use crate::model::{Name, Part, Scope};

/// Give `text` or `scope`.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EraseRequest {
    /// Every stored text that holds these exact bytes is erased whole. They are stored and logged nowhere.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    /// `user:U`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    /// List what would go, and change nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub dry_run: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct ErasureReport {
    /// Of the erasure or, if nothing changed, of the state that was searched.
    pub revision: u64,
    pub changed: bool,
    /// How many stored texts go.
    pub texts: usize,
    /// How many answers that were kept for retries go.
    pub replies: usize,
    /// Where those texts were used.
    pub erased: Occurrences,
    /// Where the text or the user's id stays.
    pub remains: Occurrences,
    /// In a dry run, what would make the erasure fail.
    pub in_use: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Occurrences {
    pub count: usize,
    /// The oldest, up to a page of them.
    pub places: Vec<Occurrence>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Occurrence {
    pub revision: u64,
    pub part: Part,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
}
