//! Providers and models.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{Driver, Kind, Model, present};

fn yes() -> bool {
    true
}

/// A provider's key in the clear.
#[derive(Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ApiKey(pub String);

impl fmt::Debug for ApiKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ApiKey(..)")
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetProvider {
    pub driver: Driver,
    /// With its `/v1`. The vendor's own if absent; `openai_compatible` needs one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_url: Option<String>,
    /// If absent, the stored key stays, unless the address or driver changes. Null drops it.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub api_key: Option<Option<ApiKey>>,
    #[serde(default = "yes")]
    pub enabled: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyStatus {
    None,
    Stored,
    /// It was sealed under another key file.
    Unreadable,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProviderDetails {
    pub slug: String,
    pub driver: Driver,
    pub base_url: String,
    pub enabled: bool,
    pub key_status: KeyStatus,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Providers {
    /// All of them, in order of slug.
    pub providers: Vec<ProviderDetails>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetModel {
    pub provider: String,
    /// The provider's own name for it.
    pub model_id: String,
    pub kind: Kind,
    #[serde(default = "yes")]
    pub enabled: bool,
    /// With the kind `decision`: ask a generative model for the answers as JSON.
    #[serde(default)]
    pub structured_output: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ModelDetails {
    pub slug: String,
    #[serde(flatten)]
    pub model: Model,
    pub driver: Driver,
    /// It and its provider are enabled.
    pub usable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Models {
    /// All of them, in order of slug.
    pub models: Vec<ModelDetails>,
}

/// What the catalogue says of a version's model. A version with no model has none of these fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ModelStatus {
    /// The provider's own name for the model. Null if the catalogue lacks it.
    pub model_id: Option<String>,
    pub model_driver: Option<Driver>,
    /// The model is in the catalogue and of the prompt's kind, and it and its provider are enabled.
    pub model_usable: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Settings {
    /// The model that condenses a conversation which is over its budget.
    pub condensing_model: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetSetting {
    pub value: serde_json::Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Fields that are absent stay as they are. A new provider needs `driver`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeProvider {
    /// With no `base_url`, an address that was the old driver's own becomes the new one's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub driver: Option<Driver>,
    /// Null is the vendor's own.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub base_url: Option<Option<String>>,
    /// A new address or driver needs it again. Null drops it.
    #[serde(deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    pub api_key: Option<Option<ApiKey>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// Fields that are absent stay as they are. A new model needs `provider` and `model_id`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ChangeModel {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<Kind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structured_output: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}
