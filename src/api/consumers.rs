//! Batch reads, and what consumers report.
