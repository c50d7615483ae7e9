//! A prompt registry daemon. `docs/code.md` is a tour of these modules.
//!
//! Each group imports only from itself and the groups above it. The first three are pure: they use no
//! runtime, disk, network or clock.

pub mod api;
pub mod model;

pub mod render;
pub mod state;

#[cfg(feature = "server")]
pub mod decide;
#[cfg(feature = "server")]
pub mod formats;

pub mod client;
#[cfg(feature = "server")]
pub mod cluster;
#[cfg(feature = "server")]
pub mod log;
#[cfg(feature = "server")]
pub mod sandbox;

#[cfg(feature = "server")]
pub mod registry;

pub mod consumer;
#[cfg(feature = "server")]
pub mod server;

#[cfg(feature = "server")]
pub mod cli;
