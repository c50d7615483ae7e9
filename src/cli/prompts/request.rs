//! The options that `render`, `plan` and `run` share, and the request that they make.

use std::path::PathBuf;

use super::input::{self, Loaded, json_argument, word};
use crate::api::Render;
use crate::cli::Session;
use crate::model::{At, Context, Label, Name, Object, Result, Scope, Scopes};

#[derive(clap::Args)]
pub struct Draft {
    /// Use this file, or - for standard input, without saving it
    #[arg(long, value_name = "FILE")]
    draft: Option<PathBuf>,
    /// Read the draft as if it had this extension [default for -: json]
    #[arg(long = "as", value_name = "EXTENSION", requires = "draft")]
    extension: Option<String>,
    /// The prompt that the draft is of, whose layers then apply
    #[arg(long, requires = "draft")]
    name: Option<Name>,
    /// The scope that the draft is a layer at
    #[arg(long, requires = "name")]
    scope: Option<Scope>,
}

impl Draft {
    /// Puts the draft, if there is one, into `request`. `of` stands in for `--name`.
    pub async fn load(&self, session: &Session, of: Option<&Name>, request: &mut Render) -> Result<Option<Loaded>> {
        let Some(path) = &self.draft else { return Ok(None) };
        let extension = self.extension.as_deref();
        let name = self.name.as_ref().or(of);
        let loaded = input::load(session, path, extension, name, self.scope.as_ref(), &Label::default()).await?;
        let prompt = &loaded.prompt;
        request.draft = Some(Box::new(prompt.content.clone()));
        request.name = (name.is_some() || !prompt.scope.is_base()).then(|| prompt.name.clone());
        request.scope = Some(prompt.scope.clone());
        Ok(Some(loaded))
    }
}

#[derive(clap::Args)]
pub struct Values {
    /// Values, as a JSON object or @FILE
    #[arg(long, value_name = "JSON")]
    variables: Option<String>,
    /// One value, always text; may be repeated, and wins over --variables
    #[arg(long = "var", value_name = "NAME=TEXT", value_parser = assignment)]
    texts: Vec<(String, String)>,
    /// Expand references to these in the values first: a JSON object or @FILE
    #[arg(long, value_name = "JSON")]
    workflow_variables: Option<String>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=TEXT")
}

/// Whom and when a prompt is read for.
#[derive(clap::Args)]
pub struct Audience {
    /// chat or workflow [default: chat]
    #[arg(long, value_parser = word::<Context>)]
    pub context: Option<Context>,
    /// Apply this project's layers
    #[arg(long, value_name = "ID")]
    pub project: Option<String>,
    /// Apply the layers of this agent of the project
    #[arg(long, value_name = "ID", requires = "project")]
    pub agent: Option<String>,
    /// Apply this user's layers
    #[arg(long, value_name = "ID")]
    pub user: Option<String>,
    /// Chooses among the versions of a split label
    #[arg(long)]
    pub key: Option<String>,
    /// Read as at a past revision or time
    #[arg(long, value_name = "WHEN")]
    pub at: Option<At>,
}

/// With no reference or draft yet.
pub fn request(values: Values, audience: Audience) -> Result<Render> {
    let object = |flag, given: Option<String>| given.map(|it| json_argument::<Object>(flag, &it)).transpose();
    let mut variables = object("--variables", values.variables)?.unwrap_or_default();
    variables.extend(values.texts.into_iter().map(|(name, text)| (name, text.into())));
    let Audience { context, project, agent, user, key, at } = audience;
    Ok(Render {
        variables,
        workflow_variables: object("--workflow-variables", values.workflow_variables)?,
        context: context.unwrap_or_default(),
        scopes: Scopes { project, agent, user },
        at,
        key,
        ..Render::default()
    })
}
