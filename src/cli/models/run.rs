//! `promptd run`.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use futures_util::TryStreamExt;
use reqwest::Method;
use sse_stream::SseByteStream;

use super::cases::{self, Case};
use super::compare::Comparison;
use crate::api::{self, Answer, Delta, Nothing, Odds, Ran, Render, Status};
use crate::cli::Session;
use crate::cli::prompts::input::Reason;
use crate::cli::prompts::layout::{columns, joined, or};
use crate::cli::prompts::request::{Audience, Draft, Values, request};
use crate::cli::session::one_line;
use crate::client::causes;
use crate::consumer::transport::Remote;
use crate::model::{At, Code, Error, Problem, Reference, Result, Verdict, json};

#[derive(clap::Args)]
#[command(after_help = r#"After a reference, --draft is the second version. A case's own values win over the options'.
With --cases or two versions, it fails if the last one meets an error or misses what a case expects.

Examples:
  promptd run team/faq --var question='Is it dimmable?' --stream
  promptd run --draft triage.json --variables @ticket.json
  promptd run support/triage@stable support/triage@4 --cases tickets.jsonl --record"#)]
pub struct Run {
    /// One or two of NAME, NAME@LABEL or NAME@VERSION
    #[arg(required_unless_present = "draft", value_name = "REFERENCE")]
    references: Vec<Reference>,
    #[command(flatten)]
    draft: Draft,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    audience: Audience,
    /// Print the text as the model writes it
    #[arg(long, conflicts_with = "cases")]
    stream: bool,
    /// Run each line of this JSON Lines file: {"variables": {...}, "expected": ...}
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// How many cases to run at once
    #[arg(long, value_name = "COUNT", default_value = "4")]
    parallel: NonZeroUsize,
    /// Attach the result to each saved version as an evaluation
    #[arg(long, requires = "cases", requires = "references")]
    record: bool,
    #[command(flatten)]
    why: Reason,
}

impl Run {
    pub async fn run(self, session: &Session) -> Result<ExitCode> {
        let remote = session.remote()?;
        let common = request(self.values, self.audience)?;
        let saved = |it: &Reference| (it.to_string(), Render { reference: Some(it.clone()), ..common.clone() });
        let mut sides: Vec<(String, Render)> = self.references.iter().map(saved).collect();
        let of = self.references.first().map(|reference| &reference.name);
        let mut drafted = common;
        sides.extend(self.draft.load(session, of, &mut drafted).await?.map(|loaded| (loaded.file, drafted)));
        if let ([(_, request)], None) = (&sides[..], &self.cases) {
            return run_one(session, &remote, request.clone(), self.stream).await.map(|()| ExitCode::SUCCESS);
        }
        if sides.len() > 2 || self.stream {
            return Err(Error::new(Code::InvalidArgument, "a comparison is of two versions, without --stream"));
        }
        let cases = self.cases.map(|path| cases::read(session, &path)).transpose()?;
        let cases = cases.unwrap_or_else(|| vec![Case { line: 1, ..Case::default() }]);
        if self.record && !cases.iter().any(Case::expects) {
            return Err(Error::new(Code::InvalidCase, "--record needs a case with `expected` or `contains`"));
        }
        // A label that moves meanwhile must not mix two versions in one column.
        let at = At::Revision(remote.get::<Status>("status", &Nothing {}).await?.revision);
        sides
            .iter_mut()
            .filter(|(_, it)| it.draft.is_none())
            .for_each(|(_, request)| request.at = request.at.or(Some(at)));

        let mut comparison = Comparison::run(&remote, &sides, &cases, self.parallel.get()).await?;
        let recorded = if self.record { comparison.record(&remote, self.why.reason).await } else { Ok(()) };
        session.print(&comparison, Comparison::describe);
        let has_passed = comparison.versions.last().is_some_and(|last| last.verdict() == Verdict::Pass);
        recorded.map(|()| if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

async fn run_one(session: &Session, remote: &Remote, render: Render, stream: bool) -> Result<()> {
    let ran: Ran = if stream { follow(session, remote, render).await? } else { remote.post("run", &render).await? };
    session.print(&ran, |ran| {
        let output = ran.output.iter().filter(|text| !stream && !text.is_empty());
        let output = output.map(|text| format!("{}\n", text.trim_end_matches('\n')));
        let calls =
            ran.tool_calls.iter().map(|it| format!("{}\n", one_line(&format!("{}({})", it.name, it.arguments))));
        let answers = ran.answers.iter().flatten().map(|(id, answer)| describe(id, answer, ran.structured_output));
        joined(output.chain(calls), "") + &columns(answers)
    });
    if !session.json {
        let model = one_line(ran.answered_by.as_ref().unwrap_or(&ran.model_id));
        let usage = ran.usage;
        let input = or(usage.input_tokens, "?");
        let output = or(usage.output_tokens, "?");
        eprintln!("{model}: {input} tokens in, {output} out, {:.0} ms", ran.duration_ms);
        if !ran.unresolved.is_empty() {
            eprintln!("warning: sent unresolved: {}", one_line(&ran.unresolved.join(", ")));
        }
    }
    Ok(())
}

fn describe(id: &str, answer: &Answer, is_bare: bool) -> [String; 3] {
    let confidence = |odds: &Odds| odds.confidence.map(|it| format!("confidence {it:.2}")).unwrap_or_default();
    match answer {
        Answer::Noul { noul } => {
            let chance = if is_bare { String::new() } else { format!("probability of yes {noul:.2}") };
            [id.into(), if cases::decided(answer) == true { "yes" } else { "no" }.into(), chance]
        }
        Answer::Choice { choice, odds } => [id.into(), choice.clone(), confidence(odds)],
        Answer::Score { score, legend, odds } => {
            let nearest = legend.get(&cases::decided(answer).to_string()).and_then(|text| text.as_str());
            [id.into(), format!("{score}{}", or(nearest.map(|text| format!(" ({text})")), "")), confidence(odds)]
        }
    }
}

/// Prints the text as it comes, and gives the whole answer.
async fn follow(session: &Session, remote: &Remote, render: Render) -> Result<Ran> {
    let broken = |cause: String| Error::new(Code::Unreachable, format!("the run's stream broke off: {cause}"));
    let request = remote.request(Method::POST, &["v1", "run"]).json(&api::Run { render, stream: true });
    let mut events = std::pin::pin!(SseByteStream::new(remote.send(request).await?.bytes_stream()));
    let mut is_mid_line = false;
    let end = loop {
        let event = match events.try_next().await {
            Ok(Some(event)) => event,
            Ok(None) => break Err(broken("it had no last event".into())),
            Err(error) => break Err(broken(causes(&error))),
        };
        let data = event.data.unwrap_or_default();
        match event.event.as_deref() {
            Some("delta") if !session.json => {
                let Delta { text } = json::parse(data.as_bytes())?;
                is_mid_line = !text.ends_with('\n');
                session.write(&text);
            }
            Some("done") => break json::parse(data.as_bytes()),
            Some("error") => break Err(json::parse::<Problem>(data.as_bytes())?.into()),
            _ => {}
        }
    };
    session.write(if is_mid_line { "\n" } else { "" });
    end
}
