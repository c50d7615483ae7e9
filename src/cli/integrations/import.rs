//! `promptd import langfuse`.

mod copy;
mod source;

use std::process::ExitCode;

use serde::Serialize;

use crate::api::{Nothing, Status};
use crate::cli::Session;
use crate::cli::session::one_line;
use crate::model::Result;

#[derive(clap::Subcommand)]
pub enum Import {
    /// Copy every version and label from a Langfuse server. A second run copies only what is missing
    ///
    /// The keys come from LANGFUSE_PUBLIC_KEY and LANGFUSE_SECRET_KEY.
    Langfuse {
        /// The server's address
        #[arg(long, env = "LANGFUSE_BASE_URL", value_name = "URL", hide_env_values = true)]
        from: String,
    },
}

#[derive(Default, Serialize)]
struct Report {
    prompts: usize,
    /// Versions that this run wrote, and those that were here already.
    copied: usize,
    present: usize,
    labels_moved: usize,
    /// What is here under another number or label than in Langfuse.
    changed: Vec<String>,
    /// What is not here.
    failed: Vec<String>,
}

/// Tells how far the import is, apart from its result.
fn progress(session: &Session, line: &str) {
    if !session.json {
        eprintln!("{}", one_line(line));
    }
}

impl Import {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        let Self::Langfuse { from } = self;
        let source = source::Source::new(&from)?;
        let remote = session.remote()?;
        // Reading can take minutes, so a wrong token for this side should fail first.
        remote.get::<Status>("status", &Nothing {}).await?;
        let mut report = Report::default();
        let prompts = source.read_all(session, &mut report).await?;
        copy::all(session, &remote, prompts, &mut report).await?;
        session.print(&report, |Report { prompts, copied, present, labels_moved, changed, failed }| {
            let notes = [("Changed", changed), ("Not copied", failed)].into_iter();
            let notes =
                notes.flat_map(|(word, notes)| notes.iter().map(move |it| format!("{word}: {}\n", one_line(it))));
            let counts = format!("{copied} versions copied, {present} already here, {labels_moved} labels moved");
            format!("{}{prompts} prompts: {counts}.", notes.collect::<String>())
        });
        Ok(if report.failed.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
