//! The daemon's edges.

pub mod compat;
pub mod console;
pub mod http;
pub mod mcp;
pub mod nats;
pub mod providers;
pub mod watch;
pub mod webhooks;
