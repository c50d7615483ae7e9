//! `promptd render`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::input::{json_argument, read_json, word};
use super::layout::{block, joined};
use super::request::{Audience, Draft, Values, request};
use crate::api::{self, Budget, Format, Rendered};
use crate::cli::Session;
use crate::cli::session::one_line;
use crate::consumer::transport::Repeat;
use crate::model::{Code, Error, Receipt, Reference, Result};
use crate::render::{Planned, Program, turn};

#[derive(clap::Args)]
#[command(
    after_help = r#"A prompt with only a system text prints exactly that. --json adds its model, parameters and tools.

Examples:
  promptd render team/faq --var product=lamp
  promptd render team/faq@canary --variables '{"items": [1, 2]}' --project shop --user u17
  promptd render team/faq --project shop --explain
  promptd render --draft faq.j2 --variables @values.json
  promptd render team/faq --format anthropic > request.json"#
)]
pub struct Render {
    /// NAME, NAME@LABEL or NAME@VERSION
    #[arg(required_unless_present_any = ["draft", "receipt", "plan"], conflicts_with_all = ["draft", "extension", "name", "scope", "receipt", "plan"])]
    reference: Option<Reference>,
    /// Render again what an earlier render used
    #[arg(long, conflicts_with_all = ["draft", "plan"])]
    receipt: Option<Receipt>,
    /// Fill a file that `promptd plan` wrote, with no daemon
    #[arg(long, value_name = "FILE", conflicts_with_all = ["draft", "context", "project", "user", "key", "at", "explain", "budget"])]
    plan: Option<PathBuf>,
    #[command(flatten)]
    draft: Draft,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    audience: Audience,
    /// Fail instead of leaving a placeholder unresolved
    #[arg(long)]
    strict: bool,
    /// Show the system text cut at its cache breaks
    #[arg(long)]
    blocks: bool,
    /// Print the body of a request to a vendor's API: anthropic or openai
    #[arg(long, value_name = "VENDOR", value_parser = word::<Format>)]
    format: Option<Format>,
    /// Also say where each section, tool and setting came from
    #[arg(long)]
    explain: bool,
    /// Say which earlier turns to condense if the request is over this many tokens
    #[arg(long, value_name = "TOKENS")]
    budget: Option<usize>,
    /// Takes the place of the oldest turns: {"text": ..., "replaces": N}, or @FILE
    #[arg(long, value_name = "JSON")]
    summary: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:
  promptd plan team/faq --project shop > faq.plan
  promptd render --plan faq.plan --var product=lamp")]
pub struct FetchPlan {
    /// NAME, NAME@LABEL or NAME@VERSION
    reference: Reference,
    #[command(flatten)]
    audience: Audience,
}

impl FetchPlan {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { reference, audience: Audience { context, project, agent, user, key, at } } = self;
        let request = api::FetchPlan { reference, context: context.unwrap_or_default(), project, agent, user, key, at };
        session.print(&session.remote()?.get::<Value>("plan", &request).await?, |planned| format!("{planned:#}"));
        Ok(())
    }
}

fn fill(file: &Path, mut request: api::Render) -> Result<Rendered> {
    let Planned { name, version, label, plan, model_status, receipt, .. } = read_json(file)?;
    if plan.needs_worker() {
        let error = Error::new(Code::NeedsWorker, "this plan has a template that only the daemon's workers may render");
        return Err(error.hint(format!("use --receipt {receipt}")));
    }
    let (input, _) = turn::input(&plan, &mut request)?;
    let program = Program::compile(plan.into())?;
    let model = model_status.as_ref().and_then(|status| status.model_id.as_deref());
    let answer = turn::answer(&program.plan, &request, program.render(&input, None)?, model)?;
    Ok(Rendered { name: Some(name), version: Some(version), label, receipt: Some(receipt), model_status, ..answer })
}

impl Render {
    pub async fn run(self, session: &Session) -> Result<()> {
        let mut request = api::Render {
            reference: self.reference,
            receipt: self.receipt,
            explain: self.explain,
            budget: self.budget,
            summary: self.summary.map(|it| json_argument("--summary", &it)).transpose()?,
            strict: self.strict,
            blocks: self.blocks,
            format: self.format,
            ..request(self.values, self.audience)?
        };
        if let Some(file) = &self.plan {
            return fill(file, request).map(|rendered| print(session, &rendered));
        }
        let draft = self.draft.load(session, None, &mut request).await?;
        let rendered = session.remote()?.post_as("render", &request, Repeat::of_render(&request)).await;
        print(session, &rendered.map_err(|error| draft.iter().fold(error, |error, it| it.locate(error)))?);
        Ok(())
    }
}

fn print(session: &Session, rendered: &Rendered) {
    let Rendered { system, messages, blocks, request, state, questions, unresolved, .. } = rendered;
    let has_more = !(messages.is_empty() && blocks.is_none() && state.is_null() && questions.is_empty())
        || rendered.explanation.is_some();
    // In a terminal the shell's prompt needs a line of its own.
    if session.json || has_more || request.is_some() || std::io::stdout().is_terminal() {
        session.print(rendered, |_| match request {
            Some(request) => format!("{request:#}"),
            None if has_more => joined(parts(rendered), "\n"),
            None => system.clone(),
        });
    } else {
        session.write(system);
    }
    if let Some(Budget { limit, used, condense }) =
        rendered.budget.as_ref().filter(|it| !session.json && it.used > it.limit)
    {
        let cure = condense
            .as_ref()
            .map(|it| format!("; condense the first {} messages with the prompt in --json", it.replaces));
        eprintln!("warning: about {used} tokens, over the budget of {limit}{}", cure.unwrap_or_default());
    }
    if !session.json && !unresolved.is_empty() {
        eprintln!("warning: unresolved: {}", one_line(&joined(unresolved, ", ")));
    }
}

fn parts(Rendered { system, messages, blocks, state, questions, explanation, .. }: &Rendered) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| format!("{value:#}"), Into::into);
    let mut parts: Vec<String> = match blocks {
        Some(blocks) => (1..).zip(blocks).map(|(number, it)| block(&format!("[system, block {number}]"), it)).collect(),
        None => Vec::from_iter((!system.is_empty()).then(|| block("[system]", system))),
    };
    for message in messages {
        // A message from the caller's history can have more than a role and a text, such as tool calls.
        let is_simple = message.as_object().is_some_and(|fields| fields.len() == 2 && fields.contains_key("content"));
        let body = if is_simple { &message["content"] } else { message };
        parts.push(block(&format!("[{}]", text(&message["role"])), &text(body)));
    }
    parts.extend((!state.is_null()).then(|| block("[state]", &text(state))));
    parts.extend(questions.iter().map(|(id, question)| block(&format!("[question {id}]"), &text(&json!(question)))));
    parts.extend(explanation.as_deref().map(super::explain::describe));
    parts
}
