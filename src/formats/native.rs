//! Our own file form: a version's fields as YAML or JSON, or as front matter above a text.

use std::sync::LazyLock;

use schemars::{JsonSchema, Schema, schema_for};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::document::{Document, object, typed};
use super::{Parsed, Prompt, split_tags, type_named};
use crate::model::name::quoted;
use crate::model::{
    Code, Content, Details, Error, Name, Object, Place, Result, Scope, Section, Syntax, Variable, Warning, suggestion,
};

/// A YAML or JSON file with none of these is about something else.
const MARKS: [&str; 9] =
    ["system", "messages", "body", "state", "questions", "extends", "syntax", "scope", "prompt_name"];

/// Other products' files have these beside `model`.
const PARAMETERS: [&str; 5] = ["temperature", "max_tokens", "top_p", "top_k", "stop_sequences"];

/// What a file says beside the content.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
struct Header {
    /// The prompt's name, where it is not the path of the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    prompt_name: Option<Name>,
    /// Makes the file a layer.
    #[serde(skip_serializing_if = "Scope::is_base")]
    scope: Scope,
    #[serde(skip_serializing_if = "String::is_empty")]
    description: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tags: Vec<String>,
}

fn properties<T: JsonSchema>() -> Object {
    schema_for!(T).get("properties").and_then(Value::as_object).cloned().unwrap_or_default()
}

// Taken from the types, so that a new field is never mistaken for an unknown key.
static HEADER_FIELDS: LazyLock<Object> = LazyLock::new(properties::<Header>);
static CONTENT_FIELDS: LazyLock<Object> = LazyLock::new(properties::<Content>);
static VARIABLE_FIELDS: LazyLock<Object> = LazyLock::new(properties::<Variable>);
pub(super) static SECTION_FIELDS: LazyLock<Object> = LazyLock::new(properties::<Section>);

pub fn schema() -> Schema {
    /// A prompt file in YAML or JSON, or the front matter of a text file. Unknown keys are kept in `extra`.
    #[derive(JsonSchema)]
    struct PromptFile {
        #[serde(flatten)]
        _header: Header,
        #[serde(flatten)]
        _content: Content,
    }

    let mut schema = schema_for!(PromptFile);
    schema.remove("additionalProperties");
    for open in ["/$defs/Section", "/$defs/Variable"] {
        if let Some(Value::Object(definition)) = schema.pointer_mut(open) {
            definition.shift_remove("additionalProperties");
        }
    }
    schema
}

pub fn is_prompt(value: &Value) -> bool {
    MARKS.iter().any(|mark| value.get(mark).is_some())
}

pub fn read(stem: &str, document: &Document) -> Result<Parsed> {
    if is_prompt(&document.value) {
        return build(stem, document, |_| Ok(()));
    }
    let why = format!("it has none of the keys {}", MARKS.join(", "));
    // A slip in the one key that marks a prompt must not make the prompt vanish.
    let mut keys = document.value.as_object().into_iter().flat_map(Object::keys);
    match keys.find_map(|key| Some((key, suggestion(key, ["system", "messages"])?))) {
        Some((key, hint)) => Err(document.locate(Error::new(Code::InvalidField, why).in_field(key).hint(hint))),
        None => Ok(Parsed::skipped(&why)),
    }
}

pub fn read_text(stem: &str, file: &str, syntax: Syntax) -> Result<Parsed> {
    let (front, text, text_line) = Document::front_matter(file)?;
    build(stem, &front, |prompt| {
        let content = &mut prompt.content;
        content.syntax = content.syntax.or(implied_syntax(syntax, &prompt.scope, content));
        if text.trim().is_empty() {
            return Ok(());
        }
        if !content.system.is_empty() {
            let message = "the text below the front matter is the system prompt, so `system` cannot be given too";
            return Err(Error::new(Code::InvalidContent, message).in_field("system"));
        }
        content.system = text.into();
        prompt.text_line = Some(text_line);
        Ok(())
    })
}

/// What a text file's extension puts in `syntax`. Jinja is the default, and a base decides for what builds on it.
fn implied_syntax(of_extension: Syntax, scope: &Scope, content: &Content) -> Option<Syntax> {
    Some(of_extension).filter(|syntax| *syntax == Syntax::Plain && scope.is_base() && content.extends.is_none())
}

fn build(stem: &str, document: &Document, finish: impl FnOnce(&mut Prompt) -> Result<()>) -> Result<Parsed> {
    let mut warnings = Vec::new();
    let mut fields = document.value.as_object().cloned().unwrap_or_default();
    // `tags:` with nothing after it says nothing.
    fields.retain(|key, value| {
        !value.is_null() || !(HEADER_FIELDS.contains_key(key) || CONTENT_FIELDS.contains_key(key))
    });
    loosen(&mut fields);
    let (header, fields): (Object, Object) = fields.into_iter().partition(|(key, _)| HEADER_FIELDS.contains_key(key));
    let Header { prompt_name, scope, description, tags } = typed(&header.into()).map_err(|e| document.locate(e))?;
    let name = prompt_name.map_or_else(|| stem.parse(), Ok)?;

    let prompt = content_of(fields.into(), &mut warnings).and_then(|content| {
        let details = Details { description, tags };
        let mut prompt = Prompt { scope, line: Some(1), ..Prompt::new(name, content, details) };
        finish(&mut prompt)?;
        prompt.validate().map(|()| prompt)
    });
    Ok(Parsed { prompts: vec![prompt.map_err(|error| document.locate(error))?], warnings })
}

