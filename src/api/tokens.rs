//! Tokens.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{At, Grant, Time, TokenId};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CreateToken {
    pub name: String,
    /// The person or service that the log names; `name` if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Never, if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expires: Option<Time>,
    pub grants: Vec<Grant>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CreatedToken {
    /// The secret. It is stored nowhere, and is shown only here.
    pub token: String,
    pub id: TokenId,
    pub name: String,
    pub subject: String,
    pub expires: Option<Time>,
    pub revision: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ListTokens {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
    /// The `next` of the page before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Tokens {
    /// All of them for an administrator; for anyone else, the token that asks.
    pub tokens: Vec<TokenDetails>,
    pub next: Option<u32>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TokenDetails {
    pub id: TokenId,
    pub name: String,
    pub subject: String,
    pub grants: Vec<Grant>,
    pub created: Time,
    pub expires: Option<Time>,
    pub revoked: bool,
}
