//! The headers with which a caller reads its own writes on any node.

/// Asks for at least a revision: `REVISION`, or a list of `HISTORY:REVISION`.
pub const MIN_REVISION: &str = "promptd-min-revision";
/// How far a node of a cluster was once it had answered, as `HISTORY:REVISION`.
pub const CURSOR: &str = "promptd-cursor";
/// For how many seconds that node has been cut off from its cluster.
pub const STALE: &str = "promptd-stale";

/// How many histories one request may name.
pub const HISTORIES: usize = 8;
