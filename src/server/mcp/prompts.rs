//! Labelled prompts as MCP prompts.

use rmcp::model::{GetPromptResult, ListPromptsResult, Prompt, PromptArgument, PromptMessage, Role};
use serde_json::{Value, json};

use super::Services;
use crate::api::Render;
use crate::model::{Object, Reference, Result, Scope, Variable, VariableType, limits};
use crate::query::Selected;
use crate::registry::Call;
use crate::render::plain::text_of;

/// A prompt is listed by its name if it has its default label, and otherwise once for each label that it has.
pub fn list(services: &Services, call: &Call, after: &str) -> Result<ListPromptsResult> {
    let mut page = ListPromptsResult::default();
    for line in services
        .registry
        .reader(call)?
        .lines(Scope::default(), "", after)
        .filter(|line| line.is_renderable() && !line.is_archived())
    {
        let default = line.labelled(line.default_label()).ok();
        let description = Some(&line.details().description).filter(|text| !text.is_empty());
        for (label, version) in line.labels().filter(|(label, _)| default.is_none_or(|(default, _)| default == *label))
        {
            let name = if default.is_some() {
                line.name().to_string()
            } else {
                Reference::label(line.name(), label).to_string()
            };
            // One that cannot be rendered says why when it is fetched, and does not hide the others.
            let arguments = line.select(Some(label), version).ok().map(|selected| arguments(&selected)).transpose()?;
            page.prompts.push(Prompt::new(name, description, arguments));
        }
        if page.prompts.len() >= limits::PAGE {
            page.next_cursor = Some(line.name().to_string());
            break;
        }
    }
    Ok(page)
}

fn is_text(variable: &Variable) -> bool {
    matches!(variable.kind, VariableType::Str | VariableType::Any)
}

fn arguments(selected: &Selected) -> Result<Vec<PromptArgument>> {
    let selection = &selected.selection;
    let declared = selected.declarations()?;
    let needed = selection.needs();
    let argument = |name: &String| {
        let variable = declared.get(name).cloned().unwrap_or_default();
        let form = (!is_text(&variable)).then(|| format!("({}, as JSON)", variable.kind));
        let is_required = needed.contains(name.as_str()) && variable.default.is_none();
        let mut argument = PromptArgument::new(name).with_required(is_required);
        argument.description = variable.description.into_iter().chain(form).reduce(|a, b| format!("{a} {b}"));
        argument
    };
    Ok(selection.variables().iter().map(argument).collect())
}

pub async fn get(services: &Services, call: &Call, name: &str, mut variables: Object) -> Result<GetPromptResult> {
    let request = Render { reference: Some(name.parse()?), ..Render::default() };
    let declared = services.registry.serving_reader(call).select(&request)?.declarations()?;
    // MCP has only strings. One that is not JSON stays a string, and the render names the type that it needs.
    variables.retain(|name, value| match (declared.get(name).filter(|it| !is_text(it)), value.as_str()) {
        // A form sends this for a field that was left empty.
        (Some(_), Some("")) => false,
        (Some(_), Some(text)) => {
            if let Ok(parsed) = crate::model::json::parse(text.as_bytes()) {
                *value = parsed;
            }
            true
        }
        _ => true,
    });
    let rendered = services.renderer.render(call, Render { variables, ..request }).await?;

    // MCP has no system role, so all that is not the assistant's is the user's.
    let decision = json!({"state": rendered.state, "questions": rendered.questions});
    let opening = if rendered.questions.is_empty() { rendered.system } else { decision.to_string() };
    let opening = Some(opening).filter(|text| !text.is_empty()).map(|text| PromptMessage::new_text(Role::User, text));
    let message = |message: &Value| {
        let role = if message["role"] == "assistant" { Role::Assistant } else { Role::User };
        PromptMessage::new_text(role, text_of(&message["content"]))
    };
    Ok(GetPromptResult::new(opening.into_iter().chain(rendered.messages.iter().map(message)).collect()))
}
