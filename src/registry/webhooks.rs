//! Webhooks: their settings, which are documents of the log, and how far each has come, which is not.

use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use reqwest::Url;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Call, Metrics, Registry, Write, now};
use crate::api::Written;
use crate::api::webhooks::{AuthHeader, SetWebhook, WebhookFailure, WebhookSet, WebhookStatus};
use crate::cluster::{Cluster, Deliveries, WebhookProgress};
use crate::decide::Command;
use crate::log::random;
use crate::model::{Code, Digest, DocumentKind, Error, Patterns, Result, Store, decode, limits};
use crate::server::providers::Holder;
use crate::state::{NOW, State};

const WEBHOOKS: usize = 100;
const URL_BYTES: usize = 2048;
const HEADER_BYTES: usize = 8192;
const SECRET_BYTES: usize = 32;
/// The headers that a delivery needs for itself, by how their names start.
const OWN_HEADERS: [&str; 6] = ["webhook-", "content-", "host", "connection", "transfer-encoding", "user-agent"];

/// A webhook in the log.
#[derive(Serialize, Deserialize)]
struct Document {
    origin: String,
    names: Patterns,
    auth_header: Option<String>,
    /// The history that it was set in. After a restore, the log's is another.
    history: String,
    /// `Secrets`, under the key file.
    sealed: String,
}

#[derive(Serialize, Deserialize)]
struct Secrets {
    url: String,
    /// The signing key in Base64.
    key: String,
    auth_value: Option<String>,
}

/// A webhook as the state names it. It is another value whenever its settings change.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Webhook {
    pub id: String,
    /// The revision that created it. It tells this webhook from an earlier one with the same id.
    pub created: u64,
    document: Digest,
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

pub struct Webhooks {
    /// In a cluster, the nodes keep each other's up to date.
    progress: Arc<Mutex<Deliveries>>,
    deliveries: Counter,
    failures: Counter,
}

impl Webhooks {
    pub fn new(metrics: &Metrics, cluster: Option<&Cluster>) -> Self {
        Self {
            progress: cluster.map(|cluster| cluster.deliveries.clone()).unwrap_or_default(),
            deliveries: metrics.add("webhook_deliveries", "Events that a webhook accepted", Counter::default()),
            failures: metrics.add("webhook_failures", "Tries to deliver an event that failed", Counter::default()),
        }
    }

    fn change<T>(&self, webhook: &Webhook, change: impl FnOnce(&mut WebhookProgress) -> T) -> T {
        change(self.progress.lock().webhooks.entry(webhook.created).or_default())
    }

    pub fn of(&self, webhook: &Webhook) -> WebhookProgress {
        self.progress.lock().webhooks.get(&webhook.created).cloned().unwrap_or_default()
    }

    pub fn reached(&self, webhook: &Webhook, revision: u64) {
        self.change(webhook, |it| it.delivered = it.delivered.max(revision));
    }

    pub fn delivered(&self, webhook: &Webhook) {
        self.deliveries.inc();
        self.change(webhook, |it| it.failure = None);
    }

    /// Gives the number of failures in a row.
    pub fn failed(&self, webhook: &Webhook, error: &Error) -> u32 {
        self.failures.inc();
        self.change(webhook, |progress| {
            let failure = progress.failure.get_or_insert_with(|| {
                tracing::warn!(webhook = webhook.id, %error, "a webhook is failing");
                WebhookFailure { error: String::new(), since: now(), attempts: 0 }
            });
            failure.error = error.to_string();
            failure.attempts = failure.attempts.saturating_add(1);
            failure.attempts
        })
    }

    pub fn forget(&self, webhook: &Webhook) {
        self.progress.lock().webhooks.remove(&webhook.created);
    }
}

