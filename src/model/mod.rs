//! Names, content, events, limits and errors: the words that every other module speaks.

mod blob;
mod catalogue;
mod content;
pub mod diff;
pub mod edit;
mod error;
mod event;
pub mod json;
pub mod limits;
mod manifest;
pub mod name;
mod pattern;
mod question;
mod rights;
mod scope;
mod section;
mod time;
mod tool;
mod validate;

pub use blob::{Blobs, Digest, Staged, Store, decode, encode};
pub use catalogue::*;
pub use content::*;
pub use error::{Cause, Error, ErrorKind, Place, Problem, Result, Warning, suggestion};
pub use event::*;
pub use json::Object;
pub use manifest::{Manifest, Packed};
pub use name::{Label, Name, Reference, Selector};
pub use pattern::Patterns;
pub use question::{Question, QuestionType};
pub use rights::{Caller, Grant, Permission};
pub use scope::{Level, Scope, Scopes};
pub use section::{Context, Section, Sections};
pub use time::{At, Time};
pub use tool::Tool;
pub use validate::{is_identifier, is_key, is_key_character};
