//! `promptd provider` and `promptd model`.

use std::path::{Path, PathBuf};

use reqwest::Method;
use serde::Serialize;

use crate::api::{
    ApiKey, AsOf, ChangeModel, ChangeProvider, KeyStatus, Models, Providers, SetSetting, Settings, WithReason,
};
use crate::cli::Session;
use crate::cli::prompts::input::{Reason, read_text, word};
use crate::cli::prompts::layout;
use crate::cli::releases::When;
use crate::model::{CONDENSING_MODEL, Driver, Kind, Result};

#[derive(clap::Subcommand)]
pub enum ProviderCommand {
    /// Create a provider, or change what you name. A stored key stays, unless the address or driver changes
    #[command(after_help = r#"Examples:
  printenv ANTHROPIC_API_KEY | promptd provider set claude --driver anthropic --key-file -
  promptd provider set local --driver openai_compatible --base-url http://127.0.0.1:11434/v1"#)]
    Set {
        slug: String,
        /// typesafe, anthropic, openai or openai_compatible; a new provider needs it
        #[arg(long, value_parser = word::<Driver>)]
        driver: Option<Driver>,
        /// With its /v1 [default for a new provider: the vendor's own]
        #[arg(long, value_name = "URL")]
        base_url: Option<String>,
        /// Go back to the vendor's own address
        #[arg(long, conflicts_with = "base_url")]
        no_base_url: bool,
        /// The file that holds the key, or - for standard input
        // The key is never a flag, since other users of a machine can read command lines.
        #[arg(long, value_name = "FILE")]
        key_file: Option<PathBuf>,
        /// Drop the stored key
        #[arg(long, conflicts_with = "key_file")]
        no_key: bool,
        /// Stop using all its models
        #[arg(long)]
        disabled: bool,
        /// Undo --disabled
        #[arg(long, conflicts_with = "disabled")]
        enabled: bool,
        #[command(flatten)]
        why: Reason,
    },
    /// List providers
    List(When),
    /// Remove a provider that has no models
    Remove {
        slug: String,
        #[command(flatten)]
        why: Reason,
    },
}

#[derive(clap::Subcommand)]
pub enum ModelCommand {
    /// Create a model, or change what you name
    #[command(after_help = "Examples:
  promptd model set sonnet --provider claude --model-id claude-sonnet-4-6
  promptd model set judge --provider local --model-id qwen3 --kind decision --structured-output")]
    Set {
        /// The name that versions give as their `model`
        slug: String,
        /// A new model needs this and --model-id
        #[arg(long, value_name = "SLUG")]
        provider: Option<String>,
        /// The provider's own name for it
        #[arg(long, value_name = "ID")]
        model_id: Option<String>,
        /// generative or decision [default for a new model: generative]
        #[arg(long, value_parser = word::<Kind>)]
        kind: Option<Kind>,
        /// With --kind decision: ask a generative model for the answers as JSON
        #[arg(long)]
        structured_output: bool,
        /// Undo --structured-output
        #[arg(long, conflicts_with = "structured_output")]
        no_structured_output: bool,
        /// Stop running it, and refuse to save or promote versions that name it
        #[arg(long)]
        disabled: bool,
        /// Undo --disabled
        #[arg(long, conflicts_with = "disabled")]
        enabled: bool,
        #[command(flatten)]
        why: Reason,
    },
    /// List models
    List(When),
    /// Remove a model that no labelled version uses
    Remove {
        slug: String,
        #[command(flatten)]
        why: Reason,
    },
    /// Choose the model that condenses conversations which are over their budget
    CondenseWith {
        #[arg(required_unless_present = "none")]
        slug: Option<String>,
        /// Leave the condensing to callers
        #[arg(long, conflicts_with = "slug")]
        none: bool,
        #[command(flatten)]
        why: Reason,
    },
}

/// What a flag and its opposite say. With neither, the setting stays as it is.
fn switch(on: bool, off: bool) -> Option<bool> {
    (on || off).then_some(on)
}

