//! Tools that work on a data folder.

use std::process::ExitCode;

use super::Session;
use crate::model::Result;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub async fn run(self, _session: &Session) -> Result<ExitCode> {
        match self {}
    }
}
