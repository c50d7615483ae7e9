//! The commands for the catalogue, and for trying versions on their models.

mod cases;
mod catalogue;
mod compare;
mod evaluate;
mod run;

use std::process::ExitCode;

use super::Session;
use crate::model::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run a prompt on its model, or compare two versions on a file of cases
    Run(Box<run::Run>),
    /// Attach an evaluation to a version
    Evaluate(evaluate::Evaluate),
    /// Manage the providers that serve models
    #[command(subcommand)]
    Provider(catalogue::ProviderCommand),
    /// Manage the models that versions name
    #[command(subcommand)]
    Model(catalogue::ModelCommand),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Run(command) => return command.run(session).await,
            Self::Evaluate(command) => command.run(session).await?,
            Self::Provider(command) => command.run(session).await?,
            Self::Model(command) => command.run(session).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
