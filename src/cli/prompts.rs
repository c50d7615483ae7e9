//! The commands of the native API.

mod explain;
pub(super) mod history;
pub(super) mod input;
pub(super) mod labels;
pub(super) mod layout;
mod manage;
mod project;
pub(super) mod read;
mod render;
pub(super) mod request;
mod save;
mod status;
mod token;

use std::process::ExitCode;

use clap::CommandFactory;

use super::{Cli, Session};
use crate::model::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List prompts with their labels
    List(read::List),
    /// Show a version, with its prompt's labels, layers and users
    Show(read::Show),
    /// List a prompt's versions
    Versions(read::Versions),
    /// Compare two versions by section and field
    Diff(read::Diff),
    /// Save a file as a new version
    Save(save::Save),
    /// Render a prompt, or a file that is not saved yet
    Render(Box<render::Render>),
    /// Fetch a prompt with all but its variables fixed, to keep and fill later
    Plan(render::FetchPlan),
    /// Move or remove labels, all in one commit
    Promote(labels::Promote),
    /// Undo a label's last move
    Rollback(labels::Rollback),
    /// Show who changed what, when and why
    Log(history::Log),
    /// Print changes as they happen
    Watch(history::Watch),
    /// Show the daemon's log, watched files, NATS and workers
    Status,
    /// Give a prompt a new name, keeping its versions, labels and history
    Rename(manage::Rename),
    /// Stop serving and listing a prompt, keeping its history
    Archive(manage::PromptArguments),
    /// Serve an archived prompt again
    Unarchive(manage::PromptArguments),
    /// Set a prompt's description, tags or default label
    Describe(manage::Describe),
    /// Create the packaged prompts that are missing
    Seed(input::Reason),
    /// Manage the JSON documents that templates read with project(id)
    #[command(subcommand)]
    Project(project::Command),
    /// Manage tokens
    #[command(subcommand)]
    Token(token::Command),
    /// Print a completion script for a shell
    #[command(after_help = "Examples:
  source <(promptd completions bash)
  promptd completions fish > ~/.config/fish/completions/promptd.fish")]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::List(command) => command.run(session).await?,
            Self::Show(command) => command.run(session).await?,
            Self::Versions(command) => command.run(session).await?,
            Self::Diff(command) => command.run(session).await?,
            Self::Save(command) => command.run(session).await?,
            Self::Render(command) => command.run(session).await?,
            Self::Plan(command) => command.run(session).await?,
            Self::Seed(why) => manage::seed(session, why).await?,
            Self::Promote(command) => command.run(session).await?,
            Self::Rollback(command) => command.run(session).await?,
            Self::Log(command) => command.run(session).await?,
            Self::Watch(command) => command.run(session).await?,
            Self::Status => status::run(session).await?,
            Self::Rename(command) => command.run(session).await?,
            Self::Archive(target) => target.set_archived(session, true).await?,
            Self::Unarchive(target) => target.set_archived(session, false).await?,
            Self::Describe(command) => command.run(session).await?,
            Self::Project(command) => command.run(session).await?,
            Self::Token(command) => command.run(session).await?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "promptd", &mut script);
                session.write(&String::from_utf8_lossy(&script));
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}
