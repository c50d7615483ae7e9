//! The tools. Three work on sectioned templates by key; the others take the native API's requests, for any prompt.

use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, Tool, ToolAnnotations};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Answer, Services, tool_failure};
use crate::api::edits::EditPrompt;
use crate::api::{DiffVersions, ListPrompts, Render, Resolve, SaveVersion};
use crate::formats::sectioned::section_to_json;
use crate::model::edit::Edit;
use crate::model::name::quoted;
use crate::model::{Object, Result, Section, json};
use crate::registry::{Call, Registry};
use crate::server::compat::sections::template::{self, Done, MAIN};
use crate::server::writes;

// Some model APIs refuse a tool whose schema has no `properties`.
#[derive(JsonSchema)]
#[schemars(extend("properties" = {}))]
struct NoArguments {}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct GetSystemPrompt {
    /// The template, as `list_agent_types` names it; `main` if absent.
    agent_type: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct UpdateSystemPrompt {
    /// An existing section.
    section_name: String,
    /// The section's whole new text. Blank leaves it as it is.
    new_content: Option<String>,
    /// Why, for the history and for whoever reviews the change.
    reason: Option<String>,
    /// The template, as `list_agent_types` names it; `main` if absent.
    agent_type: Option<String>,
    /// `true` leaves the section out of chats. Empty leaves the flag as it is.
    workflow_only: Option<Flag>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Flag {
    Text(String),
    Bool(bool),
}

pub fn list() -> Vec<Tool> {
    fn tool<T: JsonSchema + 'static>(name: &'static str, writes: bool, description: &'static str) -> Tool {
        // Every version is kept, so no write destroys anything.
        let annotations = ToolAnnotations::new().read_only(!writes).destructive(false).open_world(false);
        Tool::new(name, description, Object::new()).with_input_schema::<T>().with_annotations(annotations)
    }
    vec![
        tool::<NoArguments>("list_agent_types", false, "List the names of the sectioned templates."),
        tool::<GetSystemPrompt>("get_system_prompt", false, "Read the live sections of a template, unrendered."),
        tool::<UpdateSystemPrompt>(
            "update_system_prompt",
            true,
            "Change one section of a template. Give a reason. If `live` is false, the change is a draft for review.",
        ),
        tool::<ListPrompts>("list", false, "List prompts with their labels and descriptions."),
        tool::<Resolve>("show", false, "Read a version as it was saved, with its placeholders and includes."),
        tool::<Render>("render", false, "Fill a prompt with variables. Give `ref`, such as `team/faq@stable`."),
        tool::<DiffVersions>("diff", false, "Compare two versions, such as `team/faq` and `team/faq@7`, by section."),
        tool::<EditPrompt>(
            "edit",
            true,
            "Change, add, remove or rename sections of any prompt. Give a reason. If `live` is false, it is a draft.",
        ),
        tool::<SaveVersion>(
            "save",
            true,
            "Save a whole version, as `show` gives it and not as rendered. Give a reason. Without `labels` it is a draft.",
        ),
    ]
}

pub fn only_reads(name: &str) -> bool {
    let tool = list().into_iter().find(|tool| tool.name == name);
    tool.and_then(|tool| tool.annotations?.read_only_hint) == Some(true)
}

pub async fn call(services: &Services, call: &Call, name: &str, arguments: Object) -> Answer<CallToolResult> {
    let arguments = Value::Object(arguments).to_string();
    match run(services, call, name, &arguments).await {
        Ok(Some(answer)) => Ok(CallToolResult::success(vec![ContentBlock::text(answer.to_string())])),
        Ok(None) => Err(ErrorData::invalid_params(format!("there is no tool {}", quoted(name)), None)),
        Err(error) => Ok(tool_failure(&error)),
    }
}

async fn run(services: &Services, call: &Call, name: &str, arguments: &str) -> Result<Option<Value>> {
    fn read<T: DeserializeOwned>(arguments: &str) -> Result<T> {
        json::parse(arguments.as_bytes())
    }
    let Services { registry, renderer, editor } = services;
    Ok(Some(match name {
        "list_agent_types" => {
            let keys = template::keys(registry.reader(call)?);
            json!({"message": format!("There are {} templates.", keys.len()), "agent_types": keys, "count": keys.len()})
        }
        "get_system_prompt" => get_system_prompt(registry, call, read(arguments)?)?,
        "update_system_prompt" => update_system_prompt(services, call, read(arguments)?).await?,
        "list" => json!(registry.reader(call)?.prompts(&read(arguments)?)?),
        "show" => serde_json::from_slice(&renderer.resolve(call, &read(arguments)?)?.json).expect("an answer is JSON"),
        "render" => json!(renderer.render(call, exact(read(arguments)?)?).await?),
        "diff" => json!(registry.reader(call)?.diff(&read(arguments)?)?),
        "edit" => json!(Done::from(editor.edit(call, read(arguments)?).await?)),
        "save" => save(registry, call, read(arguments)?).await?,
        _ => return Ok(None),
    }))
}

/// The SDK has read the message, and made a float of any integer of over 64 bits. That would print as other text.
fn exact(request: Render) -> Result<Render> {
    fn is_huge(value: &Value) -> bool {
        match value {
            Value::Number(number) => number.is_f64() && number.as_f64().is_some_and(|it| it.abs() >= i64::MAX as f64),
            Value::Array(items) => items.iter().any(is_huge),
            Value::Object(fields) => fields.values().any(is_huge),
            _ => false,
        }
    }
    let mut values = request.variables.iter().chain(request.workflow_variables.iter().flatten());
    match values.find(|(_, value)| is_huge(value)) {
        Some((name, _)) => Err(json::integer_too_large().in_field(quoted(name))),
        None => Ok(request),
    }
}

fn get_system_prompt(registry: &Registry, call: &Call, request: GetSystemPrompt) -> Result<Value> {
    let key = request.agent_type.as_deref().unwrap_or(MAIN);
    let template = template::read(registry.reader(call)?, key)?;
    let sections: Vec<Object> = template.content.system.sorted().into_iter().map(section_to_json).collect();
    Ok(json!({
        "message": format!("Version {}, which is live as `{}`.", template.version.number, template.label),
        "agent_type": key,
        "data": {"sections": sections, "preambles": template.content.preambles, "sections_count": sections.len()},
    }))
}

async fn update_system_prompt(services: &Services, call: &Call, request: UpdateSystemPrompt) -> Result<Value> {
    let content = request.new_content.filter(|text| !text.trim().is_empty());
    let workflow_only = request.workflow_only.and_then(|flag| match flag {
        Flag::Text(text) if text.trim().is_empty() => None,
        Flag::Text(text) => Some(template::truth(&text) == Some(true)),
        Flag::Bool(flag) => Some(flag),
    });
    if content.is_none() && workflow_only.is_none() {
        return Ok(json!({"message": "Nothing to change: give `new_content` or `workflow_only`.", "success": false}));
    }
    let key = request.agent_type.as_deref().unwrap_or(MAIN);
    let edits = vec![Edit::Set(Section { name: request.section_name, content, workflow_only, ..Section::default() })];
    let request = EditPrompt {
        edits,
        ..template::edit(services.registry.serving_reader(call), key, request.reason, "update a section")?
    };
    let mut answer = json!(Done::from(services.editor.edit(call, request).await?));
    answer["agent_type"] = key.into();
    Ok(answer)
}

async fn save(registry: &Registry, call: &Call, request: SaveVersion) -> Result<Value> {
    let scope = request.scope.clone().unwrap_or_default();
    let parent = request.parent.or(registry.planner(call).likely_parent(&request)?);
    let saved = writes::save(registry, call, SaveVersion { parent, ..request }).await?;
    let mut answer = json!(saved);
    answer["live"] = registry.planner(&registry.renewed(call)).is_live(&saved, &scope).into();
    Ok(answer)
}
