//! Webhooks.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Notice;
use crate::model::{Patterns, Time, present};

/// Replaces all of a webhook's settings but its signing secret. It has no `Debug`, since it holds secrets.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetWebhook {
    pub url: String,
    /// Only events about these prompts, or that affect them; all if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub names: Option<Patterns>,
    /// Sent with each delivery, and never shown again.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auth_header: Option<AuthHeader>,
    /// Make a new signing secret. A new webhook always gets one.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub rotate_secret: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AuthHeader {
    /// `Authorization` if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    pub value: String,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct WebhookSet {
    pub id: String,
    pub revision: u64,
    /// The signing secret, if this request made one. It is shown only here.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Webhooks {
    pub webhooks: Vec<WebhookStatus>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WebhookStatus {
    pub id: String,
    /// The address without its path, which for many services is a secret.
    pub origin: String,
    pub names: Patterns,
    /// The name of its auth header, if it has one.
    pub auth_header: Option<String>,
    /// It has had everything up to this revision.
    pub delivered: u64,
    /// Commits after that one, those that it will skip included.
    pub behind: u64,
    /// Null unless the last try failed.
    pub failure: Option<WebhookFailure>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WebhookFailure {
    pub error: String,
    /// The first of the failures in a row.
    pub since: Time,
    pub attempts: u32,
}

/// The body of a delivery.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct WebhookMessage {
    #[serde(rename = "type")]
    pub kind: String,
    /// Of the commit.
    pub timestamp: Time,
    pub data: Notice,
}

impl fmt::Display for WebhookStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.names.iter().collect();
        write!(f, "{} ({} to {}): ", self.id, names.join(", "), self.origin)?;
        match &self.failure {
            Some(WebhookFailure { error, since, attempts }) => {
                write!(f, "{} commits behind, failing since {since} ({attempts} tries): {error}", self.behind)
            }
            None if self.behind > 0 => write!(f, "{} commits behind", self.behind),
            None => f.write_str("current"),
        }
    }
}

/// Fields that are absent stay as they are. A new webhook needs `url`. It has no `Debug`, since it holds secrets.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeWebhook {
    /// An auth header does not follow a webhook to another origin: send it again, or null.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Patterns>,
    /// Null drops it.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub auth_header: Option<Option<AuthHeader>>,
    /// Make a new signing secret. A new webhook always gets one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rotate_secret: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
