//! `promptd render`.

use std::io::IsTerminal;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::input::{self, json_argument, word};
use super::layout::{block, joined};
use crate::api::{self, Format, Rendered};
use crate::cli::Session;
use crate::cli::session::one_line;
use crate::model::{At, Context, Label, Name, Object, Reference, Result, Scope, Scopes};

#[derive(clap::Args)]
#[command(
    after_help = r#"A prompt with only a system text prints exactly that. --json adds its model, parameters and tools.

Examples:
  promptd render team/faq --var name=Ada
  promptd render team/faq@canary --variables '{"items": [1, 2]}' --project shop --user ada
  promptd render --draft faq.j2 --variables @values.json
  promptd render team/faq --format anthropic > request.json"#
)]
pub struct Render {
    /// NAME, NAME@LABEL or NAME@VERSION
    #[arg(required_unless_present = "draft", conflicts_with_all = ["draft", "extension", "name", "scope"])]
    reference: Option<Reference>,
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
    /// chat or workflow [default: chat]
    #[arg(long, value_parser = word::<Context>)]
    context: Option<Context>,
    /// Expand references to these in the values first: a JSON object or @FILE
    #[arg(long, value_name = "JSON")]
    workflow_variables: Option<String>,
    /// Apply this project's layers
    #[arg(long, value_name = "ID")]
    project: Option<String>,
    /// Apply the layers of this agent of the project
    #[arg(long, value_name = "ID", requires = "project")]
    agent: Option<String>,
    /// Apply this user's layers
    #[arg(long, value_name = "ID")]
    user: Option<String>,
    /// Render as at a past revision or time
    #[arg(long, value_name = "WHEN")]
    at: Option<At>,
    /// Fail instead of leaving a placeholder unresolved
    #[arg(long)]
    strict: bool,
    /// Show the system text cut at its cache breaks
    #[arg(long)]
    blocks: bool,
    /// Print the body of a request to a vendor's API: anthropic or openai
    #[arg(long, value_name = "VENDOR", value_parser = word::<Format>)]
    format: Option<Format>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=TEXT")
}

impl Render {
    pub async fn run(self, session: &Session) -> Result<()> {
        let object = |flag, given: Option<String>| given.map(|it| json_argument::<Object>(flag, &it)).transpose();
        let mut variables = object("--variables", self.variables)?.unwrap_or_default();
        variables.extend(self.texts.into_iter().map(|(name, text)| (name, text.into())));
        let mut request = api::Render {
            reference: self.reference,
            variables,
            context: self.context.unwrap_or_default(),
            workflow_variables: object("--workflow-variables", self.workflow_variables)?,
            scopes: Scopes { project: self.project, agent: self.agent, user: self.user },
            at: self.at,
            strict: self.strict,
            blocks: self.blocks,
            format: self.format,
            ..api::Render::default()
        };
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
    let has_more = !(messages.is_empty() && blocks.is_none() && state.is_null() && questions.is_empty());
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
    if !session.json && !unresolved.is_empty() {
        eprintln!("warning: unresolved: {}", one_line(&joined(unresolved, ", ")));
    }
}

fn parts(Rendered { system, messages, blocks, state, questions, .. }: &Rendered) -> Vec<String> {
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
    parts
}