/// Takes the short ways in which people write tags and variables.
fn loosen(fields: &mut Object) {
    if let Some(tags) = fields.get_mut("tags").filter(|tags| tags.is_string()) {
        *tags = split_tags(tags.as_str().unwrap_or_default()).into();
    }
    items(fields.get_mut("tags")).filter(|tag| tag.is_i64()).for_each(|tag| *tag = tag.to_string().into());
    let Some(variables) = fields.get_mut("variables") else { return };
    let name = |name: &Value| Some((name.as_str()?.to_owned(), Value::Null));
    if let Some(names) = variables.as_array().and_then(|names| names.iter().map(name).collect::<Option<Object>>()) {
        *variables = names.into();
    }
    for variable in variables.as_object_mut().into_iter().flat_map(Object::values_mut) {
        if let Some(kind) = variable.get("type").and_then(Value::as_str).and_then(type_named) {
            variable["type"] = kind.to_string().into();
        }
    }
}

fn content_of(mut fields: Value, warnings: &mut Vec<Warning>) -> Result<Content> {
    // Other products list tools by name under this key, and a name alone defines no tool.
    let tool_names = fields["tools"].is_string() || fields["tools"][0].is_string();
    let tool_names = fields.as_object_mut().filter(|_| tool_names).and_then(|fields| fields.shift_remove("tools"));
    for key in PARAMETERS.into_iter().filter(|key| fields.get(key).is_some()) {
        let message = format!("the key {} is kept but has no effect; put it under `params`", quoted(key));
        warnings.push(Warning::new("unknown_key", message, Place::default()));
    }
    keep_unknown(&mut fields, &CONTENT_FIELDS, warnings);
    for section in items(fields.get_mut("system")) {
        keep_unknown(section, &SECTION_FIELDS, warnings);
    }
    for section in items(fields.get_mut("messages")).flat_map(|message| items(message.get_mut("content"))) {
        keep_unknown(section, &SECTION_FIELDS, warnings);
    }
    for variable in fields.get_mut("variables").and_then(Value::as_object_mut).into_iter().flat_map(Object::values_mut)
    {
        if variable.is_null() {
            *variable = Object::new().into();
        }
        keep_unknown(variable, &VARIABLE_FIELDS, warnings);
    }
    let mut content: Content = typed(&fields)?;
    content.extra.extend(tool_names.map(|names| ("tools".into(), names)));
    Ok(content)
}

fn items(list: Option<&mut Value>) -> impl Iterator<Item = &mut Value> {
    list.and_then(Value::as_array_mut).into_iter().flatten()
}

/// Moves the keys that are not `known` into `extra`, and warns of those that look like a slip.
pub(super) fn keep_unknown(value: &mut Value, known: &Object, warnings: &mut Vec<Warning>) {
    let Value::Object(fields) = value else { return };
    let (own, unknown): (Object, Object) =
        std::mem::take(fields).into_iter().partition(|(key, _)| known.contains_key(key));
    *fields = own;
    for (key, value) in unknown {
        if let Some(hint) = suggestion(&key, known.keys().map(String::as_str)) {
            let message = format!("the key {} is kept but has no effect; {hint}", quoted(&key));
            warnings.push(Warning::new("unknown_key", message, Place::default()));
        }
        if let Value::Object(extra) = fields.entry("extra").or_insert_with(|| Object::new().into()) {
            extra.insert(key, value);
        }
    }
}

/// The ways to write `prompt` to a file at `stem`, friendliest first, each with its extension. Only the last,
/// JSON, is sure to lose nothing.
pub fn forms<'a>(prompt: &'a Prompt, stem: &str) -> impl Iterator<Item = (&'static str, String)> + 'a {
    let Prompt { name, scope, content, details, .. } = prompt;
    let Details { description, tags } = details.clone();
    let prompt_name = Some(name.clone()).filter(|name| **name != *stem);
    let mut fields = object(Header { prompt_name, scope: scope.clone(), description, tags });
    fields.extend(object(content));
    if !MARKS.iter().any(|mark| fields.contains_key(*mark)) {
        fields.insert("prompt_name".into(), name.to_string().into());
    }
    type Writer = fn(&Prompt, &Object) -> Option<(&'static str, String)>;
    let writers: [Writer; 3] = [
        with_front_matter,
        |_, fields| Some(("yaml", yaml(fields)?)),
        |_, fields| Some(("json", serde_json::to_string_pretty(fields).ok()? + "\n")),
    ];
    writers.into_iter().filter_map(move |write| write(prompt, &fields))
}

fn yaml(fields: &Object) -> Option<String> {
    // Folded lines would make a small edit a large diff.
    serde_saphyr::to_string_with_options(fields, serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX }).ok()
}

fn with_front_matter(Prompt { scope, content, .. }: &Prompt, fields: &Object) -> Option<(&'static str, String)> {
    let text = content.system.as_bare()?;
    let mut fields = fields.clone();
    fields.shift_remove("system");
    if content.syntax == implied_syntax(content.syntax(), scope, content) {
        fields.shift_remove("syntax");
    }
    let front = if fields.is_empty() { String::new() } else { format!("---\n{}---\n", yaml(&fields)?) };
    let is_jinja = content.syntax() == Syntax::Jinja && scope.is_base();
    Some((if is_jinja { "j2" } else { "md" }, front + text))
}
