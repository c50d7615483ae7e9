//! The pure core and the log, driven without a daemon.

mod fuzz;
mod imports;
mod includes;
mod layers;
mod patterns;
mod replay;
mod rules;
mod world;
