//! Python's values, operators, methods and printing, on which Jinja2's bytes depend.

pub mod access;
pub mod args;
pub mod collections;
pub mod compare;
pub mod format;
mod iterate;
mod layout;
pub mod number;
pub mod operators;
pub mod print;
pub mod strings;
pub mod unicode;
mod value;

pub use args::Args;
pub use iterate::{Cursor, View};
pub use value::{Key, Kind, Map, Shared, Undo, Value};
