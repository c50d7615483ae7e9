//! Policies, proposals and canaries.

use std::collections::BTreeMap;
use std::process::ExitCode;

use reqwest::Method;

use super::Session;
use super::prompts::input::{Reason, word};
use super::prompts::labels::LabelChange;
use super::prompts::layout::{self, change, joined, or};
use super::prompts::read::Where;
use super::session::one_line;
use crate::api::{
    AsOf, Authorship, ListProposals, Move, Policies, Promote, ProposalDetails, ProposalStatus, ProposedProject,
    ProposedStep, SetPolicy, WithReason,
};
use crate::model::diff::Change;
use crate::model::{At, Error, Patterns, Result, Rule, Share};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Manage label policies: approval, evaluation and locks
    #[command(subcommand)]
    Policy(PolicyCommand),
    /// List the proposals that wait for approval
    Proposals {
        /// Approved and rejected ones too
        #[arg(long)]
        all: bool,
        #[command(flatten)]
        when: When,
    },
    /// Show a proposal with its diff
    Proposal {
        id: u32,
        #[command(flatten)]
        when: When,
    },
    /// Apply someone else's proposal, exactly as it was made
    Approve(Verdict),
    /// Reject a proposal, or take your own back
    Reject(Verdict),
    /// Share a label among versions, by each caller's key
    Canary(Canary),
}

#[derive(clap::Args)]
pub struct When {
    /// Read as at a past revision or time
    #[arg(long, value_name = "WHEN")]
    pub at: Option<At>,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Policy(command) => command.run(session).await?,
            Self::Proposals { all, when: When { at } } => {
                let status = (!all).then_some(ProposalStatus::Pending);
                let request = ListProposals { status, at, ..ListProposals::default() };
                let proposals: Vec<ProposalDetails> = session.remote()?.list("proposals", &request, usize::MAX).await?;
                let heading = ["ID", "STATUS", "TIME", "ACTOR", "WHAT", "REASON"];
                session.print_list("proposals", &proposals, |all| layout::table(heading, all.iter().map(row)));
            }
            Self::Proposal { id, when: When { at } } => {
                let remote = session.remote()?;
                let request = remote.request(Method::GET, &["v1", "proposals", &id.to_string()]);
                session.print(&remote.fetch(request.query(&AsOf { at })).await?, proposal);
            }
            Self::Approve(verdict) => verdict.run(session, "approve", "Approved").await?,
            Self::Reject(verdict) => verdict.run(session, "reject", "Rejected").await?,
            Self::Canary(command) => command.run(session).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Create or replace a policy
    #[command(after_help = "Examples:
  promptd policy set review --names 'billing/**' --labels stable --rules approval,evaluation
  promptd policy set tags --names '**' --labels 'v*' --rules locked")]
    Set {
        id: String,
        /// A pattern of prompt names; may be repeated
        #[arg(long, required = true, value_name = "PATTERN")]
        names: Vec<String>,
        /// Patterns of labels
        #[arg(long, required = true, value_name = "PATTERN", value_delimiter = ',')]
        labels: Vec<String>,
        /// Any of approval, evaluation and locked
        #[arg(long, required = true, value_name = "RULE", value_delimiter = ',', value_parser = word::<Rule>)]
        rules: Vec<Rule>,
        #[command(flatten)]
        why: Reason,
    },
    /// List policies
    List(When),
    /// Remove a policy
    Remove {
        id: String,
        #[command(flatten)]
        why: Reason,
    },
}

