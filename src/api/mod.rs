//! The requests and answers of the public API, shared by every edge and every client. The OpenAPI file is
//! made from these types, so their doc comments are written for users.

pub mod audit;
mod catalogue;
pub mod cluster;
pub mod console;
pub mod consumers;
pub mod edits;
pub mod erasure;
mod events;
pub mod freshness;
mod layers;
pub mod nats;
pub mod plan;
mod projects;
mod prompts;
mod releases;
mod render;
mod run;
pub mod sources;
mod status;
mod tokens;
pub mod webhooks;
mod writes;

pub use catalogue::*;
pub use events::*;
pub use layers::*;
pub use projects::*;
pub use prompts::*;
pub use releases::*;
pub use render::*;
pub use run::*;
pub use status::*;
pub use tokens::*;
pub use writes::*;

use crate::model::limits;

/// The items that a page holds for the `limit` that was asked for.
pub fn page_size(limit: Option<usize>) -> usize {
    limit.unwrap_or(limits::PAGE).clamp(1, limits::PAGE)
}

/// The first page of `items` and, if more follow, the cursor of its last.
pub fn first_page<T, C>(
    items: impl Iterator<Item = T>,
    limit: Option<usize>,
    cursor: impl FnOnce(&T) -> C,
) -> (Vec<T>, Option<C>) {
    let mut items = items.fuse();
    let page: Vec<T> = items.by_ref().take(page_size(limit)).collect();
    let next = page.last().filter(|_| items.next().is_some()).map(cursor);
    (page, next)
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// For a route that takes no query.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Nothing {}
