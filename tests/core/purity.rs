//! The layout's two rules: the core does no I/O, and imports point one way.

use std::path::Path;

const ROWS: [&[&str]; 7] = [
    &["api", "model"],
    &["render", "state"],
    &["decide", "formats"],
    &["client", "cluster", "log", "providers", "sandbox"],
    &["registry"],
    &["compat", "console", "consumer", "http", "langfuse", "mcp", "nats", "watch", "webhooks"],
    &["cli"],
];
const IMPURE: [&str; 9] =
    ["tokio::", "redb::", "std::fs", "std::net", "std::env", "std::process", "SystemTime", "Instant", "getrandom"];

#[test]
fn the_core_is_pure_and_imports_point_up() {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut faults = Vec::new();
    for entry in walkdir::WalkDir::new(&source).min_depth(2).into_iter().map(Result::unwrap) {
        if entry.path().extension().is_none_or(|extension| extension != "rs") {
            continue;
        }
        let path = entry.path().strip_prefix(&source).unwrap();
        let row = ROWS
            .iter()
            .position(|row| row.iter().any(|module| path.starts_with(module)))
            .expect("each module has a row");
        let below = ROWS[row + 1..].iter().copied().flatten().map(|module| format!("crate::{module}::"));
        let impure = IMPURE.iter().filter(|_| row < 3).map(ToString::to_string);
        let text = std::fs::read_to_string(entry.path()).unwrap();
        faults.extend(
            below
                .chain(impure)
                .filter(|banned| text.contains(banned))
                .map(|banned| format!("{} uses {banned}", path.display())),
        );
    }
    assert_eq!(faults, Vec::<String>::new());
}
