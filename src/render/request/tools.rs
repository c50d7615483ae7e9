//! Tool definitions in the asked vendor's shape.

use serde_json::{Value, json};

use super::{invalid, text_at};
use crate::api::Format;
use crate::model::{Object, Result, Tool};

pub fn convert(format: Format, written: &Value) -> Result<Value> {
    let vendor = match written["type"].as_str() {
        Some("custom") if written["custom"].is_object() => Format::Openai,
        None | Some("function" | "custom") => return function(format, written),
        Some(_) => Format::Anthropic,
    };
    if vendor == format { Ok(written.clone()) } else { Err(invalid("only the other vendor has this type of tool")) }
}

fn function(format: Format, written: &Value) -> Result<Value> {
    let tool = Tool(written.as_object().cloned().unwrap_or_default());
    let definition = Value::Object(tool.definition().clone());
    let name = text_at(&definition, "/name")?;
    let longest = if format == Format::Anthropic { 128 } else { 64 };
    if !(1..=longest).contains(&name.len()) || !name.bytes().all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
    {
        return Err(invalid(format!("a tool's name is 1 to {longest} ASCII letters, digits, `_` or `-`")));
    }
    let mut schema = match tool.schema() {
        None | Some(Value::Null) => json!({"type": "object", "properties": {}}),
        Some(Value::Object(schema)) if schema.get("type").is_none_or(|kind| kind == "object") => schema.clone().into(),
        Some(_) => return Err(invalid("a tool's parameters must be a JSON Schema of type `object`")),
    };
    schema["type"] = "object".into();

    let is_anthropic = format == Format::Anthropic && tool.0.contains_key("input_schema");
    let kept = tool.definition().iter().filter(|(key, value)| {
        !value.is_null() && (is_anthropic || matches!(key.as_str(), "name" | "description" | "strict"))
    });
    let mut kept: Object = kept.map(|(key, value)| (key.clone(), value.clone())).collect();
    kept.insert(if format == Format::Anthropic { "input_schema" } else { "parameters" }.into(), schema);
    Ok(if format == Format::Anthropic { kept.into() } else { json!({"type": "function", "function": kept}) })
}
