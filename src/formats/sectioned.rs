//! Sectioned templates and agent definitions: two JSON files with their entries under the same key.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::document::{Document, object, typed};
use super::native::{SECTION_FIELDS, keep_unknown};
use super::{Parsed, Prompt};
use crate::model::json::line_at;
use crate::model::name::quoted;
use crate::model::{
    AGENT_TEXT, Code, Content, Details, Error, Label, Name, Object, Reference, Result, Section, Syntax, Variable,
    Warning, limits,
};

pub const TEMPLATES: &str = "templates/";
pub const AGENTS: &str = "agents/";
pub(super) const ENTRIES: &str = "agents";

const TEMPLATE_KEYS: [&str; 3] = ["sections", "preambles", "template_variables"];
const AGENT_KEYS: [&str; 4] = ["prompt_template", "system_prompt_template", "include_skills", "include_rules"];
/// An agent definition may leave all its prompt keys at their defaults, and is then known by these.
const AGENT_RUNTIME_KEYS: [&str; 6] =
    ["tools", "model", "model_params", "max_turns", "visible_skill_group_ids", "visible_rule_group_ids"];

/// Sections that drop out when their variable is blank.
const SKIPPED_IF_BLANK: [(&str, &str); 6] = [
    ("tools_guidance", "tools_section"),
    ("skills_guidance", "skills_section"),
    ("rules_guidance", "rules_section"),
    ("extra_tools", "extra_tools"),
    ("custom_task_context", AGENT_TEXT),
    ("upstream_summary", "upstream_summary"),
];

/// Keys beside `agents`, such as `version` and `last_updated`, belong to no prompt and are not read.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "{T}File")]
pub(super) struct File<T> {
    pub agents: IndexMap<String, T>,
}

/// The prompt `templates/<key>`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Template {
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    #[schemars(schema_with = "sections_schema")]
    sections: Vec<Object>,
    preambles: Option<Object>,
    /// A list of `{key, name, description, default, required}`, or an object of them by key.
    #[serde(skip_serializing_if = "Value::is_null")]
    #[schemars(extend("type" = ["array", "object", "null"]))]
    template_variables: Value,
    #[serde(flatten)]
    extra: Object,
}

fn sections_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let mut section = Section::json_schema(generator);
    section.remove("additionalProperties");
    schemars::json_schema!({"type": "array", "items": section})
}

/// The prompt `agents/<key>`.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub(super) struct Agent {
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
    /// The key of the template that it extends; `subagent` if absent.
    prompt_template: Option<String>,
    /// The agent's own text, which fills `{{custom_append}}`.
    system_prompt_template: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include_skills: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    include_rules: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    #[serde(flatten)]
    extra: Object,
}

pub(super) fn read(document: &Document, label: &Label) -> Result<Parsed> {
    let Some(entries) = document.value[ENTRIES].as_object() else {
        let message = "expected an object of templates or of agent definitions, by name";
        return Err(document.locate(Error::new(Code::InvalidField, message).in_field(ENTRIES)));
    };
    let has = |entry: &Value, keys: &[&str]| keys.iter().any(|key| entry.get(key).is_some());
    let any_has = |keys: &[&str]| entries.values().any(|entry| has(entry, keys));
    let mostly_agents = !any_has(&TEMPLATE_KEYS) && (any_has(&AGENT_KEYS) || any_has(&AGENT_RUNTIME_KEYS));

    let File::<&RawValue> { agents: texts } = serde_json::from_str(document.text).expect("parsed before");
    let mut parsed = Parsed::default();
    let mut errors = Vec::new();
    let mut offset = 0;
    let mut line = 1;
    for ((key, entry), text) in entries.iter().zip(texts.values().map(|text| text.get())) {
        let start = text.as_ptr().addr() - document.text.as_ptr().addr();
        line += line_at(&document.text.as_bytes()[offset..], start - offset) - 1;
        offset = start;
        let is_agent = mostly_agents || has(entry, &AGENT_KEYS) && !has(entry, &TEMPLATE_KEYS);
        let name = format!("{}{key}", if is_agent { AGENTS } else { TEMPLATES });
        let prompt = name.parse().and_then(|name| {
            let (content, details) = if is_agent {
                agent_from_json(entry, label)?
            } else {
                template_from_json(entry, &mut parsed.warnings)?
            };
            let prompt = Prompt { line: Some(line), ..Prompt::new(name, content, details) };
            prompt.validate().map(|()| prompt)
        });
        match prompt {
            Ok(prompt) => parsed.prompts.push(prompt),
            Err(error) => errors.push(Document::json(text, line)?.locate(error).in_prompt(name.escape_debug())),
        }
    }
    Error::all(errors).map(|()| parsed)
}

