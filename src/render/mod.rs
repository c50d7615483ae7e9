//! From a reference to text, in two stages.
//!
//! `View::select` and `Plan::new` fix every label, layer and include at one revision. `Program::render` then
//! fills the plan with one turn's values. Both are pure, and the daemon, its workers and the CLI share them.

mod analysis;
mod body;
mod compose;
pub mod conversation;
pub mod dependants;
pub mod explain;
mod fill;
pub mod jinja;
pub mod layers;
pub mod lint;
pub mod plain;
mod plan;
mod program;
pub mod request;
mod select;
mod selection;
pub mod tokens;
pub mod turn;
mod values;
mod walk;
pub mod workflow;

pub use analysis::{Findings, Use, analyse, needs_worker};
pub use compose::Composed;
pub use fill::{Input, Output};
pub use plan::{Part, Plan, Planned, PlannedMessage, Unit};
pub use program::Program;
pub use select::{Variant, View, no_label, no_line, no_version};
pub use selection::{Node, Pick, Selection};
