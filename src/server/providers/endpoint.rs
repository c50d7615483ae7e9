//! The model that a run goes to, and errors about it that never hold its key.

use std::borrow::Cow;
use std::fmt::Display;

use serde_json::Value;

use crate::api::ApiKey;
use crate::model::{Code, Driver, Error, Model, Provider, Result};
use crate::registry::Vault;

const HIDDEN: &str = "[key]";
/// A shorter key is a word such as `ollama` that a local server is given for form's sake, and a model may use it.
const SECRET_LENGTH: usize = 12;
/// Of an error, most of which can be the provider's own words.
const MESSAGE_CHARACTERS: usize = 600;

pub struct ModelEndpoint {
    /// The model's name in the catalogue.
    pub name: String,
    pub model: Model,
    pub(super) driver: Driver,
    pub(super) base_url: String,
    pub(super) key: Option<ApiKey>,
}

impl ModelEndpoint {
    pub fn new(name: &str, model: &Model, provider: &Provider, vault: &Vault) -> Result<Self> {
        let key = vault.key_of(&model.provider, provider)?;
        if key.is_none() && provider.driver != Driver::OpenaiCompatible {
            return Err(Error::new(Code::NoKey, format!("the provider `{}` has no key", model.provider))
                .hint("an administrator gives it one with `promptd provider set`"));
        }
        Ok(Self {
            name: name.into(),
            model: model.clone(),
            driver: provider.driver,
            base_url: provider.base_url.clone(),
            key,
        })
    }

    /// A reply without the key, should the provider or a proxy before it echo the request.
    pub(super) fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let echoed = self.key.as_ref().filter(|ApiKey(key)| key.len() >= SECRET_LENGTH && text.contains(key));
        echoed.map_or(text.into(), |ApiKey(key)| text.replace(key, HIDDEN).into())
    }

    /// A failure of the call as the caller gets it: with the provider's name, without the key, and short.
    pub fn explain(&self, error: &Error) -> Error {
        let cause = self.key.iter().fold(error.message.clone(), |cause, ApiKey(key)| cause.replace(key, HIDDEN));
        let message = format!("the provider `{}` {cause:.MESSAGE_CHARACTERS$}", self.model.provider);
        error.hint.iter().fold(Error::new(error.code.clone(), message).with_kind(error.kind), Error::hint)
    }
}

/// `what` goes on from "the provider".
pub(super) fn failed(code: Code, what: impl Display) -> Error {
    Error::new(code, what)
}

pub(super) fn malformed(why: impl Display) -> Error {
    failed(Code::ReplyMalformed, format!("sent a malformed reply: {why}"))
}

/// The text of an error body, wherever one of the providers puts it.
pub(super) fn message_of(body: &Value) -> &str {
    let places = ["/error/message", "/error", "/detail/0/msg", "/detail/message", "/detail", "/message"];
    places.into_iter().find_map(|place| body.pointer(place)?.as_str()).unwrap_or("it gave no reason")
}
