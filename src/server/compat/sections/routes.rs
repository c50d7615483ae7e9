//! The section API's routes. Unknown fields are ignored and every success is 200, as its clients expect.

use std::sync::Arc;

use super::history::{cache, history};
use super::listing;
use super::template::{self, Done, MAIN};
use super::wire::*;
use crate::api::edits::{EditPrompt, Edited};
use crate::api::sources::ReloadRequest;
use crate::decide::{Command, PromptAddress, Write};
use crate::formats::sectioned::{implied_skip, template_to_json, variables_from_json, variables_to_json};
use crate::model::edit::Edit;
use crate::model::{Code, Content, Error, ErrorKind, Result, Section};
use crate::query::Reader;
use crate::registry::{Call, Registry};
use crate::render::tokens;
use crate::server::editor::Editor;
use crate::server::http::{Id, Json, Query, Routes, Wrote};
use crate::server::loader::Loader;

/// Agents fall back on these.
const KEPT: [&str; 3] = [MAIN, "subagent", "compressor"];
const VARIABLES: &str = "template-variables";

pub fn add(routes: &mut Routes) {
    add_reads(routes);
    routes.add("DELETE /api/prompt-templates/{name}", "Archive a template", delete_template);
    routes.of::<Loader>().add(
        "POST /api/prompt-sections/reload",
        "Read the watched files now",
        |loader, call, Query(Ignored {})| reload(loader, call),
    );
    let mut routes = routes.of::<Editor>();
    routes.add("PUT /api/prompt-sections", "Replace all sections", replace);
    routes.add("POST /api/prompt-sections", "Add a section", create);
    routes.add("PUT /api/prompt-sections/{name}", "Change a section", |editor, call, (Id(name), input)| {
        update(editor, call, name, input)
    });
    routes.add("DELETE /api/prompt-sections/{name}", "Remove a section", |editor, call, (Id(name), input)| {
        delete(editor, call, name, input)
    });
    routes.add("POST /api/prompt-sections/{name}/rename", "Rename a section", rename);
    routes.add("PUT /api/prompt-sections/template-variables", "Replace all variable declarations", declare);

    // A fixed path hides `{name}` for every method, and a section can have any of these names.
    let last = |route: &'static str| route.rsplit('/').next().unwrap_or_default();
    for route in ["PUT /api/prompt-sections/config", "PUT /api/prompt-sections/reload"] {
        routes.add(route, "Change the section of this name", move |editor, call, input| {
            update(editor, call, last(route).into(), input)
        });
    }
    for route in [
        "DELETE /api/prompt-sections/config",
        "DELETE /api/prompt-sections/reload",
        "DELETE /api/prompt-sections/template-variables",
    ] {
        routes.add(route, "Remove the section of this name", move |editor, call, input| {
            delete(editor, call, last(route).into(), input)
        });
    }
}

fn add_reads(routes: &mut Routes) {
    routes.read("GET /api/prompt-templates", "List templates", |reader, Query(Ignored {})| {
        Ok(Json(TemplateList { templates: template::keys(reader) }))
    });
    routes.read("GET /api/prompt-sections", "List a template's sections", list);
    routes.read("GET /api/prompt-sections/config", "A template as stored", |reader, Query::<Of>(of)| {
        let template = template::read(reader, &of.prompt_type)?;
        let config = template_to_json(&template.content, template.line.details());
        Ok(Json(TemplateConfig { config, has_config: true, template_variables: variables_to_json(&template.content) }))
    });
    routes.read("GET /api/prompt", "A template's sections as one text", |reader, Query::<Of>(of)| {
        cache(&template::read(reader, &of.prompt_type)?).map(Json)
    });
    // A page compares up to a thousand versions.
    routes.read_aside(
        "GET /api/prompt/history",
        "Every change of a template that went live",
        |reader, (Query::<Of>(of), Query(page))| history(&template::read(reader, &of.prompt_type)?, &page).map(Json),
    );
}

fn wrote<T>(revision: u64, body: T) -> Wrote<T> {
    Wrote { body, revision, created: false }
}

fn done(edited: Edited) -> Wrote<Done> {
    wrote(edited.revision, edited.into())
}

fn missing(field: &str) -> Error {
    Error::new(Code::InvalidField, format!("missing field `{field}`"))
}

fn list(reader: Reader, (Query(of), Query(detail)): (Query<Of>, Query<Detail>)) -> Result<Json<SectionList>> {
    let invalid = || Error::new(Code::InvalidQuery, "expected true or false").in_field("include_content");
    let include_content =
        detail.include_content.map_or(Some(false), |text| template::truth(&text)).ok_or_else(invalid)?;
    let template = template::read(reader, &of.prompt_type)?;
    Ok(Json(SectionList {
        sections: listing::list(&template.content, include_content),
        total_token_estimate: template.content.system.iter().map(|section| tokens::estimate(section.text())).sum(),
        sections_count: template.content.system.len(),
        priority_in_use: format!("{}_sections", of.prompt_type),
        prompt_version: template.version.number,
    }))
}

type Fields = (Query<Of>, Json<SectionFields>);

async fn update(editor: Arc<Editor>, call: Call, name: String, input: Fields) -> Result<Wrote<Done>> {
    let (Query(of), Json(fields)) = input;
    let (section, reason) = fields.split(name);
    let request = template::edit(editor.registry.serving_reader(&call), &of.prompt_type, reason, "update a section")?;
    editor.edit_with(&call, request, &|content| listing::update(content, &section)).await.map(done)
}

