//! `render --explain`, for people.

use super::layout::{joined, or, scoped, table};
use crate::api::{Explained, Origin};
use crate::model::Reference;

pub fn describe(explanation: &[Explained]) -> String {
    let row = |part: &Explained| {
        // A version of the prompt itself needs no name.
        let version = |origin: &Origin| match origin.prompt == part.prompt {
            true => format!("{} v{}", origin.scope, origin.version),
            false => scoped(Reference::version(&origin.prompt, origin.version), &origin.scope),
        };
        let saved = part.winner.as_ref().and_then(|winner| winner.saved.as_ref());
        let promoted = part.winner.as_ref().and_then(|winner| winner.promoted.as_ref());
        let notes = [
            saved.and_then(|it| it.reason.clone()).or_else(|| promoted?.reason.clone()),
            part.left_out.as_ref().map(|why| format!("left out: {why}")),
            (!part.ignored.is_empty())
                .then(|| format!("not allowed: {}", joined(part.ignored.iter().map(version), ", "))),
        ];
        [
            part.prompt.to_string(),
            format!("{} {}", format!("{:?}", part.kind).to_lowercase(), part.name),
            or(part.winner.as_ref().map(version), "-"),
            joined(part.overrode.iter().map(version), ", "),
            or(saved.map(|it| &it.actor), ""),
            joined(notes.into_iter().flatten(), "; "),
        ]
    };
    table(["PROMPT", "PART", "FROM", "OVERRODE", "BY", "WHY"], explanation.iter().map(row))
}
