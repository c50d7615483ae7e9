//! Rendering.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ModelStatus;
use super::{Budget, Explained, Summary};
use crate::model::{At, Content, Context, Label, Name, Object, Question, Receipt, Reference, Scope, Scopes};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Render {
    /// Give this, `draft` or `receipt`.
    #[serde(rename = "ref", skip_serializing_if = "Option::is_none")]
    pub reference: Option<Reference>,
    /// Unsaved content. Needs `prompt:update` on its `name` and `scope` or, with no name, on `**`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<Box<Content>>,
    /// The prompt that the draft is of. Its layers apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<Name>,
    /// The scope that the draft is a layer at.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub variables: Object,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub context: Context,
    /// If sent, references to these in the strings of `variables` are expanded first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub workflow_variables: Option<Object>,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub scopes: Scopes,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<At>,
    /// Chooses among the versions of a split label. The same key always gets the same share.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Renders again what an earlier render used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub receipt: Option<Receipt>,
    /// Fail instead of leaving a placeholder unresolved.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub strict: bool,
    /// Also give the system text cut at its cache breaks.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub blocks: bool,
    /// Also give the body of a request to this vendor's API.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<Format>,
    /// Also say where each section, tool and setting came from.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub explain: bool,
    /// Tokens that the request may take. Past it, the answer says which earlier turns to condense.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<usize>,
    /// Takes the place of the oldest turns of the history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// The prompt that condenses turns; `chat/summarisation` if absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summariser: Option<Reference>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// The Messages API.
    Anthropic,
    /// The Chat Completions API.
    Openai,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Rendered {
    /// Null for a draft with no name.
    pub name: Option<Name>,
    /// Null for a draft.
    pub version: Option<u32>,
    pub label: Option<Label>,
    pub system: String,
    pub messages: Vec<Value>,
    pub model: Option<String>,
    #[serde(flatten)]
    pub model_status: Option<ModelStatus>,
    pub params: Object,
    pub tools: Vec<Value>,
    /// Placeholders that stayed as text, each once.
    pub unresolved: Vec<String>,
    /// Names all that was used, for a later render. Null for a draft.
    pub receipt: Option<Receipt>,
    /// The real name of each renamed tool, by the name that the model sees.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub tool_names: IndexMap<String, String>,
    /// The value of each setting, after layers.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub settings: Object,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config: Option<Value>,
    /// With `blocks`: the pieces of `system`, which give it back when put together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blocks: Option<Vec<String>>,
    /// With `format`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub request: Option<Value>,
    /// For a decision: JSON or text.
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub state: Value,
    #[serde(default, skip_serializing_if = "super::is_default")]
    pub questions: IndexMap<String, Question>,
    /// With `budget`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub budget: Option<Budget>,
    /// The daemon condensed earlier turns, and this answer already uses the result. Pass it back on later turns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<Summary>,
    /// With `explain`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Vec<Explained>>,
}

impl Rendered {
    /// The same bytes as `serde_json`, sooner: escaping the system text is much of a render.
    pub fn into_json(mut self) -> Vec<u8> {
        const KEY: &[u8] = br#","system":"#;
        let system = std::mem::take(&mut self.system);
        let mut rest = Vec::with_capacity(512);
        serde_json::to_writer(&mut rest, &self).expect("the answer has only string keys");
        // Quotes inside the fields before it are escaped, so the first match is the key.
        let value = memchr::memmem::find(&rest, KEY).expect("the field is always written") + KEY.len();
        // The escaper wants room for the worst case, and would copy to get it.
        let mut json = Vec::with_capacity(rest.len() + system.len() * 6 + 64);
        json.extend_from_slice(&rest[..value]);
        json_escape_simd::escape_into(&system, &mut json);
        json.extend_from_slice(&rest[value + br#""""#.len()..]);
        json
    }
}
