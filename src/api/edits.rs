//! Edits of single sections.
