//! A webhook's settings, which are a document of the log with its secrets sealed.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::WebhookService;
use crate::api::webhooks::{AuthHeader, ChangeWebhook, WebhookSet};
use crate::decide::Command;
use crate::log::random;
use crate::model::{Code, DocumentKind, Error, Patterns, Result, WebhookDocument, limits};
use crate::query::{Administrator, StoredWebhook};
use crate::registry::{Call, Holder};
use crate::server::catalogue::{change_document, given_or};

const URL_BYTES: usize = 2048;
const HEADER_BYTES: usize = 8192;
const SECRET_BYTES: usize = 32;
/// The headers that a delivery needs for itself, by how their names start.
const OWN_HEADERS: [&str; 6] = ["webhook-", "content-", "host", "connection", "transfer-encoding", "user-agent"];

#[derive(Serialize, Deserialize)]
struct Secrets {
    url: String,
    /// The signing key in Base64.
    key: String,
    auth_value: Option<String>,
}

/// All that a delivery needs.
pub struct Endpoint {
    pub url: Url,
    pub names: Patterns,
    pub key: Vec<u8>,
    pub auth_header: Option<(HeaderName, HeaderValue)>,
    /// Whether it was set before the log was restored.
    pub is_restored: bool,
}

fn invalid(field: &str, message: &str) -> Error {
    Error::new(Code::InvalidWebhook, message).in_field(field)
}

/// No error here or in `parse_header` repeats what it was given.
fn parse_url(text: &str) -> Result<Url> {
    limits::check_size("the address", text.len(), URL_BYTES)?;
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| invalid("url", "it must be an http:// or https:// address"))?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err(invalid("url", "it holds a user or a password").hint("send them in `auth_header`"));
    }
    Ok(url)
}

fn parse_header(AuthHeader { name, value }: &AuthHeader) -> Result<(HeaderName, HeaderValue)> {
    limits::check_size("the auth header", name.as_ref().map_or(0, String::len) + value.len(), HEADER_BYTES)?;
    let name = name.as_ref().map_or(Some(AUTHORIZATION), |name| HeaderName::try_from(name).ok());
    let name = name.filter(|name| !OWN_HEADERS.iter().any(|own| name.as_str().starts_with(own)));
    let name =
        name.ok_or_else(|| invalid("auth_header.name", "it is not a header name, or one that deliveries set"))?;
    let value = HeaderValue::try_from(value).ok().filter(|value| !value.is_empty());
    let mut value = value.ok_or_else(|| invalid("auth_header.value", "it is empty or holds a control character"))?;
    value.set_sensitive(true);
    Ok((name, value))
}

impl WebhookService {
    /// Also gives whether the webhook is new.
    pub(super) async fn change(&self, call: Call, id: String, request: ChangeWebhook) -> Result<(WebhookSet, bool)> {
        let call = call.with_secret(&self.registry.vault);
        let plan = |stored: Administrator| self.plan(stored, &id, &request);
        let (outcome, (key, is_new)) =
            change_document(&self.registry, &call, (DocumentKind::Webhook, &id), &request.reason, plan).await?;
        let secret = key.filter(|_| !outcome.repeated).map(|key| format!("whsec_{key}"));
        Ok((WebhookSet { id, revision: outcome.revision, secret }, is_new))
    }

    /// The command, with the signing key if that is new, and whether the webhook is.
    fn plan(
        &self,
        stored: Administrator,
        id: &str,
        request: &ChangeWebhook,
    ) -> Result<(Command, (Option<String>, bool))> {
        let webhook = stored.webhooks().find(|webhook| webhook.id == id);
        let old = webhook.as_ref().map(|webhook| stored.webhook_document(webhook)).transpose()?;
        let rotates = request.rotate_secret == Some(true);
        // With every secret given anew, a webhook that was sealed under a lost key file can be set again.
        let has_kept_header =
            request.auth_header.is_none() && old.as_ref().is_some_and(|old| old.auth_header.is_some());
        let keeps_secret = !rotates || request.url.is_none() || has_kept_header;
        let kept = webhook
            .filter(|_| keeps_secret)
            .map(|webhook| self.unseal(stored, &webhook))
            .transpose()?
            .map(|(_, secrets)| secrets);

        let url = given_or("url", &request.url, kept.as_ref().map(|kept| &kept.url))?;
        let origin = parse_url(&url)?.origin().ascii_serialization();
        let (auth_header, auth_value) = match (&request.auth_header, &old) {
            (Some(Some(header)), _) => (Some(parse_header(header)?.0.to_string()), Some(header.value.clone())),
            // Otherwise whoever may edit a webhook could have its header sent to an address of their own.
            (None, Some(old)) if has_kept_header && old.origin != origin => {
                return Err(
                    invalid("auth_header", "a new origin needs the auth header again").hint("send it, or drop it")
                );
            }
            (None, Some(old)) => (old.auth_header.clone(), kept.as_ref().and_then(|kept| kept.auth_value.clone())),
            _ => (None, None),
        };
        self.registry.check_shared_key("this webhook's secrets")?;
        let kept_key = kept.filter(|_| !rotates).map(|kept| kept.key);
        let key = kept_key.clone().unwrap_or_else(|| BASE64_STANDARD.encode(random::<SECRET_BYTES>()));
        let new_key = kept_key.is_none().then(|| key.clone());
        let webhook = WebhookDocument {
            origin,
            names: request
                .names
                .clone()
                .or(old.as_ref().map(|old| old.names.clone()))
                .unwrap_or_else(Patterns::everything),
            auth_header,
            history: self.registry.history().into(),
            sealed: self.registry.vault.seal(Holder::Webhook(id), &json!(Secrets { url, key, auth_value }).to_string()),
        };
        Ok((Command::SetWebhook { id: id.into(), webhook: Some(webhook) }, (new_key, old.is_none())))
    }

    pub(super) fn endpoint(&self, webhook: &StoredWebhook) -> Result<Endpoint> {
        let (document, secrets) = self.registry.inspect(|daemon| self.unseal(daemon, webhook))?;
        let header = secrets.auth_value.map(|value| AuthHeader { name: document.auth_header, value });
        Ok(Endpoint {
            url: parse_url(&secrets.url)?,
            names: document.names,
            key: BASE64_STANDARD.decode(secrets.key).map_err(Error::corrupt)?,
            auth_header: header.as_ref().map(parse_header).transpose()?,
            is_restored: document.history != self.registry.history(),
        })
    }

    fn unseal(&self, stored: Administrator, webhook: &StoredWebhook) -> Result<(WebhookDocument, Secrets)> {
        let document = stored.webhook_document(webhook)?;
        let secrets = self.registry.vault.unseal(Holder::Webhook(&webhook.id), &document.sealed).ok_or_else(|| {
            Error::new(Code::KeyUnreadable, "the webhook's secrets are under another key file")
                .hint("start with that --secret-key-file, or set the webhook again with a new secret")
        })?;
        Ok((
            document,
            serde_json::from_str(&secrets).map_err(|_| Error::corrupt("a webhook's secrets cannot be read"))?,
        ))
    }
}
