//! Reading the past, and taking a commit back.

mod blame;
mod changes;
pub mod export;
pub(super) mod filter;
mod revert;
