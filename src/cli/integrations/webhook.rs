//! `promptd webhook`.

use reqwest::Method;

use crate::api::webhooks::{AuthHeader, ChangeWebhook, WebhookSet, Webhooks};
use crate::api::{Nothing, WithReason, Written};
use crate::cli::Session;
use crate::cli::session::one_line;
use crate::model::{Code, Error, Patterns, Result};

#[derive(clap::Subcommand)]
pub enum Webhook {
    /// Create a webhook and print its signing secret, or change the settings that you name
    Set(Set),
    /// List the webhooks, with how far each has come
    List,
    /// Remove a webhook
    Remove {
        id: String,
        /// Why, for the log
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
}

#[derive(clap::Args)]
pub struct Set {
    /// Your name for it
    id: String,
    /// Where to send events; a new webhook needs it
    #[arg(value_name = "URL")]
    endpoint: Option<String>,
    /// Only events about these prompts, or that affect them [default for a new webhook: **]
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    names: Option<Vec<String>>,
    /// The environment variable that holds the value of an auth header, such as `Bearer abc`
    #[arg(long, value_name = "VARIABLE")]
    auth_env: Option<String>,
    /// The name of that header [default: Authorization]
    #[arg(long, value_name = "NAME", requires = "auth_env")]
    auth_header: Option<String>,
    /// Stop sending the auth header
    #[arg(long, conflicts_with = "auth_env")]
    no_auth: bool,
    /// Make a new signing secret
    #[arg(long)]
    rotate_secret: bool,
    /// Why, for the log
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Webhook {
    pub async fn run(self, session: &Session) -> Result<()> {
        let remote = session.remote()?;
        match self {
            Self::Set(set) => {
                let request = remote.request(Method::PATCH, &["v1", "webhooks", &set.id]).json(&set.request()?);
                // Only the secret goes to standard output, so that a script can capture it.
                session.print(&remote.fetch(request).await?, |WebhookSet { id, revision, secret }| {
                    let note = if secret.is_some() { "is shown only now" } else { "is unchanged" };
                    eprintln!("Set the webhook {} (revision {revision}). Its signing secret {note}.", one_line(id));
                    secret.clone().unwrap_or_default()
                });
            }
            Self::List => {
                let Webhooks { webhooks } = remote.get("webhooks", &Nothing {}).await?;
                session.print_list("webhooks", &webhooks, |all| {
                    all.iter().map(|webhook| one_line(&webhook.to_string()) + "\n").collect()
                });
            }
            Self::Remove { id, reason } => {
                let request = remote.request(Method::DELETE, &["v1", "webhooks", &id]).query(&WithReason { reason });
                session.print(&remote.fetch(request).await?, |Written { revision, .. }| {
                    format!("Removed the webhook {} (revision {revision}).", one_line(&id))
                });
            }
        }
        Ok(())
    }
}

impl Set {
    /// The header's value is never a flag, since other users of a machine can read command lines.
    fn request(&self) -> Result<ChangeWebhook> {
        let unset = |_| Error::new(Code::InvalidSetting, "--auth-env must name an environment variable that is set");
        let value = self.auth_env.as_ref().map(std::env::var).transpose().map_err(unset)?;
        let header = value.map(|value| AuthHeader { name: self.auth_header.clone(), value });
        Ok(ChangeWebhook {
            url: self.endpoint.clone(),
            names: self.names.as_ref().map(Patterns::new).transpose()?,
            auth_header: (self.no_auth || header.is_some()).then_some(header),
            rotate_secret: self.rotate_secret.then_some(true),
            reason: self.reason.clone(),
        })
    }
}
