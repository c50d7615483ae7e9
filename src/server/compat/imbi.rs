//! Run in the shape of Imbi's prompt API. Names are global here, so the organisation selects nothing.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::{Answer, Ran, Render, ToolCall};
use crate::model::{Content, Error, Object, Reference, Result, Usage, json};
use crate::server::http::{Id, Json, Routes};
use crate::server::renderer::Renderer;
use crate::server::run::run;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OrganizationRun {
    /// Give this or `draft`.
    #[serde(rename = "ref")]
    reference: Option<Reference>,
    draft: Option<OrganizationDraft>,
    #[serde(default)]
    variables: Object,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OrganizationDraft {
    namespace: String,
    slug: String,
    /// A version's content, in which `variable_schema` stands for `variables`.
    version: Object,
}

#[derive(Serialize, JsonSchema)]
struct OrganizationRan {
    /// `name@n`, or `name (draft)`.
    #[serde(rename = "ref")]
    reference: String,
    n: Option<u32>,
    model: String,
    model_id: String,
    answered_by: Option<String>,
    /// The body that was sent, without its `model`.
    request: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    answers: Option<IndexMap<String, Answer>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    structured_output: bool,
    usage: Usage,
}

/// That API's editor sends every field, also those of the other kind, with empty values.
fn content(mut version: Object) -> Result<Content> {
    version.shift_remove("summary");
    let variables = version.shift_remove("variable_schema");
    let is_set = |value: &Value| ![json!(null), json!(""), json!([]), json!({})].contains(value);
    if let Some(Value::Object(params)) = version.get_mut("params") {
        params.retain(|_, value| is_set(value));
    }
    version.retain(|_, value| is_set(value));
    version.extend(variables.map(|variables| ("variables".into(), variables)));
    json::parse(Value::Object(version).to_string().as_bytes()).map_err(|error: Error| error.in_field("draft.version"))
}

pub fn add(routes: &mut Routes) {
    routes.of::<Renderer>().add(
        "POST /api/organizations/{org}/prompts/run",
        "Run a reference or a draft, in the shape of Imbi's API",
        |renderer, call, (Id(_), Json(OrganizationRun { reference, draft, variables }))| async move {
            let mut request = Render { reference, variables, ..Render::default() };
            if let Some(OrganizationDraft { namespace, slug, version }) = draft {
                request.name = Some(format!("{namespace}/{slug}").parse()?);
                request.draft = Some(Box::new(content(version)?));
            }
            run(&renderer, &call, request, None).await.map(|ran| Json(OrganizationRan::from(ran)))
        },
    );
}

impl From<Ran> for OrganizationRan {
    fn from(mut ran: Ran) -> Self {
        let name = ran.name.as_deref().unwrap_or_default();
        ran.request.as_object_mut().map(|body| body.shift_remove("model"));
        Self {
            reference: ran.version.map_or(format!("{name} (draft)"), |number| format!("{name}@{number}")),
            n: ran.version,
            model: ran.model,
            model_id: ran.model_id,
            answered_by: ran.answered_by,
            request: ran.request,
            answers: ran.answers,
            output: ran.output,
            tool_calls: ran.tool_calls,
            structured_output: ran.structured_output,
            usage: ran.usage,
        }
    }
}
