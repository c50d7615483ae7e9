//! What an erasure records.

#[derive(Clone, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Erasure {}

impl Erasure {
    pub fn event_type(&self) -> &'static str {
        "text.erased"
    }
}