async fn create(editor: Arc<Editor>, call: Call, (Query(of), Json(mut fields)): Fields) -> Result<Wrote<Done>> {
    let name = fields.name.take().ok_or_else(|| missing("name"))?;
    let skip_if_blank = implied_skip(&name).map(Into::into);
    let (section, reason) = fields.split(name);
    let has_order = section.order.is_some();
    let edits = vec![Edit::Add(Section { skip_if_blank, ..section })];
    let request = EditPrompt {
        edits,
        ..template::edit(editor.registry.serving_reader(&call), &of.prompt_type, reason, "add a section")?
    };
    let pin = |content: &Content| if has_order { listing::pin_orders(content) } else { Vec::new() };
    editor.edit_with(&call, request, &pin).await.map(done)
}

async fn replace(
    editor: Arc<Editor>,
    call: Call,
    (Query(of), Json(body)): (Query<Of>, Json<ReplaceSections>),
) -> Result<Wrote<Done>> {
    let mut warnings = Vec::new();
    let sections = listing::read_sections(body.sections, &mut warnings)?;
    let request =
        template::edit(editor.registry.serving_reader(&call), &of.prompt_type, body.reason, "replace the sections")?;
    let request = EditPrompt { expect: body.prompt_version, ..request };
    let mut edited = editor.edit_with(&call, request, &|now| vec![listing::replace(now, &sections)]).await?;
    edited.warnings.extend(warnings);
    Ok(done(edited))
}

async fn delete(
    editor: Arc<Editor>,
    call: Call,
    name: String,
    (Query(of), Query(why)): (Query<Of>, Query<Why>),
) -> Result<Wrote<Done>> {
    let request =
        template::edit(editor.registry.serving_reader(&call), &of.prompt_type, why.reason, "remove a section")?;
    editor.edit(&call, EditPrompt { edits: vec![Edit::Remove(name)], ..request }).await.map(done)
}

async fn rename(
    editor: Arc<Editor>,
    call: Call,
    (Id(name), (Query(of), Json(body))): (Id, (Query<Of>, Json<RenameSection>)),
) -> Result<Wrote<Done>> {
    let request =
        template::edit(editor.registry.serving_reader(&call), &of.prompt_type, body.reason, "rename a section")?;
    let edits = vec![Edit::Rename { name, to: body.new_name }];
    editor.edit(&call, EditPrompt { edits, ..request }).await.map(done).map_err(|error| match error.code {
        Code::SectionNotFound | Code::InvalidName => error.with_kind(ErrorKind::Malformed),
        _ => error,
    })
}

async fn declare(editor: Arc<Editor>, call: Call, input: Fields) -> Result<Wrote<VariablesDeclared>> {
    let (Query(of), Json(mut fields)) = input;
    let Some(declarations) = fields.template_variables.take() else {
        let updated = update(editor, call, VARIABLES.into(), (Query(of), Json(fields))).await;
        let updated = updated
            .map_err(|error| if error.code == Code::SectionNotFound { missing("template_variables") } else { error })?;
        return Ok(wrote(updated.revision, VariablesDeclared { done: updated.body, template_variables: None }));
    };
    let variables = variables_from_json(&declarations.into())?;
    let request =
        template::edit(editor.registry.serving_reader(&call), &of.prompt_type, fields.reason, "update the variables")?;
    let adapt = |content: &Content| listing::declare(content, &variables).into_iter().collect();
    let edited = editor.edit_with(&call, request, &adapt).await?;
    let template_variables = Some(variables_to_json(&Content { variables: Some(variables), ..Content::default() }));
    Ok(wrote(edited.revision, VariablesDeclared { done: edited.into(), template_variables }))
}

async fn reload(loader: Arc<Loader>, call: Call) -> Result<Wrote<Acknowledged>> {
    // To this API's clients a file that conflicts, or is too large, is as invalid as one that does not parse.
    let loaded = loader.reload(&call, ReloadRequest::default()).await.map_err(|error| match error.kind {
        ErrorKind::Malformed | ErrorKind::Conflict | ErrorKind::TooLarge => error.with_kind(ErrorKind::Refused),
        _ => error,
    })?;
    let waiting =
        loaded.proposals.iter().map(|id| format!(" A change is not live until someone approves proposal {id}."));
    let message = format!("The watched files are loaded.{}", waiting.collect::<String>());
    Ok(wrote(loaded.revision, Acknowledged { success: true, message, proposals: loaded.proposals }))
}

async fn delete_template(
    registry: Arc<Registry>,
    call: Call,
    (Id(key), Query(why)): (Id, Query<Why>),
) -> Result<Wrote<Acknowledged>> {
    let declined = |why: &str| {
        Ok(wrote(call.revision(), Acknowledged { success: false, message: why.into(), proposals: Vec::new() }))
    };
    let Ok(name) = template::name_of(&key) else { return declined("No template can have this name.") };
    let plan = |call: &Call| match registry.planner(call).can_archive(&name)? {
        _ if KEPT.contains(&key.as_str()) => Ok((None, Some("This template is built in, and cannot be deleted."))),
        true => Ok((Some(Write::new([Command::Archive(PromptAddress::shared(&name))], why.reason.clone())), None)),
        false => Err(Error::new(Code::PromptNotFound, "There is no such template.")),
    };
    let outcome = match registry.transact(&call, |call| std::future::ready(plan(&call))).await {
        Ok((_, Some(why))) => return declined(why),
        Err(error) if error.code == Code::PromptNotFound => return declined(&error.message),
        done => done?.0,
    };
    let message = match outcome.proposal {
        Some(proposal) => format!("`{name}` is served until someone approves proposal {proposal}, which archives it."),
        None => format!("Archived `{name}`. Its history is kept, and it can be restored."),
    };
    let proposals = Vec::from_iter(outcome.proposal);
    Ok(wrote(outcome.revision, Acknowledged { success: proposals.is_empty(), message, proposals }))
}
