//! Prompt files in and out, and the three-way merge.
