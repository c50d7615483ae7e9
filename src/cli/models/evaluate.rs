//! `promptd evaluate`.

use crate::api;
use crate::cli::Session;
use crate::cli::prompts::input::{Reason, word};
use crate::cli::prompts::layout;
use crate::model::{Code, Error, Metric, Reference, Result, Scope, Selector, Verdict};

#[derive(clap::Args)]
#[command(after_help = "Example:
  promptd evaluate support/triage@4 --verdict pass --metric accuracy=0.94 --summary 'Last week, 200 tickets'")]
pub struct Evaluate {
    /// NAME@VERSION
    reference: Reference,
    /// pass, fail or mixed
    #[arg(long, value_parser = word::<Verdict>)]
    verdict: Verdict,
    /// May be repeated
    #[arg(long = "metric", value_name = "LABEL=NUMBER", value_parser = metric)]
    metrics: Vec<Metric>,
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
    /// The version is of the layer at this scope
    #[arg(long)]
    scope: Option<Scope>,
    #[command(flatten)]
    why: Reason,
}

fn metric(text: &str) -> Result<Metric, &'static str> {
    let parts = text.rsplit_once('=').and_then(|(label, value)| Some((label, value.parse::<f64>().ok()?)));
    let (label, value) = parts.filter(|(_, value)| value.is_finite()).ok_or("write it as LABEL=NUMBER")?;
    Ok(Metric { label: label.into(), value, delta: None })
}

impl Evaluate {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { reference, verdict, metrics, summary, scope, why: Reason { reason } } = self;
        let Selector::Version(version) = reference.selector else {
            return Err(Error::new(Code::InvalidReference, "a label can move, so name the version as NAME@NUMBER"));
        };
        let name = reference.name.clone();
        let summary = summary.unwrap_or_default();
        let request = api::Evaluate { name, version, scope, verdict, metrics, summary, reason };
        let answer = session.remote()?.post("evaluations", &request).await?;
        layout::written(session, &answer, &format!("Recorded the evaluation of {reference}"));
        Ok(())
    }
}
