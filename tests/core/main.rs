//! The pure core and the log, driven without a daemon.

mod layers;
mod purity;
mod replay;
mod world;
