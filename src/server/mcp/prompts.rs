//! Labelled prompts as MCP prompts.

use std::collections::HashMap;

use rmcp::model::{GetPromptResult, ListPromptsResult, Prompt, PromptArgument, PromptMessage, Role};
use serde_json::{Value, json};

use crate::api::Render;
use crate::model::{Object, Permission, Reference, Result, Scope, Store, Variable, VariableType, limits};
use crate::registry::{Call, Registry};
use crate::render::plain::text_of;
use crate::render::{Selection, View};
use crate::state::NOW;

/// A prompt is listed by its name if it has its default label, and otherwise once for each label that it has.
pub fn list(registry: &Registry, call: &Call, after: &str) -> Result<ListPromptsResult> {
    let view = View { state: &call.state, at: NOW, scopes: &[] };
    let base = Scope::default();
    let mut page = ListPromptsResult::default();
    for (prompt, header) in call.state.prompts_from(after, NOW) {
        if *header.name == *after || header.archived || !call.caller.may(Permission::Read, &header.name, &base) {
            continue;
        }
        let references: Vec<Reference> = match prompt.base.labelled(&header.default_label, NOW) {
            Some(_) => vec![header.name.clone().into()],
            None => prompt.base.labels_at(NOW).map(|(label, _)| Reference::label(&header.name, label)).collect(),
        };
        let description = Some(&header.details.description).filter(|text| !text.is_empty());
        for reference in references {
            // One that cannot be rendered says why when it is fetched, and does not hide the others.
            let arguments = view.select(&reference).ok().map(|it| arguments(registry, &it)).transpose()?;
            page.prompts.push(Prompt::new(reference.to_string(), description, arguments));
        }
        if page.prompts.len() >= limits::PAGE {
            page.next_cursor = Some(header.name.to_string());
            break;
        }
    }
    Ok(page)
}

/// The declaration nearest to the top for each variable. A placeholder counts as a list.
fn declarations(registry: &Registry, selection: &Selection) -> Result<HashMap<String, Variable>> {
    let mut declared = HashMap::new();
    for pick in selection.picks().filter(|pick| !pick.version.facts.variables.is_empty()) {
        let content = registry.stored.content(&pick.version.content)?;
        declared.extend(content.variables.clone().unwrap_or_default());
        for name in content.messages.iter().filter_map(|message| message.placeholder.clone()) {
            declared.entry(name).or_default().kind = VariableType::List;
        }
    }
    declared.values_mut().filter(|variable| variable.thread).for_each(|variable| variable.kind = VariableType::List);
    Ok(declared)
}

fn is_text(variable: &Variable) -> bool {
    matches!(variable.kind, VariableType::Str | VariableType::Any)
}

fn arguments(registry: &Registry, selection: &Selection) -> Result<Vec<PromptArgument>> {
    let declared = declarations(registry, selection)?;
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

pub async fn get(registry: &Registry, call: &Call, name: &str, mut variables: Object) -> Result<GetPromptResult> {
    let reference: Reference = name.parse()?;
    call.caller.require_read(&reference.name, &[])?;
    let declared = declarations(registry, &View { state: &call.state, at: NOW, scopes: &[] }.select(&reference)?)?;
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
    let rendered = registry.render(call, Render { reference: Some(reference), variables, ..Render::default() }).await?;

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
