//! Errors as HTTP and NATS carry them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Error, ErrorKind, Place};

/// An error on the wire (RFC 9457).
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    #[serde(rename = "type")]
    pub uri: String,
    pub title: String,
    pub status: u16,
    /// Stable: programs may match on it.
    pub code: String,
    /// The place, the cause and the hint as one text.
    pub detail: String,
    #[serde(flatten)]
    pub place: Place,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        Self {
            uri: format!("urn:promptd:{}", error.code),
            title: error.code.replace('_', " "),
            status: error.kind.status(),
            code: error.code.to_string(),
            detail: error.to_string(),
            place: error.place.clone(),
            hint: error.hint.clone(),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::new(problem.code.into(), problem.detail).with_kind(ErrorKind::from_status(problem.status))
    }
}
