//! The command line.

mod agents;
mod analyser;
mod audit;
pub mod consumers;
mod files;
mod integrations;
mod lint;
mod memory;
mod models;
mod offline;
mod open;
mod prompts;
mod releases;
mod serve;
mod session;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

pub use session::{DEFAULT_DATA, Session, printable};

use crate::model::Result;

/// A prompt registry: versioned prompts, a permanent record, and changes that reach agents on their next turn.
#[derive(Parser)]
#[command(name = "promptd", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    session: Session,
}

#[derive(Subcommand)]
enum Command {
    /// Run the daemon
    Serve(Box<serve::Serve>),
    /// Open the web console, signed in with a one-time link
    Open(open::Open),
    #[command(flatten)]
    Prompts(prompts::Command),
    #[command(flatten)]
    Models(models::Command),
    #[command(flatten)]
    Files(files::Command),
    #[command(flatten)]
    Lint(lint::Command),
    #[command(flatten)]
    Releases(releases::Command),
    #[command(flatten)]
    Audit(audit::Command),
    #[command(flatten)]
    Offline(offline::Command),
    #[command(flatten)]
    Agents(agents::Command),
    #[command(flatten)]
    Consumers(consumers::Command),
    #[command(flatten)]
    Integrations(integrations::Command),
}

pub fn main() -> ExitCode {
    let Cli { command, session } = Cli::parse();
    // A command is over sooner than a pool of threads has started.
    let is_daemon = matches!(command, Command::Serve(_));
    let mut builder = if is_daemon {
        tokio::runtime::Builder::new_multi_thread()
    } else {
        tokio::runtime::Builder::new_current_thread()
    };
    let runtime = builder.enable_all().build().expect("a runtime can start");
    runtime.block_on(run(command, &session)).unwrap_or_else(|error| {
        session.report(&error);
        ExitCode::FAILURE
    })
}

async fn run(command: Command, session: &Session) -> Result<ExitCode> {
    match command {
        Command::Serve(serve) => serve.run().await.map(|()| ExitCode::SUCCESS),
        Command::Open(command) => command.run(session).await,
        Command::Prompts(command) => command.run(session).await,
        Command::Consumers(command) => command.run(session).await,
        Command::Integrations(command) => command.run(session).await,
        Command::Models(command) => command.run(session).await,
        Command::Files(command) => command.run(session).await,
        Command::Releases(command) => command.run(session).await,
        Command::Audit(command) => command.run(session).await,
        Command::Offline(command) => command.run(session).await,
        Command::Lint(command) => command.run(session).await,
        Command::Agents(command) => command.run(session).await,
    }
}
