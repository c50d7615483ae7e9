//! `promptd project`.

use reqwest::Method;

use super::input::{Reason, json_argument};
use super::layout;
use crate::api::{ListProjects, Project, SetProject, ShowProject, WithReason};
use crate::cli::Session;
use crate::model::{At, Result};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Create or replace a project
    #[command(after_help = r#"Examples:
  promptd project set shop '{"name": "Shop", "tier": 1}'
  promptd project set shop @shop.json"#)]
    Set {
        id: String,
        /// A JSON object or @FILE
        document: String,
        #[command(flatten)]
        why: Reason,
    },
    /// Print a project's document
    Show {
        id: String,
        /// Read as at a past revision or time
        #[arg(long, value_name = "WHEN")]
        at: Option<At>,
    },
    /// List the ids of projects
    List {
        /// Read as at a past revision or time
        #[arg(long, value_name = "WHEN")]
        at: Option<At>,
    },
    /// Remove a project
    Remove {
        id: String,
        #[command(flatten)]
        why: Reason,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let remote = session.remote()?;
        let about = |method, id: &str| remote.request(method, &["v1", "projects", id]);
        match self {
            Self::Set { id, document, why: Reason { reason } } => {
                let request = SetProject { document: json_argument("DOCUMENT", &document)?, reason };
                let answer = remote.fetch(about(Method::PUT, &id).json(&request)).await?;
                layout::written(session, &answer, &format!("Set the project {id}"));
            }
            Self::Show { id, at } => {
                let project: Project = remote.fetch(about(Method::GET, &id).query(&ShowProject { at })).await?;
                session.print(&project, |project| format!("{:#}", serde_json::json!(project.document)));
            }
            Self::List { at } => {
                let request = ListProjects { at, ..ListProjects::default() };
                let ids: Vec<String> = remote.list("projects", &request, usize::MAX).await?;
                session.print_list("projects", &ids, |ids| layout::columns(ids.iter().map(|id| [id.clone()])));
            }
            Self::Remove { id, why: Reason { reason } } => {
                let answer = remote.fetch(about(Method::DELETE, &id).query(&WithReason { reason })).await?;
                layout::written(session, &answer, &format!("Removed the project {id}"));
            }
        }
        Ok(())
    }
}