impl PolicyCommand {
    async fn run(self, session: &Session) -> Result<()> {
        let remote = session.remote()?;
        let about = |method, id: &str| remote.request(method, &["v1", "policies", id]);
        match self {
            Self::Set { id, names, labels, rules, why: Reason { reason } } => {
                let request = SetPolicy { names: Patterns::new(names)?, labels: Patterns::new(labels)?, rules, reason };
                let answer = remote.fetch(about(Method::PUT, &id).json(&request)).await?;
                layout::written(session, &answer, &format!("Set the policy {id}"));
            }
            Self::List(When { at }) => session.print(&remote.get("policies", &AsOf { at }).await?, policies),
            Self::Remove { id, why: Reason { reason } } => {
                let answer = remote.fetch(about(Method::DELETE, &id).query(&WithReason { reason })).await?;
                layout::written(session, &answer, &format!("Removed the policy {id}"));
            }
        }
        Ok(())
    }
}

fn policies(Policies { policies }: &Policies) -> String {
    let rows = policies.iter().map(|(id, it)| {
        [id.clone(), joined(it.names.iter(), ", "), joined(it.labels.iter(), ", "), joined(&it.rules, ", ")]
    });
    if policies.is_empty() { "No policies.".into() } else { layout::table(["ID", "NAMES", "LABELS", "RULES"], rows) }
}

#[derive(clap::Args)]
pub struct Verdict {
    /// The proposal
    id: u32,
    #[command(flatten)]
    why: Reason,
}

impl Verdict {
    async fn run(self, session: &Session, route: &str, done: &str) -> Result<()> {
        let (remote, Self { id, why: Reason { reason } }) = (session.remote()?, self);
        let request = remote.request(Method::POST, &["v1", "proposals", &id.to_string(), route]);
        let answer = remote.fetch(request.json(&WithReason { reason })).await?;
        layout::written(session, &answer, &format!("{done} proposal {id}"));
        Ok(())
    }
}

#[derive(clap::Args)]
#[command(after_help = "`promptd promote` ends a canary, and `promptd rollback` goes one step back.

Example:
  promptd canary team/faq@stable 3=90 4=10")]
pub struct Canary {
    #[command(flatten)]
    change: LabelChange,
    /// Whole percents that add up to 100
    #[arg(value_name = "VERSION=PERCENT", required = true, value_parser = share)]
    shares: Vec<Share>,
}

fn share(text: &str) -> Result<Share> {
    let read = |(version, percent): (&str, &str)| {
        Some(Share { version: version.parse().ok()?, percent: percent.trim_end_matches('%').parse().ok()? })
    };
    let share = text.split_once('=').and_then(read);
    share.ok_or_else(|| Error::malformed("invalid_argument", "write a version and a whole percent, as in 4=10"))
}

impl Canary {
    async fn run(self, session: &Session) -> Result<()> {
        let LabelChange { target: (name, label), scope, expect, dry_run, why: Reason { reason } } = self.change;
        let remote = session.remote()?;
        let label = match label {
            Some(label) => label,
            None => Where { scope: scope.clone(), at: None }.prompt(&remote, &name).await?.summary.default_label,
        };
        let moves =
            vec![Move { name, label, version: None, split: Some(self.shares), scope, expect: expect.map(Some) }];
        layout::written(session, &remote.post("promotions", &Promote { moves, dry_run, reason }).await?, "Done");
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

fn row(proposal: &ProposalDetails) -> [String; 6] {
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

fn proposal(proposal: &ProposalDetails) -> String {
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
    let steps = proposal.steps.iter().map(|it| format!("\n{}\n{}", one_line(&step(it)), diffs(&it.diffs)));
    let project = proposal
        .project
        .iter()
        .map(|it| format!("\n{}\n{}", one_line(&project(it)), joined(it.changes.iter().flatten().map(change), "")));
    layout::fields(own.into_iter().chain(changing)) + &steps.chain(project).collect::<String>()
}

/// What differs in each version that a label moves to.
pub(super) fn diffs(diffs: &BTreeMap<u32, Vec<Change>>) -> String {
    let each = diffs.iter().flat_map(|(version, changes)| changes.iter().map(move |it| (version, change(it))));
    each.map(|(version, change)| format!("  version {version}, {change}")).collect()
}
