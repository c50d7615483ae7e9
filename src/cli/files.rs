//! Commands for prompt files.

mod export;
mod push;

use std::process::ExitCode;

use super::Session;
use super::prompts::layout::{change, joined, proposed};
use super::session::one_line;
use crate::api::sources::{Affected, Loaded, ReloadRequest};
use crate::model::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Load a folder of prompt files as one commit
    Push(push::Push),
    /// Write the prompts that hold a label as files
    Export(export::Export),
    /// Make the daemon read its watched files now
    Reload {
        /// Let the files win each conflict with an edit made in the registry
        #[arg(long)]
        force: bool,
    },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        match self {
            Self::Push(push) => push.run(session).await,
            Self::Export(export) => export.run(session).await.map(|()| ExitCode::SUCCESS),
            Self::Reload { force } => {
                let loaded: Loaded = session.remote()?.post("reload", &ReloadRequest { force }).await?;
                print(session, &loaded);
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

fn print(session: &Session, loaded: &Loaded) {
    session.warn(&loaded.warnings);
    session.print(loaded, |Loaded { revision, prompts, unchanged, proposals, .. }| {
        let lines: String = prompts.iter().map(describe).collect();
        let waiting: String = proposals.iter().map(|id| proposed(*id) + "\n").collect();
        format!("{lines}{waiting}{unchanged} unchanged; the registry is at revision {revision}")
    });
}

fn describe(Affected { name, scope, file, effect, version, changes }: &Affected) -> String {
    let effect = format!("{effect:?}").to_lowercase();
    let version = version.map(|number| format!("@{number}")).unwrap_or_default();
    let file = if file.is_empty() { String::new() } else { format!(" ({file})") };
    let scope = if scope.is_base() { String::new() } else { format!(" at {scope}") };
    let sides = if changes.is_empty() { "" } else { "--- live\n+++ file\n" };
    let heading = one_line(&format!("{effect:<11} {name}{version}{scope}{file}"));
    format!("{heading}\n{sides}{}", joined(changes.iter().map(change), ""))
}
