//! Webhooks, and importing from Langfuse.

mod import;
mod webhook;

use std::process::ExitCode;

use super::Session;
use crate::model::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send events to other services
    #[command(subcommand)]
    Webhook(webhook::Webhook),
    /// Copy the prompts of another registry
    #[command(subcommand)]
    Import(import::Import),
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Webhook(webhook) => webhook.run(session).await.map(|()| ExitCode::SUCCESS),
            Self::Import(import) => import.run(session).await,
        }
    }
}