async fn set(session: &Session, method: Method, what: &str, id: &str, body: impl Serialize) -> Result<()> {
    let remote = session.remote()?;
    let answer = remote.fetch(remote.request(method, &["v1", &format!("{what}s"), id]).json(&body)).await?;
    layout::written(session, &answer, &format!("Set the {what} {id}"));
    Ok(())
}

async fn remove(session: &Session, what: &str, id: &str, Reason { reason }: Reason) -> Result<()> {
    let remote = session.remote()?;
    let request = remote.request(Method::DELETE, &["v1", &format!("{what}s"), id]).query(&WithReason { reason });
    layout::written(session, &remote.fetch(request).await?, &format!("Removed the {what} {id}"));
    Ok(())
}

fn notes<const N: usize>(notes: [(bool, &str); N]) -> String {
    layout::joined(notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note), ", ")
}

impl ProviderCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Set {
                slug,
                driver,
                base_url,
                no_base_url,
                key_file,
                no_key,
                disabled,
                enabled,
                why: Reason { reason },
            } => {
                let key = key_file.as_deref().map(|file: &Path| read_text(file).map(ApiKey)).transpose()?;
                let api_key = (no_key || key.is_some()).then_some(key);
                let base_url = (no_base_url || base_url.is_some()).then_some(base_url);
                let change = ChangeProvider { driver, base_url, api_key, enabled: switch(enabled, disabled), reason };
                set(session, Method::PATCH, "provider", &slug, change).await
            }
            Self::Remove { slug, why } => remove(session, "provider", &slug, why).await,
            Self::List(When { at }) => {
                let list: Providers = session.remote()?.get("providers", &AsOf { at }).await?;
                let rows = list.providers.iter().map(|it| {
                    let notes = notes([
                        (!it.enabled, "disabled"),
                        (it.key_status == KeyStatus::None, "no key"),
                        (it.key_status == KeyStatus::Unreadable, "its key is under another key file"),
                    ]);
                    [it.slug.clone(), it.driver.to_string(), it.base_url.clone(), notes]
                });
                session.print(&list, |_| layout::table(["PROVIDER", "DRIVER", "ADDRESS", "NOTES"], rows));
                Ok(())
            }
        }
    }
}

impl ModelCommand {
    pub async fn run(self, session: &Session) -> Result<()> {
        match self {
            Self::Set {
                slug,
                provider,
                model_id,
                kind,
                structured_output,
                no_structured_output,
                disabled,
                enabled,
                why: Reason { reason },
            } => {
                let enabled = switch(enabled, disabled);
                let structured_output = switch(structured_output, no_structured_output);
                let change = ChangeModel { provider, model_id, kind, enabled, structured_output, reason };
                set(session, Method::PATCH, "model", &slug, change).await
            }
            Self::Remove { slug, why } => remove(session, "model", &slug, why).await,
            Self::CondenseWith { slug: None, why, .. } => remove(session, "setting", CONDENSING_MODEL, why).await,
            Self::CondenseWith { slug: Some(slug), why: Reason { reason }, .. } => {
                set(session, Method::PUT, "setting", CONDENSING_MODEL, SetSetting { value: slug.into(), reason }).await
            }
            Self::List(When { at }) => {
                let remote = session.remote()?;
                let list: Models = remote.get("models", &AsOf { at }).await?;
                let settings: Settings = remote.get("settings", &AsOf { at }).await?;
                let rows = list.models.iter().map(|it| {
                    let model = &it.model;
                    let notes = notes([
                        (!model.enabled, "disabled"),
                        (model.enabled && !it.usable, "its provider is disabled"),
                        (model.structured_output, "structured output"),
                        (settings.condensing_model.as_ref() == Some(&it.slug), "condenses"),
                    ]);
                    [it.slug.clone(), model.kind.to_string(), model.provider.clone(), model.model_id.clone(), notes]
                });
                session.print(&list, |_| layout::table(["MODEL", "KIND", "PROVIDER", "ID", "NOTES"], rows));
                Ok(())
            }
        }
    }
}
