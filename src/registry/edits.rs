//! Edits of single sections.

#[derive(Default)]
pub struct Edits {}
