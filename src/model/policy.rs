//! What it takes to change what a label serves.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, Label, Matched, Name, Patterns, Result};

/// Where several policies match a label, all their rules hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    pub names: Patterns,
    pub labels: Patterns,
    pub rules: Vec<Rule>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// A change becomes a proposal, which another subject approves.
    Approval,
    /// A version needs a passing evaluation before it is served.
    Evaluation,
    /// Once set, the label never moves, and what it serves never changes.
    Locked,
}

impl std::fmt::Display for Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Policy {
    pub fn check_patterns(&self) -> Result<()> {
        Error::all([self.names.faults(Matched::Names, "names"), self.labels.faults(Matched::Labels, "labels")].concat())
    }

    pub fn guards(&self, name: &Name, label: &Label) -> bool {
        self.labels.matches(label) && self.names.matches(name)
    }
}
