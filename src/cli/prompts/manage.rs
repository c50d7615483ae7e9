//! Changes to a prompt as a whole: `rename`, `archive`, `unarchive` and `describe`.

use reqwest::Method;

use super::input::Reason;
use super::layout;
use crate::api::{Seeded, UpdatePrompt, WithReason};
use crate::cli::Session;
use crate::model::{Label, Name, Result, Scope};

#[derive(clap::Args)]
pub struct PromptArguments {
    name: Name,
    /// The owner, if the name is that of a personal template
    #[arg(long, value_name = "user:ID")]
    scope: Option<Scope>,
    #[command(flatten)]
    why: Reason,
}

impl PromptArguments {
    pub async fn set_archived(self, session: &Session, archived: bool) -> Result<()> {
        let verb = if archived { "Archived" } else { "Restored" };
        update(session, verb, UpdatePrompt { archived: Some(archived), ..self.unchanged() }).await
    }

    fn unchanged(self) -> UpdatePrompt {
        UpdatePrompt {
            name: self.name,
            scope: self.scope,
            rename: None,
            archived: None,
            default_label: None,
            description: None,
            tags: None,
            reason: self.why.reason,
        }
    }
}

async fn update(session: &Session, verb: &str, request: UpdatePrompt) -> Result<()> {
    let remote = session.remote()?;
    let answer = remote.fetch(remote.request(Method::PATCH, &["v1", "prompt"]).json(&request)).await?;
    let new_name = layout::or(request.rename.map(|name| format!(" to {name}")), "");
    layout::written(session, &answer, &format!("{verb} {}{new_name}", request.name));
    Ok(())
}

#[derive(clap::Args)]
pub struct Rename {
    #[command(flatten)]
    target: PromptArguments,
    new_name: Name,
}

impl Rename {
    pub async fn run(self, session: &Session) -> Result<()> {
        update(session, "Renamed", UpdatePrompt { rename: Some(self.new_name), ..self.target.unchanged() }).await
    }
}

#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("change").required(true).multiple(true),
    after_help = "Examples:
  promptd describe team/faq --description 'Answers billing questions' --tag support --tag billing
  promptd describe team/faq --default-label production"
)]
pub struct Describe {
    #[command(flatten)]
    target: PromptArguments,
    /// The new description
    #[arg(long, short, value_name = "TEXT", group = "change")]
    description: Option<String>,
    /// Replace the tags with these; may be repeated
    #[arg(long = "tag", value_name = "TAG", group = "change")]
    tags: Option<Vec<String>>,
    /// Remove all tags
    #[arg(long, group = "change", conflicts_with = "tags")]
    no_tags: bool,
    /// The label that the name alone stands for
    #[arg(long, value_name = "LABEL", group = "change")]
    default_label: Option<Label>,
}

impl Describe {
    pub async fn run(self, session: &Session) -> Result<()> {
        let Self { target, description, tags, no_tags, default_label } = self;
        let tags = tags.or(no_tags.then(Vec::new));
        update(session, "Updated", UpdatePrompt { description, tags, default_label, ..target.unchanged() }).await
    }
}

pub async fn seed(session: &Session, Reason { reason }: Reason) -> Result<()> {
    let seeded: Seeded = session.remote()?.post("seed", &WithReason { reason }).await?;
    session.print(&seeded, |Seeded { created, kept, proposal, .. }| {
        let rows = created.iter().map(|name| ("Created", name)).chain(kept.iter().map(|name| ("Kept", name)));
        layout::fields(rows.map(|(done, name)| (done, name.to_string())))
            + &proposal.map(layout::proposed).unwrap_or_default()
    });
    Ok(())
}
