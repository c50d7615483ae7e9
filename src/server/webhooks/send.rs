//! One signed request.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hmac::{Hmac, KeyInit, Mac};
use reqwest::StatusCode;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use sha2::Sha256;

use super::settings::Endpoint;
use crate::api::Notice;
use crate::api::webhooks::WebhookMessage;
use crate::client::{causes, http_client};
use crate::model::{Code, Error, Result};
use crate::registry::now;

const TIMEOUT: Duration = Duration::from_secs(15);

pub struct Sender<'a> {
    endpoint: &'a Endpoint,
    http: reqwest::Client,
}

fn failed(cause: String) -> Error {
    Error::new(Code::WebhookFailed, cause)
}

impl<'a> Sender<'a> {
    pub fn new(endpoint: &'a Endpoint) -> Result<Self> {
        let builder = http_client(&endpoint.url)
            .timeout(TIMEOUT)
            .user_agent(concat!("promptd/", env!("CARGO_PKG_VERSION")))
            .default_headers(HeaderMap::from_iter(endpoint.auth_header.clone()));
        Ok(Self { endpoint, http: builder.build().map_err(|error| failed(causes(&error)))? })
    }

    /// The answer's body is never read: it could be endless, or repeat a secret.
    pub async fn send(&self, message: &WebhookMessage) -> Result<()> {
        let Notice { history, revision, index, .. } = &message.data;
        let id = format!("msg_{history}_{revision}_{index}");
        let timestamp = now().0 / 1000;
        let body = serde_json::to_string(message).expect("a message has only string keys");
        let mut mac = Hmac::<Sha256>::new_from_slice(&self.endpoint.key).expect("HMAC takes a key of any length");
        mac.update(format!("{id}.{timestamp}.{body}").as_bytes());
        let request = self
            .http
            .post(self.endpoint.url.clone())
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", timestamp)
            .header("webhook-signature", format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes())));
        let response = request.body(body).send().await.map_err(|error| failed(causes(&error.without_url())))?;
        match response.status() {
            status if status.is_success() => Ok(()),
            StatusCode::GONE => Err(Error::new(Code::WebhookGone, "it answered 410 Gone, so nothing more is sent")
                .hint("set it again to go on")),
            status if status.is_redirection() => {
                Err(failed(format!("it answered {status}; redirects are not followed")))
            }
            status => Err(failed(format!("it answered {status}"))),
        }
    }
}
