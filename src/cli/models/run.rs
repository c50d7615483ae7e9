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
use crate::cli::prompts::input::{self, Reason, json_argument, word};
use crate::cli::prompts::layout::{columns, joined, or};
use crate::cli::session::one_line;
use crate::client::{Remote, causes};
use crate::model::{At, Context, Error, Label, Name, Object, Problem, Reference, Result, Scopes, Verdict, json};

#[derive(clap::Args)]
#[command(
    after_help = r#"With --cases or two versions, it fails if the last one meets an error or misses what a case expects.

Examples:
  promptd run team/faq --var question='Is it dimmable?' --stream
  promptd run --draft triage.json --variables @ticket.json
  promptd run support/triage@stable support/triage@4 --cases tickets.jsonl --record"#
)]
pub struct Run {
    /// One or two of NAME, NAME@LABEL or NAME@VERSION
    #[arg(required_unless_present = "draft", value_name = "REFERENCE")]
    references: Vec<Reference>,
    /// Run this file, or - for standard input, without saving it. After a reference, it is the second version
    #[arg(long, value_name = "FILE")]
    draft: Option<PathBuf>,
    /// Read the draft as if it had this extension [default for -: json]
    #[arg(long = "as", value_name = "EXTENSION", requires = "draft")]
    extension: Option<String>,
    /// The prompt that the draft is of, whose layers then apply [default: that of the reference]
    #[arg(long, requires = "draft")]
    name: Option<Name>,
    /// Values, as a JSON object or @FILE. A case's own win over them
    #[arg(long, value_name = "JSON")]
    variables: Option<String>,
    /// One value, always text; may be repeated, and wins over --variables
    #[arg(long = "var", value_name = "NAME=TEXT", value_parser = |text: &str| {
        text.split_once('=').map(|(name, text)| (name.to_owned(), text.to_owned())).ok_or("write it as NAME=TEXT")
    })]
    texts: Vec<(String, String)>,
    /// chat or workflow
    #[arg(long, value_parser = word::<Context>, default_value = "chat")]
    context: Context,
    /// Apply the layers of this project
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// Apply the layers of this agent of the project
    #[arg(long, value_name = "ID", requires = "project")]
    agent: Option<String>,
    /// Apply the layers of this user
    #[arg(long, value_name = "ID")]
    user: Option<String>,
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
        let (remote, mut sides) = (session.remote()?, self.sides(session)?);
        if let ([(_, request)], None) = (&sides[..], &self.cases) {
            return run_one(session, &remote, request.clone(), self.stream).await.map(|()| ExitCode::SUCCESS);
        }
        if sides.len() > 2 || self.stream {
            return Err(Error::malformed("invalid_argument", "a comparison is of two versions, without --stream"));
        }
        let cases = self.cases.as_deref().map_or_else(|| Ok(vec![Case { line: 1, ..Case::default() }]), cases::read)?;
        if self.record && !cases.iter().any(Case::expects) {
            return Err(Error::refused("invalid_case", "--record needs a case with `expected` or `contains`"));
        }
        // A label that moves meanwhile must not mix two versions in one column.
        let at = At::Revision(remote.get::<Status>("status", &Nothing {}).await?.revision);
        sides.iter_mut().filter(|(_, it)| it.draft.is_none()).for_each(|(_, request)| request.at = Some(at));

        let mut comparison = Comparison::run(&remote, &sides, &cases, self.parallel.get()).await?;
        let recorded = if self.record { comparison.record(&remote, self.why.reason).await } else { Ok(()) };
        session.print(&comparison, Comparison::describe);
        let has_passed = comparison.versions.last().is_some_and(|last| last.verdict() == Verdict::Pass);
        recorded.map(|()| if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// A request for each version, with its title.
    fn sides(&self, session: &Session) -> Result<Vec<(String, Render)>> {
        let given = self.variables.as_ref().map(|it| json_argument::<Object>("--variables", it));
        let mut variables = given.transpose()?.unwrap_or_default();
        variables.extend(self.texts.iter().map(|(name, text)| (name.clone(), text.as_str().into())));
        let scopes = Scopes { project: self.project.clone(), agent: self.agent.clone(), user: self.user.clone() };
        let common = Render { variables, scopes, context: self.context, ..Render::default() };
        let saved = |it: &Reference| (it.to_string(), Render { reference: Some(it.clone()), ..common.clone() });
        let mut sides: Vec<_> = self.references.iter().map(saved).collect();
        if let Some(path) = &self.draft {
            let name = self.name.as_ref().or(self.references.first().map(|reference| &reference.name));
            let input::Loaded { prompt, file, .. } =
                input::load(session, path, self.extension.as_deref(), name, None, &Label::default())?;
            let name = (name.is_some() || !prompt.scope.is_base()).then_some(prompt.name);
            sides
                .push((file, Render { draft: Some(prompt.content.into()), name, scope: Some(prompt.scope), ..common }));
        }
        Ok(sides)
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
        let (model, usage) = (one_line(ran.answered_by.as_ref().unwrap_or(&ran.model_id)), ran.usage);
        let (input, output) = (or(usage.input_tokens, "?"), or(usage.output_tokens, "?"));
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
    let broken = |cause: String| Error::unavailable("unreachable", format!("the run's stream broke off: {cause}"));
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
