//! `promptd render`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::input::{self, json_argument, word};
use super::layout::{block, joined};
use crate::api::{self, Budget, Format, Rendered};
use crate::cli::Session;
use crate::cli::session::one_line;
use crate::model::{At, Context, Error, Label, Name, Object, Receipt, Reference, Result, Scope, Scopes};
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
    /// Render this file, or - for standard input, without saving it
    #[arg(long, value_name = "FILE")]
    draft: Option<PathBuf>,
    /// Read the draft as if it had this extension [default for -: json]
    #[arg(long = "as", value_name = "EXTENSION")]
    extension: Option<String>,
    /// The prompt that the draft is of, whose layers then apply
    #[arg(long)]
    name: Option<Name>,
    /// The scope that the draft is a layer at
    #[arg(long, requires = "name")]
    scope: Option<Scope>,
    /// Values, as a JSON object or @FILE
    #[arg(long, value_name = "JSON")]
    variables: Option<String>,
    /// One value, always text; may be repeated, and wins over --variables
    #[arg(long = "var", value_name = "NAME=TEXT", value_parser = assignment)]
    texts: Vec<(String, String)>,

    /// Expand references to these in the values first: a JSON object or @FILE
    #[arg(long, value_name = "JSON")]
    workflow_variables: Option<String>,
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

/// Whom and when a prompt is read for.
#[derive(clap::Args)]
pub struct Audience {
    /// chat or workflow [default: chat]
    #[arg(long, value_parser = word::<Context>)]
    context: Option<Context>,
    /// Apply this project's layers
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// Apply the layers of this agent of the project
    #[arg(long, value_name = "ID", requires = "project")]
    agent: Option<String>,
    /// Apply this user's layers
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Chooses among the versions of a split label
    #[arg(long)]
    key: Option<String>,
    /// Read as at a past revision or time
    #[arg(long, value_name = "WHEN")]
    at: Option<At>,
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
    let Planned { name, version, label, plan, model_status, receipt, .. } =
        json_argument("--plan", &format!("@{}", file.display()))?;
    if plan.needs_worker() {
        let error =
            Error::refused("needs_worker", "this plan has a template that only the daemon's workers may render");
        return Err(error.hint(format!("use --receipt {receipt}")));
    }
    let (input, _) = turn::input(&plan, &mut request)?;
    let program = Program::compile(plan.into())?;
    let model = model_status.as_ref().and_then(|status| status.model_id.as_deref());
    let answer = turn::answer(&program.plan, &request, program.render(&input, None)?, model)?;
    Ok(Rendered { name: Some(name), version: Some(version), label, receipt: Some(receipt), model_status, ..answer })
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=TEXT")
}

impl Render {
    pub async fn run(self, session: &Session) -> Result<()> {
        let object = |flag, given: Option<String>| given.map(|it| json_argument::<Object>(flag, &it)).transpose();
        let mut variables = object("--variables", self.variables)?.unwrap_or_default();
        variables.extend(self.texts.into_iter().map(|(name, text)| (name, text.into())));
        let Audience { context, project, agent, user, key, at } = self.audience;
        let mut request = api::Render {
            reference: self.reference,
            variables,
            context: context.unwrap_or_default(),
            workflow_variables: object("--workflow-variables", self.workflow_variables)?,
            scopes: Scopes { project, agent, user },
            at,
            key,
            receipt: self.receipt,
            explain: self.explain,
            budget: self.budget,
            summary: self.summary.map(|it| json_argument("--summary", &it)).transpose()?,
            strict: self.strict,
            blocks: self.blocks,
            format: self.format,
            ..api::Render::default()
        };
        if let Some(file) = &self.plan {
            return fill(file, request).map(|rendered| print(session, &rendered));
        }
        let (extension, name, scope) = (self.extension.as_deref(), self.name.as_ref(), self.scope.as_ref());
        let draft = self.draft.map(|it| input::load(session, &it, extension, name, scope, &Label::default()));
        let draft = draft.transpose()?;
        if let Some(input::Loaded { prompt, .. }) = &draft {
            request.draft = Some(Box::new(prompt.content.clone()));
            request.name = (name.is_some() || !prompt.scope.is_base()).then(|| prompt.name.clone());
            request.scope = Some(prompt.scope.clone());
        }
        let rendered = session.remote()?.post("render", &request).await;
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
