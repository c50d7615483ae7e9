//! Section edits, and MCP over stdio.

mod section;

use std::process::ExitCode;

use super::Session;
use crate::model::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Read or change single sections of a prompt
    #[command(subcommand)]
    Section(Box<section::Command>),
    /// Serve MCP on standard input and output, with the rights of PROMPTD_TOKEN
    Mcp,
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Section(command) => command.run(session).await?,
            Self::Mcp => crate::server::mcp::stdio::serve(session.remote_with_own_token()?).await?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
