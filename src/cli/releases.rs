//! Policies, proposals and canaries.

mod canary;
mod policy;
mod proposal;

use std::process::ExitCode;

use reqwest::Method;

pub(super) use proposal::diffs;

use super::Session;
use super::prompts::layout;
use crate::api::{AsOf, ListProposals, ProposalDetails, ProposalStatus};
use crate::model::{At, Result};
use canary::Canary;
use policy::PolicyCommand;
use proposal::{Verdict, row};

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
                session.print(&remote.fetch(request.query(&AsOf { at })).await?, proposal::describe);
            }
            Self::Approve(verdict) => verdict.run(session, "approve", "Approved").await?,
            Self::Reject(verdict) => verdict.run(session, "reject", "Rejected").await?,
            Self::Canary(command) => command.run(session).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