/// One member of a templates file. The content is not yet validated.
pub fn template_from_json(entry: &Value, warnings: &mut Vec<Warning>) -> Result<(Content, Details)> {
    let Template { description, tags, sections, preambles, template_variables, extra } = typed(entry)?;
    let content = Content {
        syntax: Some(Syntax::Plain),
        system: sections_from_json(sections, warnings)?.into(),
        variables: Some(variables_from_json(&template_variables)?),
        preambles: preambles.unwrap_or_default(),
        extra,
        ..Content::default()
    };
    Ok((content, Details { description: description.unwrap_or_default(), tags }))
}

/// Leaves out what the form cannot hold, such as messages and the model.
pub fn template_to_json(content: &Content, details: &Details) -> Object {
    let variables = variables_to_json(content);
    object(Template {
        description: Some(details.description.clone()),
        tags: details.tags.clone(),
        sections: content.system.iter().map(section_to_json).collect(),
        preambles: Some(content.preambles.clone()),
        template_variables: if variables.is_empty() { Value::Null } else { variables.into() },
        extra: content.extra.clone(),
    })
}

/// The `skip_if_blank` that a section gets from its name, when it is imported.
pub fn implied_skip(section: &str) -> Option<&'static str> {
    SKIPPED_IF_BLANK.iter().find(|(name, _)| *name == section).map(|(_, variable)| *variable)
}

pub fn sections_from_json(sections: Vec<Object>, warnings: &mut Vec<Warning>) -> Result<Vec<Section>> {
    #[derive(Deserialize)]
    struct Listed {
        sections: Vec<Section>,
    }

    limits::check_count("sections", sections.len(), limits::SECTIONS)?;
    let sections = sections.into_iter().map(|mut section| {
        // It follows from the text, and is often stale.
        section.shift_remove("token_estimate");
        if let Some(variable) = section.get("name").and_then(Value::as_str).and_then(implied_skip) {
            section.entry("skip_if_blank").or_insert(variable.into());
        }
        let mut section = section.into();
        keep_unknown(&mut section, &SECTION_FIELDS, warnings);
        section
    });
    typed(&json!({"sections": sections.collect::<Value>()})).map(|Listed { sections }| sections)
}

