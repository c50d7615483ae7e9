//! Findings that refuse nothing.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Place;

/// Something worth a look that does not stop a save.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Warning {
    pub code: String,
    pub message: String,
    #[serde(flatten)]
    pub place: Place,
}

impl Warning {
    pub fn new(code: &str, message: impl fmt::Display, place: Place) -> Self {
        Self { code: code.into(), message: message.to_string(), place }
    }

    pub fn in_prompt(mut self, prompt: impl fmt::Display) -> Self {
        self.place.prompt.get_or_insert_with(|| prompt.to_string());
        self
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.place != Place::default() {
            write!(f, "{}: ", self.place)?;
        }
        f.write_str(&self.message)
    }
}
