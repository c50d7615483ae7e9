//! The pure core and the log, driven without a daemon.

mod fuzz;
mod layers;
mod purity;
mod replay;
mod world;
