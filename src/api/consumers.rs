//! Batch reads, the plans that a consumer keeps, and what it reports.

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::plan::Planned;
use super::{Cursor, FetchPlan, Render, Rendered, Resolve, Resolved};
use crate::model::{At, Context, Label, Name, Problem, Reference, Scopes, Time};

pub const BATCH_ITEMS: usize = 256;
/// What one consumer keeps.
pub const WANTS: usize = 1000;
/// The items of one batch, the plans of one update, and those of one consumer's copy.
pub const ANSWER_BYTES: usize = 32 << 20;
pub const FALLBACKS: usize = 100;
/// The longest that a subscription is silent.
pub const KEEP_ALIVE: Duration = Duration::from_secs(1);
/// The longest between two reports of a consumer.
pub const REPORT_INTERVAL: Duration = Duration::from_secs(10);

/// Several reads at one revision.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Batch {
    /// For every item; the newest revision if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
    /// Refuse with 409 unless the log has this history id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub history: Option<String>,
    // Read one by one, so that a malformed item fails alone.
    #[schemars(with = "Vec<Read>")]
    pub items: Vec<Box<RawValue>>,
}

/// The request of the route with that name, without `at`.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Read {
    Resolve(Resolve),
    Render(Box<Render>),
    Plan(FetchPlan),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Batched {
    pub history: String,
    pub revision: u64,
    /// In the order of the request.
    #[schemars(with = "Vec<Item>")]
    pub items: Vec<Box<RawValue>>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Item {
    Resolve(Box<Resolved>),
    Render(Box<Rendered>),
    Plan(Box<Planned>),
    Error(Box<Problem>),
}

/// All that a plan depends on, besides the revision.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Want {
    #[serde(rename = "ref")]
    pub reference: Reference,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub scopes: Scopes,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub context: Context,
}

/// What a want gives at one revision.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// One, or one for each set of keys where labels are split.
    Plans(Vec<Planned>),
    Error(Box<Problem>),
}

/// Names an outcome by all that it follows from, so it means the same at any revision.
pub type Tag = Arc<str>;

/// Asks for the outcomes that differ from those held.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Refresh {
    /// Each with the tag of the outcome that is held, or null.
    pub wants: Vec<(Want, Option<Tag>)>,
    /// The newest revision if absent. A subscription takes none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Cursor>,
}

/// Brings every want to one revision.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Update {
    pub history: String,
    pub revision: u64,
    /// The index of each want whose outcome has changed, with its new tag.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<(usize, Tag)>,
    /// By tag, so that wants with the same outcome share it.
    #[serde(default, skip_serializing_if = "IndexMap::is_empty")]
    #[schemars(with = "IndexMap<String, Outcome>")]
    pub outcomes: IndexMap<Tag, Arc<RawValue>>,
}

/// What a consumer runs. It replaces the one before, and is kept in memory only.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Report {
    /// Of the application. Its instances share it.
    pub name: String,
    /// The place in the log that its copy is at.
    pub at: Option<Cursor>,
    #[serde(default)]
    pub holds: Vec<Holding>,
    #[serde(default)]
    pub fallbacks: Vec<Fallback>,
    /// Seconds until it is forgotten: 300 if absent, and at most 3600.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ttl: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Holding {
    pub want: Want,
    pub tag: Tag,
    /// Several where the label is split; none if the outcome is an error.
    pub versions: Vec<u32>,
}

/// Where a consumer got its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Source {
    /// An environment variable.
    Override,
    Registry,
    /// The template that came with the application.
    Packaged,
}

impl std::fmt::Display for Source {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A prompt whose last use did not come from the registry.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Fallback {
    #[serde(rename = "ref")]
    pub reference: Reference,
    pub source: Source,
    /// The code of the error that led to it.
    pub cause: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListConsumers {
    /// The revision to judge them against; the newest if absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
    /// The `next` of the page before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Consumers {
    pub consumers: Vec<Consumer>,
    /// The daemon has just started, and some consumers may not have reported again yet.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub incomplete: bool,
    pub next: Option<String>,
}

/// One instance, with only the prompts that the token may read.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Consumer {
    pub name: String,
    pub id: String,
    /// Of its token.
    pub subject: String,
    /// When it last reported.
    pub seen: Time,
    /// It has missed three reports, so it has crashed or is cut off.
    pub silent: bool,
    pub holds: Vec<Held>,
    pub fallbacks: Vec<Fallback>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Held {
    pub want: Want,
    /// What it runs; none if the reference did not resolve.
    pub versions: Vec<u32>,
    /// What it should run.
    pub serving: Vec<u32>,
    /// The label that leads there.
    pub label: Option<Label>,
    /// The prompt, and those that it includes or extends.
    pub uses: Vec<Name>,
    /// It lacks a change, perhaps one to a layer or an included prompt.
    pub behind: bool,
    /// The commit at `at` changed what it should run. False without `at`.
    pub changed: bool,
}
