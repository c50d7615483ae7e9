//! Showing, approving and rejecting proposals.

use std::collections::BTreeMap;

use reqwest::Method;

use crate::api::{Authorship, ProposalDetails, ProposalStatus, ProposedProject, ProposedStep, WithReason};
use crate::cli::Session;
use crate::cli::prompts::input::Reason;
use crate::cli::prompts::layout::{self, change, joined, or};
use crate::cli::session::one_line;
use crate::model::Result;
use crate::model::diff::Change;

#[derive(clap::Args)]
pub struct Verdict {
    /// The proposal
    id: u32,
    #[command(flatten)]
    why: Reason,
}

impl Verdict {
    pub async fn run(self, session: &Session, route: &str, done: &str) -> Result<()> {
        let remote = session.remote()?;
        let Self { id, why: Reason { reason } } = self;
        let request = remote.request(Method::POST, &["v1", "proposals", &id.to_string(), route]);
        let answer = remote.fetch(request.json(&WithReason { reason })).await?;
        layout::written(session, &answer, &format!("{done} proposal {id}"));
        Ok(())
    }
}

fn status(status: ProposalStatus) -> String {
    format!("{status:?}").to_lowercase()
}

fn step(ProposedStep { kind, name, scope, label, from, to, split, new_name, .. }: &ProposedStep) -> String {
    match (label, new_name) {
        (Some(label), _) if kind == "label.moved" => {
            let to = split.as_deref().map_or(or(*to, "none"), layout::shares);
            format!("{} {} -> {to}", layout::scoped(format!("{name}@{label}"), scope), or(*from, "none"))
        }
        (Some(label), _) => format!("{kind} {name} to {label}"),
        (_, Some(new_name)) => format!("{kind} {name} -> {new_name}"),
        _ => format!("{kind} {name}{}", or(from.map(|version| format!("@{version}")), "")),
    }
}

fn project(ProposedProject { id, removed, .. }: &ProposedProject) -> String {
    format!("project.{} {id}", if *removed { "removed" } else { "set" })
}

pub fn row(proposal: &ProposalDetails) -> [String; 6] {
    let Authorship { time, actor, reason, .. } = &proposal.proposed;
    let more = (proposal.steps.len() > 1).then(|| format!("and {} more", proposal.steps.len() - 1));
    let what = joined(
        proposal.steps.first().map(step).into_iter().chain(more).chain(proposal.project.iter().map(project)),
        " ",
    );
    [
        proposal.id.to_string(),
        status(proposal.status),
        layout::time(*time),
        actor.clone(),
        what,
        or(reason.as_ref(), ""),
    ]
}

pub fn describe(proposal: &ProposalDetails) -> String {
    let by = |Authorship { time, actor, reason, .. }: &Authorship| {
        format!("{} by {actor}{}", layout::time(*time), or(reason.as_ref().map(|reason| format!(": {reason}")), ""))
    };
    let own = [
        ("Proposal", proposal.id.to_string()),
        ("Status", status(proposal.status)),
        ("Proposed", by(&proposal.proposed)),
        ("Closed", or(proposal.closed.as_ref().map(by), "")),
        ("Blocked", or(proposal.blocked.as_ref(), "")),
    ];
    let changing =
        proposal.affects.iter().flatten().map(|it| ("Would change", layout::scoped(&it.reference, &it.scope)));
    let warnings = proposal.warnings.iter().map(|it| ("Warning", it.to_string()));
    let steps = proposal.steps.iter().map(|it| format!("\n{}\n{}", one_line(&step(it)), diffs(&it.diffs)));
    let project = proposal
        .project
        .iter()
        .map(|it| format!("\n{}\n{}", one_line(&project(it)), joined(it.changes.iter().flatten().map(change), "")));
    layout::fields(own.into_iter().chain(changing).chain(warnings)) + &steps.chain(project).collect::<String>()
}

/// What differs in each version that a label moves to.
pub fn diffs(diffs: &BTreeMap<u32, Vec<Change>>) -> String {
    let each = diffs.iter().flat_map(|(version, changes)| changes.iter().map(move |it| (version, change(it))));
    each.map(|(version, change)| format!("  version {version}, {change}")).collect()
}
