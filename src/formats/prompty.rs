//! `.prompty` files, in the current layout and the older one. What has no field of ours stays in `extra`.

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::document::Document;
use super::{Format, Neighbour, Parsed, Prompt, decode, is_ignored, split, type_named};
use crate::model::name::quoted;
use crate::model::{
    Code, Content, Details, Error, Object, Place, Result, Tool, Variable, VariableType, Warning, is_identifier, limits,
};

/// The current layout's model options, by the names that model APIs give them.
const OPTIONS: [(&str, &str); 6] = [
    ("maxOutputTokens", "max_tokens"),
    ("topP", "top_p"),
    ("topK", "top_k"),
    ("frequencyPenalty", "frequency_penalty"),
    ("presencePenalty", "presence_penalty"),
    ("stopSequences", "stop_sequences"),
];

pub fn read(stem: &str, file: &str, neighbour: Neighbour) -> Result<Parsed> {
    let (front, body, text_line) = Document::front_matter(file)?;
    let name = stem.parse()?;
    let mut references = References { neighbour, bytes: 0, warnings: Vec::new() };
    let mut fields = front.value.clone();
    let prompt = references.expand(&mut fields, "").and_then(|()| {
        let (content, details) = convert(fields, body)?;
        let line = Some(1);
        let text_line = Some(text_line);
        let prompt = Prompt { line, text_line, declare_missing: true, ..Prompt::new(name, content, details) };
        prompt.validate().map(|()| prompt)
    });
    Ok(Parsed { prompts: vec![prompt.map_err(|error| front.locate(error))?], warnings: references.warnings })
}

/// What follows the scheme, if `text` is `${scheme:...}`.
fn reference<'a>(text: &'a str, scheme: &str) -> Option<&'a str> {
    let (own, target) = text.trim().strip_prefix("${")?.strip_suffix('}')?.split_once(':')?;
    own.eq_ignore_ascii_case(scheme).then_some(target)
}

fn is_unexpanded(value: &Value) -> bool {
    value.as_str().is_some_and(|text| reference(text, "env").or(reference(text, "file")).is_some())
}

struct References<'a> {
    neighbour: Neighbour<'a>,
    /// Of all the files read so far.
    bytes: usize,
    warnings: Vec<Warning>,
}

impl References<'_> {
    fn warn(&mut self, code: &str, field: &str, message: String) {
        let place = Place { field: Some(field.escape_debug().to_string()), ..Place::default() };
        self.warnings.push(Warning::new(code, message, place));
    }

    /// Puts files in the place of their references. References in those files stay as they are.
    fn expand(&mut self, value: &mut Value, field: &str) -> Result<()> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|item| self.expand(item, field))?,
            Value::Object(members) => {
                for (key, member) in members {
                    self.expand(member, format!("{field}.{key}").trim_start_matches('.'))?;
                }
            }
            Value::String(text) => {
                if let Some(target) = reference(text, "env") {
                    let name = quoted(target.split(':').next().unwrap_or_default());
                    self.warn(
                        "unexpanded",
                        field,
                        format!("the environment is never read, so {name} stays unexpanded"),
                    );
                } else if let Some(path) = reference(text, "file")
                    && let Some(content) = self.file(path, field).map_err(|error| error.in_field(field))?
                {
                    *value = content;
                }
            }
            _ => {}
        }
        if field.ends_with(".api_key") || field.ends_with(".apiKey") {
            self.drop_key(value, field);
        }
        Ok(())
    }

    /// Everyone who may read the prompt would read the key.
    fn drop_key(&mut self, value: &mut Value, field: &str) {
        let only_names_it = value.as_str().and_then(|text| reference(text, "env")).is_some_and(|at| !at.contains(':'));
        if value.is_string() && !only_names_it {
            *value = Value::Null;
            self.warn("dropped_key", field, "an API key is not imported".into());
        }
    }

    fn file(&mut self, path: &str, field: &str) -> Result<Option<Value>> {
        let path = path.trim().trim_start_matches("./");
        let inside = !path.contains('\\') && path.split('/').all(|part| !part.is_empty() && !is_ignored(part));
        let Some(bytes) = inside.then(|| (self.neighbour)(path)).flatten() else {
            let message = format!("{} is not a file in this prompt's folder, so it stays unexpanded", quoted(path));
            self.warn("unexpanded", field, message);
            return Ok(None);
        };
        self.bytes += bytes.len();
        limits::check_size("the total of the files that it refers to", self.bytes, limits::CONTENT_BYTES)?;
        let value = decode(&bytes).and_then(|text| match split(path) {
            Some((_, Format::Json)) => Ok(Document::json(&text, 1)?.value),
            Some((_, Format::Yaml)) => Ok(Document::yaml(&text, 1)?.value),
            _ => Ok(text.into()),
        });
        value.map(Some).map_err(|error| Error::new(Code::InvalidField, error.in_file(quoted(path))))
    }
}

fn take(fields: &mut Value, key: &str) -> Option<Value> {
    fields.as_object_mut()?.shift_remove(key).filter(|value| !value.is_null())
}

fn take_text(fields: &mut Value, key: &str) -> Option<String> {
    let text = fields.get(key)?.as_str()?.to_owned();
    take(fields, key).map(|_| text)
}

