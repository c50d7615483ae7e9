//! `promptd policy`.

use reqwest::Method;

use super::When;
use crate::api::{AsOf, ChangePolicy, Policies, WithReason};
use crate::cli::Session;
use crate::cli::prompts::input::{Reason, word};
use crate::cli::prompts::layout::{self, joined};
use crate::model::{Patterns, Result, Rule};

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    /// Create a policy, or change the parts of one that you name
    #[command(after_help = "Examples:
  promptd policy set review --names 'billing/**' --labels stable --rules approval,evaluation
  promptd policy set tags --names '**' --labels 'v*' --rules locked")]
    Set {
        id: String,
        /// A pattern of prompt names; may be repeated
        #[arg(long, value_name = "PATTERN")]
        names: Option<Vec<String>>,
        /// Patterns of labels
        #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
        labels: Option<Vec<String>>,
        /// Any of approval, evaluation and locked
        #[arg(long,  value_name = "RULE", value_delimiter = ',', value_parser = word::<Rule>)]
        rules: Option<Vec<Rule>>,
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
    pub async fn run(self, session: &Session) -> Result<()> {
        let remote = session.remote()?;
        let about = |method, id: &str| remote.request(method, &["v1", "policies", id]);
        match self {
            Self::Set { id, names, labels, rules, why: Reason { reason } } => {
                let names = names.map(Patterns::new).transpose()?;
                let labels = labels.map(Patterns::new).transpose()?;
                let request = ChangePolicy { names, labels, rules, reason };
                let answer = remote.fetch(about(Method::PATCH, &id).json(&request)).await?;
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