/// In order of id.
pub fn all(state: &State) -> impl Iterator<Item = Webhook> {
    state.shelf(DocumentKind::Webhook, NOW).map(|(id, document)| {
        let settings = state.documents[&(DocumentKind::Webhook, id.into())].newest_first();
        let created = settings.take_while(|(_, body)| body.is_some()).last().map_or(0, |(revision, _)| *revision);
        Webhook { id: id.into(), created, document: *document }
    })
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

impl Registry {
    /// The flag says whether the webhook is new.
    pub async fn set_webhook(&self, mut call: Call, id: String, request: SetWebhook) -> Result<(WebhookSet, bool)> {
        call.caller.require_admin()?;
        let SetWebhook { url, names, auth_header, rotate_secret, reason } = request;
        let origin = parse_url(&url)?.origin().ascii_serialization();
        let names = names.unwrap_or_else(Patterns::everything);
        let header_name = auth_header.as_ref().map(parse_header).transpose()?.map(|(name, _)| name.to_string());
        if names.is_empty() {
            return Err(invalid("names", "an empty list matches nothing").hint("leave it out for every prompt"));
        }
        self.check_shared_key("this webhook's secrets")?;
        let old = all(&call.state).find(|webhook| webhook.id == id);
        limits::check_count("webhooks", all(&call.state).count() + usize::from(old.is_none()), WEBHOOKS)?;
        let kept = old.as_ref().filter(|_| !rotate_secret).map(|old| self.unseal_webhook(old)).transpose()?;
        let is_new_key = kept.is_none();
        let key = kept.map_or_else(|| BASE64_STANDARD.encode(random::<SECRET_BYTES>()), |(_, secrets)| secrets.key);

        let secrets = Secrets { url, key, auth_value: auth_header.map(|header| header.value) };
        let sealed = self.vault.seal(Holder::Webhook(&id), &json!(secrets).to_string());
        let document = Document { origin, names, auth_header: header_name, history: self.history().into(), sealed };
        let command =
            Command::SetDocument { shelf: DocumentKind::Webhook, id: id.clone(), body: Some(json!(document)) };
        if let Some(request) = &mut call.request {
            request.fingerprint = self.vault.disguise(request.fingerprint);
        }
        let outcome = self.write(&call, Write::new([command], reason)).await?;
        let secret = (is_new_key && !outcome.repeated).then(|| format!("whsec_{}", secrets.key));
        Ok((WebhookSet { id, revision: outcome.revision, secret }, old.is_none()))
    }

    pub async fn remove_webhook(&self, call: &Call, id: String, reason: Option<String>) -> Result<Written> {
        let command = Command::SetDocument { shelf: DocumentKind::Webhook, id, body: None };
        self.write(call, Write::new([command], reason)).await.map(Written::from)
    }

    /// Empty for all but administrators.
    pub fn webhook_statuses(&self, call: &Call) -> Result<Vec<WebhookStatus>> {
        let status = |webhook: Webhook| {
            let Document { origin, names, auth_header, .. } = decode(&self.stored.blob(&webhook.document)?)?;
            let progress = self.webhooks.of(&webhook);
            let delivered = progress.delivered.max(webhook.created);
            let behind = call.state.revision.saturating_sub(delivered);
            Ok(WebhookStatus {
                id: webhook.id,
                origin,
                names,
                auth_header,
                delivered,
                behind,
                failure: progress.failure,
            })
        };
        all(&call.state).filter(|_| call.caller.is_admin()).map(status).collect()
    }

    /// Commits that the slowest webhook has not had.
    pub(super) fn webhook_lag(&self, state: &State) -> u64 {
        let delivered = |it: Webhook| self.webhooks.of(&it).delivered.max(it.created);
        all(state).map(delivered).min().map_or(0, |delivered| state.revision.saturating_sub(delivered))
    }

    pub(super) fn webhooks_failing(&self, state: &State) -> u64 {
        all(state).filter(|it| self.webhooks.of(it).failure.is_some()).count() as u64
    }

    pub fn webhook_progress(&self) -> &Webhooks {
        &self.webhooks
    }

    pub fn webhook_cursor_file(&self, webhook: &Webhook) -> PathBuf {
        self.folder.path().join(format!("webhook-{}.cursor", webhook.created))
    }

    pub fn webhook_endpoint(&self, webhook: &Webhook) -> Result<Endpoint> {
        let (document, secrets) = self.unseal_webhook(webhook)?;
        let header = secrets.auth_value.map(|value| AuthHeader { name: document.auth_header, value });
        Ok(Endpoint {
            url: parse_url(&secrets.url)?,
            names: document.names,
            key: BASE64_STANDARD.decode(secrets.key).map_err(Error::corrupt)?,
            auth_header: header.as_ref().map(parse_header).transpose()?,
            is_restored: document.history != self.history(),
        })
    }

    fn unseal_webhook(&self, webhook: &Webhook) -> Result<(Document, Secrets)> {
        let document: Document = decode(&self.stored.blob(&webhook.document)?)?;
        let secrets = self.vault.unseal(Holder::Webhook(&webhook.id), &document.sealed).ok_or_else(|| {
            Error::new(Code::KeyUnreadable, "the webhook's secrets are under another key file")
                .hint("start with that --secret-key-file, or set the webhook again with a new secret")
        })?;
        Ok((
            document,
            serde_json::from_str(&secrets).map_err(|_| Error::corrupt("a webhook's secrets cannot be read"))?,
        ))
    }
}
