//! A prompt registry daemon. `docs/code.md` is a tour of these modules.
//!
//! Imports between them point one way. `tests/core/imports.rs` has the order.

// The pure core, which uses no runtime, disk, network or clock.
pub mod api;
#[cfg(feature = "server")]
pub mod decide;
#[cfg(feature = "server")]
pub mod formats;
pub mod model;
#[cfg(feature = "server")]
pub mod query;
pub mod render;
pub mod state;

// The library that applications embed.
pub mod client;
pub mod consumer;

// The daemon and its commands.
#[cfg(feature = "server")]
pub mod cli;
#[cfg(feature = "server")]
pub mod cluster;
#[cfg(feature = "server")]
pub mod log;
#[cfg(feature = "server")]
pub mod registry;
#[cfg(feature = "server")]
pub mod sandbox;
#[cfg(feature = "server")]
pub mod server;
