//! `promptd canary`.

use crate::api::{Move, Promote};
use crate::cli::Session;
use crate::cli::prompts::input::Reason;
use crate::cli::prompts::labels::LabelChange;
use crate::cli::prompts::layout;
use crate::cli::prompts::read::Where;
use crate::model::{Code, Error, Result, Share};

#[derive(clap::Args)]
#[command(after_help = "`promptd promote` ends a canary, and `promptd rollback` goes one step back.

Example:
  promptd canary team/faq@stable 3=90 4=10")]
pub struct Canary {
    #[command(flatten)]
    change: LabelChange,
    /// Whole percents that add up to 100
    #[arg(value_name = "VERSION=PERCENT", required = true, value_parser = share)]
    shares: Vec<Share>,
}

fn share(text: &str) -> Result<Share> {
    let read = |(version, percent): (&str, &str)| {
        Some(Share { version: version.parse().ok()?, percent: percent.trim_end_matches('%').parse().ok()? })
    };
    let share = text.split_once('=').and_then(read);
    share.ok_or_else(|| Error::new(Code::InvalidArgument, "write a version and a whole percent, as in 4=10"))
}

impl Canary {
    pub async fn run(self, session: &Session) -> Result<()> {
        let LabelChange { target: (name, label), scope, expect, dry_run, why: Reason { reason } } = self.change;
        let remote = session.remote()?;
        let label = match label {
            Some(label) => label,
            None => Where { scope: scope.clone(), at: None }.prompt(&remote, &name).await?.summary.default_label,
        };
        let moves =
            vec![Move { name, label, version: None, split: Some(self.shares), scope, expect: expect.map(Some) }];
        layout::written(session, &remote.post("promotions", &Promote { moves, dry_run, reason }).await?, "Done");
        Ok(())
    }
}