fn convert(mut fields: Value, body: &str) -> Result<(Content, Details)> {
    check_template(&fields["template"], body)?;
    let details = Details { description: take_text(&mut fields, "description").unwrap_or_default(), tags: Vec::new() };
    let mut content = Content { body: Some(body.into()), model: take_text(&mut fields, "model"), ..Content::default() };
    if let Some(model) = fields.get_mut("model") {
        take_model(model, &mut content);
    }
    if let Some(inputs) = take(&mut fields, "inputs") {
        let inputs = properties(inputs).map_err(|error| error.in_field("inputs"))?;
        content.variables = Some(inputs.into_iter().map(|(name, input)| (name, variable(input))).collect());
    }
    if let Some(Value::Array(tools)) = fields.get_mut("tools") {
        // Other kinds name a server, which the consumer connects to.
        for function in tools.extract_if(.., |tool| tool["kind"] == "function") {
            content.tools.push(tool(function).map_err(|error| error.in_field("tools"))?);
        }
        if tools.is_empty() {
            take(&mut fields, "tools");
        }
    }
    content.extra = fields.as_object().cloned().unwrap_or_default();
    Ok((content, details))
}

/// Mustache that only inserts values is also Jinja. Anything else would render wrongly.
fn check_template(template: &Value, body: &str) -> Result<()> {
    let spellings = [template, &template["format"], &template["format"]["kind"], &template["type"]];
    let language = spellings.into_iter().find_map(Value::as_str).unwrap_or("jinja2");
    let inserts = |tag: &str| tag.split_once("}}").is_some_and(|(path, _)| path.trim().split('.').all(is_identifier));
    let only_inserts = || !body.contains("{%") && !body.contains("{#") && body.split("{{").skip(1).all(inserts);
    match language.to_lowercase().as_str() {
        "jinja" | "jinja2" => Ok(()),
        "mustache" if only_inserts() => Ok(()),
        _ => {
            let message = format!("the template language {} is not supported", quoted(language));
            Err(Error::new(Code::InvalidField, message).in_field("template").hint("write the body in Jinja"))
        }
    }
}

fn take_model(model: &mut Value, content: &mut Content) {
    let deployed = |key| model["configuration"][key].as_str().map(String::from);
    let deployed = ["azure_deployment", "model", "name"].into_iter().find_map(deployed);
    content.model = take_text(model, "id").or(deployed).filter(|name| !name.is_empty());
    for key in ["parameters", "options"] {
        let Some(Value::Object(options)) = model.get_mut(key) else { continue };
        for (name, value) in std::mem::take(options) {
            match (name.as_str(), value) {
                (_, value) if is_unexpanded(&value) => drop(options.insert(name, value)),
                ("additionalProperties", Value::Object(more)) => content.params.extend(more),
                ("tools", Value::Array(tools)) => {
                    content.tools.extend(tools.iter().filter_map(Value::as_object).cloned().map(Tool));
                }
                (_, value) => {
                    let renamed = OPTIONS.iter().find(|(theirs, _)| *theirs == name);
                    content.params.insert(renamed.map_or(name, |(_, ours)| (*ours).into()), value);
                }
            }
        }
        if options.is_empty() {
            take(model, key);
        }
    }
}

/// Inputs or parameters by name, from a list or a map. In a map, a bare value is a default.
fn properties(declared: Value) -> Result<IndexMap<String, Value>> {
    const KEYS: [&str; 7] = ["kind", "type", "default", "required", "description", "example", "sample"];
    let refuse = |message| Error::new(Code::InvalidField, message);
    match declared {
        Value::Object(mut map) if map.len() == 1 && map.get("properties").is_some_and(Value::is_array) => {
            properties(map["properties"].take())
        }
        Value::Object(map) => {
            let described = |value: &Value| *value == json!({}) || KEYS.iter().any(|key| value.get(key).is_some());
            let property = |value| if described(&value) { value } else { json!({"default": value}) };
            Ok(map.into_iter().map(|(name, value)| (name, property(value))).collect())
        }
        Value::Array(list) => {
            let count = list.len();
            let named = list.into_iter().filter_map(|mut item| Some((take_text(&mut item, "name")?, item)));
            let named: IndexMap<_, _> = named.collect();
            if named.len() == count { Ok(named) } else { Err(refuse("each item needs a `name` of its own")) }
        }
        _ => Err(refuse("expected a list or a map")),
    }
}

fn variable(mut input: Value) -> Variable {
    let declared = take_text(&mut input, "kind").or_else(|| take_text(&mut input, "type"));
    let thread = declared.as_deref() == Some("thread");
    let required = take(&mut input, "required") == Some(true.into());
    let default = take(&mut input, "default").or_else(|| (thread && !required).then(|| json!([])));
    let kind = if thread { VariableType::List } else { declared.as_deref().and_then(type_named).unwrap_or_default() };
    // Prompty does not hold a default to its kind.
    let kind = if default.as_ref().is_none_or(|default| kind.accepts(default)) { kind } else { VariableType::Any };
    let description = take_text(&mut input, "description");
    let mut extra = input.as_object().cloned().unwrap_or_default();
    extra.extend(declared.filter(|_| kind == VariableType::Any).map(|declared| ("kind".into(), declared.into())));
    Variable { kind, required, default, description, thread, extra }
}

/// A function whose parameters are a list of properties becomes one with a JSON Schema.
fn tool(mut function: Value) -> Result<Tool> {
    take(&mut function, "kind");
    if let Some(parameters) = function.get_mut("parameters").filter(|given| given["type"] != "object") {
        let mut schemas = Object::new();
        let mut required = Vec::new();
        let declared = if parameters.is_null() { IndexMap::new() } else { properties(parameters.take())? };
        for (name, mut property) in declared {
            if take(&mut property, "required") == Some(true.into()) {
                required.push(name.clone());
            }
            if let Some(kind) = take(&mut property, "kind") {
                property["type"] = if kind == "float" { "number".into() } else { kind };
            }
            if let Some(values) = take(&mut property, "enumValues") {
                property["enum"] = values;
            }
            schemas.insert(name, property);
        }
        *parameters = json!({"type": "object", "properties": schemas, "required": required});
    }
    Ok(Tool(function.as_object().cloned().unwrap_or_default()))
}
