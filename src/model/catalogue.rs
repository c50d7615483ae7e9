//! Providers, their models, and what is recorded about trying a version. All of these are stored.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::name::check_title;
use super::{Code, Error, Kind, Result, limits};

/// The setting that names the model which condenses long conversations.
pub const CONDENSING_MODEL: &str = "condensing_model";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Driver {
    Typesafe,
    Anthropic,
    Openai,
    /// Any server with the Chat Completions API, such as Ollama, vLLM or llama.cpp.
    OpenaiCompatible,
}

impl Driver {
    pub fn default_address(self) -> Option<&'static str> {
        match self {
            Self::Typesafe => Some("https://api.typesafe.ai/v1"),
            Self::Anthropic => Some("https://api.anthropic.com/v1"),
            Self::Openai => Some("https://api.openai.com/v1"),
            Self::OpenaiCompatible => None,
        }
    }
}

impl fmt::Display for Driver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Provider {
    pub driver: Driver,
    /// Stored even if it is the driver's default, since the key is bound to it.
    pub base_url: String,
    pub enabled: bool,
    /// Its key, under the key file.
    #[serde(default)]
    pub sealed_key: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Model {
    pub provider: String,
    /// The provider's own name for it.
    pub model_id: String,
    pub kind: Kind,
    pub enabled: bool,
    /// It is a generative model that serves as a decision model.
    pub structured_output: bool,
}

impl Model {
    /// Fails unless a provider with this driver can serve it.
    pub fn check_driver(&self, driver: Driver) -> Result<()> {
        let fault = match (driver, self.kind, self.structured_output) {
            (Driver::Typesafe, Kind::Decision, false) => return Ok(()),
            (Driver::Typesafe, ..) => "`typesafe` serves only decision models, without `structured_output`".into(),
            (_, Kind::Generative, true) => "`structured_output` goes with the kind `decision`".into(),
            (_, Kind::Decision, false) => {
                format!("`{driver}` serves generative models; to ask one for decisions, set `structured_output`")
            }
            _ => return Ok(()),
        };
        Err(Error::new(Code::WrongKind, fault))
    }
}

/// Tokens, as the provider counted them. Null where it did not say.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// Those read from or written to the provider's cache included.
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
}

/// One call to a model, without its variables or output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunRecord {
    /// Its name in the catalogue.
    pub model: String,
    pub model_id: String,
    pub usage: Usage,
    /// `ok`, `cancelled`, or the code of the error.
    pub outcome: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Mixed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Metric {
    pub label: String,
    pub value: f64,
    /// The change from what the version was compared with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub delta: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evaluation {
    pub verdict: Verdict,
    pub metrics: Vec<Metric>,
    pub summary: String,
}

impl Evaluation {
    pub fn validate(&self) -> Result<()> {
        limits::check_size("the summary", self.summary.len(), limits::DETAILS_BYTES)?;
        limits::check_count("metrics", self.metrics.len(), limits::METRICS)?;
        self.metrics.iter().try_for_each(|metric| check_title("metric label", &metric.label))
    }
}
