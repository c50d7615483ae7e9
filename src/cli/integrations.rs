//! Webhooks, and importing from Langfuse.

mod import;

use std::process::ExitCode;

use super::Session;
use crate::model::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Copy the prompts of another registry
    #[command(subcommand)]
    Import(import::Import),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Import(import) => import.run(session).await,
        }
    }
}
