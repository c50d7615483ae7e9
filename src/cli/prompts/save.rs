//! `promptd save`.

use std::path::PathBuf;

use super::input::{self, Reason};
use super::layout;
use crate::api::{SaveVersion, Saved};
use crate::cli::Session;
use crate::cli::session::one_line;
use crate::model::{Label, Name, Reference, Result, Scope};

#[derive(clap::Args)]
#[command(after_help = "Without --label the version is a draft, which no consumer gets until it is promoted.

Examples:
  promptd save team/faq faq.md --label stable -m 'Shorter answers'
  promptd save team/faq persona.yaml --scope project:shop --label stable
  echo 'Hello, {{ name }}.' | promptd save demo/hello - --as j2
  promptd show team/faq --json > faq.json; $EDITOR faq.json; promptd save team/faq faq.json")]
pub struct Save {
    /// The prompt, which is created if it is new
    name: Name,
    /// A prompt file, a version's content as JSON, the output of `show --json`, or - for standard input
    file: PathBuf,
    /// Read the file as if it had this extension: md, txt, j2, prompty, yaml, json or csv [default for -: json]
    #[arg(long = "as", value_name = "EXTENSION")]
    extension: Option<String>,
    /// Move this label to the version in the same commit; may be repeated
    #[arg(long = "label", short, value_name = "LABEL", value_delimiter = ',')]
    labels: Vec<Label>,
    /// Save a layer at this scope, such as project:shop
    #[arg(long)]
    scope: Option<Scope>,
    /// The version that this one was edited from [default: the newest]
    #[arg(long, value_name = "VERSION")]
    parent: Option<u32>,
    /// Fail unless this is the newest version; 0 if the prompt must be new
    #[arg(long, value_name = "VERSION")]
    expect_latest: Option<u32>,
    #[command(flatten)]
    why: Reason,
}

impl Save {
    pub async fn run(self, session: &Session) -> Result<()> {
        let label = self.labels.first().cloned().unwrap_or_default();
        let loaded =
            input::load(session, &self.file, self.extension.as_deref(), Some(&self.name), self.scope.as_ref(), &label)
                .await?;
        let scope = &loaded.prompt.scope;
        let details = loaded.prompt.details.clone();
        let request = SaveVersion {
            scope: Some(scope.clone()),
            labels: self.labels,
            parent: self.parent.or(loaded.shown),
            expect_latest: self.expect_latest,
            // A file that says nothing of these leaves them as they are.
            description: Some(details.description).filter(|text| !text.is_empty()),
            tags: Some(details.tags).filter(|tags| !tags.is_empty()),
            reason: self.why.reason,
            ..SaveVersion::new(self.name, loaded.prompt.content.clone())
        };
        let saved: Saved = session.remote()?.post("versions", &request).await.map_err(|error| loaded.locate(error))?;
        session.warn(&saved.warnings);
        session.print(&saved, |saved| {
            let version = one_line(&layout::scoped(Reference::version(&saved.name, saved.version), scope));
            let outcome = match (saved.created, request.labels.is_empty()) {
                (true, true) => format!("Saved {version} as a draft (revision {}).\n", saved.revision),
                (true, false) => format!("Saved {version} (revision {}).\n", saved.revision),
                (false, _) => format!("No new version: {version} has this content.\n"),
            };
            outcome + &layout::moves(&saved.moved) + &saved.proposal.map(layout::proposed).unwrap_or_default()
        });
        Ok(())
    }
}
