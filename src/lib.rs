//! A prompt registry daemon. `docs/code.md` is a tour of these modules.
//!
//! Each group imports only from itself and the groups above it. The first three are pure: they use no
//! runtime, disk, network or clock.

pub mod api;
pub mod model;

pub mod render;
pub mod state;

pub mod decide;
pub mod formats;

pub mod log;
pub mod sandbox;

pub mod registry;

pub mod client;
pub mod compat;
pub mod http;
pub mod mcp;
pub mod nats;
pub mod watch;

pub mod cli;