pub fn section_to_json(section: &Section) -> Object {
    let mut fields = object(section);
    fields.shift_remove("extra");
    if section.skip_if_blank.as_deref() == implied_skip(&section.name) {
        fields.shift_remove("skip_if_blank");
    } else {
        fields.entry("skip_if_blank").or_insert(Value::Null);
    }
    fields.extend(section.extra.clone());
    fields
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Declaration {
    key: String,
    /// For display.
    name: Option<String>,
    description: Option<String>,
    default: Value,
    required: Option<bool>,
    #[serde(flatten)]
    extra: Object,
}

/// Reads `template_variables` in its list form or its object form.
pub fn variables_from_json(declared: &Value) -> Result<IndexMap<String, Variable>> {
    const FIELD: &str = "template_variables";
    let refuse = |message: String| Error::new(Code::InvalidField, message);
    let members: Vec<(Option<&String>, &Value)> = match declared {
        Value::Null => Vec::new(),
        Value::Array(list) => list.iter().map(|member| (None, member)).collect(),
        Value::Object(by_key) => by_key.iter().map(|(key, member)| (Some(key), member)).collect(),
        _ => return Err(refuse("expected a list or an object".into()).in_field(FIELD)),
    };
    let mut variables = IndexMap::new();
    for (index, (own_key, member)) in members.into_iter().enumerate() {
        let field =
            own_key.map_or_else(|| format!("{FIELD}[{index}]"), |key| format!("{FIELD}.{}", key.escape_debug()));
        let Declaration { key, name, description, default, required, mut extra } = match member {
            Value::Object(_) => typed(member).map_err(|error| refuse(error.to_string()).in_field(&field))?,
            _ if own_key.is_none() => return Err(refuse("expected an object with a `key`".into()).in_field(field)),
            Value::Null => Declaration::default(),
            Value::String(text) => Declaration { description: Some(text.clone()), ..Declaration::default() },
            other => Declaration { description: Some(other.to_string()), ..Declaration::default() },
        };
        let key = own_key.cloned().unwrap_or(key);
        extra.extend(name.filter(|name| *name != key).map(|name| ("name".into(), name.into())));
        let variable = Variable {
            required: required.unwrap_or_default(),
            // Editors write `""` for no default, which would otherwise satisfy every required variable.
            default: Some(default).filter(|default| !default.is_null() && default != ""),
            description: description.filter(|text| !text.is_empty()),
            extra,
            ..Variable::default()
        };
        if variables.insert(key.clone(), variable).is_some() {
            return Err(refuse(format!("the variable {} is declared twice", quoted(&key))).in_field(field));
        }
    }
    Ok(variables)
}

/// The list form of `template_variables`, with every key filled in.
pub fn variables_to_json(content: &Content) -> Vec<Value> {
    let declare = |(key, variable): (&String, &Variable)| {
        let mut extra = variable.extra.clone();
        let name = extra.shift_remove("name").and_then(|name| name.as_str().map(Into::into));
        json!(Declaration {
            key: key.clone(),
            name: name.or_else(|| Some(key.clone())),
            description: Some(variable.description.clone().unwrap_or_default()),
            default: variable.default.clone().unwrap_or_else(|| "".into()),
            required: Some(variable.required),
            extra,
        })
    };
    content.variables.iter().flatten().map(declare).collect()
}

fn agent_from_json(entry: &Value, label: &Label) -> Result<(Content, Details)> {
    let agent: Agent = typed(entry)?;
    let key = agent.prompt_template.filter(|key| !key.is_empty()).unwrap_or_else(|| "subagent".into());
    let template: Name = format!("{TEMPLATES}{key}").parse().map_err(|e: Error| e.in_field("prompt_template"))?;
    // A source that moves another label gives its templates no default one.
    let extends = if *label == Label::default() { template.into() } else { Reference::label(&template, label) };
    let mut values = Object::new();
    values.extend(agent.system_prompt_template.filter(|text| !text.is_empty()).map(|t| (AGENT_TEXT.into(), t.into())));
    for (included, variable) in [(agent.include_skills, "skills_section"), (agent.include_rules, "rules_section")] {
        if included == Some(false) {
            values.insert(variable.into(), "".into());
        }
    }
    let model = agent.model.filter(|model| !model.is_empty());
    let content = Content { extends: Some(extends), values, model, extra: agent.extra, ..Content::default() };
    Ok((content, Details { description: agent.description.unwrap_or_default(), tags: agent.tags }))
}

pub(super) fn agent_to_json(content: &Content, details: &Details) -> Object {
    let left_out = |variable| content.values.contains_key(variable).then_some(false);
    let template = content.extends.as_ref().and_then(|extends| extends.name.strip_prefix(TEMPLATES));
    object(Agent {
        description: Some(details.description.clone()),
        tags: details.tags.clone(),
        prompt_template: template.map(Into::into),
        system_prompt_template: Some(content.values.get(AGENT_TEXT).and_then(Value::as_str).unwrap_or_default().into()),
        include_skills: left_out("skills_section"),
        include_rules: left_out("rules_section"),
        model: content.model.clone(),
        extra: content.extra.clone(),
    })
}
